package triage

import (
	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage/similarity"
)

// MaxRelatedCases is the maximum length of Case.Related.
const MaxRelatedCases = 3

// ExtractTerms returns the terms of thread for the similarity index. Replies can be searched, but do not make cases similar.
func ExtractTerms(thread *ingest.Thread) similarity.Terms {
	var b similarity.Builder
	for _, alias := range thread.Aliases {
		b.AddName(alias)
	}
	for i := range thread.Messages {
		message := &thread.Messages[i]
		if i == 0 {
			b.AddReport(message.Text)
			b.AddReferences(thread.ID, thread.Title+"\n"+message.Text)
		} else {
			b.AddDiscussion(message.Text)
		}
		b.AddDiscussion(message.Subject)
	}
	// Attachments come last, because they can exhaust the size limit of a document.
	for i := range thread.Messages {
		for _, file := range thread.Messages[i].Attachments {
			b.AddDiscussion(file.Content)
		}
	}
	return b.Build()
}

// Visibility returns which other cases may name c.
func (c *Case) Visibility() similarity.Visibility {
	switch {
	case c.Public:
		return similarity.Public
	case c.IsLocal:
		return similarity.Local
	}
	return similarity.Private
}

// BuildDocument returns the indexed form of c: ReportTerms, its names, its title, and the messages of our own runs.
func (c *Case) BuildDocument() similarity.Document {
	var b similarity.Builder
	b.AddName(c.ID)
	b.AddName(c.URL)
	b.AddTitle(c.Title)
	b.AddDiscussion(c.Signature + "\n" + c.Fingerprint)
	for _, run := range c.Runs {
		if run.Result == repro.Fail {
			b.AddLog(run.Log)
		}
		if run.Result == repro.Fail || run.Result == repro.OtherFailure {
			b.AddDiscussion(run.Detail + "\n" + run.Log)
		}
	}
	for _, message := range c.Messages {
		b.AddName(message.ID)
		for _, path := range message.Files {
			b.AddDiscussion(path)
		}
	}
	if c.ReportTerms == nil {
		// Formats 1 and 2 kept only the reproducer of a case that the triage command stored.
		for _, file := range c.Files {
			b.AddReport(file.Content)
		}
	}
	b.AddTerms(c.ReportTerms)
	return similarity.Document{ID: c.ID, Visibility: c.Visibility(), Terms: b.Build()}
}

// CanHaveRelatedCases is false for a patch, which duplicates no report.
func (c *Case) CanHaveRelatedCases() bool { return c.Kind != classify.Patch }
