package dejagnu

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/patchcheck/suite"
	"github.com/backend-triage/triagebot/repro/plan"
)

// IsTest reports whether the file at testPath is a C or C++ test of GCC's suites.
func IsTest(testPath string) bool {
	language := repro.DetectLanguage(testPath)
	return strings.Contains(testPath, "testsuite/") && (language == repro.C || language == repro.CXX)
}

// Run compiles file, whose name is its path in the repository, once for each optimization level of its directory, and stops at
// the first failure. An error is a fault of the runner.
func Run(ctx context.Context, environment suite.Environment, file repro.File) (suite.Result, error) {
	d, isKnown := findDriver(file.Name)
	if !isKnown || !filepath.IsLocal(file.Name) || strings.HasPrefix(file.Name, "-") {
		return suite.NewUnusable(repro.TestUnsupported, "the .exp file of "+path.Dir(file.Name)), nil
	}
	triple := cmp.Or(d.triple, environment.Triple, environment.Planner.FindMachineTriple(plan.BuildPlan{}))
	directives := parseDirectives(file.Content)
	var result suite.Result
	for _, level := range d.levels {
		t := test{content: file.Content, machine: machine(triple), level: level, action: d.action, options: d.defaultOptions}
		index := slices.IndexFunc(directives, func(current directive) bool {
			code := t.applyDirective(current)
			if code != "" && result.Result == "" {
				result = suite.Result{Line: current.line, Result: repro.Unusable, Code: code, Detail: current.String()}
			}
			return code != ""
		})
		if index >= 0 {
			continue
		}
		var err error
		if result, err = t.run(ctx, environment, file, t.listFlags(d.flags)); err != nil || result.Result != repro.Pass {
			return result, err
		}
	}
	return result, nil
}

var includePattern = lazyregexp.New(`(?m)^\s*#\s*include\s*"([\w./+-]{1,200})"`)

// loadIncludes returns file, and the files of the tree that it includes. A file that is not in the tree may be a system header.
func loadIncludes(ctx context.Context, environment suite.Environment, file repro.File) ([]repro.File, error) {
	const maxFileCount = 32
	files := []repro.File{file}
	for index := 0; index < len(files); index++ {
		for _, match := range includePattern().FindAllStringSubmatch(files[index].Content, maxFileCount) {
			name := path.Join(path.Dir(files[index].Name), match[1])
			overlaps := func(other repro.File) bool {
				return strings.HasPrefix(other.Name+"/", name+"/") || strings.HasPrefix(name, other.Name+"/")
			}
			if !filepath.IsLocal(name) || len(files) == maxFileCount || slices.ContainsFunc(files, overlaps) {
				continue
			}
			content, isFound, err := environment.ReadFile(ctx, name)
			if err != nil {
				return nil, err
			}
			if isFound {
				files = append(files, repro.File{Name: name, Content: content})
			}
		}
	}
	return files, nil
}

func (t *test) newBuildPlan(files []repro.File, flags []string) plan.BuildPlan {
	compiler := repro.Command{Tool: "gcc", Flags: flags, Inputs: []string{files[0].Name}}
	language := repro.DetectLanguage(files[0].Name)
	if language == repro.CXX {
		compiler.Tool = "g++"
	}
	compiler.Output = "out" + command.ResolveOutputExtension(compiler)
	script := repro.Script{Commands: []repro.Command{compiler}, Executes: t.action == "run"}
	if script.Executes {
		script.Commands[0].Flags = slices.Concat(flags, []string{"-static"})
	}
	return plan.BuildPlan{Script: script, Files: files, Language: language, Triple: string(t.machine)}
}

func (t *test) run(ctx context.Context, environment suite.Environment, file repro.File, flags []string) (suite.Result, error) {
	if index := slices.IndexFunc(flags, func(flag string) bool {
		return command.IsUnsafeArgument(flag) || strings.ContainsAny(flag, "$[")
	}); index >= 0 {
		return suite.NewUnusable(repro.TestUnsupported, flags[index]), nil
	}
	if len(t.scans) > 0 && t.action != "compile" && slices.ContainsFunc(t.scans, func(s scan) bool { return s.dump == "" }) {
		flags = append(flags, "-save-temps", "-dumpbase", "out")
	}
	files, err := loadIncludes(ctx, environment, file)
	if err != nil {
		return suite.Result{}, err
	}
	buildPlan, planner := t.newBuildPlan(files, append(flags, "-fno-ident", "-fno-diagnostics-show-caret")), environment.Planner
	planner.OnlyToolchains = []string{environment.Toolchain.Name}
	if _, missing := planner.ListToolchains(buildPlan); missing != "" {
		return suite.NewUnusable(repro.TestToolMissing, missing), nil
	}
	job := planner.NewJob(buildPlan, environment.Toolchain)
	for _, s := range t.scans {
		if name := cmp.Or(s.dump, "out.s"); !slices.Contains(job.Collect, name) {
			job.Collect = append(job.Collect, name)
		}
	}
	outcome, err := environment.RunJob(ctx, job)
	if err != nil {
		return suite.Result{}, err
	}
	result := t.evaluate(job, outcome)
	if result.Result == repro.Fail && t.level != "" {
		result.Detail = t.level + ": " + result.Detail
	}
	return result, nil
}

func (t *test) evaluate(job repro.Job, outcome repro.Outcome) suite.Result {
	compile := judge.ParseCompilation(job.Steps, outcome.Exits[:1])
	switch compile.Status {
	case judge.Crashed, judge.Exhausted:
		isCrash := compile.Status == judge.Crashed
		return suite.Result{Result: repro.Fail, Detail: compile.Detail, IsCrash: isCrash, IsApproximate: !isCrash}
	case judge.Unsupported, judge.Unreadable:
		if len(t.diagnostics) == 0 {
			return suite.NewUnusable(repro.TestRejected, compile.Detail)
		}
	default:
	}
	if difference := checkDiagnostics(outcome.Exits[0].Stderr, t.diagnostics); difference != "" {
		return suite.Result{Result: repro.Fail, Detail: difference}
	}
	if exit := outcome.Last(); len(outcome.Exits) > 1 && exit.OK() == t.shouldFail {
		if exit.Signal == "SIGILL" || exit.NotStarted {
			return suite.NewUnusable(repro.TestToolMissing, "a machine that has the program's instructions")
		}
		detail := "the program " + repro.NewExecution(exit).DescribeExit()
		return suite.Result{Result: repro.Fail, Detail: detail, IsApproximate: exit.Limit != ""}
	}
	for _, s := range t.scans {
		index := slices.IndexFunc(outcome.Files, func(file repro.File) bool { return file.Name == cmp.Or(s.dump, "out.s") })
		if index < 0 {
			return suite.NewUnusable(repro.TestUnsupported, s.description)
		}
		if difference := s.check(outcome.Files[index].Content); difference != "" {
			// Releases of scanasm.exp differ in the lines that they remove from a body.
			return suite.Result{Result: repro.Fail, Detail: difference, IsApproximate: s.function != ""}
		}
	}
	return suite.Result{Result: repro.Pass}
}
