package storage

import (
	"time"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

// caseRecord is the stored form of triage.Case. Formats 1 and 2 used the same keys, and lack some of them.
type caseRecord struct {
	ID          string    `json:"id"`
	Title       string    `json:"title"`
	URL         string    `json:"url,omitempty"`
	Public      bool      `json:"public"`
	Opened      time.Time `json:"opened,omitzero"`
	ContentHash string    `json:"content_hash,omitempty"`

	Targets     []string            `json:"targets"`
	Guess       bool                `json:"guess,omitempty"`
	Kind        classify.Kind       `json:"kind"`
	Features    []string            `json:"features,omitempty"`
	TargetHints []classify.Evidence `json:"evidence,omitempty"`

	Verdict repro.Verdict `json:"verdict"`
	Reasons []repro.Note  `json:"reasons,omitempty"`
	Summary string        `json:"summary,omitempty"`
	Cause   *repro.Cause  `json:"cause,omitempty"`
	Review  *repro.Review `json:"review,omitempty"`

	Reported       repro.ReportedFailure `json:"reported,omitzero"`
	Observed       repro.FailureKind     `json:"observed,omitempty"`
	Signature      string                `json:"signature"`
	Runs           repro.Runs            `json:"runs"`
	Reference      *repro.Reference      `json:"reference,omitempty"`
	Counterexample *repro.Counterexample `json:"counterexample,omitempty"`
	Checks         []repro.Check         `json:"false_positive_checks,omitempty"`
	Gaps           []repro.Gap           `json:"gaps,omitempty"`
	Probes         []repro.Probe         `json:"probes,omitempty"`
	Notes          []repro.Note          `json:"notes,omitempty"`
	Files          []fileRecord          `json:"files,omitempty"`
	Commands       []string              `json:"commands,omitempty"`
	Expectation    *repro.Expectation    `json:"expectation,omitempty"`

	Reproducer   string              `json:"reproducer,omitempty"`
	Awaits       *repro.Requirements `json:"awaits,omitempty"`
	Fingerprint  string              `json:"fingerprint,omitempty"`
	DuplicateOf  string              `json:"duplicate_of"`
	DuplicateURL string              `json:"duplicate_url,omitempty"`
	Messages     []triage.Message    `json:"messages"`
	IsLocal      bool                `json:"local,omitempty"`
}

func (s blobSet) encodeCase(c *triage.Case) *caseRecord {
	return &caseRecord{
		ID: c.ID, Title: c.Title, URL: c.URL, Public: c.Public, Opened: c.Opened, ContentHash: c.ContentHash,
		Targets: c.Targets, Guess: c.Guess, Kind: c.Kind, Features: c.Features, TargetHints: c.Hints,
		Verdict: c.Verdict, Reasons: c.Reasons, Summary: c.Summary, Cause: c.Cause, Review: c.Review,
		Reported: c.Reported, Observed: c.Observed, Signature: c.Signature, Runs: c.Runs,
		Reference: c.Reference, Counterexample: c.Counterexample, Checks: c.Checks, Gaps: c.Gaps, Probes: c.Probes, Notes: c.Notes,
		Files: mapSlice(c.Files, s.encodeFile), Commands: c.Commands, Expectation: c.Expectation,
		Reproducer: c.Reproducer, Awaits: c.PendingHardware, Fingerprint: c.Fingerprint,
		DuplicateOf: c.DuplicateOf, DuplicateURL: c.DuplicateURL, Messages: c.Messages, IsLocal: c.IsLocal,
	}
}

func (r *blobReader) decodeCase(record caseRecord) triage.Case {
	evidence := repro.Evidence{
		Reported: record.Reported, Observed: record.Observed, Signature: record.Signature, Runs: record.Runs,
		Reference: record.Reference, Counterexample: record.Counterexample, Checks: record.Checks, Gaps: record.Gaps,
		Probes: record.Probes, Notes: mapSlice(record.Notes, decodeNote),
		Files: mapSlice(record.Files, r.decodeFile), Commands: record.Commands, Expectation: record.Expectation,
	}
	return triage.Case{
		ID: record.ID, Title: record.Title, URL: record.URL, Public: record.Public, Opened: record.Opened, ContentHash: record.ContentHash,
		Result: classify.Result{
			Targets: record.Targets, Guess: record.Guess, Kind: record.Kind, Features: record.Features, Hints: record.TargetHints,
		},
		Finding: repro.Finding{
			Verdict: record.Verdict, Reasons: record.Reasons, Summary: record.Summary, Cause: record.Cause, Review: record.Review,
			Evidence: evidence,
		},
		Reproducer: record.Reproducer, PendingHardware: record.Awaits, Fingerprint: record.Fingerprint,
		DuplicateOf: record.DuplicateOf, DuplicateURL: record.DuplicateURL, Messages: record.Messages,
		IsLocal: record.IsLocal,
	}
}

// decodeNote restores the one code on which behaviour depends, and which formats 1 and 2 stored only as a sentence.
func decodeNote(note repro.Note) repro.Note {
	if note.Code == "" && note.Text == `A maintainer's "run" command would try it on this hardware:` {
		note.Code = repro.ApprovalRequired
	}
	return note
}
