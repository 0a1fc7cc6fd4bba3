package pid1

import (
	"errors"
	"syscall"
	"time"
	"unsafe"
)

// runStep runs one step, and kills all of its remaining processes.
func runStep(step Step, limits Limits) (Exit, error) {
	stdout, err := newCapture(stdoutRetainedBytes)
	if err != nil {
		return Exit{}, err
	}
	defer stdout.close()
	stderr, err := newCapture(stderrRetainedBytes)
	if err != nil {
		return Exit{}, err
	}
	defer stderr.close()

	streams, err := openStreams(step, stdout.writeFD, stderr.writeFD)
	if err != nil {
		return newNotStartedExit(err), nil
	}
	defer syscall.Close(int(streams[0]))
	defer syscall.Close(int(streams[1]))

	p := process{pidFD: -1, stdout: stdout, stderr: stderr, watchdog: newWatchdog(step.CPU, limits)}
	p.pid, err = syscall.ForkExec(step.Argv[0], step.Argv, &syscall.ProcAttr{
		Env:   step.Env,
		Files: streams,
		Sys:   &syscall.SysProcAttr{Setsid: true, PidFD: &p.pidFD},
	})
	switch {
	case err == nil && p.pidFD < 0:
		return Exit{}, errors.New("the sandbox needs Linux 5.14 or later")
	case err == nil:
		defer syscall.Close(p.pidFD)
		return p.waitForExit()
	case step.Argv[0][0] == '/' || errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.ENOMEM):
		return Exit{}, err
	default:
		// A built program that cannot start is part of the outcome, not an error.
		return newNotStartedExit(wrapError(step.Argv[0], err)), nil
	}
}

func newNotStartedExit(cause error) Exit {
	return Exit{Stop: NotStarted, Stderr: cause.Error() + "\n"}
}

// openStreams returns a step's three standard streams. The caller closes the first two.
func openStreams(step Step, stdoutPipe, stderrPipe int) ([]uintptr, error) {
	var in, out int
	var err error
	if step.Stdin == "" {
		in, err = syscall.Open("/dev/null", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	} else {
		in, _, err = openJobFile(step.Stdin, syscall.O_RDONLY)
	}
	if err != nil {
		return nil, wrapError(step.Stdin, err)
	}
	if step.Stdout == "" {
		out, err = syscall.Dup(stdoutPipe)
	} else {
		out, _, err = openJobFile(step.Stdout, syscall.O_WRONLY|syscall.O_CREAT|syscall.O_TRUNC)
	}
	if err != nil {
		syscall.Close(in)
		return nil, wrapError(step.Stdout, err)
	}
	syscall.CloseOnExec(out)
	return []uintptr{uintptr(in), uintptr(out), uintptr(stderrPipe)}, nil
}

// process is the first process of a running step.
type process struct {
	pid, pidFD     int
	stdout, stderr *capture
	watchdog       *watchdog
}

func (p *process) waitForExit() (Exit, error) {
	stop, err := p.monitor()
	if err != nil {
		return Exit{}, err
	}
	status := p.killAll()
	for p.stdout.readChunk() || p.stderr.readChunk() {
		continue
	}
	return Exit{
		WaitStatus: status, Stop: stop, Stdout: p.stdout.formatOutput(), Stderr: p.stderr.formatOutput(), CPU: p.watchdog.reapedCPU(),
	}, nil
}

// pollFD is the kernel's struct pollfd.
type pollFD struct {
	fd                     int32
	events, returnedEvents int16
}

// monitor collects output until the process exits or the step exceeds a limit.
func (p *process) monitor() (StopReason, error) {
	const readable = 1
	fds := [...]pollFD{
		{fd: int32(p.stdout.readFD), events: readable},
		{fd: int32(p.stderr.readFD), events: readable},
		{fd: int32(p.pidFD), events: readable},
		{fd: reportFD}, // The bot cancels a job by closing the read end, which raises POLLERR.
	}
	for {
		timeout := syscall.NsecToTimespec(int64(max(time.Until(p.watchdog.nextCheckTime()), 0)))
		// A raw system call keeps the runtime from starting a thread, which would fail if the job is at its process
		// limit.
		_, _, errno := syscall.RawSyscall6(syscall.SYS_PPOLL,
			uintptr(unsafe.Pointer(&fds)), uintptr(len(fds)), uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
		if errno != 0 && errno != syscall.EINTR {
			return NotStopped, errno
		}
		if fds[0].returnedEvents != 0 {
			p.stdout.readChunk()
		}
		if fds[1].returnedEvents != 0 {
			p.stderr.readChunk()
		}
		switch {
		case fds[3].returnedEvents != 0:
			return NotStopped, syscall.ECANCELED
		case p.stdout.totalBytes+p.stderr.totalBytes > p.watchdog.limits.Output:
			return OverOutput, nil
		case fds[2].returnedEvents != 0:
			return p.watchdog.checkAfterExit()
		case time.Until(p.watchdog.nextCheckTime()) <= 0:
			if stop, err := p.watchdog.checkLimits(); stop != NotStopped || err != nil {
				return stop, err
			}
		}
	}
}

// killAll kills and reaps every process except the init process, and returns the wait status of p.pid.
func (p *process) killAll() (mainStatus syscall.WaitStatus) {
	// The only possible error is ESRCH. A process with a pending SIGKILL cannot fork.
	_ = syscall.Kill(-1, syscall.SIGKILL)
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WALL, nil)
		if errors.Is(err, syscall.ECHILD) {
			return mainStatus
		}
		if pid == p.pid {
			mainStatus = status
		}
	}
}
