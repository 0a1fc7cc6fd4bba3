package classify_test

import (
	"slices"
	"testing"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/classify/target"
)

func TestCrashOnAnotherTargetMakesAGuess(t *testing.T) {
	classifier := classify.New(target.Builtin())
	result := classifier.Classify(newThread("[RISCV] llc crashes", "llc -mtriple=riscv64 a.ll"))
	for targetID, expectedGuess := range map[string]bool{"riscv": false, "x86": true} {
		actual := classifier.RefineResult(result, classify.Observation{TargetID: targetID, CrashLog: "Stack dump:\n"})
		if !slices.Equal(actual.Targets, []string{"riscv"}) || actual.Guess != expectedGuess {
			t.Errorf("crash on %s: got %+v, expected riscv with Guess = %t", targetID, actual, expectedGuess)
		}
	}
}

func TestRefineForWrongIR(t *testing.T) {
	classifier := classify.New(target.Builtin())
	for body, expected := range map[string][]string{
		"It is wrong with -march=rv64gcv.":            nil,
		"The call to llvm.riscv.vsetvli is replaced.": {"riscv"},
	} {
		result := classifier.Classify(newThread("[RISCV] Miscompile", body))
		if actual := classify.RefineForWrongIR(result); len(result.Targets) != 1 || !slices.Equal(actual.Targets, expected) {
			t.Errorf("%q: got targets %v, then %v, expected %v", body, result.Targets, actual.Targets, expected)
		}
	}
}

func TestWeakWordsDoNotMakeAMissedOptimization(t *testing.T) {
	classifier := classify.New(target.Builtin())
	for _, test := range []struct {
		title, body string
		expected    classify.Kind
	}{
		{"Failure to lower a load ends in a compiler crash", "", classify.Crash},
		{"Failure to fold a double negation", "", classify.MissedOptimization},
		{"Redundant move after a call", "", classify.MissedOptimization},
		{"Redundant extension in -march", "It prints error: duplicated extension", classify.Other},
		{"Incorrect fold of a select", "It is optimized, and generates a constant instead of the load.", classify.WrongCode},
		{"Extra load on MIPS", "The program gets SIGBUS, a runtime error, and prints garbage.", classify.WrongCode},
	} {
		if actual := classifier.Classify(newThread(test.title, test.body)).Kind; actual != test.expected {
			t.Errorf("%q: got kind %s, expected %s", test.title, actual, test.expected)
		}
	}
}
