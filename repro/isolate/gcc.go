package isolate

import (
	"context"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/reduce"
)

// isolateGCCPass finds a minimal set of GCC's optimizations with which the code is still wrong, and among those the ones
// whose -fno- flag alone fixes it.
func (s *search) isolateGCCPass(ctx context.Context) error {
	enabled, err := s.listEnabledOptimizations(ctx)
	if err != nil {
		return err
	}
	needed, err := reduce.MinimizeSubset(ctx, enabled, func(ctx context.Context, kept []string) (bool, error) {
		disabled := slices.DeleteFunc(slices.Clone(enabled), func(name string) bool { return slices.Contains(kept, name) })
		result, err := s.runPlan(ctx, s.Plan.With(buildDisableFlags(disabled...)...))
		return result == repro.Fail, err
	})
	if err != nil {
		return err
	}
	var fixingFlags []string
	for _, name := range needed {
		if result, err := s.runPlan(ctx, s.Plan.With(buildDisableFlags(name)...)); err != nil {
			return err
		} else if result == repro.Pass {
			fixingFlags = append(fixingFlags, name)
		}
	}
	switch {
	case len(needed) == 1 && len(fixingFlags) == 1:
		s.Pass = fixingFlags[0]
		s.addNote(repro.OneFlagFixes, buildDisableFlags(s.Pass)[0])
		if strings.HasPrefix(s.Pass, "tree-") || strings.HasPrefix(s.Pass, "ipa-") {
			s.Stage = repro.MiddleEnd
		}
	case len(fixingFlags) > 0:
		s.addNote(repro.SeveralFlagsFix, strings.Join(buildDisableFlags(fixingFlags...), " "))
	case len(needed) == 0 && len(enabled) > 0:
		s.addNote(repro.NoFlagFixes, "")
	}
	return nil
}

func buildDisableFlags(names ...string) []string {
	flags := make([]string, len(names))
	for i, name := range names {
		flags[i] = "-fno-" + name
	}
	return flags
}

// listEnabledOptimizations returns the optimization flags that GCC enables for the build plan, without "-f". It omits flags that
// change the language's semantics, which are not passes.
func (s *search) listEnabledOptimizations(ctx context.Context) ([]string, error) {
	run, err := s.RunPlan(ctx, s.Plan.WithoutLinking().With("-Q", "--help=optimizers"), s.Toolchain)
	if err != nil {
		return nil, err
	}
	var names []string
	for line := range strings.Lines(run.Exits[0].Stdout) {
		words := strings.Fields(line)
		if len(words) != 2 || words[1] != "[enabled]" || !strings.HasPrefix(words[0], "-f") || strings.ContainsAny(words[0], "=<") {
			continue
		}
		changesSemantics := text.ContainsAny(words[0],
			"math", "signed-zeros", "strict-", "wrapv", "trapv", "exceptions", "short-", "struct-return", "-fno-", "threadsafe", "rtti")
		if !changesSemantics {
			names = append(names, words[0][len("-f"):])
		}
	}
	return names, nil
}
