package repro

// Verdict is the answer to a report.
type Verdict string

// The verdicts. docs/verdicts.md gives the rule for each, and only package judge assigns one.
const (
	Reproduced       Verdict = "reproduced"
	Fixed            Verdict = "fixed"
	Confirmed        Verdict = "confirmed"
	Invalid          Verdict = "invalid"
	NotReproduced    Verdict = "not-reproduced"
	NeedsInfo        Verdict = "needs-info"
	Inconclusive     Verdict = "inconclusive"
	DifferentFailure Verdict = "different-failure"
	NoRunner         Verdict = "no-runner"
)

// Finding is the evidence on a report, and the verdict that follows from it.
type Finding struct {
	// Verdict is empty when the report was not run.
	Verdict Verdict `json:"verdict"`
	// Reasons justify Verdict, the decisive one first. Cases that were stored in formats 1 and 2 have none.
	Reasons []Note `json:"reasons,omitempty"`
	// Summary is the sentence for Reasons[0], such as "Regression: llvm-15 crashes, and llvm-14 does not."
	// It contains no untrusted text.
	Summary string `json:"summary,omitempty"`
	Evidence
	// Cause is set once a search for the root cause has been made.
	Cause *Cause `json:"cause,omitempty"`
	// Review is set for a patch. It holds the checks that need no build.
	Review *Review `json:"review,omitempty"`
}

// GetReview returns the checks of a patch, from its build if there was one. It is nil for a bug report.
func (f *Finding) GetReview() *Review {
	if f.Review != nil && f.Cause != nil && f.Cause.PatchTest != nil && f.Cause.PatchTest.Review != nil {
		return f.Cause.PatchTest.Review
	}
	return f.Review
}

// ReasonCode returns the code of the decisive reason, or "" if there is none.
func (f *Finding) ReasonCode() Code {
	if len(f.Reasons) == 0 {
		return ""
	}
	return f.Reasons[0].Code
}

// Note is one fact about a report or its runs.
type Note struct {
	// Code identifies the fact. It is empty in the notes that formats 1 and 2 stored.
	Code Code `json:"code,omitempty"`
	// Values are the arguments of Code, such as toolchain names and our own flags. They are never untrusted text.
	Values []string `json:"values,omitempty"`
	// Text is the sentence for Code and Values, as package publish words it.
	Text string `json:"text"`
	// Quote is untrusted text from the report or a tool. It may be empty, or span several lines.
	Quote string `json:"quote,omitempty"`
}

// NewNote returns a note that is not yet worded.
func NewNote(code Code, values ...string) Note { return Note{Code: code, Values: values} }

// WithQuote returns the note with untrusted text attached.
func (n Note) WithQuote(quote string) Note {
	n.Quote = quote
	return n
}
