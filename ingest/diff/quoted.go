package diff

import (
	"strings"

	"github.com/backend-triage/triagebot/ingest"
)

// ExtractQuoted is Extract for a reply's quoted text, without its quote markers. Some mail clients reflow quoted text,
// which moves diff headers into the middle of lines, so paths are also collected from any position.
func ExtractQuoted(m *ingest.Message, quoted string) (prose string) {
	var found ingest.Message
	prose = Extract(&found, quoted)
	named := map[string]bool{}
	for _, patch := range found.Patches {
		for _, change := range patch.Changes {
			named[change.Path] = true
		}
	}
	for _, path := range findReflowedPaths(quoted) {
		if named[path] {
			continue
		}
		named[path] = true
		if len(found.Patches) == 0 {
			found.Patches = []ingest.Patch{{}}
		}
		last := &found.Patches[len(found.Patches)-1]
		last.Changes = append(last.Changes, ingest.Change{Path: path})
	}
	for _, patch := range found.Patches {
		patch.Quoted = true
		m.Patches = append(m.Patches, patch)
	}
	m.AddRepairs(found.Repairs...)
	return prose
}

func findReflowedPaths(s string) []string {
	var paths []string
	for _, header := range [...]struct{ marker, prefix string }{{"--git", "a/"}, {"+++", "b/"}} {
		for _, rest, found := strings.Cut(s, header.marker); found; _, rest, found = strings.Cut(rest, header.marker) {
			names := strings.TrimLeft(rest, " \n")
			if path, ok := strings.CutPrefix(names, header.prefix); ok {
				if end := strings.IndexAny(path, " \t\n"); end > 0 {
					paths, rest = append(paths, path[:end]), path[end:]
				} else if end < 0 {
					break
				}
			}
		}
	}
	return paths
}
