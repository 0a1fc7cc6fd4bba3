package sandbox

import (
	"encoding/binary"
	"runtime"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Offsets in the kernel's struct seccomp_data.
const (
	numberOffset    = 0
	archOffset      = 4
	argumentsOffset = 16
)

// abi holds the architecture-specific constants of the filter.
type abi struct {
	auditArch uint32
	// lowHalfOffset is the offset of an argument's low 32 bits.
	lowHalfOffset uint32
	// cloneFlagsIndex is the index of the flags argument of clone.
	cloneFlagsIndex uint32
	// multiplexers are legacy system calls that dispatch to denied ones.
	multiplexers []uint32
}

func lookUpABI(goarch string) (abi, bool) {
	const socketcall, ipc = 102, 117
	known, ok := map[string]abi{
		"amd64":   {auditArch: unix.AUDIT_ARCH_X86_64},
		"arm64":   {auditArch: unix.AUDIT_ARCH_AARCH64},
		"riscv64": {auditArch: unix.AUDIT_ARCH_RISCV64},
		"ppc64le": {auditArch: unix.AUDIT_ARCH_PPC64LE, multiplexers: []uint32{socketcall, ipc}},
		"s390x":   {auditArch: unix.AUDIT_ARCH_S390X, lowHalfOffset: 4, cloneFlagsIndex: 1, multiplexers: []uint32{socketcall, ipc}},
	}[goarch]
	return known, ok
}

// A % denies a system call depending on one of its arguments.
type argumentRule struct {
	call, argument, mask uint32
	deniedIf             bpf.JumpTest
	value                uint32
}

// listArgumentRules returns the rules that are checked before listDeniedCalls, and that override it for their system call. A GPU driver
// needs shared mappings and a Unix socket, which the network namespace confines.
func listArgumentRules(arch abi, hasGPU bool) []argumentRule {
	const (
		newNamespace = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET
		sharedMemory = unix.MAP_SHARED | unix.MAP_ANONYMOUS
		allBits      = ^uint32(0)
	)
	rules := []argumentRule{
		{unix.SYS_CLONE, arch.cloneFlagsIndex, newNamespace, bpf.JumpNotEqual, 0},
		{unix.SYS_PRLIMIT64, 0, allBits, bpf.JumpNotEqual, 0}, // Denies any pid other than the caller's.
	}
	switch {
	case hasGPU:
		return append(rules, argumentRule{unix.SYS_SOCKET, 0, allBits, bpf.JumpNotEqual, unix.AF_UNIX})
	case arch.auditArch == unix.AUDIT_ARCH_S390X:
		return rules // On s390x, mmap takes its arguments in memory, which a filter cannot read.
	}
	// The pages of a shared anonymous mapping are not accounted to any process once it is unmapped.
	return append(rules, argumentRule{unix.SYS_MMAP, 3, sharedMemory, bpf.JumpEqual, sharedMemory})
}

// listDeniedCalls returns the system calls that no compiler, simulator or test case needs.
func listDeniedCalls() []uint32 {
	return []uint32{
		// Access to other processes, including the init process.
		unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_KCMP,
		unix.SYS_PIDFD_GETFD, unix.SYS_PROCESS_MADVISE, unix.SYS_MIGRATE_PAGES, unix.SYS_MOVE_PAGES,
		unix.SYS_SETPRIORITY, unix.SYS_IOPRIO_SET, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETATTR,
		unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM,
		// Sockets. A network namespace does not confine every family: vsock reaches the hypervisor.
		unix.SYS_SOCKET, unix.SYS_SOCKETPAIR,
		// Memory that is not accounted to a process, and per-user quotas that concurrent jobs share.
		unix.SYS_MEMFD_CREATE, unix.SYS_SHMGET, unix.SYS_MSGGET, unix.SYS_SEMGET, unix.SYS_MQ_OPEN,
		unix.SYS_INOTIFY_ADD_WATCH, unix.SYS_FANOTIFY_INIT, unix.SYS_IO_SETUP, unix.SYS_VMSPLICE,
		// Namespaces and mounts. A filter cannot see clone3's flags, and libc falls back to clone.
		unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_CLONE3, unix.SYS_MOUNT, unix.SYS_UMOUNT2,
		unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN,
		unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR, unix.SYS_OPEN_BY_HANDLE_AT,
		// Kernel interfaces that have a history of exploits or expose host secrets.
		unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_IO_URING_SETUP,
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_SYSLOG, unix.SYS_QUOTACTL,
		unix.SYS_SYNC, unix.SYS_SYNCFS,
	}
}

// buildSystemCallFilter returns the seccomp program in the format that bubblewrap loads. A denied system call fails with
// ENOSYS, for which programs usually have a fallback.
func buildSystemCallFilter(hasGPU bool) ([]byte, error) {
	arch, supported := lookUpABI(runtime.GOARCH)
	if !supported {
		return nil, &StartError{Cause: "no system call filter is defined for GOARCH " + runtime.GOARCH}
	}
	allow := bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	deny := bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
	program := []bpf.Instruction{
		// Another ABI, such as i386, numbers its calls differently. Its programs run under qemu.
		bpf.LoadAbsolute{Off: archOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: arch.auditArch, SkipTrue: 1},
		bpf.RetConstant{Val: unix.SECCOMP_RET_KILL_PROCESS},
		// Calls newer than this list, and those of x32, have higher numbers.
		bpf.LoadAbsolute{Off: numberOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpGreaterThan, Val: unix.SYS_MOUNT_SETATTR, SkipFalse: 1},
		deny,
	}
	for _, rule := range listArgumentRules(arch, hasGPU) {
		program = append(program,
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: rule.call, SkipFalse: 5},
			bpf.LoadAbsolute{Off: argumentsOffset + 8*rule.argument + arch.lowHalfOffset, Size: 4},
			bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: rule.mask},
			bpf.JumpIf{Cond: rule.deniedIf, Val: rule.value, SkipFalse: 1},
			deny, allow)
	}
	denied := append(listDeniedCalls(), arch.multiplexers...)
	for i, call := range denied {
		program = append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: call, SkipTrue: uint8(len(denied) - i)})
	}
	raw, err := bpf.Assemble(append(program, allow, deny))
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.NativeEndian, raw)
}
