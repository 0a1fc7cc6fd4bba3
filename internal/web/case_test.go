package web

import (
	"errors"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

// addProvenCases stores the cases "function", "program", "series" and "undecided". None has a date.
func (s *fixture) addProvenCases() {
	example := &repro.Counterexample{
		Function: "rotate", Arguments: []string{"3", "&buffer0[0]"}, Expected: "96", Actual: markup, Source: "llvm-14", Target: "riscv64",
		Location: "buffer0[0:1]", Environment: []string{"buffer0[0:2] = 01 02"},
	}
	function := triage.Case{ID: "function", Result: classify.Result{Kind: classify.WrongCode}}
	function.Verdict, function.Counterexample = repro.Reproduced, example
	function.Cause = &repro.Cause{Bisection: &repro.Bisection{
		Previous: repro.Revision{ID: "2027-01-08", Commit: "0123456789abcdef"}, CompareURL: "https://example.org/compare/a...b",
		First: repro.Revision{ID: "2027-01-09", Commit: "fedcba9876543210"},
	}}
	program := triage.Case{ID: "program", Result: classify.Result{Kind: classify.WrongCode}}
	program.Reference = &repro.Reference{Expected: repro.Execution{Output: "1"}, Actual: &repro.Execution{Signal: "SIGSEGV"}}

	series := triage.Case{ID: "series", Result: classify.Result{Kind: classify.Patch}}
	series.Review = &repro.Review{Patches: []repro.PatchReview{{Subject: "Add a test"}, {Subject: markup, Checks: []repro.PatchCheck{{
		Name: repro.ListingExecutes, State: repro.CheckFailed, IsProven: true, Reason: repro.Note{Text: "The assembly is wrong."},
		Items: []repro.CheckItem{{State: repro.CheckPassed, Case: "function"}, {
			State: repro.CheckFailed, Path: "llvm/test/CodeGen/RISCV/rotate.ll", Line: 7,
			Counterexample: &repro.Counterexample{Function: "f", Expected: "1", Actual: "2", Source: repro.QuotedSource},
			Replay:         &repro.Replay{Files: []repro.File{{Name: "quoted.s"}}, Commands: []string{"llvm-mc quoted.s"}},
		}},
	}}}}}
	undecided := triage.Case{ID: "undecided", Result: classify.Result{Kind: classify.Other}}
	undecided.Finding = publish.Describe(judge.Decide(repro.Evidence{
		Reported: repro.ReportedFailure{Family: "llvm", IsAssertion: true},
		Runs:     repro.Runs{{Toolchain: "llvm-19", Version: "19.1.7", Result: repro.Pass}},
	}))
	s.requireNoError(s.admin.Store.SaveCases(function, program, series, undecided))
}

// addPendingReports adds the report "waiting" to the backlog, and a failed job for the report "failed".
func (s *fixture) addPendingReports() {
	_, err := s.admin.Backfill(daemon.BackfillBatch{Threads: []ingest.Thread{{ID: "waiting", Messages: []ingest.Message{{Text: "a"}}}}})
	s.requireNoError(err)
	job := storage.Job{
		JobID: storage.JobID{Kind: "triage", Subject: "failed"}, FailureCount: 1, Problem: "disk full",
		NotBefore: time.Now().Add(time.Hour),
	}
	s.requireNoError(s.admin.Store.Update(func(tx *storage.Tx) error {
		return errors.Join(tx.PutJob(&job), tx.PutCaseState(&storage.CaseState{ID: job.Subject, Source: source}))
	}))
	// The queue reads its jobs from the store only when it is opened.
	reopened, err := daemon.NewAdminService(s.admin.Options)
	s.requireNoError(err)
	*s.admin = *reopened
}

func TestPassWithoutAssertionsIsNotCountedAsARegression(t *testing.T) {
	s := newFixture(t, Options{})
	for id, hasAssertions := range map[string]bool{"regression": true, "unknown": false} {
		c := triage.Case{ID: id, Result: classify.Result{Kind: classify.Crash}}
		c.Verdict, c.Observed = repro.Reproduced, repro.CompilerCrash
		c.Runs = repro.Runs{{Result: repro.Pass, Assertions: hasAssertions}, {Result: repro.Fail, Assertions: true}}
		s.requireNoError(s.admin.Store.SaveCases(c))
	}
	if list := fetchJSON[caseList](s, "/cases?verdict=regression"); list.Total != 1 || list.Cases[0].ID != "regression" {
		t.Errorf("the regressions are %+v, expected one", list.Cases)
	}
}
