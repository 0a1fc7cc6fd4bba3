package publish

import (
	"cmp"
	"time"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/internal/policy"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

// CaseJSON is a line of --json. Scripts depend on its keys, which docs/commands.md lists and a golden test pins.
type CaseJSON struct {
	ID     string    `json:"id"`
	Title  string    `json:"title"`
	URL    string    `json:"url,omitempty"`
	Public bool      `json:"public"`
	Opened time.Time `json:"opened,omitzero"`

	Targets     []string            `json:"targets"`
	Guess       bool                `json:"guess,omitempty"`
	Kind        classify.Kind       `json:"kind"`
	Features    []string            `json:"features,omitempty"`
	TargetHints []classify.Evidence `json:"evidence,omitempty"`

	Verdict repro.Verdict `json:"verdict"`
	// Reason is the code of the verdict's decisive reason, or the policy's if that suppresses a verdict which is normally posted.
	Reason   string       `json:"reason"`
	AutoPost bool         `json:"auto_post"`
	Summary  string       `json:"summary,omitempty"`
	Reasons  []repro.Note `json:"reasons,omitempty"`

	Signature      string                `json:"signature"`
	Runs           repro.Runs            `json:"runs"`
	Reference      *repro.Reference      `json:"reference,omitempty"`
	Counterexample *repro.Counterexample `json:"counterexample,omitempty"`
	Checks         []repro.Check         `json:"false_positive_checks,omitempty"`
	Gaps           []repro.Gap           `json:"gaps,omitempty"`
	Probes         []repro.Probe         `json:"probes,omitempty"`
	Notes          []repro.Note          `json:"notes,omitempty"`
	Files          []repro.File          `json:"files,omitempty"`
	Commands       []string              `json:"commands,omitempty"`
	Cause          *repro.Cause          `json:"cause,omitempty"`

	// PatchChecks has one entry per check for a whole series, and Review those of each patch.
	PatchChecks []repro.PatchCheck `json:"checks,omitempty"`
	Review      *repro.Review      `json:"review,omitempty"`

	Reproducer   string              `json:"reproducer,omitempty"`
	Awaits       *repro.Requirements `json:"awaits,omitempty"`
	Fingerprint  string              `json:"fingerprint,omitempty"`
	Related      []string            `json:"related"`
	DuplicateOf  string              `json:"duplicate_of"`
	DuplicateURL string              `json:"duplicate_url,omitempty"`
	Messages     []triage.Message    `json:"messages"`
	Comment      string              `json:"comment"`
}

// NewCaseJSON returns the public form of c. A list that is always present is empty rather than null.
func NewCaseJSON(c *triage.Case) CaseJSON {
	suppression := policy.Decide(c, policy.Thread{}, policy.Settings{})
	reason := string(suppression)
	if suppression == policy.Post || c.Verdict.IsUndecided() {
		reason = cmp.Or(string(c.ReasonCode()), reason)
	}
	checks := c.GetReview().Summarize()
	for i := range checks {
		checks[i].Items = nil
	}
	if c.Review != nil {
		reason = string(findDecisiveCheck(c.GetReview()).Reason.Code)
	}
	messages := make([]triage.Message, len(c.Messages))
	for i, message := range c.Messages {
		message.Files = replaceNil(message.Files)
		messages[i] = message
	}
	return CaseJSON{
		ID: c.ID, Title: c.Title, URL: c.URL, Public: c.Public, Opened: c.Opened,
		Targets: replaceNil(c.Targets), Guess: c.Guess, Kind: c.Kind, Features: c.Features, TargetHints: c.Hints,
		Verdict: c.Verdict, Reason: reason, AutoPost: suppression == policy.Post, Summary: c.Summary, Reasons: c.Reasons,
		Signature: c.Signature, Runs: replaceNil(c.Runs), Reference: c.Reference, Counterexample: c.Counterexample,
		Checks: c.Checks, Gaps: c.Gaps, Probes: c.Probes, Notes: ListNotes(&c.Finding), Files: c.Files,
		Commands: c.Commands, Cause: c.Cause, PatchChecks: checks, Review: c.GetReview(),
		Reproducer: c.Reproducer, Awaits: c.PendingHardware, Fingerprint: c.Fingerprint, DuplicateOf: c.DuplicateOf,
		DuplicateURL: c.DuplicateURL, Related: replaceNil(c.Related),
		Messages: messages, Comment: RenderComment(c),
	}
}

func replaceNil[S ~[]E, E any](list S) S {
	if list == nil {
		return S{}
	}
	return list
}
