package bus

import (
	"time"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// The wire types are the protocol between a hub and its runners, which may be different releases.
// gob matches struct fields by name and ignores unknown ones, so a field may be added but never renamed.
// They contain no domain types, so that renaming a field elsewhere cannot change the protocol.

type wireRequest struct {
	Job wireJob
	// Wanted lists the tool builds that the runner must have.
	Wanted map[string]string
}

type wireResponse struct {
	Outcome wireOutcome
	// Fault is the runner's error, if it could not run the job.
	Fault string
}

type wireHeartbeat struct {
	Offer wireCapabilities
	// Leaving is set in the last heartbeat before the runner shuts down.
	Leaving bool
	// Stranded is set while the server has no stream or consumer for the runner.
	Stranded bool
}

type wireJob struct {
	Files             []wireFile
	Steps             []wireStep
	Collect           []string
	Attempt           int
	Transient, Public bool
	Needs             wireRequirements
}

type wireFile struct {
	Name, Content string
}

type wireStep struct {
	Toolchain, Tool string
	Args, Env       []string
	Stdin, Stdout   string
	CPULimit        time.Duration
}

type wireRequirements struct {
	Machine, Arch  string
	Features       []string
	Device, Target string
}

type wireOutcome struct {
	Exits []wireExit
	Files []wireFile
	Where string
}

type wireExit struct {
	Status         int
	Signal         string
	NotStarted     bool
	Limit          string
	Stdout, Stderr string
	CPU            time.Duration
}

type wireCapabilities struct {
	Machine    wireMachine
	Slots      int
	Builds     map[string]string
	Toolchains []wireToolchain
}

type wireToolchain struct {
	Name, Family, Version, Commit string
	Major                         int
	Date                          time.Time
	Assertions, Unoptimized       bool
	Architectures                 []string
	Tools                         map[string]wireTool
}

type wireTool struct {
	Path, Command, Build string
}

type wireMachine struct {
	Name, Arch, CPU string
	Features        []string
	Devices         []wireDevice
}

type wireDevice struct {
	Name, API, Target, Match string
}

func convertSlice[From, To any](items []From, convert func(From) To) []To {
	var converted []To
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

func newWireFile(file repro.File) wireFile { return wireFile{Name: file.Name, Content: file.Content} }

func (w wireFile) toFile() repro.File { return repro.File{Name: w.Name, Content: w.Content} }

func newWireJob(job repro.Job) wireJob {
	needs := job.Needs
	return wireJob{
		Files: convertSlice(job.Files, newWireFile),
		Steps: convertSlice(job.Steps, func(s repro.Step) wireStep {
			return wireStep{
				Toolchain: s.Toolchain, Tool: s.Tool, Args: s.Args, Env: s.Env, Stdin: s.Stdin, Stdout: s.Stdout, CPULimit: s.CPULimit,
			}
		}),
		Collect: job.Collect, Attempt: job.Attempt, Transient: job.Transient, Public: job.Public,
		Needs: wireRequirements{
			Machine: needs.Machine, Arch: needs.Arch, Features: needs.Features, Device: needs.Device, Target: needs.Target,
		},
	}
}

func (w wireJob) toJob() repro.Job {
	needs := w.Needs
	return repro.Job{
		Files: convertSlice(w.Files, wireFile.toFile),
		Steps: convertSlice(w.Steps, func(s wireStep) repro.Step {
			return repro.Step{
				Toolchain: s.Toolchain, Tool: s.Tool, Args: s.Args, Env: s.Env, Stdin: s.Stdin, Stdout: s.Stdout, CPULimit: s.CPULimit,
			}
		}),
		Collect: w.Collect, Attempt: w.Attempt, Transient: w.Transient, Public: w.Public,
		Needs: repro.Requirements{
			Machine: needs.Machine, Arch: needs.Arch, Features: needs.Features, Device: needs.Device, Target: needs.Target,
		},
	}
}

func newWireOutcome(outcome repro.Outcome) wireOutcome {
	return wireOutcome{
		Exits: convertSlice(outcome.Exits, func(e repro.Exit) wireExit {
			return wireExit{
				Status: e.Status, Signal: e.Signal, NotStarted: e.NotStarted, Limit: string(e.Limit),
				Stdout: e.Stdout, Stderr: e.Stderr, CPU: e.CPU,
			}
		}),
		Files: convertSlice(outcome.Files, newWireFile),
		Where: outcome.Where,
	}
}

func (w wireOutcome) toOutcome() repro.Outcome {
	return repro.Outcome{
		Exits: convertSlice(w.Exits, func(e wireExit) repro.Exit {
			return repro.Exit{
				Status: e.Status, Signal: e.Signal, NotStarted: e.NotStarted, Limit: repro.Limit(e.Limit),
				Stdout: e.Stdout, Stderr: e.Stderr, CPU: e.CPU,
			}
		}),
		Files: convertSlice(w.Files, wireFile.toFile),
		Where: w.Where,
	}
}

func newWireCapabilities(capabilities runner.Capabilities) wireCapabilities {
	devices := convertSlice(capabilities.Devices, func(d repro.Device) wireDevice {
		return wireDevice{Name: d.Name, API: string(d.API), Target: d.Target, Match: d.Match}
	})
	machine := wireMachine{
		Name: capabilities.Name, Arch: capabilities.Arch, CPU: capabilities.CPU, Features: capabilities.Features, Devices: devices,
	}
	return wireCapabilities{
		Machine: machine, Slots: capabilities.Slots, Builds: capabilities.Builds,
		Toolchains: convertSlice(capabilities.Toolchains, newWireToolchain),
	}
}

func (w wireCapabilities) toCapabilities() runner.Capabilities {
	devices := convertSlice(w.Machine.Devices, func(d wireDevice) repro.Device {
		return repro.Device{Name: d.Name, API: repro.API(d.API), Target: d.Target, Match: d.Match}
	})
	machine := repro.Machine{Name: w.Machine.Name, Arch: w.Machine.Arch, CPU: w.Machine.CPU, Features: w.Machine.Features, Devices: devices}
	return runner.Capabilities{
		Machine: machine, Slots: w.Slots, Builds: w.Builds, Toolchains: convertSlice(w.Toolchains, wireToolchain.toToolchain),
	}
}

func newWireToolchain(t toolchain.Toolchain) wireToolchain {
	tools := map[string]wireTool{}
	for name, tool := range t.Tools {
		tools[name] = wireTool{Path: tool.Path, Command: tool.Command, Build: tool.Build}
	}
	return wireToolchain{
		Name: t.Name, Family: string(t.Family), Version: t.Version, Commit: t.Commit, Major: t.Major, Date: t.Date,
		Assertions: t.Assertions, Unoptimized: t.IsUnoptimized, Architectures: t.Architectures, Tools: tools,
	}
}

func (w wireToolchain) toToolchain() toolchain.Toolchain {
	tools := map[string]toolchain.Tool{}
	for name, tool := range w.Tools {
		tools[name] = toolchain.Tool{Path: tool.Path, Command: tool.Command, Build: tool.Build}
	}
	return toolchain.Toolchain{
		Name: w.Name, Family: toolchain.Family(w.Family), Version: w.Version, Commit: w.Commit, Major: w.Major, Date: w.Date,
		Assertions: w.Assertions, IsUnoptimized: w.Unoptimized, Architectures: w.Architectures, Tools: tools, IsRemote: true,
	}
}
