package pid1

import (
	"slices"
	"strconv"
	"syscall"
	"time"
)

// usage is the resource usage of the job's live processes.
type usage struct {
	cpu           time.Duration
	memory, tasks int64
	isBusy        bool
}

// measureUsage reads the usage from /proc. A process that exits during the scan counts as zero.
func measureUsage() (usage, error) {
	var used usage
	pids, err := listNumberedEntries("/proc")
	for _, pid := range pids {
		if pid == "1" {
			continue
		}
		used.cpu += parseCPUTime(readProc("/proc/" + pid + "/stat"))
		// Threads share their memory, but a main thread that has exited reports none.
		var memory int64
		threads, _ := listNumberedEntries("/proc/" + pid + "/task")
		for _, thread := range threads {
			threadMemory, isBusy := parseThreadStatus(readProc("/proc/" + pid + "/task/" + thread + "/status"))
			memory = max(memory, threadMemory)
			used.isBusy = used.isBusy || isBusy
		}
		used.memory += memory
		used.tasks += int64(len(threads))
	}
	return used, err
}

func readProc(path string) []byte {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	content, _ := readAndClose(fd)
	return content
}

// parseCPUTime returns the CPU time of a process and its reaped children, given the content of /proc/PID/stat.
func parseCPUTime(stat []byte) time.Duration {
	// Fields are counted from the end of the process name, which may contain any character.
	for slices.Contains(stat, ')') {
		stat = stat[slices.Index(stat, ')')+1:]
	}
	const utime, cstime, tick = 11, 14, 10 * time.Millisecond
	var total time.Duration
	for i, field := range splitFields(stat) {
		if i >= utime && i <= cstime {
			ticks, _ := strconv.Atoi(string(field))
			total += time.Duration(ticks) * tick
		}
	}
	return total
}

// parseThreadStatus parses the content of /proc/PID/task/TID/status. Mapped files are excluded from memory: they belong to
// the toolchain, which jobs share, or to the job's directory, which has its own limit.
func parseThreadStatus(status []byte) (memory int64, isBusy bool) {
	// The first line is the name, which the process chooses.
	fields := splitFields(status[slices.Index(status, '\n')+1:])
	for i := 1; i < len(fields); i++ {
		switch value := fields[i]; string(fields[i-1]) {
		case "State:":
			isBusy = value[0] == 'R' || value[0] == 'D'
		case "RssAnon:", "VmSwap:", "VmPTE:":
			kilobytes, _ := strconv.ParseInt(string(value), 10, 64)
			memory += kilobytes << 10
		}
	}
	return memory, isBusy
}

func splitFields(text []byte) [][]byte {
	found := make([][]byte, 0, 160)
	start := 0
	for i, c := range text {
		if c > ' ' {
			continue
		}
		if i > start {
			found = append(found, text[start:i])
		}
		start = i + 1
	}
	return found
}
