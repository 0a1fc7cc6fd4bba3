package reduce

import (
	"context"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
)

const (
	llvmReduce = "llvm-reduce"
	scriptName = "still-fails"
	// firstRoundCPULimit is the CPU limit of llvm-reduce's first job. A canceled job returns nothing, so llvm-reduce runs in
	// rounds with doubling limits, each starting from the previous result.
	firstRoundCPULimit = 8 * time.Second
)

func (r *reduction) addNote(code repro.Code, tool string) {
	r.notes = append(r.notes, repro.NewNote(code).WithQuote(tool))
}

func (r *reduction) buildLLVMReduceStep(size int) repro.Step {
	compiler, _ := r.predicate.Planner.Inventory.FindCompanion(r.predicate.Toolchain, llvmReduce)
	args := []string{"--in-place", "--test=./" + scriptName, r.buildPlan.Files[0].Name}
	step := repro.Step{Toolchain: compiler.Name, Tool: llvmReduce, Args: args}
	// On a small module, most candidates that are tested in parallel are discarded.
	const minParallelBytes, firstParallelRelease = 8 << 10, 15
	if size > minParallelBytes && compiler.Major >= firstParallelRelease {
		step.Args = append(step.Args, "-j="+strconv.Itoa(runtime.GOMAXPROCS(0)))
	}
	if slices.Contains(r.buildPlan.Flags(), "-opaque-pointers") {
		step.Args = append(step.Args, "-opaque-pointers")
	}
	return step
}

func (r *reduction) runLLVMReduce(ctx context.Context, s *shrinker) error {
	if _, installed := r.predicate.Planner.Inventory.FindCompanion(r.predicate.Toolchain, llvmReduce); !installed {
		r.addNote(repro.ReducerMissing, llvmReduce)
		return nil
	}
	for limit := firstRoundCPULimit; ; limit *= 2 {
		files, step := r.buildPlan.WithContent(0, s.best).Files, r.buildLLVMReduceStep(len(s.best))
		step.CPULimit = limit
		// A job sees only the toolchains of its steps, and llvm-reduce may belong to another one than the compiler.
		mountCompiler := repro.Step{Toolchain: r.predicate.Toolchain.Name, Tool: r.buildPlan.Last().Tool, Args: []string{"--version"}}
		outcome, err := r.predicate.Runner.Run(ctx, repro.Job{
			Files: append(files, repro.File{Name: scriptName, Content: r.buildTestScript()}),
			Steps: []repro.Step{mountCompiler, step}, Collect: []string{files[0].Name},
		})
		if err != nil {
			return fmt.Errorf("running %s: %w", llvmReduce, err)
		}
		if len(outcome.Files) == 1 && len(outcome.Files[0].Content) < len(s.best) {
			if isAccepted, err := s.tryCandidate(ctx, outcome.Files[0].Content); err != nil {
				return err
			} else if !isAccepted {
				r.addNote(repro.ReducerResultDiscarded, llvmReduce)
				return nil
			}
		}
		if exit := outcome.Last(); exit.Limit != repro.CPULimit {
			if !exit.OK() {
				r.addNote(repro.ReducerFailed, llvmReduce)
			}
			return nil
		}
	}
}

// buildTestScript returns llvm-reduce's interestingness test. It only matches the crash message, which takes a millisecond, and
// the failure predicate checks the final result. Most of llvm-reduce's candidates are duplicates, so it caches results
// by content hash.
func (r *reduction) buildTestScript() string {
	var script strings.Builder
	fmt.Fprintf(&script, `#!/bin/sh
result=result-$(md5sum <"$1")
[ -e "$result-yes" ] && exit 0
[ -e "$result-no" ] && exit 1
ulimit -t %d
log=$({ %s; } 2>&1) && log=
`, int(r.predicate.ComputeTimeout().Seconds()+1)*r.predicate.Toolchain.Slowdown(), r.buildCompileCommand())
	if len(r.buildPlan.Commands) > 1 {
		script.WriteString("rm -f $$-*\n")
	}
	script.WriteString(`log_matches() { printf '%s\n' "$log" | grep -aqE -e "$1"; }` + "\nif [ -n \"$log\" ]")
	for _, pattern := range r.listCrashPatterns() {
		script.WriteString(" && log_matches " + command.Join([]string{pattern}))
	}
	if len(r.predicate.Compile.Errors) == 0 {
		script.WriteString(" && ! log_matches ': error: '")
	}
	return script.String() + `; then : >"$result-yes"; else : >"$result-no"; exit 1; fi` + "\n"
}

// buildCompileCommand returns the build plan as a shell command. Output names include the shell's PID, so that concurrent tests do
// not collide.
func (r *reduction) buildCompileCommand() string {
	renamed := map[string]string{r.buildPlan.Files[0].Name: `"$1"`}
	for _, c := range r.buildPlan.Commands {
		renamed[c.Output] = "$$-" + command.Join([]string{c.Output})
	}
	renamed[r.buildPlan.Last().Output] = "/dev/null"
	var calls []string
	for _, step := range r.predicate.Planner.NewJob(r.buildPlan, r.predicate.Toolchain).Steps {
		owner, _ := r.predicate.Planner.Inventory.Find(step.Toolchain) // The planner chose it from this inventory.
		call := command.Join([]string{owner.Tools[step.Tool].Path})
		for _, argument := range step.Args {
			word, ok := renamed[argument]
			if !ok {
				word = command.Join([]string{argument})
			}
			call += " " + word
		}
		calls = append(calls, call)
	}
	return strings.Join(calls, " && ")
}

// listCrashPatterns returns regular expressions that match the crash log regardless of the input.
func (r *reduction) listCrashPatterns() []string {
	result := r.predicate.Compile
	signature := strings.Join(strings.Fields(regexp.QuoteMeta(result.Crash.Signature())), ".*")
	candidates := []string{signature, regexp.QuoteMeta(result.Crash.Pass), "Stack dump"}
	if len(result.Crash.Frames) > 0 {
		// The log has the name mangled.
		frame := result.Crash.Frames[0]
		candidates = append(candidates, regexp.QuoteMeta(frame[strings.LastIndex(frame, ":")+1:]))
	}
	return slices.DeleteFunc(candidates, func(pattern string) bool {
		matches, _ := regexp.MatchString(pattern, result.Log)
		return pattern == "" || !matches
	})
}
