package runner

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// A comment states the name and the commit of a toolchain outside quotes, and a runner chooses both.
var (
	toolchainNamePattern = lazyregexp.New(`^[a-zA-Z][\w.+-]{0,63}$`)
	commitPattern        = lazyregexp.New(`^[0-9a-f]{0,64}$`)
)

// ListToolchains returns the toolchains of the members that are up, have this machine's architecture, and may compile a job
// with the given visibility. Of two with one name, jobs go to the first.
func (f *Fleet) ListToolchains(goarch string, public bool) []toolchain.Toolchain {
	var chains []toolchain.Toolchain
	for _, member := range f.members {
		chains = append(chains, member.listToolchains(goarch, public)...)
	}
	return chains
}

func (m Member) listToolchains(goarch string, public bool) []toolchain.Toolchain {
	state := m.State()
	// The architecture decides the target of a command that names none.
	if !m.CanCompile || !m.acceptsJobs(state, public) || state.Arch != goarch {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(state.Toolchains), func(t toolchain.Toolchain) bool {
		return !toolchainNamePattern().MatchString(t.Name) || !commitPattern().MatchString(t.Commit)
	})
}

// HasUnknownToolchains reports whether a member that may compile is down, so that ListToolchains omits its toolchains.
func (f *Fleet) HasUnknownToolchains() bool {
	return slices.ContainsFunc(f.members, func(m Member) bool { return m.CanCompile && !m.State().Up })
}

// findRemoteToolchain returns the name of step's toolchain if inventory lacks it, and otherwise "".
func findRemoteToolchain(inventory toolchain.Inventory, step repro.Step) string {
	if slices.ContainsFunc(inventory.Toolchains, func(t toolchain.Toolchain) bool { return t.Name == step.Toolchain }) {
		return ""
	}
	return step.Toolchain
}

func usesRemoteToolchain(inventory toolchain.Inventory, job repro.Job) bool {
	return slices.ContainsFunc(job.Steps, func(step repro.Step) bool { return findRemoteToolchain(inventory, step) != "" })
}

// runAcrossMachines runs each step of job on a machine that has its toolchain, and passes the outputs on. Simulators and built
// programs run locally, so a runner needs nothing but the compiler.
func (d dispatcher) runAcrossMachines(ctx context.Context, job repro.Job) (repro.Outcome, error) {
	var outcome repro.Outcome
	part := job
	for remaining := job.Steps; len(remaining) > 0; remaining = remaining[len(part.Steps):] {
		name := findRemoteToolchain(d.inventory, remaining[0])
		stepCount := slices.IndexFunc(remaining, func(step repro.Step) bool { return findRemoteToolchain(d.inventory, step) != name })
		part.Steps, part.Collect = remaining, job.Collect
		if stepCount >= 0 {
			part.Steps = remaining[:stepCount]
			part.Collect = slices.Concat(job.Collect, listOutputFiles(part.Steps))
		}
		result, err := d.runWithToolchain(ctx, name, part)
		if err != nil {
			return repro.Outcome{}, err
		}
		outcome.Exits, outcome.Files = append(outcome.Exits, result.Exits...), result.Files
		// Where describes the machine of the last step, such as the one that ran a program.
		if outcome.Where = result.Where; !result.Last().OK() {
			break
		}
		// A later file replaces an earlier one of its name.
		part.Files = slices.Concat(part.Files, selectFiles(result.Files, part.Collect))
	}
	outcome.Files = selectFiles(outcome.Files, job.Collect)
	return outcome, nil
}

// runWithToolchain runs job on the first member that has the named toolchain, or locally if name is empty.
func (d dispatcher) runWithToolchain(ctx context.Context, name string, job repro.Job) (repro.Outcome, error) {
	if name == "" {
		return d.host.Run(ctx, job)
	}
	for _, member := range d.members {
		chains := member.listToolchains(d.inventory.GOARCH, job.Public)
		if slices.ContainsFunc(chains, func(t toolchain.Toolchain) bool { return t.Name == name }) {
			return member.runJob(ctx, job, nil)
		}
	}
	return repro.Outcome{}, fmt.Errorf("no runner that is up and may run this job has toolchain %s", name)
}

func listOutputFiles(steps []repro.Step) []string {
	var names []string
	for _, step := range steps {
		if index := slices.Index(step.Args, "-o"); index >= 0 && index+1 < len(step.Args) && filepath.IsLocal(step.Args[index+1]) {
			names = append(names, step.Args[index+1])
		}
		if step.Stdout != "" {
			names = append(names, step.Stdout)
		}
	}
	return names
}

// selectFiles returns the first of files with each of names.
func selectFiles(files []repro.File, names []string) []repro.File {
	var selected []repro.File
	for _, name := range names {
		if index := slices.IndexFunc(files, func(file repro.File) bool { return file.Name == name }); index >= 0 {
			selected = append(selected, files[index])
		}
	}
	return selected
}
