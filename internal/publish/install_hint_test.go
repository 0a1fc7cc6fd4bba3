package publish

import (
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/repro"
)

func TestInconclusiveNamesTheToolchainToInstall(t *testing.T) {
	for _, test := range []struct {
		family, command string
		version         repro.Version
		expected        string
	}{
		{"llvm", "llc-19 a.ll", repro.Version{Major: 23, Development: true}, "triagebot toolchains install llvm-trunk"},
		{"llvm", "llc-19 a.ll", repro.Version{Major: 20}, "triagebot toolchains install llvm-20-assertions"},
		{"gcc", "g++-12 a.cc", repro.Version{}, "triagebot toolchains install gcc-trunk"},
		{"gcc", "riscv64-linux-gnu-g++-12 a.cc", repro.Version{Major: 14}, "triagebot toolchains install gcc-trunk-riscv64"},
		{"gcc", "m68k-linux-gnu-gcc-12 a.c", repro.Version{}, ""},
	} {
		hints := ListFixHints(&repro.Finding{
			Verdict: repro.Inconclusive, Reasons: []repro.Note{repro.NewNote(repro.NoAssertionsBuild)},
			Evidence: repro.Evidence{
				Reported: repro.ReportedFailure{Family: test.family, Version: test.version}, Commands: []string{test.command},
			},
		})
		if len(hints) != 1 || hints[0].Quote != test.expected {
			t.Errorf("%s: got %+v, expected %q", test.command, hints, test.expected)
		}
	}
}

func TestVerdictNamesTheCommitOfTrunk(t *testing.T) {
	runs := repro.Runs{
		{Toolchain: "llvm-22", Version: "22.1.8", Result: repro.Pass},
		{Toolchain: "llvm-trunk", Version: "23.0.0git", Commit: strings.Repeat("ab", 20), Date: "2027-01-09", Result: repro.Fail},
	}
	const expected = "Crashes with llvm-trunk (abababababab). This is a regression: llvm-22 passes."
	evidence := &repro.Evidence{Runs: runs, Observed: repro.CompilerCrash}
	if got := describeReason(repro.NewNote(repro.FailsOnNewest), evidence); got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func TestHintFitsTheReason(t *testing.T) {
	for expected, reason := range map[string]repro.Note{
		"without --offline":   repro.NewNote(repro.InputUnread, string(ingest.LinkNotFetched)),
		"paste in the source": repro.NewNote(repro.InputUnread, string(ingest.LinkUnsupported)),
		"what is installed":   repro.NewNote(repro.ToolMissing),
		"add a reproducer":    repro.NewNote(repro.ToolUnsupported),
		"CHECK lines":         repro.NewNote(repro.ExpectedCodeUnknown),
		"a main function":     repro.NewNote(repro.NoCounterexample),
	} {
		hints := ListFixHints(&repro.Finding{Verdict: repro.Inconclusive, Reasons: []repro.Note{reason}})
		if len(hints) != 1 || !strings.Contains(hints[0].Text, expected) || !strings.HasPrefix(hints[0].Quote, "triagebot ") {
			t.Errorf("%+v has the hints %+v, expected a command and %q", reason, hints, expected)
		}
	}
}
