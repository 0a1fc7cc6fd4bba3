package classify_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/input"
)

var update = flag.Bool("update", false, "rewrite the expected results")

func newThread(title, text string) ingest.Thread {
	return ingest.Thread{Title: title, Messages: []ingest.Message{{Text: text}}}
}

func readFile(tb testing.TB, path string) string {
	tb.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return string(content)
}

func listFixtures(tb testing.TB, pattern string) []string {
	tb.Helper()
	paths, err := filepath.Glob(filepath.Join("testdata", pattern))
	if err != nil || len(paths) == 0 {
		tb.Fatal("no fixtures", err)
	}
	return paths
}

// formatResult omits the weights, so that refitting them changes a fixture only if it changes a decision.
func formatResult(result classify.Result) string {
	var evidence []string
	for _, e := range result.Hints {
		evidence = append(evidence, e.Target+": "+e.Source+": "+e.Text+"\n")
	}
	slices.Sort(evidence)
	result.Hints, result.Guess = nil, false
	decision, _ := json.Marshal(result)
	return string(decision) + "\n" + strings.Join(evidence, "")
}

func TestThreads(t *testing.T) {
	classifier := classify.New(target.Builtin())
	for _, path := range listFixtures(t, "threads/*.txt") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			got := ""
			for thread, err := range input.Read(t.Context(), path, input.Options{Offline: true}) {
				if err != nil {
					t.Fatal(err)
				}
				got += formatResult(classifier.Classify(thread))
			}
			expectedPath := strings.TrimSuffix(path, ".txt") + ".expected"
			if *update {
				if err := os.WriteFile(expectedPath, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			if diff := cmp.Diff(readFile(t, expectedPath), got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestWeakEvidenceIsAGuess(t *testing.T) {
	classifier := classify.New(target.Builtin())
	weak := classifier.Classify(newThread("Wrong result on s390x", ""))
	strong := classifier.Classify(newThread("[SystemZ] Cannot select", "llc -mtriple=s390x a.ll\nLLVM ERROR: Cannot select"))
	if !weak.Guess || strong.Guess || !slices.Equal(weak.Targets, []string{"systemz"}) || !slices.Equal(strong.Targets, weak.Targets) {
		t.Errorf("weak: %+v\nstrong: %+v", weak, strong)
	}
}

func TestEveryTargetIsFoundByItsPathsAndNames(t *testing.T) {
	classifier := classify.New(target.Builtin())
	for _, expected := range target.Builtin().All() {
		var threads []ingest.Thread
		for _, path := range expected.Paths {
			patch := ingest.Patch{Changes: []ingest.Change{{Path: "project/" + path + "/file.c"}}}
			threads = append(threads, ingest.Thread{Title: path, Messages: []ingest.Message{{Patches: []ingest.Patch{patch}}}})
		}
		for _, name := range slices.Concat(expected.Names, expected.Ambiguous) {
			threads = append(threads, newThread("[PATCH] ["+strings.TrimSuffix(name, "*")+"] Fix it", ""))
		}
		for _, thread := range threads {
			if got := classifier.Classify(thread).Targets; !slices.Equal(got, []string{expected.ID}) {
				t.Errorf("%q gives %v, expected %s", thread.Title, got, expected.ID)
			}
		}
	}
}

func TestSettingsAddTargetsPathsAndWords(t *testing.T) {
	catalogue, err := target.Builtin().Extend([]target.Target{
		{ID: "toy", Paths: []string{"lib/Target/Toy/"}, Symbols: []string{"Toy"}},
		{ID: "riscv", Names: []string{"Firefly Core"}, Features: map[string][]string{"Glow": {"xglow*"}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	changes := []ingest.Change{{Path: "llvm/lib/Target/Toy/Lower.cpp"}}
	patch := ingest.Thread{Messages: []ingest.Message{{Patches: []ingest.Patch{{Changes: changes}}}}}
	for _, test := range []struct {
		thread   ingest.Thread
		target   string
		features []string
	}{
		{patch, "toy", nil},
		{newThread("[Toy] Crash in ToyFrameLowering", ""), "toy", nil},
		{newThread("[firefly core] xglow2 is miscompiled", ""), "riscv", []string{"Glow"}},
	} {
		got := classify.New(catalogue).Classify(test.thread)
		if !slices.Equal(got.Targets, []string{test.target}) || !slices.Equal(got.Features, test.features) {
			t.Errorf("%q: %+v, expected %s with %v", test.thread.Title, got, test.target, test.features)
		}
		if got := classify.New(target.Builtin()).Classify(test.thread); len(got.Targets) > 0 {
			t.Errorf("%q: the built-in catalogue changed, and gives %v", test.thread.Title, got.Targets)
		}
	}
}

// The logs in testdata/crashes are real output of LLVM 19.
func TestRefineResult(t *testing.T) {
	classifier := classify.New(target.Builtin())
	for _, test := range []struct {
		name, title, log string
		observation      classify.Observation
		expected         []string
	}{
		{"front-end crash", "[AArch64] crash", "front-end", classify.Observation{TargetID: "aarch64"}, nil},
		{
			"target-dependent front-end crash", "crash", "front-end",
			classify.Observation{TargetID: "aarch64", PassesOnOtherTarget: true}, nil,
		},
		{
			"backend pass in the optimizer", "crash", "",
			classify.Observation{TargetID: "amdgpu", CrashLog: `2. Running pass "amdgpu-attributor" on module "a.ll"`}, []string{"amdgpu"},
		},
		{
			"generic pass", "[RISCV] crash", "generic-pass",
			classify.Observation{TargetID: "riscv", PassesOnOtherTarget: true}, nil,
		},
		{
			"pass overrides title", "[ARM] crash", "target-pass",
			classify.Observation{TargetID: "x86", FailsOnOtherTarget: true}, []string{"x86"},
		},
		{
			"missing selection pattern", "crash", "cannot-select",
			classify.Observation{TargetID: "x86", FailsOnOtherTarget: true}, []string{"x86"},
		},
		{"selector crash", "crash", "selector", classify.Observation{TargetID: "riscv"}, []string{"riscv"}},
		{
			"selector crash on all targets", "crash on RISC-V", "selector",
			classify.Observation{TargetID: "riscv", FailsOnOtherTarget: true}, nil,
		},
		{
			"target-dependent wrong code", "wrong code", "",
			classify.Observation{TargetID: "powerpc", PassesOnOtherTarget: true}, []string{"powerpc"},
		},
		{
			"wrong code on all targets", "[PowerPC] wrong code", "",
			classify.Observation{TargetID: "powerpc", FailsOnOtherTarget: true}, nil,
		},
		{"patch", "[PATCH] [AVR] Fix it", "front-end", classify.Observation{TargetID: "x86"}, []string{"avr"}},
		{"no run", "[AVR] crash", "", classify.Observation{}, []string{"avr"}},
	} {
		if test.log != "" {
			test.observation.CrashLog = readFile(t, "testdata/crashes/"+test.log+".txt")
		}
		got := classifier.RefineResult(classifier.Classify(newThread(test.title, "")), test.observation)
		if !slices.Equal(got.Targets, test.expected) || got.Targets == nil {
			t.Errorf("%s: %+v, expected %v", test.name, got, test.expected)
		}
	}
}

func TestCounts(t *testing.T) {
	var counts classify.Counts
	counts.Add([]string{"arm", "x86"}, []string{"x86"})
	counts.Add(nil, []string{"avr", "bpf"})
	got, expected := []float64{counts.Precision(), counts.Recall(), counts.F1()}, []float64{1. / 2, 1. / 3, 2. / 5}
	if !slices.Equal(got, expected) {
		t.Errorf("got %v, expected %v", got, expected)
	}
}

func FuzzClassify(f *testing.F) {
	for _, path := range listFixtures(f, "*/*.txt") {
		title, text, _ := strings.Cut(readFile(f, path), "\n")
		f.Add(strings.TrimPrefix(title, "# "), text)
	}
	classifier := classify.New(target.Builtin())
	f.Fuzz(func(t *testing.T, title, text string) {
		result := classifier.Classify(newThread(title, text))
		if result.Targets == nil || !slices.IsSorted(result.Targets) {
			t.Errorf("targets %#v", result.Targets)
		}
		for _, id := range result.Targets {
			if !slices.ContainsFunc(result.Hints, func(e classify.Evidence) bool { return e.Target == id }) {
				t.Errorf("%s has no evidence", id)
			}
		}
		for _, e := range result.Hints {
			if !strings.Contains(title+"\n"+text, e.Text) {
				t.Errorf("%q is not the thread's own text", e.Text)
			}
		}
	})
}

func BenchmarkClassify(b *testing.B) {
	var text strings.Builder
	for _, path := range listFixtures(b, "*/*.txt") {
		text.WriteString(readFile(b, path))
	}
	classifier, thread := classify.New(target.Builtin()), newThread("A crash", text.String())
	b.SetBytes(int64(text.Len()))
	for b.Loop() {
		classifier.Classify(thread)
	}
}

func BenchmarkFirstUse(b *testing.B) {
	for b.Loop() {
		classify.New(target.Builtin()).Classify(newThread("A crash", ""))
	}
}
