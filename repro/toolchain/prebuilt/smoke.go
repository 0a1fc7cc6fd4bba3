package prebuilt

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// errUnusable marks an archive that another download would not repair.
var errUnusable = errors.New("the archive is unusable")

// runSmokeTest has each compiler under prefix compile a function in the sandbox. A trunk that crashes on every input would
// otherwise make every crash report look reproduced.
func runSmokeTest(ctx context.Context, name toolchain.PrebuiltName, prefix string) error {
	built, err := toolchain.InspectPrefix(ctx, name.String(), prefix)
	if err != nil {
		return err
	}
	host, err := runner.NewHost(toolchain.Inventory{Toolchains: []toolchain.Toolchain{built}})
	if err != nil {
		return err
	}
	job := repro.Job{Files: []repro.File{
		{Name: "a.c", Content: "int twice(int x) { return 2 * x; }\n"},
		{Name: "a.ll", Content: "define i32 @twice(i32 %x) {\n  %r = mul i32 %x, 2\n  ret i32 %r\n}\n"},
	}}
	for _, tool := range slices.Sorted(maps.Keys(built.Tools)) {
		arguments, isCompiler := map[string][]string{"llc": {"a.ll"}, "opt": {"-S", "a.ll"}, "clang": {"-S", "a.c"}}[tool]
		if strings.HasSuffix(tool, "gcc") {
			arguments, isCompiler = []string{"-S", "a.c"}, true
		}
		if isCompiler {
			job.Steps = append(job.Steps, repro.Step{Toolchain: built.Name, Tool: tool, Args: append(arguments, "-O2", "-o", "-")})
		}
	}
	if len(job.Steps) == 0 || built.Family != name.Family {
		return fmt.Errorf("%w: it has no compiler of the family %s", errUnusable, name.Family)
	}
	outcome, err := host.Run(ctx, job)
	if errors.Is(err, runner.ErrToolNotLoadable) {
		return fmt.Errorf("%w: %w", errUnusable, err)
	} else if err != nil {
		return err
	}
	for i, exit := range outcome.Exits {
		if !exit.OK() || !strings.Contains(exit.Stdout, "twice") {
			return fmt.Errorf("%w: its %s does not compile a function: %q", errUnusable, job.Steps[i].Tool, text.FirstLine(exit.Stderr))
		}
	}
	// Whether GCC's trunk has checking depends on how it was configured, and it is useful either way.
	if !built.Assertions && (name.Family == toolchain.LLVM || name.Major != "") {
		return fmt.Errorf("%w: it was built without assertions", errUnusable)
	}
	return nil
}
