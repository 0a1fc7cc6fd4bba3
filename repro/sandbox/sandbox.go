package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/sandbox/internal/pid1"
)

// WorkDirectory is the directory that contains a job's files, and the working directory of its steps.
const WorkDirectory = pid1.WorkDirectory

// Limits limits each step of a job, in addition to the step's own CPU limit.
type Limits = pid1.Limits

// DefaultLimits returns limits well above what compiling a test case requires.
func DefaultLimits() Limits {
	return Limits{Memory: 2 << 30, Tasks: 256, Output: 64 << 20, Disk: 256 << 20}
}

// Sandbox launches jobs. It is safe for concurrent use. Jobs share nothing, except as [WithReuse] describes.
type Sandbox struct {
	limits        Limits
	bubblewrap    string
	program       *os.File
	filter        []byte
	baseArguments []string
	listRoots     func() []string
	volumes       []Volume
	isReusable    bool
	// isOldBubblewrap is set when a launch fails on an unknown option, which is cheaper than a version check at startup.
	isOldBubblewrap atomic.Bool
}

// New returns a sandbox without launching it.
func New(limits Limits) (*Sandbox, error) { return newWithProfile(limits, profile{isReusable: true}) }

// NewForBuild returns a sandbox that also has the data files of build tools such as CMake and Bison, and volumes, which it
// creates if they are missing. Limits.Disk does not apply to a volume.
func NewForBuild(limits Limits, volumes ...Volume) (*Sandbox, error) {
	for _, volume := range volumes {
		if err := volume.prepare(); err != nil {
			return nil, fmt.Errorf("sandbox: preparing volume %s: %w", volume.Target, err)
		}
	}
	return newWithProfile(limits, profile{volumes: volumes, listRoots: func() []string { return expandPatterns(buildToolData...) }})
}

// NewForDevice returns a sandbox that also has one device: its files under /dev, and its driver.
func NewForDevice(limits Limits, files []string) (*Sandbox, error) {
	return newWithProfile(limits, profile{hasGPU: len(files) > 0, arguments: buildDeviceArguments(files), listRoots: listDriverRoots})
}

// profile is what a kind of sandbox has beyond the default.
type profile struct {
	hasGPU    bool
	arguments []string
	volumes   []Volume
	// isReusable is false where a volume or a device has state that the init process cannot reset.
	isReusable bool
	// listRoots, if not nil, is called on each launch, because an upgrade renames the files.
	listRoots func() []string
}

func newWithProfile(limits Limits, kind profile) (*Sandbox, error) {
	bubblewrap, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, &StartError{Cause: "bubblewrap is not installed", FixHint: "sudo apt-get install bubblewrap"}
	}
	filter, err := buildSystemCallFilter(kind.hasGPU)
	if err != nil {
		return nil, err
	}
	program, err := openExecutable()
	if err != nil {
		return nil, fmt.Errorf("sandbox: open /proc/self/exe: %w", err)
	}
	return &Sandbox{
		limits: limits, bubblewrap: bubblewrap, program: program, filter: filter,
		baseArguments: append(buildSystemArguments(kind.hasGPU), kind.arguments...), listRoots: kind.listRoots, volumes: kind.volumes,
		isReusable: kind.isReusable,
	}, nil
}

// Check launches an empty job to test whether the sandbox works on this host.
func (s *Sandbox) Check(ctx context.Context) error {
	_, err := s.Run(ctx, repro.Job{Steps: []repro.Step{{Tool: "/bin/true"}}}, nil)
	return err
}

// Run runs a job in which each step's Tool is a path: absolute, or "./NAME" for a program in the job's directory. The
// job can read the system directories and roots. All of its processes end before Run returns.
func (s *Sandbox) Run(ctx context.Context, job repro.Job, roots []string) (repro.Outcome, error) {
	request, err := newRequest(job, s.limits)
	if err != nil {
		return repro.Outcome{}, fmt.Errorf("sandbox: %w", err)
	}
	if s.listRoots != nil {
		roots = append(s.listRoots(), roots...)
	}
	report, err := s.runRequest(ctx, request, planMounts(roots))
	switch {
	case ctx.Err() != nil:
		return repro.Outcome{}, ctx.Err()
	case err != nil:
		return repro.Outcome{}, err
	case report.Error != "":
		return repro.Outcome{}, errors.New("sandbox: " + report.Error)
	}
	outcome := newOutcome(report)
	if step := job.Steps[len(outcome.Exits)-1]; step.Toolchain != "" && isExternalKill(outcome.Last()) {
		return repro.Outcome{}, fmt.Errorf("sandbox: %s received an external SIGKILL; the host may be out of memory", step.Tool)
	}
	return outcome, nil
}

// isExternalKill reports whether a compiler or its driver's child received a SIGKILL that the watchdog did not send.
// It would otherwise be misread as a compiler crash.
func isExternalKill(exit repro.Exit) bool {
	return exit.Signal == "SIGKILL" || exit.Status != 0 &&
		text.ContainsAny(exit.Stderr, ": fatal error: Killed signal terminated program ", ": error: unable to execute command: Killed\n")
}

// runRequest runs request in an idle instance from the pool of ctx, or else in a new one.
func (s *Sandbox) runRequest(ctx context.Context, request pid1.Request, mounts mountPlan) (pid1.Report, error) {
	pool, hasPool := ctx.Value(poolKey{}).(*instancePool)
	request.AllowsReuse = hasPool && s.isReusable
	key := instanceKey{sandbox: s, mounts: strings.Join(mounts.buildArguments(mounts.binds), "\x00")}
	for {
		isOld := s.isOldBubblewrap.Load()
		var running *instance
		if request.AllowsReuse {
			running = pool.take(key)
		}
		if running == nil {
			var err error
			if running, err = s.launchInstance(mounts, isOld); err != nil {
				return pid1.Report{}, err
			}
		}
		report, err := running.exchange(ctx, request)
		if report.IsReusable {
			pool.put(key, running)
		}
		if failure, ok := errors.AsType[*StartError](err); isOld || !ok || !failure.isUnknownOption {
			return report, err
		}
		s.isOldBubblewrap.Store(true)
	}
}

// createMemoryFile returns an anonymous in-memory file with the given content, positioned at offset 0.
func createMemoryFile(content io.Reader) (*os.File, error) {
	fd, err := unix.MemfdCreate("triagebot", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "memory file")
	if _, err := io.Copy(io.NewOffsetWriter(file, 0), content); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
