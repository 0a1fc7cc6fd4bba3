package runner

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// Remote is a remote machine.
type Remote interface {
	// Run returns an error if the machine does not have the required builds.
	Run(ctx context.Context, job repro.Job, required Builds) (repro.Outcome, error)
	State() State
}

// State is the status of a remote. A remote that is down retains its last reported capabilities.
type State struct {
	Capabilities
	Up bool `json:"up"`
	// IsPending is set until the remote first responds or fails.
	IsPending bool `json:"-"`
	// Since is when Up last changed.
	Since time.Time `json:"since"`
	// Problem is the reason why the remote is down.
	Problem string `json:"problem,omitempty"`
}

// Member is a remote with its configured permissions. The capabilities that it reports grant no permission.
type Member struct {
	Remote
	// CanCompile allows it to run builds, and Hardware allows it to run programs and kernels.
	CanCompile, CanRunHardware bool
	// CanReadPrivate allows it to receive jobs from private reports.
	CanReadPrivate bool
}

// Fleet is the set of remote machines. It outlives the runners created from it, each of which has one inventory.
type Fleet struct {
	members []Member
	log     *slog.Logger

	mu sync.Mutex
	// runningBuilds counts the running builds of each member. The last element is for the local host.
	runningBuilds []int
}

// NewFleet returns a fleet, which may have no members.
func NewFleet(members []Member, log *slog.Logger) *Fleet {
	return &Fleet{members: members, log: log, runningBuilds: make([]int, len(members)+1)}
}

// ListStates returns the state of every member, in configuration order.
func (f *Fleet) ListStates() []State {
	var states []State
	for _, member := range f.members {
		states = append(states, member.State())
	}
	return states
}

// WaitForMembers returns once every member has responded or failed, or after timeout.
func (f *Fleet) WaitForMembers(ctx context.Context, timeout time.Duration) {
	for deadline := time.Now().Add(timeout); ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		pending := slices.DeleteFunc(f.ListStates(), func(state State) bool { return !state.IsPending })
		if len(pending) == 0 || time.Now().After(deadline) {
			for _, state := range pending {
				f.log.Warn("continuing without a runner that has not responded", "runner", state.Name)
			}
			return
		}
	}
}

// ListMachines returns the hardware that is up and may receive a job with the given visibility.
func (f *Fleet) ListMachines(public bool) []repro.Machine {
	var machines []repro.Machine
	for _, member := range f.members {
		if state := member.State(); member.CanRunHardware && member.acceptsJobs(state, public) {
			machines = append(machines, state.Machine)
		}
	}
	return machines
}

// NewRunner returns a runner that distributes jobs between the fleet and host. inventory lists the tools of host.
func (f *Fleet) NewRunner(host Runner, inventory toolchain.Inventory) Runner {
	return dispatcher{Fleet: f, host: host, inventory: inventory, builds: ListBuilds(inventory)}
}

type dispatcher struct {
	*Fleet
	host      Runner
	inventory toolchain.Inventory
	builds    Builds
}

func (d dispatcher) Run(ctx context.Context, job repro.Job) (repro.Outcome, error) {
	if job.Needs.Machine == "" && usesRemoteToolchain(d.inventory, job) {
		return d.runAcrossMachines(ctx, job)
	}
	if job.Needs.Machine == "" {
		return d.runBuild(ctx, job)
	}
	last := len(job.Steps) - 1
	if job.Steps[0].Toolchain == "" {
		return d.runOnHardware(ctx, job)
	}
	// Only the built program is sent, so the hardware needs no compiler. It is built locally, because a board has no
	// sandbox and must not run another runner's output.
	program := strings.TrimPrefix(job.Steps[last].Tool, "./")
	built, err := d.host.Run(ctx, repro.Job{Files: job.Files, Steps: job.Steps[:last], Collect: []string{program}})
	if err != nil || !built.Last().OK() {
		return repro.Outcome{Exits: built.Exits}, err
	}
	if len(built.Files) == 0 {
		return repro.Outcome{Exits: append(built.Exits, repro.Exit{Status: 127, NotStarted: true})}, nil
	}
	outcome, err := d.runOnHardware(ctx, repro.Job{Files: built.Files, Steps: job.Steps[last:], Public: job.Public, Needs: job.Needs})
	outcome.Exits = append(built.Exits, outcome.Exits...)
	return outcome, err
}

func (d dispatcher) runOnHardware(ctx context.Context, job repro.Job) (repro.Outcome, error) {
	for _, member := range d.members {
		if state := member.State(); member.CanRunHardware && member.acceptsJobs(state, job.Public) && state.Meets(job.Needs) {
			return member.runJob(ctx, job, nil)
		}
	}
	return repro.Outcome{}, fmt.Errorf("runner %s is down, or is not permitted to run this job", job.Needs.Machine)
}

// runBuild runs job on the machine with the lowest load. It falls back to the local host if a member fails.
func (d dispatcher) runBuild(ctx context.Context, job repro.Job) (repro.Outcome, error) {
	required := d.builds.SelectForJob(job)
	chosen := d.reserveMachine(job, required)
	if chosen < len(d.members) {
		outcome, err := d.members[chosen].runJob(ctx, job, required)
		d.addRunningBuilds(chosen, -1)
		// A job that exceeds a limit is rerun locally, because the member may just be slower.
		if ctx.Err() != nil || err == nil && outcome.Last().Limit == "" {
			return outcome, err
		}
		if err != nil {
			d.log.Warn("remote job failed; running it locally", "error", err)
		}
		d.addRunningBuilds(len(d.members), 1)
	}
	defer d.addRunningBuilds(len(d.members), -1)
	return d.host.Run(ctx, job)
}

func (f *Fleet) reserveMachine(job repro.Job, required Builds) int {
	// The meaning of "-march=native" depends on the CPU. So does the behavior of a built program, which has no entry in
	// Builds. Transient jobs belong to a search whose timeouts are calibrated on the local host.
	isPortable := !job.Transient && !slices.ContainsFunc(job.Steps, func(step repro.Step) bool {
		return slices.ContainsFunc(step.Args, func(arg string) bool { return strings.Contains(arg, "native") })
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	chosen, slots := len(f.members), runtime.GOMAXPROCS(0)
	for i, member := range f.members {
		state := member.State()
		isEligible := isPortable && member.CanCompile && member.acceptsJobs(state, job.Public) && state.Builds.ContainsAll(required)
		if isEligible && f.runningBuilds[i]*slots < f.runningBuilds[chosen]*state.Slots {
			chosen, slots = i, state.Slots
		}
	}
	f.runningBuilds[chosen]++
	return chosen
}

func (f *Fleet) addRunningBuilds(machine, delta int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.runningBuilds[machine] += delta
}

func (m Member) acceptsJobs(state State, public bool) bool {
	return state.Up && (public || m.CanReadPrivate)
}

func (m Member) runJob(ctx context.Context, job repro.Job, required Builds) (repro.Outcome, error) {
	name := m.State().Name
	outcome, err := m.Run(ctx, job, required)
	if err != nil {
		return repro.Outcome{}, fmt.Errorf("runner %s: %w", name, err)
	}
	if exitCount := len(outcome.Exits); exitCount == 0 || exitCount > len(job.Steps) || exitCount < len(job.Steps) && outcome.Last().OK() {
		return repro.Outcome{}, fmt.Errorf("runner %s returned exits for %d of %d steps", name, exitCount, len(job.Steps))
	}
	outcome.Where = name
	return outcome, nil
}

// NewLocalMember returns the member that runs kernels on the local host's devices.
func NewLocalMember(host Runner, capabilities Capabilities) Member {
	capabilities.Machine = repro.Machine{Name: "this machine", Devices: capabilities.Devices}
	state := State{Capabilities: capabilities, Up: true, Since: time.Now()}
	return Member{Remote: localRemote{host: host, state: state}, CanRunHardware: true, CanReadPrivate: true}
}

type localRemote struct {
	host  Runner
	state State
}

func (o localRemote) State() State { return o.state }

func (o localRemote) Run(ctx context.Context, job repro.Job, _ Builds) (repro.Outcome, error) {
	return o.host.Run(ctx, job)
}
