package pid1

import (
	"errors"
	"syscall"
	"time"
)

const (
	checkInterval = 20 * time.Millisecond
	// Empty files use no tmpfs blocks, but each uses kernel memory.
	maxFiles = 10_000
	// The file limit grows with the disk limit, so that a job can hold a whole source tree.
	diskBytesPerFile = 32 << 10
)

// watchdog enforces a step's limits. It sums over all processes, because a compiler driver only waits while its child
// does the work.
type watchdog struct {
	limits               Limits
	cpuLimit             time.Duration
	baselineCPU          time.Duration
	idleTime             time.Duration
	startedAt, checkedAt time.Time
}

func newWatchdog(cpuLimit time.Duration, limits Limits) *watchdog {
	now := time.Now()
	return &watchdog{limits: limits, cpuLimit: cpuLimit, baselineCPU: readChildrenCPU(), startedAt: now, checkedAt: now}
}

func (w *watchdog) nextCheckTime() time.Time { return w.checkedAt.Add(checkInterval) }

// checkLimits checks all limits of a running step.
func (w *watchdog) checkLimits() (StopReason, error) {
	used, err := measureUsage()
	if err != nil {
		return NotStopped, err
	}
	w.checkedAt = time.Now()
	// A runnable thread is not idle, so high load on the host is not misread as a hang.
	if !used.isBusy {
		w.idleTime += checkInterval
	}
	switch {
	case used.cpu+w.reapedCPU() > w.cpuLimit:
		return OverCPU, nil
	case w.idleTime > w.cpuLimit:
		return OverIdle, nil
	case w.checkedAt.Sub(w.startedAt) > time.Minute+20*w.cpuLimit:
		return NotStopped, errors.New("the host is overloaded: the step did not get its CPU time of " + w.cpuLimit.String())
	}
	return w.checkResources(used)
}

// checkAfterExit checks the limits after a step exits, because it can fill the disk or fork between two checks.
func (w *watchdog) checkAfterExit() (StopReason, error) {
	used, err := measureUsage()
	if err != nil {
		return NotStopped, err
	}
	return w.checkResources(used)
}

func (w *watchdog) checkResources(used usage) (StopReason, error) {
	var directory syscall.Statfs_t
	if err := syscall.Statfs(WorkDirectory, &directory); err != nil {
		return NotStopped, err
	}
	usedBytes, fileCount := int64((directory.Blocks-directory.Bfree)*uint64(directory.Bsize)), int64(directory.Files-directory.Ffree)
	switch {
	case used.tasks > w.limits.Tasks:
		return OverTasks, nil
	case used.memory > w.limits.Memory:
		return OverMemory, nil
	case usedBytes > w.limits.Disk, fileCount > max(maxFiles, w.limits.Disk/diskBytesPerFile):
		return OverDisk, nil
	}
	return NotStopped, nil
}

// reapedCPU returns the CPU time of the step's processes that have been reaped.
func (w *watchdog) reapedCPU() time.Duration { return readChildrenCPU() - w.baselineCPU }

func readChildrenCPU() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &used) // It fails only on a bad argument.
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}
