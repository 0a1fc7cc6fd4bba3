package triage_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

func writeFiles(t *testing.T, directory string, files []repro.File) {
	t.Helper()
	for _, file := range files {
		if err := os.WriteFile(filepath.Join(directory, file.Name), []byte(file.Content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestReplayPrintsTheWrongValue(t *testing.T) {
	for name, expected := range map[string]string{
		"function-wrong-value": "1", "quoted-ir-wrong": "03 04", "quoted-ir-program": "2147483644",
		"machine-code-miscompile": "6", "machine-code-without-libc": "2", "machine-code-writes-memory": "02",
		"quoted-assembly-wrong": "0", "quoted-assembly-of-c": "20",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := runTriage(t, getOptions(t), loadFixture(t, name), triage.Overrides{})
			if c.Counterexample == nil || !strings.Contains(c.Counterexample.Actual, expected) {
				t.Fatalf("counterexample is %+v, expected the actual value %s", c.Counterexample, expected)
			}
			directory := t.TempDir()
			writeFiles(t, directory, c.Files)
			replay := exec.CommandContext(t.Context(), "sh", "-c", strings.Join(c.Commands, " && "))
			replay.Dir, replay.Stderr, replay.Env = directory, t.Output(), append(os.Environ(), "PATH="+formatReplayPath())
			if output, err := replay.Output(); strings.TrimSpace(string(output)) != expected {
				t.Errorf("%q prints %q with error %v, expected %q", c.Commands, output, err, expected)
			}
		})
	}
}

// runLit returns whether real lit passes test with the tools of the given LLVM release.
func runLit(t *testing.T, test repro.File, release string) bool {
	t.Helper()
	chain, err := getOptions(t).Inventory.Find(release)
	if err != nil {
		t.Fatal(err)
	}
	directory := t.TempDir()
	configuration := "import lit.formats\nconfig.name = 'test'\nconfig.test_format = lit.formats.ShTest()\nconfig.suffixes = ['.ll']\n" +
		"config.environment['PATH'] = '" + filepath.Dir(chain.Tools["llc"].Path) + ":/usr/bin'\n"
	writeFiles(t, directory, []repro.File{test, {Name: "lit.cfg", Content: configuration}})
	lit := llvmtest.New.Prefix() + "/build/utils/lit/lit.py"
	output, _ := exec.CommandContext(t.Context(), "python3", lit, "-v", directory).CombinedOutput()
	hasPassed := strings.Contains(string(output), "PASS: test")
	if !hasPassed && !strings.Contains(string(output), "error: CHECK") {
		t.Fatalf("lit neither passes nor reports a mismatch:\n%s", output)
	}
	return hasPassed
}

func TestRootCauseOfFunction(t *testing.T) {
	for _, test := range []struct {
		fixture, pass    string
		stage            repro.Stage
		instructionCount int
	}{
		{"function-in-pipeline", "InstCombinePass", repro.MiddleEnd, 4},
		{"function-new-poison", "InstCombinePass", repro.MiddleEnd, 3},
		{"machine-code-miscompile", "", repro.BackEnd, 5},
	} {
		t.Run(test.fixture, func(t *testing.T) {
			t.Parallel()
			triager := triage.New(getOptions(t))
			c, err := triager.Triage(t.Context(), loadFixture(t, test.fixture))
			if err != nil {
				t.Fatal(err)
			}
			cause, err := triager.FindRootCause(t.Context(), &c, triage.DeepOptions{Budget: 5 * time.Minute})
			if err != nil || cause == nil || cause.Reduced == nil || cause.Test == nil {
				t.Fatalf("cause is %+v with error %v, expected a reduction and a test", cause, err)
			}
			if cause.Stage != test.stage || cause.Pass != test.pass {
				t.Errorf("stage is %q and pass is %q, expected %q and %q", cause.Stage, cause.Pass, test.stage, test.pass)
			}
			if reduced := cause.Reduced.Files[0].Content; strings.Count(reduced, "\n  ") > test.instructionCount {
				t.Errorf("the reduced IR has more than %d instructions:\n%s", test.instructionCount, reduced)
			}
			if runLit(t, cause.Test.File, cause.Test.FailsOn) {
				t.Errorf("the test passes with %s", cause.Test.FailsOn)
			}
			if passing := cause.Test.PassesOn; passing != "" && !runLit(t, cause.Test.File, passing) {
				t.Errorf("the test fails with %s", passing)
			}
		})
	}
}
