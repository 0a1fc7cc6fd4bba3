package triage

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/experiment"
	"github.com/backend-triage/triagebot/repro/runner"
)

// HashReproducer returns the Reproducer that a thread's case would have if no model is asked.
func HashReproducer(thread ingest.Thread) string {
	return hashReproducer(extractReproducers(thread).primary)
}

// hashReproducer covers every part of a report that can reach a compiler or a program, and none of its prose.
// Approvals are stored under this hash, so its input must never change.
func hashReproducer(found repro.Reproducer) string {
	if len(found.Sources) == 0 {
		return ""
	}
	hash := sha256.New()
	for _, source := range found.Sources {
		fmt.Fprintf(hash, "%q %q %q\n", source.Name, source.Language, source.Content)
	}
	for _, script := range found.Scripts {
		fmt.Fprintf(hash, "%s %q %q\n", encodeCommands(script.Commands), script.Source, script.ProgramArgs)
	}
	for _, group := range found.Flags {
		fmt.Fprintf(hash, "%q\n", group.Flags)
	}
	fmt.Fprintf(hash, "%q %q", found.Family, found.Triple)
	return hex.EncodeToString(hash.Sum(nil))
}

// encodeCommands writes commands in Go syntax, with names that are fixed here and do not follow a rename.
func encodeCommands(commands []repro.Command) string {
	if commands == nil {
		return "[]repro.Command(nil)"
	}
	encoded := make([]string, len(commands))
	for i, c := range commands {
		encoded[i] = fmt.Sprintf("repro.Command{Tool:%q, Prefix:%q, Flags:%#v, Inputs:%#v, Output:%q, Piped:%t, "+
			"Negated:%t, Internal:%t, Dropped:%#v}",
			c.Tool, c.Prefix, c.Flags, c.Inputs, c.Output, c.Piped, c.Negated, c.Internal, c.Dropped)
	}
	return "[]repro.Command{" + strings.Join(encoded, ", ") + "}"
}

// RunHash names the reproducer in a "run" command. A reporter writes both texts of a
// collision, and could find one for much less than these 128 bits.
func (c *Case) RunHash() string { return c.Reproducer[:min(len(c.Reproducer), 32)] }

// NeedsApproval reports whether a "run" command would bring in hardware.
func (c *Case) NeedsApproval() bool {
	return c.HasNote(repro.ApprovalRequired)
}

// selectEnvironment returns the lab with the machines that may see a case.
func (t *Triager) selectEnvironment(c *Case, approved []string) experiment.Environment {
	environment := t.environment
	if c.Public && environment.Runner != nil {
		environment.Runner, environment.Explorer = runner.WithPublicJobs(environment.Runner), t.explorer
	}
	if inventory := environment.Planner.Inventory; t.fleet != nil {
		environment.Planner.Inventory = inventory.AddRemote(t.fleet.ListToolchains(inventory.GOARCH, c.Public))
		environment.Hardware = experiment.Hardware{
			Machines: t.fleet.ListMachines(c.Public), Approved: t.approveAll || slices.Contains(approved, c.Reproducer),
		}
	}
	return environment
}
