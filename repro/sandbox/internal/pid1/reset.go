package pid1

import (
	"errors"
	"syscall"
)

// directoryState is what a job can change about the working directory, apart from its entries, that would affect a later job.
type directoryState struct {
	mode uint32
	// attributeBytes is the size of the names of the extended attributes, which include a default ACL.
	attributeBytes        int
	freeBlocks, freeFiles uint64
}

func readDirectoryState() (directoryState, error) {
	var status syscall.Stat_t
	var filesystem syscall.Statfs_t
	attributeBytes, err := syscall.Listxattr(WorkDirectory, nil)
	if errors.Is(err, syscall.ENOTSUP) {
		err = nil
	}
	err = errors.Join(err, syscall.Stat(WorkDirectory, &status), syscall.Statfs(WorkDirectory, &filesystem))
	return directoryState{mode: status.Mode, attributeBytes: attributeBytes, freeBlocks: filesystem.Bfree, freeFiles: filesystem.Ffree}, err
}

// resetDirectory empties the working directory, and reports whether it is then in the expected state.
// The job's processes have all ended, so nothing else changes the directory meanwhile.
func resetDirectory(expected directoryState) bool {
	if removeEntries(WorkDirectory) != nil {
		return false
	}
	actual, err := readDirectoryState()
	return err == nil && actual == expected
}

// removeEntries removes the contents of directory, and follows no symlink. PATH_MAX bounds its recursion.
func removeEntries(directory string) error {
	names, err := listEntries(directory)
	for i := 0; i < len(names) && err == nil; i++ {
		path := directory + "/" + names[i]
		if err = syscall.Unlink(path); errors.Is(err, syscall.EISDIR) {
			if err = removeEntries(path); err == nil {
				err = syscall.Rmdir(path)
			}
		}
	}
	return err
}
