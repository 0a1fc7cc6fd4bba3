package sandbox

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/backend-triage/triagebot/repro/sandbox/internal/pid1"
)

// An instance is a running bubblewrap with its init process. It runs one job at a time.
type instance struct {
	requests io.WriteCloser
	reports  io.ReadCloser
	// cancel ends the init process, and with it the current job.
	cancel context.CancelFunc
	// exited is closed once bubblewrap has been reaped, and stderr and exitErr are final.
	exited  chan struct{}
	stderr  bytes.Buffer
	exitErr error
}

// launchInstance starts bubblewrap. If isOld is set, it omits the options that an old bubblewrap rejects.
func (s *Sandbox) launchInstance(mounts mountPlan, isOld bool) (*instance, error) {
	ctx, cancel := context.WithCancel(context.Background())
	running := &instance{cancel: cancel, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		defer close(running.exited)
		defer cancel()
		// bubblewrap is killed when its parent thread exits. A thread whose mount namespace changed is never unlocked, and
		// so is discarded with this goroutine.
		runtime.LockOSThread()
		paths := append([]string{s.bubblewrap}, mounts.binds...)
		for _, volume := range s.volumes {
			paths = append(paths, volume.listHostPaths()...)
		}
		if areAllAccessible(paths) {
			defer runtime.UnlockOSThread()
		} else if err := stageMounts(paths); err != nil {
			started <- err
			return
		}
		mountArguments := append(mounts.buildArguments(paths[1:]), buildVolumeArguments(s.volumes, paths[1+len(mounts.binds):])...)
		cmd := exec.CommandContext(ctx, paths[0], s.buildArguments(mountArguments, isOld)...)
		err := s.startCommand(cmd, running)
		started <- err
		if err == nil {
			running.exitErr = cmd.Wait()
		}
	}()
	return running, <-started
}

// startCommand connects cmd to running, and starts it.
func (s *Sandbox) startCommand(cmd *exec.Cmd, running *instance) error {
	filter, err := createMemoryFile(bytes.NewReader(s.filter))
	if err != nil {
		return err
	}
	defer filter.Close()
	// Unlike the pipe of StdoutPipe, this one can still be read after Wait has returned.
	reports, reportWriter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reportWriter.Close()
	running.reports = reports
	if running.requests, err = cmd.StdinPipe(); err != nil {
		return errors.Join(err, reports.Close())
	}
	cmd.Dir = "/"
	cmd.Env = []string{pid1.InitVariable + "=1", "GOMAXPROCS=1"}
	cmd.Stdout, cmd.Stderr = reportWriter, &running.stderr
	cmd.ExtraFiles = []*os.File{s.program, filter} // programFD and filterFD
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: selectCredential()}
	// The init process ends when its pipes are closed. Killing bubblewrap is the last resort, because during startup that
	// orphans its child.
	cmd.Cancel = func() error { return errors.Join(running.requests.Close(), reports.Close()) }
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Start(); err != nil {
		return errors.Join(diagnoseLaunchFailure(err.Error()), reports.Close())
	}
	return nil
}

// exchange runs request and returns its report. Unless the report says that the instance is reusable, the instance has ended.
func (i *instance) exchange(ctx context.Context, request pid1.Request) (pid1.Report, error) {
	stopWatching := context.AfterFunc(ctx, i.cancel)
	var encoded []byte
	_, err := i.requests.Write(pid1.NewFrame(request.Encode()))
	if err == nil {
		encoded, err = pid1.ReadFrame(i.reports)
	}
	if err != nil {
		<-i.exited // Cancelling first would replace bubblewrap's exit status.
		stopWatching()
		i.close()
		return pid1.Report{}, diagnoseLaunchFailure(i.stderr.String() + errors.Join(i.exitErr, err).Error())
	}
	report, err := pid1.DecodeReport(encoded)
	report.IsReusable = stopWatching() && err == nil && report.IsReusable
	if !report.IsReusable {
		i.close()
	}
	return report, err
}

// close ends the instance, and waits until it has ended.
func (i *instance) close() {
	i.cancel()
	<-i.exited
	_ = i.reports.Close() // cancel has closed it already, unless bubblewrap exited first.
}
