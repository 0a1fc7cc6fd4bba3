package pid1

import (
	"errors"
	"io"
	"slices"
	"syscall"
)

// createFile writes one of the job's files. It is executable, because it may be a program that another job built.
func createFile(file File) error {
	for i, c := range file.Name {
		if c != '/' {
			continue
		}
		if err := syscall.Mkdir(file.Name[:i], 0o755); err != nil && !errors.Is(err, syscall.EEXIST) {
			return err
		}
	}
	fd, _, err := openJobFile(file.Name, syscall.O_WRONLY|syscall.O_CREAT|syscall.O_TRUNC)
	if err != nil {
		return err
	}
	defer syscall.Close(fd)
	return writeAll(fd, []byte(file.Content))
}

// collectFiles adds the named files to report, up to a total of budget bytes.
func collectFiles(report *Report, names []string, budget int64) error {
	for _, name := range names {
		fd, size, err := openJobFile(name, syscall.O_RDONLY)
		if err != nil {
			continue
		}
		// A sparse file of any size passes the watchdog's disk check.
		if budget -= size; budget < 0 {
			report.Exits[len(report.Exits)-1].Stop = OverDisk
			return syscall.Close(fd)
		}
		content, err := readAndClose(fd)
		if err != nil {
			return wrapError("read "+name, err)
		}
		report.Files = append(report.Files, File{Name: name, Content: string(content)})
	}
	return nil
}

// openJobFile opens name only if it is a regular file in the job's directory. An earlier step may have created a FIFO
// that would block the init process, or a symlink to its file descriptors.
func openJobFile(name string, flags int) (fd int, size int64, err error) {
	fd, err = syscall.Open(name, flags|syscall.O_NOFOLLOW|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0o755)
	if err != nil {
		return -1, 0, err
	}
	var file, directory syscall.Stat_t
	if syscall.Fstat(fd, &file) != nil || syscall.Stat(WorkDirectory, &directory) != nil ||
		file.Mode&syscall.S_IFMT != syscall.S_IFREG || file.Dev != directory.Dev {
		syscall.Close(fd)
		return -1, 0, errors.New("not a regular file in the job's directory")
	}
	return fd, file.Size, nil
}

// fdReader reads a file descriptor without package os.
type fdReader int

func (fd fdReader) Read(buffer []byte) (int, error) {
	n, err := syscall.Read(int(fd), buffer)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return max(n, 0), err
}

func readAndClose(fd int) ([]byte, error) {
	defer syscall.Close(fd)
	return io.ReadAll(fdReader(fd))
}

func writeAll(fd int, data []byte) error {
	for len(data) > 0 {
		n, err := syscall.Write(fd, data)
		if err != nil {
			return err
		}
		data = data[n:]
	}
	return nil
}

// listNumberedEntries lists the processes, threads or file descriptors in a directory of /proc.
func listNumberedEntries(path string) ([]string, error) {
	names, err := listEntries(path)
	return slices.DeleteFunc(names, func(name string) bool { return name[0] < '0' || name[0] > '9' }), err
}

func listEntries(path string) ([]string, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer syscall.Close(fd)
	var names []string
	var buffer [4096]byte
	for {
		n, err := syscall.ReadDirent(fd, buffer[:])
		if n <= 0 {
			return names, err
		}
		_, _, names = syscall.ParseDirent(buffer[:n], -1, names)
	}
}
