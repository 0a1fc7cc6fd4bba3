// Package policy decides whether a verdict is posted.
//
// The daemon, "triage --post" and the auto_post field of --json all call [Decide]. It is a pure
// function: the caller collects the facts about the thread, and does the posting.
package policy

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

// Settings are a project's limits on posting. The zero value is the default.
type Settings struct {
	// PostingOff is true for post = "off".
	PostingOff bool
	// PostVerdicts lists the verdicts that are posted without a request. Nil selects the default list.
	PostVerdicts []repro.Verdict
	// OnlyTargets and OnlyLabels, unless empty, limit posting to the cases that have one of their values.
	OnlyTargets, OnlyLabels []string
}

// Thread holds the facts about the thread that would get the comment.
// The zero value is a new, open thread whose reporter is not a maintainer.
type Thread struct {
	Labels               []string
	ReporterIsMaintainer bool

	// These prevent every write, even an edit or the answer to a command.
	IsMuted, IsLocked, IsUnavailable bool

	// These prevent a first comment, unless a command requests it.
	IsClosed, IsDraft, IsOpenedByBot, IsRelayed, PredatesFirstStart, LacksFirstMessage bool

	// HasPendingRequest is true while an accepted command waits for its answer.
	HasPendingRequest bool
	// HasComment is true if the bot has posted on the thread, and IsEditable if it can edit that post.
	HasComment, IsEditable bool
	// CommentSubject is the [HashSubject] of the case that the comment was written for, or empty if unknown.
	CommentSubject string
}

// HashSubject identifies what a comment on c is about: the reproducer, and the duplicate that it names.
func HashSubject(c *triage.Case) string {
	return ingest.HashContent(c.Reproducer + "\n" + c.DuplicateOf)
}

// Decide returns why c is not posted on thread, or [Post] if it is.
func Decide(c *triage.Case, thread Thread, settings Settings) Reason {
	if reason := checkBlocked(thread, settings); reason != Post {
		return reason
	}
	if thread.HasComment && thread.IsEditable {
		// An edit notifies nobody, and an outdated verdict misleads. A missing runner alone outdates no verdict.
		if c.Verdict == repro.NoRunner && thread.CommentSubject == HashSubject(c) && !thread.HasPendingRequest {
			return CommentStillValid
		}
		return Post
	}
	if reason := checkScope(c, thread, settings); reason != Post || thread.HasPendingRequest {
		return reason
	}
	if thread.IsClosed {
		return Closed
	}
	if reason := checkOrigin(thread); reason != Post && !thread.HasComment {
		return reason
	}
	return checkVerdict(c, thread, settings)
}

// IsAutoPosted reports whether the default settings post c on a new thread without a request.
func IsAutoPosted(c *triage.Case) bool { return Decide(c, Thread{}, Settings{}) == Post }

// AllowsLabels reports whether the labels of c's targets may be added to thread. That does not depend on
// the verdict: the backend's name is also useful on a patch or a question. isRequested is true if a
// command has asked for a triage of the case or has set its targets.
func AllowsLabels(c *triage.Case, thread Thread, settings Settings, isRequested bool) bool {
	if c.Guess || checkBlocked(thread, settings) != Post || checkScope(c, thread, settings) != Post {
		return false
	}
	return isRequested || !thread.IsClosed && checkOrigin(thread) == Post
}

// DependsOnReporterRole reports whether thread.ReporterIsMaintainer changes the result of [Decide].
// Otherwise the caller need not look up the role.
func DependsOnReporterRole(c *triage.Case, thread Thread, settings Settings) bool {
	thread.ReporterIsMaintainer = true
	return Decide(c, thread, settings) == ReportedByMaintainer
}

func checkBlocked(thread Thread, settings Settings) Reason {
	switch {
	case settings.PostingOff:
		return PostingOff
	case thread.IsMuted:
		return Muted
	case thread.IsLocked:
		return Locked
	case thread.IsUnavailable:
		return Unavailable
	}
	return Post
}

func checkScope(c *triage.Case, thread Thread, settings Settings) Reason {
	switch {
	case !matchesFilter(settings.OnlyTargets, c.Targets):
		return TargetExcluded
	case !matchesFilter(settings.OnlyLabels, thread.Labels):
		return LabelExcluded
	}
	return Post
}

func checkOrigin(thread Thread) Reason {
	switch {
	case thread.PredatesFirstStart:
		return PredatesFirstStart
	case thread.IsDraft:
		return Draft
	case thread.IsOpenedByBot:
		return OpenedByBot
	case thread.IsRelayed:
		return Relayed
	case thread.LacksFirstMessage:
		return FirstMessageMissing
	}
	return Post
}

func checkVerdict(c *triage.Case, thread Thread, settings Settings) Reason {
	switch {
	case c.Verdict == "":
		return NoVerdict
	case c.Kind == classify.Patch:
		return checkReview(c, settings)
	case c.Kind == classify.Other && !isFailureShown(c.Verdict):
		return NotBugReport
	case settings.PostVerdicts == nil && !isPostedByDefault(c.Verdict):
		return VerdictNotPosted
	case settings.PostVerdicts != nil && !slices.Contains(settings.PostVerdicts, c.Verdict):
		return VerdictExcluded
	case c.Verdict == repro.NeedsInfo && !isCrashOrMiscompile(c.Kind):
		return SourceNotRequired
	case c.Verdict == repro.NeedsInfo && thread.ReporterIsMaintainer:
		return ReportedByMaintainer
	}
	return Post
}

// isDecisive reports whether verdict rests on something that a run has shown about the report.
func isDecisive(verdict repro.Verdict) bool {
	return verdict == repro.Reproduced || verdict == repro.Fixed || verdict == repro.Confirmed || verdict == repro.Invalid
}

func isPostedByDefault(verdict repro.Verdict) bool {
	return isDecisive(verdict) || verdict == repro.NotReproduced || verdict == repro.NeedsInfo
}

// isFailureShown reports whether verdict overrules the classifier's guess that a thread is not a bug report.
func isFailureShown(verdict repro.Verdict) bool {
	return isDecisive(verdict) || verdict == repro.DifferentFailure
}

// checkReview posts only a proven failure. For post_verdicts, that counts as "reproduced".
func checkReview(c *triage.Case, settings Settings) Reason {
	switch {
	case !c.GetReview().HasProvenFailure():
		return NoProvenFailure
	case settings.PostVerdicts != nil && !slices.Contains(settings.PostVerdicts, repro.Reproduced):
		return VerdictExcluded
	}
	return Post
}

func isCrashOrMiscompile(kind classify.Kind) bool {
	return kind == classify.Crash || kind == classify.WrongCode
}

// matchesFilter reports whether filter is empty or contains one of values, ignoring case.
func matchesFilter(filter, values []string) bool {
	return len(filter) == 0 || slices.ContainsFunc(values, func(value string) bool {
		return slices.ContainsFunc(filter, func(entry string) bool { return strings.EqualFold(entry, value) })
	})
}
