package repro

// Cause is what a search for the root cause found. A part that was not found, or is uncertain, is empty.
// As in a Finding, every string except Note.Text and Stage may be untrusted.
type Cause struct {
	// Toolchain is the newest failing one, with which the search was made.
	Toolchain string     `json:"toolchain,omitempty"`
	Reduced   *Reduction `json:"reduced,omitempty"`
	Stage     Stage      `json:"stage,omitempty"`
	// Pass is the one that crashed, or the first whose running makes the code wrong.
	Pass string `json:"pass,omitempty"`
	// Backend shows a crash of clang's backend with llc alone.
	Backend *Replay `json:"backend,omitempty"`
	// OtherConfigurations lists the runs for other targets and with the other instruction selector.
	OtherConfigurations []Probe         `json:"elsewhere,omitempty"`
	Test                *RegressionTest `json:"test,omitempty"`
	Bisection           *Bisection      `json:"bisection,omitempty"`
	PatchTest           *PatchTest      `json:"patch_test,omitempty"`
	Notes               []Note          `json:"notes,omitempty"`
}

// Stage is a part of a compiler.
type Stage string

// The stages.
const (
	FrontEnd  Stage = "front end"
	MiddleEnd Stage = "middle end"
	BackEnd   Stage = "backend"
)

// Replay is files to save and shell lines to paste.
type Replay struct {
	Files    []File   `json:"files"`
	Commands []string `json:"commands"`
	// Expectation is as in [Evidence].
	Expectation *Expectation `json:"expectation,omitempty"`
}

// Reduction is a smaller reproducer.
type Reduction struct {
	Replay
	// OriginalSize and To are sizes in bytes.
	OriginalSize int `json:"from"`
	ReducedSize  int `json:"to"`
	// TimedOut is true when the time budget ended the reduction.
	TimedOut bool `json:"stopped,omitempty"`
}

// RegressionTest is a lit or DejaGnu file, and where it was run.
type RegressionTest struct {
	File
	FailsOn string `json:"fails_on"`
	// PassesOn is empty when no release is good.
	PassesOn string `json:"passes_on,omitempty"`
}

// Revision is a commit, or one of a directory of builds.
type Revision struct {
	ID      string `json:"id"`
	Subject string `json:"subject,omitempty"`
	// Commit is the source of a prebuilt toolchain, if it states one.
	Commit string `json:"commit,omitempty"`
}

// Bisection is the revision that introduced or fixed a failure.
type Bisection struct {
	// First is the first revision that differs from Previous, its neighbour. Both are zero when there is no result.
	First    Revision `json:"first,omitzero"`
	Previous Revision `json:"previous,omitzero"`
	// Fixed is true when First passes.
	Fixed bool `json:"fixed,omitempty"`
	// TriedCount counts the revisions that were run or skipped.
	TriedCount int `json:"tried"`
	// NoResultReason says why there is no result.
	NoResultReason Note `json:"withheld,omitzero"`
	// CompareURL lists the commits between Previous and First, if those are prebuilt toolchains that state theirs.
	CompareURL string `json:"compare_url,omitempty"`
}

// HasResult reports whether the search found a revision.
func (b Bisection) HasResult() bool { return b.First.ID != "" }

// PatchTest is a test run without and with a patch.
type PatchTest struct {
	// Revision identifies the patch's text, and Base the commit that it was applied to.
	Revision string   `json:"revision"`
	Base     Revision `json:"base,omitzero"`
	// Review is nil if nothing was built. Conclusion then says why.
	Review *Review `json:"review,omitempty"`
	// Formats 1 and 2 have no Review. Their Conclusion is the answer, which Runs and Fixes complete.
	Conclusion Note `json:"conclusion"`
	// Fixes is true when the test fails without the patch and passes with it.
	Fixes bool  `json:"fixes"`
	Runs  []Run `json:"runs,omitempty"`
}
