// Package history runs a failure on compiler revisions other than the installed ones.
//
// A History is a sequence of revisions, each of which provides a toolchain: a directory of prebuilt toolchains
// (prebuilt.go), or a git checkout with a build script (checkout.go, script.go). Bisect searches either kind (bisect.go).
// A checkout builds incrementally in one tree (tree.go), and keeps the installations (build.go). An untrusted patch
// (patch.go) is built on a throwaway copy of that tree.
//
// A build never runs outside the sandbox, not even to print its version.
package history

import (
	"context"
	"slices"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/experiment"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// History is the sequence of a compiler's revisions.
type History interface {
	// ListRevisions returns the revisions between from and to inclusive, oldest first. An empty bound means the first or last
	// revision. The error is a [experiment.NotApplicableError] for a bound that is not in the history.
	ListRevisions(ctx context.Context, from, to string) ([]repro.Revision, error)
	// FindNearRelease returns the ID of a revision that is close to release, or "".
	FindNearRelease(ctx context.Context, release toolchain.Toolchain) string
	// ResolveToolchain returns the compiler of revision. The error is a [*BuildError] if the revision does not build.
	ResolveToolchain(ctx context.Context, revision repro.Revision) (toolchain.Toolchain, error)
}

// NewEnvironment returns an environment that compares only builds, in that order. The planner's toolchains are still used for
// linking and checking.
func NewEnvironment(planner plan.Planner, builds ...toolchain.Toolchain) (experiment.Environment, error) {
	planner.OnlyToolchains = nil
	for _, build := range builds {
		planner.OnlyToolchains = append(planner.OnlyToolchains, build.Name)
	}
	planner.Inventory.Toolchains = slices.Concat(builds, planner.Inventory.RemoveRemote().Toolchains)
	host, err := runner.NewHost(planner.Inventory)
	return experiment.Environment{Planner: planner, Runner: host}, err
}
