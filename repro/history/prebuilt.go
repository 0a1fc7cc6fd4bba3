package history

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// PrebuiltDirectory is a directory of prebuilt toolchains whose names sort oldest first, with numbers compared by value.
type PrebuiltDirectory string

// ListRevisions implements [History].
func (d PrebuiltDirectory) ListRevisions(_ context.Context, from, to string) ([]repro.Revision, error) {
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return nil, fmt.Errorf("reading the prebuilt toolchains: %w", err)
	}
	var names []string
	for _, entry := range entries {
		// Names such as "current" and "latest" are aliases, not revisions.
		_, err := os.Stat(filepath.Join(string(d), entry.Name(), "bin"))
		if err == nil && strings.ContainsAny(entry.Name(), "0123456789") {
			names = append(names, entry.Name())
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("builds directory %q has no numbered subdirectory that contains bin/", d)
	}
	slices.SortFunc(names, toolchain.CompareVersionNames)
	first, last := slices.Index(names, cmp.Or(from, names[0])), slices.Index(names, cmp.Or(to, names[len(names)-1]))
	if first < 0 || last < 0 {
		return nil, errUnknownBound
	}
	var revisions []repro.Revision
	for _, name := range names[min(first, last) : max(first, last)+1] {
		revisions = append(revisions, repro.Revision{ID: name})
	}
	return revisions, nil
}

// FindNearRelease implements [History]. Directory names do not identify releases.
func (PrebuiltDirectory) FindNearRelease(context.Context, toolchain.Toolchain) string { return "" }

// ResolveToolchain implements [History].
func (d PrebuiltDirectory) ResolveToolchain(ctx context.Context, revision repro.Revision) (toolchain.Toolchain, error) {
	prefix, err := filepath.EvalSymlinks(filepath.Join(string(d), revision.ID))
	if err != nil {
		return toolchain.Toolchain{}, err
	}
	return toolchain.InspectPrefix(ctx, "revision "+revision.ID, prefix)
}
