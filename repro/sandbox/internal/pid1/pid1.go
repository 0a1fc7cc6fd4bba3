// Package pid1 is the init process of the sandbox. It writes a job's files, runs and monitors each step, and reports
// each step's exit. It then empties the working directory, if the request allows another job to follow.
//
// Bubblewrap alone is insufficient: it reports SIGSEGV and "exit 139" identically and loses the CPU time, and a tool
// that is itself process 1 cannot abort.
//
// Any program that links this package acts as the init process when started as process 1 with [InitVariable] in its
// environment. That happens during package initialization, and Go initializes a package as soon as its imports and the
// order of import paths allow. This package therefore imports little beyond syscall: importing os, fmt or strings would
// let every library of the program initialize first, on every launch.
package pid1

import (
	"errors"
	"strconv"
	"syscall"
	"unsafe"
)

const (
	// InitVariable is the environment variable that makes the program act as the init process.
	InitVariable = "TRIAGEBOT_SANDBOX_INIT"
	// WorkDirectory is the job's working directory, and its only writable one.
	WorkDirectory = "/tmp"

	requestFD = 0
	reportFD  = 1
	errorFD   = 2
)

func init() {
	if _, marked := syscall.Getenv(InitVariable); !marked || syscall.Getpid() != 1 {
		return
	}
	if err := serveRequests(); err != nil {
		_ = writeAll(errorFD, []byte(err.Error()+"\n")) // The exit status reports the failure too.
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

// serveRequests runs one job after another, for as long as each leaves the sandbox as it found it.
func serveRequests() error {
	if err := protectInit(); err != nil {
		return wrapError("protect the init process", err)
	}
	initialState, err := readDirectoryState()
	if err != nil {
		return wrapError("read "+WorkDirectory, err)
	}
	for {
		encoded, err := ReadFrame(fdReader(requestFD))
		if err != nil {
			return wrapError("read the job", err)
		}
		request, err := DecodeRequest(encoded)
		if err != nil {
			return err
		}
		var report Report
		if err := runJob(request, &report); err != nil {
			report = Report{Error: err.Error()}
		} else if request.AllowsReuse && report.Exits[len(report.Exits)-1].Stop == NotStopped {
			report.IsReusable = resetDirectory(initialState)
		}
		if err := writeAll(reportFD, NewFrame(report.Encode())); err != nil || !report.IsReusable {
			return err
		}
	}
}

func runJob(request Request, report *Report) error {
	if err := setLimits(request.Limits); err != nil {
		return wrapError("set limits", err)
	}
	for _, file := range request.Files {
		if err := createFile(file); err != nil {
			return wrapError("write "+file.Name, err)
		}
	}
	for _, step := range request.Steps {
		exit, err := runStep(step, request.Limits)
		if err != nil {
			return wrapError("run "+step.Argv[0], err)
		}
		report.Exits = append(report.Exits, exit)
		if exit.WaitStatus != 0 || exit.Stop != NotStopped {
			break
		}
	}
	return collectFiles(report, request.Collect, request.Limits.Disk)
}

// protectInit prevents the job, which has the same uid, from signaling or inspecting the init process.
func protectInit() error {
	// File descriptors that the bot inherited without close-on-exec are open here too.
	openFDs, err := listNumberedEntries("/proc/self/fd")
	if err != nil {
		return err
	}
	for _, name := range openFDs {
		fd, _ := strconv.Atoi(name)
		syscall.CloseOnExec(fd)
	}
	// The kernel delivers to process 1 only the signals that it handles, and Go handles all of them. The call fails for
	// SIGKILL and SIGSTOP, which are never delivered from inside the namespace.
	const lastSignal, maskBytes = 64, 8
	var defaultAction [4]uint64
	for signal := uintptr(1); signal <= lastSignal; signal++ {
		_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, signal, uintptr(unsafe.Pointer(&defaultAction)), 0, maskBytes, 0, 0)
	}
	// This denies access to /proc/1/mem and /proc/1/fd, through which a job could forge its report.
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// setLimits sets the rlimits, umask and personality that every step inherits, regardless of the bot's own.
//
// CPU time, memory and file size have no rlimit. Those are per process, RLIMIT_AS breaks AddressSanitizer, and gcc
// reports a child that an rlimit killed as an internal compiler error.
func setLimits(limits Limits) error {
	const (
		rlimitNproc = 6
		// The watchdog must observe the exceeded limit before fork starts to fail.
		spareTasks = 32
	)
	tasks := uint64(limits.Tasks + spareTasks)
	for _, rlimit := range []struct {
		resource   int
		soft, hard uint64
	}{
		{rlimitNproc, tasks, tasks},
		{syscall.RLIMIT_NOFILE, 256, 256},
		{syscall.RLIMIT_STACK, 8 << 20, 64 << 20}, // gcc raises its own to 64 MiB.
		{syscall.RLIMIT_CORE, 1, 1},               // Unlike 0, 1 also stops dumps piped to a crash reporter.
	} {
		var current syscall.Rlimit
		if err := syscall.Getrlimit(rlimit.resource, &current); err != nil {
			return err
		}
		limit := syscall.Rlimit{Cur: min(rlimit.soft, current.Max), Max: min(rlimit.hard, current.Max)}
		if err := syscall.Setrlimit(rlimit.resource, &limit); err != nil {
			return err
		}
	}
	syscall.Umask(0o022)
	// Disabling ASLR makes the output of a faulty program or compiler deterministic.
	const addrNoRandomize = 0x0040000
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PERSONALITY, addrNoRandomize, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func wrapError(action string, err error) error {
	return errors.New(action + ": " + err.Error())
}
