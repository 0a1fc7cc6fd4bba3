package triage_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/backend-triage/triagebot/classify/model"
	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/input"
	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/triage"
)

var update = flag.Bool("update", false, "rewrite the expected results in testdata")

var discoverOptions = sync.OnceValues(func() (triage.Options, error) {
	inventory, err := discoverInventory()
	if err != nil {
		return triage.Options{}, err
	}
	host, err := runner.NewHost(inventory)
	return triage.Options{Catalogue: target.Builtin(), Inventory: inventory, Runner: host, Describe: publish.Describe}, err
})

func getOptions(t *testing.T) triage.Options {
	t.Helper()
	options, err := discoverOptions()
	if err != nil {
		t.Fatal(err)
	}
	return options
}

func parseThread(t *testing.T, report string) ingest.Thread {
	t.Helper()
	for thread, err := range input.Read(t.Context(), "-", input.Options{Stdin: strings.NewReader(report), Offline: true}) {
		if err != nil {
			t.Fatal(err)
		}
		return thread
	}
	t.Fatal("the report holds no thread")
	return ingest.Thread{}
}

func loadFixture(t *testing.T, name string) ingest.Thread {
	t.Helper()
	archive, err := txtar.ParseFile(filepath.Join("testdata", name+".txtar"))
	if err != nil {
		t.Fatal(err)
	}
	return parseThread(t, llvmtest.Expand(string(archive.Files[0].Data)))
}

func runTriage(t *testing.T, options triage.Options, thread ingest.Thread, overrides triage.Overrides) triage.Case {
	t.Helper()
	c, err := triage.New(options).TriageWith(t.Context(), thread, overrides)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

var gccVersion = regexp.MustCompile(`\b(gcc|g\+\+|binutils)-[\d.]*\d`)

// describeCase omits the tools' messages, which depend on the distribution.
func describeCase(c triage.Case) string {
	lines := []string{fmt.Sprintf("%s %v: %s (%s). %s", c.Kind, c.Targets, c.Verdict, c.ReasonCode(), c.Summary)}
	for _, run := range c.Runs {
		lines = append(lines, run.Toolchain+" "+string(run.Result))
	}
	for _, command := range c.Commands {
		lines = append(lines, "$ "+command)
	}
	for _, note := range publish.ListNotes(&c.Finding) {
		if note.Code != "" {
			lines = append(lines, "- "+string(note.Code))
		}
	}
	return gccVersion.ReplaceAllString(strings.Join(lines, "\n")+"\n", "$1")
}

// Each file in testdata has a report, and the expected result with real compilers. Both name the LLVM releases as
// $OLD and $NEW; see selectExpected.
func TestReports(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			thread := parseThread(t, llvmtest.Expand(string(archive.Files[0].Data)))
			expected := selectExpected(archive, getOptions(t).Inventory)
			actual := restorePlaceholders(describeCase(runTriage(t, getOptions(t), thread, triage.Overrides{})))
			if *update {
				expected.Data = []byte(actual)
				if err := os.WriteFile(path, txtar.Format(archive), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			if diff := cmp.Diff(string(expected.Data), actual); diff != "" {
				t.Errorf("(-expected +actual)\n%s", diff)
			}
		})
	}
}

func TestOverrides(t *testing.T) {
	report := loadFixture(t, "named-instruction")
	overrides := triage.Overrides{
		Targets: []string{"arm"}, Flags: []string{"--target=x86_64-linux-gnu", "-mpopcnt", "-fplugin=evil.so"},
		Toolchains: []string{llvmtest.Old.Name()},
	}
	c := runTriage(t, getOptions(t), report, overrides)
	if !slices.Equal(c.Targets, []string{"arm"}) {
		t.Errorf("targets = %v, expected the correction", c.Targets)
	}
	if len(c.Runs) != 1 || c.Runs[0].Toolchain != llvmtest.Old.Name() || c.Runs[0].Result != repro.Pass {
		t.Errorf("runs = %+v, expected the old release alone, passing with the added flag", c.Runs)
	}
	if strings.Contains(describeCase(c), "evil") {
		t.Errorf("an added flag loads code:\n%s", describeCase(c))
	}
}

type runFunc func(context.Context, repro.Job) (repro.Outcome, error)

func (f runFunc) Run(ctx context.Context, job repro.Job) (repro.Outcome, error) { return f(ctx, job) }

func TestRunnerErrorIsNotAVerdict(t *testing.T) {
	buildErr, diskFull := getOptions(t), errors.New("no space left on device")
	buildErr.Runner = runFunc(func(context.Context, repro.Job) (repro.Outcome, error) { return repro.Outcome{}, diskFull })
	for _, name := range []string{"heredoc", "overflow", "no-main"} {
		if c, err := triage.New(buildErr).Triage(t.Context(), loadFixture(t, name)); !errors.Is(err, diskFull) {
			t.Errorf("%s: got verdict %q and error %v", name, c.Verdict, err)
		}
	}
}

func TestFailureThatDoesNotRepeat(t *testing.T) {
	flakyOptions := getOptions(t)
	host := flakyOptions.Runner
	flakyOptions.Runner = runFunc(func(ctx context.Context, job repro.Job) (repro.Outcome, error) {
		if job.Attempt > 0 {
			return repro.Outcome{Exits: []repro.Exit{{}}}, nil
		}
		return host.Run(ctx, job)
	})
	if c := runTriage(t, flakyOptions, loadFixture(t, "heredoc"), triage.Overrides{}); !c.Runs[1].Flaky ||
		!strings.Contains(c.Summary, "not every time") {
		t.Errorf("an open bug is not called flaky:\n%s", describeCase(c))
	}
	if c := runTriage(t, flakyOptions, loadFixture(t, "fixed-asks-for-version"), triage.Overrides{}); c.ReasonCode() != repro.FlakyFailure {
		t.Errorf("a flaky failure proves a fix:\n%s", describeCase(c))
	}
}

type fakeModel struct {
	answer       model.Answer
	err          error
	requestCount int
}

func (m *fakeModel) QueryModel(context.Context, ingest.Thread) (model.Answer, error) {
	m.requestCount++
	return m.answer, m.err
}

func TestModel(t *testing.T) {
	const code = "int total = 1 / sizeof(struct {});"
	reportWithoutSource := parseThread(t, "# It stops on our board\n\nAll it takes is "+code+" and nothing else.\n")
	answeringModel := &fakeModel{answer: model.Answer{Targets: []string{"avr"}, Source: model.Span{Text: code}}}
	testOptions := triage.Options{Catalogue: target.Builtin(), Model: answeringModel}

	c := runTriage(t, testOptions, reportWithoutSource, triage.Overrides{})
	if !slices.Equal(c.Targets, []string{"avr"}) || !c.Guess || len(c.Files) != 1 || c.Files[0].Content != code+"\n" {
		t.Errorf("targets %v, guess %v, files %v; expected the model's, as a guess", c.Targets, c.Guess, c.Files)
	}
	if runTriage(t, testOptions, loadFixture(t, "heredoc"), triage.Overrides{}); answeringModel.requestCount != 1 {
		t.Error("the model was asked about a report that the rules understand")
	}
	testOptions.Model = &fakeModel{err: model.ErrBackoff}
	withoutModel := runTriage(t, triage.Options{Catalogue: target.Builtin()}, reportWithoutSource, triage.Overrides{})
	if diff := cmp.Diff(withoutModel, runTriage(t, testOptions, reportWithoutSource, triage.Overrides{})); diff != "" {
		t.Errorf("a model that is down changed the case:\n%s", diff)
	}
}
