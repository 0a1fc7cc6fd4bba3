package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// selectCredential returns the credential that bubblewrap runs with, or nil for the current user. Root is replaced by nobody,
// because RLIMIT_NPROC does not apply to root and a sandbox escape would have full privileges.
func selectCredential() *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	const nobody = 65534
	return &syscall.Credential{Uid: nobody, Gid: nobody}
}

// openExecutable opens the running executable, copying it to memory if the sandbox's user may not execute the file.
func openExecutable() (*os.File, error) {
	const self = "/proc/self/exe"
	program, err := os.Open(self)
	if err != nil || selectCredential() == nil || hasOtherPermissions(self, unix.S_IROTH|unix.S_IXOTH) {
		return program, err
	}
	defer program.Close()
	return createMemoryFile(program)
}

// areAllAccessible reports whether the sandbox's user has search permission on every ancestor of each path.
func areAllAccessible(paths []string) bool {
	if selectCredential() == nil {
		return true
	}
	for _, path := range paths {
		for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if !hasOtherPermissions(dir, unix.S_IXOTH) {
				return false
			}
		}
	}
	return true
}

func hasOtherPermissions(path string, permissions os.FileMode) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&permissions == permissions
}

// stageMounts bind-mounts each path at a location that the sandbox's user can access, and replaces paths[i] with that
// location. Only the calling thread and its children see the mounts, so the thread must not be reused.
func stageMounts(paths []string) error {
	// This can be any directory that always exists and that neither a job nor bubblewrap needs.
	const stagingDirectory = "/sys"
	err := unix.Unshare(unix.CLONE_NEWNS)
	if err == nil {
		err = unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
	}
	if err == nil {
		err = unix.Mount("tmpfs", stagingDirectory, "tmpfs", 0, "mode=755")
	}
	for i := 0; i < len(paths) && err == nil; i++ {
		staged := filepath.Join(stagingDirectory, strconv.Itoa(i))
		err = bindMount(paths[i], staged)
		paths[i] = staged
	}
	if err != nil {
		return &StartError{
			Cause:   fmt.Sprintf("a toolchain is in a directory that only root can access, and mounting it failed: %v", err),
			FixHint: "move the toolchain to /opt, or run triagebot as an ordinary user",
		}
	}
	return nil
}

func bindMount(source, target string) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if info.IsDir() {
		err = os.Mkdir(target, 0o755)
	} else {
		err = os.WriteFile(target, nil, 0o644)
	}
	if err != nil {
		return err
	}
	return unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, "")
}
