package triage

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/crash"
	"github.com/backend-triage/triagebot/repro/experiment"
	"github.com/backend-triage/triagebot/triage/similarity"
)

// Case is a bug or a patch series, with all that is known about it.
type Case struct {
	// ID never changes.
	ID    string `json:"id"`
	Title string `json:"title"`
	URL   string `json:"url,omitempty"`
	// Public is true only when every message is.
	Public bool `json:"public"`
	// Opened is zero when the source gives no date.
	Opened time.Time `json:"opened,omitzero"`

	classify.Result
	repro.Finding
	// Failure is where a search for the cause starts. It is not stored.
	Failure *experiment.Failure `json:"-"`

	// ContentHash is the result of hashContent for the thread that was triaged. The finding is valid only for that content.
	ContentHash string `json:"content_hash,omitempty"`
	// Reproducer is a hash of the sources, commands and flags, to which an approval of hardware runs is bound.
	Reproducer string `json:"reproducer,omitempty"`
	// PendingHardware is what hardware must have for an approved run that has not yet taken place.
	PendingHardware *repro.Requirements `json:"awaits,omitempty"`
	// Fingerprint is equal for cases that are very likely one bug, and empty for a crash too common to tell.
	Fingerprint string `json:"fingerprint,omitempty"`
	// DuplicateOf is the id of an earlier case with the same fingerprint.
	DuplicateOf  string    `json:"duplicate_of"`
	DuplicateURL string    `json:"duplicate_url,omitempty"`
	Messages     []Message `json:"messages"`

	// IsLocal marks a case from the operator's own files that is not known to be public, and is never posted.
	// Such cases may name each other as duplicates.
	IsLocal bool `json:"local,omitempty"`
	// ReportTerms is the result of ExtractTerms, or nil if that was not called. Only the similarity index stores it.
	ReportTerms similarity.Terms `json:"-"`
	// Related holds the ids of similar cases, best first. It is not stored, since other cases change.
	Related []string `json:"-"`
}

// Message is what a case keeps of each message of its thread.
type Message struct {
	ID      string `json:"message_id"`
	Thread  string `json:"thread"`
	Subject string `json:"subject"`
	// IsPatch is false for cover letters and for diffs that are only quoted.
	IsPatch bool     `json:"is_patch"`
	Files   []string `json:"files"`
}

func newCase(thread ingest.Thread) Case {
	c := Case{ID: thread.ID, Title: thread.Title, URL: thread.URL, Public: thread.IsPublic(), Opened: thread.Messages[0].Date}
	c.ContentHash = hashContent(&thread)
	for i := range thread.Messages {
		message := &thread.Messages[i]
		summary := Message{ID: message.ID, Thread: cmp.Or(message.Thread, thread.ID), Subject: message.Subject}
		summary.IsPatch = slices.ContainsFunc(message.Patches, func(patch ingest.Patch) bool { return !patch.Quoted })
		for _, patch := range message.Patches {
			// A quoted diff's files count only where the message has no diff of its own.
			if patch.Quoted && summary.IsPatch {
				continue
			}
			for _, change := range patch.Changes {
				summary.Files = append(summary.Files, change.Path)
			}
		}
		slices.Sort(summary.Files)
		summary.Files = slices.Compact(summary.Files)
		c.Messages = append(c.Messages, summary)
	}
	return c
}

// setSignature sets Signature and Fingerprint from the report's own log, which usually has the assertion and the
// symbols that our runs lack.
// A patch that quotes a crash fixes it: it is no duplicate, and has a signature only if its test crashed here.
func (c *Case) setSignature(reported []crash.Crash) {
	if len(reported) == 0 || c.Kind == classify.Patch {
		return
	}
	if c.Signature == "" {
		c.Signature = reported[0].Signature()
	}
	c.Fingerprint = reported[0].Fingerprint()
	if c.Fingerprint != "" && reported[0].Cause == crash.Fatal && len(c.Targets) > 0 {
		c.Fingerprint += ", on " + strings.Join(c.Targets, " and ")
	} else if strings.HasPrefix(c.Fingerprint, "Cannot select") {
		c.Fingerprint = ""
	}
}
