package policy

import (
	"testing"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

var allVerdicts = []repro.Verdict{
	repro.Reproduced, repro.Fixed, repro.Confirmed, repro.Invalid, repro.NotReproduced,
	repro.NeedsInfo, repro.Inconclusive, repro.DifferentFailure, repro.NoRunner,
}

func newCase(verdict repro.Verdict, kind classify.Kind) *triage.Case {
	c := &triage.Case{Reproducer: "0123"}
	c.Verdict, c.Kind, c.Targets = verdict, kind, []string{"riscv"}
	return c
}

func checkReason(t *testing.T, c *triage.Case, thread Thread, settings Settings, expected Reason) {
	t.Helper()
	actual := Decide(c, thread, settings)
	if actual != expected {
		t.Errorf("%s %s with %+v and %+v: reason is %q, expected %q", c.Verdict, c.Kind, thread, settings, actual, expected)
	}
	if (actual.Describe() == "") != (actual == Post) {
		t.Errorf("reason %q has the description %q", actual, actual.Describe())
	}
}

func TestDefaultsByVerdictAndKind(t *testing.T) {
	kinds := []classify.Kind{classify.Crash, classify.WrongCode, classify.MissedOptimization, classify.Other}
	for verdict, expected := range map[repro.Verdict][4]Reason{
		repro.Reproduced:       {Post, Post, Post, Post},
		repro.Fixed:            {Post, Post, Post, Post},
		repro.Confirmed:        {Post, Post, Post, Post},
		repro.Invalid:          {Post, Post, Post, Post},
		repro.NotReproduced:    {Post, Post, Post, NotBugReport},
		repro.NeedsInfo:        {Post, Post, SourceNotRequired, NotBugReport},
		repro.Inconclusive:     {VerdictNotPosted, VerdictNotPosted, VerdictNotPosted, NotBugReport},
		repro.NoRunner:         {VerdictNotPosted, VerdictNotPosted, VerdictNotPosted, NotBugReport},
		repro.DifferentFailure: {VerdictNotPosted, VerdictNotPosted, VerdictNotPosted, VerdictNotPosted},
		"":                     {NoVerdict, NoVerdict, NoVerdict, NoVerdict},
	} {
		for i, kind := range kinds {
			c := newCase(verdict, kind)
			checkReason(t, c, Thread{}, Settings{}, expected[i])
			if IsAutoPosted(c) != (expected[i] == Post) {
				t.Errorf("%s %s: IsAutoPosted is %v, but the reason is %q", verdict, kind, IsAutoPosted(c), expected[i])
			}
			roleMatters := Decide(c, Thread{ReporterIsMaintainer: true}, Settings{}) != expected[i]
			if roleMatters != DependsOnReporterRole(c, Thread{}, Settings{}) {
				t.Errorf("%s %s: DependsOnReporterRole is %v, expected %v", verdict, kind, !roleMatters, roleMatters)
			}
		}
	}
}

func TestPatchIsPostedOnlyForAProvenFailure(t *testing.T) {
	newReview := func(check repro.PatchCheck) *repro.Review {
		return &repro.Review{Patches: []repro.PatchReview{{}, {Checks: []repro.PatchCheck{check}}}}
	}
	proven := newReview(repro.PatchCheck{State: repro.CheckFailed, IsProven: true})
	c := newCase(repro.Reproduced, classify.Patch)
	c.Signature = "Cannot select: fsin"
	checkReason(t, c, Thread{}, Settings{}, NoProvenFailure)
	c.Review = newReview(repro.PatchCheck{State: repro.CheckFailed})
	checkReason(t, c, Thread{}, Settings{}, NoProvenFailure)
	c.Cause = &repro.Cause{PatchTest: &repro.PatchTest{Review: proven}}
	checkReason(t, c, Thread{}, Settings{}, Post)
	c.Verdict, c.Review, c.Cause = repro.Inconclusive, proven, nil
	checkReason(t, c, Thread{}, Settings{}, Post)
	checkReason(t, c, Thread{}, Settings{PostVerdicts: []repro.Verdict{repro.Fixed}}, VerdictExcluded)
}

func TestOverridesOfEachReason(t *testing.T) {
	for _, test := range []struct {
		thread                      Thread
		settings                    Settings
		expected                    Reason
		postsOnRequest, editsAnyway bool
	}{
		{Thread{}, Settings{PostingOff: true}, PostingOff, false, false},
		{Thread{IsMuted: true}, Settings{}, Muted, false, false},
		{Thread{IsLocked: true}, Settings{}, Locked, false, false},
		{Thread{IsUnavailable: true}, Settings{}, Unavailable, false, false},
		{Thread{}, Settings{OnlyTargets: []string{"arm"}}, TargetExcluded, false, true},
		{Thread{Labels: []string{"bug"}}, Settings{OnlyLabels: []string{"crash"}}, LabelExcluded, false, true},
		{Thread{Labels: []string{"Crash"}}, Settings{OnlyLabels: []string{"crash"}, OnlyTargets: []string{"riscv"}}, Post, true, true},
		{Thread{IsClosed: true}, Settings{}, Closed, true, true},
		{Thread{IsDraft: true}, Settings{}, Draft, true, true},
		{Thread{IsOpenedByBot: true}, Settings{}, OpenedByBot, true, true},
		{Thread{IsRelayed: true}, Settings{}, Relayed, true, true},
		{Thread{PredatesFirstStart: true}, Settings{}, PredatesFirstStart, true, true},
		{Thread{LacksFirstMessage: true}, Settings{}, FirstMessageMissing, true, true},
		{Thread{}, Settings{PostVerdicts: []repro.Verdict{repro.Fixed}}, VerdictExcluded, true, true},
		{Thread{}, Settings{PostVerdicts: []repro.Verdict{}}, VerdictExcluded, true, true},
		{Thread{}, Settings{PostVerdicts: []repro.Verdict{repro.Reproduced}}, Post, true, true},
	} {
		c := newCase(repro.Reproduced, classify.Crash)
		checkReason(t, c, test.thread, test.settings, test.expected)

		requested, commented := test.thread, test.thread
		requested.HasPendingRequest = true
		commented.HasComment, commented.IsEditable = true, true
		expected := map[bool]Reason{true: Post, false: test.expected}
		checkReason(t, c, requested, test.settings, expected[test.postsOnRequest])
		checkReason(t, c, commented, test.settings, expected[test.editsAnyway])
	}
}

func TestEditableCommentNeverKeepsAnOutdatedVerdict(t *testing.T) {
	for _, verdict := range allVerdicts {
		c := newCase(verdict, classify.Crash)
		thread := Thread{HasComment: true, IsEditable: true, CommentSubject: HashSubject(c)}
		expected := Post
		if verdict == repro.NoRunner {
			expected = CommentStillValid
		}
		checkReason(t, c, thread, Settings{}, expected)
		c.Reproducer = "4567"
		checkReason(t, c, thread, Settings{}, Post)
	}
}

func TestUneditableThreadGetsOnlyPostedVerdicts(t *testing.T) {
	thread := Thread{HasComment: true, PredatesFirstStart: true}
	checkReason(t, newCase(repro.Fixed, classify.Crash), thread, Settings{}, Post)
	checkReason(t, newCase(repro.Inconclusive, classify.Crash), thread, Settings{}, VerdictNotPosted)
}

func TestLabelsDoNotDependOnTheVerdict(t *testing.T) {
	for _, test := range []struct {
		thread                         Thread
		settings                       Settings
		isGuess, isRequested, expected bool
	}{
		{expected: true},
		{isGuess: true, isRequested: true},
		{thread: Thread{IsMuted: true}, isRequested: true},
		{settings: Settings{OnlyTargets: []string{"arm"}}, isRequested: true},
		{thread: Thread{IsClosed: true}},
		{thread: Thread{PredatesFirstStart: true}},
		{thread: Thread{PredatesFirstStart: true}, isRequested: true, expected: true},
	} {
		c := newCase(repro.Inconclusive, classify.Other)
		c.Guess = test.isGuess
		if actual := AllowsLabels(c, test.thread, test.settings, test.isRequested); actual != test.expected {
			t.Errorf("%+v: AllowsLabels is %v", test, actual)
		}
	}
}
