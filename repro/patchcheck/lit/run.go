package lit

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/patchcheck/suite"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

const (
	maxRunLineCount = 24
	maxCallCount    = 16
	fileCheck       = "FileCheck"
	stdinName       = ".stdin"
	stdoutName      = ".stdout"
)

// A refusalError ends a RUN line that cannot be run. It is not a fault of the runner.
type refusalError struct {
	code   repro.Code
	detail string
}

func (e refusalError) Error() string { return string(e.code) + ": " + e.detail }

func newRefusal(detail string) error { return refusalError{repro.TestUnsupported, detail} }

// A session is the run of one test on one toolchain.
type session struct {
	suite.Environment
	test  repro.File
	files map[string]string
}

// Run runs each RUN line of test, whose name is its path in the repository. Unlike lit, it continues after a line that
// fails, but not with lines that use temporary files. An error is a fault of the runner.
func Run(ctx context.Context, environment suite.Environment, test repro.File) ([]suite.Result, error) {
	script := Parse(test.Content)
	if result, isExcluded := (features{environment}).checkConditions(script); isExcluded {
		return []suite.Result{result}, nil
	}
	s := session{Environment: environment, test: test, files: map[string]string{outputDirectory + "/" + directoryMarker: ""}}
	if err := s.writeFile(test.Name, test.Content); err != nil {
		return []suite.Result{suite.NewUnusable(repro.TestUnsupported, test.Name)}, nil //nolint:nilerr // The path is the test's fault.
	}
	var results []suite.Result
	hasStaleFiles := false
	for index, line := range script.ListRunLines() {
		if index == maxRunLineCount {
			return append(results, suite.Result{Line: line.Line, Result: repro.Unusable, Code: repro.TestLimitReached}), nil
		}
		usesFiles := text.ContainsAny(line.Text, "%t", "%T", "%/t")
		if hasStaleFiles && usesFiles && !isSelfContained(line.Text) {
			continue
		}
		result, err := s.runLine(ctx, line.Text)
		if refusal, isRefusal := errors.AsType[refusalError](err); isRefusal {
			result = suite.NewUnusable(refusal.code, refusal.detail)
		} else if err != nil {
			return nil, err
		}
		result.Line = line.Line
		results = append(results, result)
		hasStaleFiles = hasStaleFiles || usesFiles && result.Result != repro.Pass
	}
	return results, nil
}

// isSelfContained reports whether the only temporary file that line names is the destination of its error stream.
func isSelfContained(line string) bool {
	return strings.Count(line, "%t") == 1 && text.ContainsAny(line, "2>%t", "2> %t") && strings.Contains(line, fileCheck)
}

func (s *session) substitute(line string) (string, error) {
	f := features{s.Environment}
	temporary := outputDirectory + "/" + path.Base(s.test.Name) + ".tmp"
	values := map[string]string{
		"%%": "%", "%s": s.test.Name, "%S": path.Dir(s.test.Name), "%p": path.Dir(s.test.Name), "%t": temporary, "%T": outputDirectory,
		"%basename_t": path.Base(s.test.Name), "%clang": "clang", "%clangxx": "clang --driver-mode=g++", "%llc_dwarf": "llc",
		"%target_triple": f.getDefaultTriple(), "%clang_cc1": "%clang_cc1",
	}
	line = f.expandConditionals(line)
	if text.ContainsAny(strings.ReplaceAll(line, "%%", ""), "%if ", "%{") {
		return "", newRefusal(line)
	}
	return substitutionPattern().ReplaceAllStringFunc(line, func(name string) string {
		return values[strings.Replace(name, "/", "", 1)]
	}), nil
}

func (s *session) runLine(ctx context.Context, line string) (suite.Result, error) {
	line, err := s.substitute(line)
	if err != nil {
		return suite.Result{}, err
	}
	pipelines, err := parsePipelines(line)
	if err != nil {
		return suite.Result{}, newRefusal(err.Error())
	}
	if len(slices.Concat(pipelines...)) > maxCallCount {
		return suite.Result{}, refusalError{code: repro.TestLimitReached}
	}
	for _, pipeline := range pipelines {
		if result, err := s.runPipeline(ctx, pipeline); err != nil || result.Result != repro.Pass {
			return result, err
		}
	}
	return suite.Result{Result: repro.Pass}, nil
}

// runPipeline fails if any command does, as under lit's default of pipefail.
func (s *session) runPipeline(ctx context.Context, pipeline []call) (suite.Result, error) {
	var pipe, rejection string
	isApproximate := false
	for _, c := range pipeline {
		words, expected := stripNot(c.words)
		if len(words) == 0 {
			return suite.Result{}, newRefusal("not without a command")
		}
		exit, err := s.runCall(ctx, c, words, pipe)
		if err != nil {
			return suite.Result{}, err
		}
		compile := judge.ParseCompilation([]repro.Step{{Tool: nameTool(words[0]), CPULimit: suite.CPULimit}}, []repro.Exit{exit})
		if isRejection(words[0], compile, expected) {
			rejection = cmp.Or(rejection, compile.Detail, text.FirstLine(exit.Stderr))
		}
		if result := evaluateExit(words[0], exit, compile, expected); result.Result != repro.Pass {
			if rejection != "" {
				return suite.NewUnusable(repro.TestRejected, rejection), nil
			}
			result.IsApproximate = result.IsApproximate || isApproximate
			return result, nil
		}
		// The sandbox captures the two streams separately, and drops the middle of a long error stream.
		isApproximate = isApproximate || c.mergesStderr && exit.Stdout != "" && exit.Stderr != "" ||
			strings.Contains(exit.Stderr, " bytes left out]\n")
		if pipe, err = s.routeStreams(c, exit); err != nil {
			return suite.Result{}, err
		}
	}
	return suite.Result{Result: repro.Pass}, nil
}

// routeStreams writes the redirected streams of c, and returns what the next command reads.
func (s *session) routeStreams(c call, exit repro.Exit) (pipe string, err error) {
	pipe = exit.Stdout
	if c.mergesStderr {
		pipe = exit.Stderr + exit.Stdout // The error stream is unbuffered, so it comes first.
	}
	if c.stdout != "" {
		pipe, err = "", s.redirectStream(c.stdout, pipe, c.appendsStdout)
	}
	if c.pipesStderr {
		pipe = exit.Stderr
	}
	if c.stderr != "" && err == nil {
		err = s.redirectStream(c.stderr, exit.Stderr, c.appendsStderr)
	}
	return pipe, err
}

// An expectation is how a command must end.
type expectation int

const (
	expectSuccess expectation = iota
	expectError
	expectCrash
)

func stripNot(words []string) ([]string, expectation) {
	switch {
	case len(words) == 0 || words[0] != "not":
		return words, expectSuccess
	case len(words) > 1 && words[1] == "--crash":
		return words[2:], expectCrash
	}
	return words[1:], expectError
}

// isRejection reports whether the tool lacks the test's target, CPU or flag, or cannot parse its IR.
func isRejection(tool string, compile judge.CompileResult, expected expectation) bool {
	readsIR := tool == "llc" || tool == "opt" || tool == "llvm-as"
	isUnreadable := compile.Status == judge.Unreadable || compile.Status == judge.Unverified || strings.HasPrefix(compile.Detail, "YAML:")
	isUsageError := compile.Status == judge.Unsupported || strings.Contains(compile.Log, "no input files specified")
	return tool != fileCheck && isUsageError || readsIR && expected == expectSuccess && isUnreadable
}

func evaluateExit(tool string, exit repro.Exit, compile judge.CompileResult, expected expectation) suite.Result {
	failure := suite.Result{Result: repro.Fail, Detail: cmp.Or(compile.Detail, text.FirstLine(exit.Stderr), tool+" fails")}
	switch hasCrashed := exit.Signal != ""; {
	case compile.Status == judge.Exhausted:
		failure.IsApproximate = true
	case exit.Limit != "":
		return suite.NewUnusable(repro.TestResultUnreliable, compile.Detail)
	case expected == expectSuccess && exit.OK(), expected == expectError && !exit.OK() && !hasCrashed,
		expected == expectCrash && hasCrashed:
		return suite.Result{Result: repro.Pass}
	case exit.OK():
		failure.Detail = tool + " succeeds under not"
	case tool == fileCheck:
		failure.Detail = summarizeMismatch(exit.Stderr)
	default:
		failure.IsCrash = compile.Status == judge.Crashed || compile.Status == judge.FatalError
	}
	return failure
}

// summarizeMismatch returns FileCheck's first error, with the CHECK line that it is about.
func summarizeMismatch(log string) string {
	first, rest := text.CutLine(log)
	location, message, hasLocation := strings.Cut(first, ": error: ")
	if !hasLocation {
		return first
	}
	fields := strings.Split(location, ":")
	_, pattern, _ := strings.Cut(text.FirstLine(rest), ":")
	return "line " + fields[min(1, len(fields)-1)] + ": " + message + ": " + text.CollapseSpace(pattern)
}

func (s *session) runCall(ctx context.Context, c call, words []string, stdin string) (repro.Exit, error) {
	err := s.loadInputs(ctx, append(slices.Clone(words[1:]), c.stdin))
	if c.stdin != "" && err == nil {
		stdin, err = s.concatenateFiles([]string{c.stdin}, "")
	}
	if err != nil {
		return repro.Exit{}, err
	}
	if exit, isBuiltin, err := s.runBuiltin(words, stdin); isBuiltin {
		return exit, err
	}
	step, err := s.newStep(ctx, words)
	if err != nil {
		return repro.Exit{}, err
	}
	step.Stdin, step.Stdout = stdinName, stdoutName
	outcome, err := s.RunJob(ctx, repro.Job{
		Files:   append(s.listFiles(), repro.File{Name: stdinName, Content: stdin}),
		Steps:   []repro.Step{step},
		Collect: append(listOutputNames(words[1:]), stdoutName),
	})
	if err != nil {
		return repro.Exit{}, err
	}
	exit := outcome.Last()
	for _, file := range outcome.Files {
		if file.Name == stdoutName {
			exit.Stdout = file.Content
		} else if err := s.writeFile(file.Name, file.Content); err != nil {
			return exit, err
		}
	}
	return exit, nil
}

func nameTool(word string) string { return strings.Replace(word, "%clang_cc1", "clang", 1) }

// newStep returns the step that runs words, if they name one of the toolchain's tools and only safe arguments.
func (s *session) newStep(ctx context.Context, words []string) (repro.Step, error) {
	tool := nameTool(words[0])
	provider, isFound := s.findProvider(tool)
	switch {
	case tool == "not", tool == "lli", tool == "llvm-reduce": // These start other programs.
		return repro.Step{}, newRefusal(tool)
	case !isFound && (command.LookUpTool(tool).Role != 0 || strings.HasPrefix(tool, "llvm-")):
		return repro.Step{}, refusalError{repro.TestToolMissing, tool}
	case !isFound:
		return repro.Step{}, newRefusal(strings.Join(words, " "))
	}
	for _, word := range words[1:] {
		// FileCheck's arguments are patterns, and it loads nothing.
		isUnsafe := command.IsUnsafeArgument(strings.TrimSuffix(word, nullDevice)) || strings.Contains(word, "%")
		if tool != fileCheck && isUnsafe || strings.HasPrefix(word, "@") || strings.Contains(word, "\x00") ||
			tool == fileCheck && (text.HasPrefix(word, "/", "../") || text.ContainsAny(word, "file=/", "/../")) {
			return repro.Step{}, newRefusal(tool + " " + word)
		}
	}
	step := repro.Step{Toolchain: provider.Name, Tool: tool, Args: words[1:], CPULimit: suite.CPULimit}
	if words[0] == tool {
		return step, nil
	}
	query := step
	query.Args = []string{"-print-resource-dir"}
	outcome, err := s.Runner.Run(ctx, repro.Job{Steps: []repro.Step{query}})
	if err != nil {
		return step, err
	}
	headers := strings.TrimSpace(outcome.Last().Stdout) + "/include"
	step.Args = append([]string{"-cc1", "-internal-isystem", headers, "-nostdsysteminc"}, step.Args...)
	return step, nil
}

// findProvider returns the toolchain that supplies tool. FileCheck is not under test, so the newest one is used.
func (s *session) findProvider(tool string) (toolchain.Toolchain, bool) {
	if tool == fileCheck {
		var newest toolchain.Toolchain
		for _, candidate := range s.Planner.Inventory.Toolchains {
			if _, hasTool := candidate.Tools[tool]; hasTool && candidate.Major >= newest.Major {
				newest = candidate
			}
		}
		return newest, newest.Name != ""
	}
	if _, hasTool := s.Toolchain.Tools[tool]; s.ForbidsCompanions {
		return s.Toolchain, hasTool
	}
	return s.Planner.Inventory.FindCompanion(s.Toolchain, tool)
}
