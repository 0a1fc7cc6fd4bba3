package repro

import "time"

// Job is a unit of work for a runner. It names tools and never paths, so that
// it means the same on every machine.
type Job struct {
	Files []File `json:"files"`
	// Steps run in order in one writable directory that starts with Files. The job
	// ends after the first step that does not exit with status 0.
	Steps []Step `json:"steps"`
	// Collect names files to return from the directory. Missing ones are left out.
	Collect []string `json:"collect,omitempty"`
	// Attempt tells a deliberate rerun from the first run, so that it bypasses the run cache.
	Attempt int `json:"attempt,omitempty"`
	// Transient marks one of the many steps of a search, whose outcome is not cached.
	Transient bool `json:"transient,omitempty"`
	// Public lets the job go to a runner that may not see private reports.
	Public bool `json:"public,omitempty"`
	// Needs is set when the job's program must run on hardware. Leading steps that name a toolchain build it elsewhere.
	Needs Requirements `json:"needs,omitzero"`
}

// Step is one program with its arguments. No shell is involved.
type Step struct {
	// Toolchain is empty for a simulator and for a program that the job built.
	Toolchain string `json:"toolchain,omitempty"`
	// Tool is a name such as "llc", "s390x-linux-gnu-gcc" or "qemu-s390x", or "./NAME" for a built program.
	Tool string   `json:"tool"`
	Args []string `json:"args,omitempty"`
	// Env holds NAME=VALUE pairs of our own, never a report's.
	Env []string `json:"env,omitempty"`
	// Stdin and Stdout name files in the directory. Without them the input is empty and the output is captured.
	Stdin  string `json:"stdin,omitempty"`
	Stdout string `json:"stdout,omitempty"`
	// CPULimit caps CPU time, which unlike wall time does not depend on the machine's load.
	CPULimit time.Duration `json:"cpu_limit"`
}

// Outcome is the result of a job.
type Outcome struct {
	// Exits has one entry for each step that started.
	Exits []Exit `json:"exits"`
	Files []File `json:"files,omitempty"`
	// Where names the runner, unless it was this machine.
	Where string `json:"where,omitempty"`
}

// Last returns the exit of the step that ended the job.
func (o Outcome) Last() Exit { return o.Exits[len(o.Exits)-1] }

// Exit is how one step ended.
type Exit struct {
	// Status is meaningful only when Signal and Limit are empty.
	Status int `json:"status"`
	// Signal is a name such as "SIGSEGV".
	Signal string `json:"signal,omitempty"`
	// NotStarted is set, with status 127, when earlier steps did not leave a loadable program or its input.
	NotStarted bool `json:"not_started,omitempty"`
	// Limit is set when the sandbox stopped the step.
	Limit  Limit         `json:"limit,omitempty"`
	Stdout string        `json:"stdout,omitempty"`
	Stderr string        `json:"stderr,omitempty"`
	CPU    time.Duration `json:"cpu"`
}

// OK reports whether the step ran to its end and exited with status 0.
func (e Exit) OK() bool { return e.Status == 0 && e.Signal == "" && e.Limit == "" }

// Limit names a cap of the sandbox.
type Limit string

// The caps that stop a step.
const (
	CPULimit Limit = "cpu"
	// WallLimit stops a step that waits without using the CPU.
	WallLimit    Limit = "wall"
	MemoryLimit  Limit = "memory"
	ProcessLimit Limit = "processes"
	OutputLimit  Limit = "output"
	DiskLimit    Limit = "disk"
)

// File is a source in a job's directory.
type File struct {
	// Name is relative and stays inside the directory.
	Name    string `json:"name"`
	Content string `json:"content"`
}
