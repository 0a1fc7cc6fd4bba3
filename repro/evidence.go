package repro

import "slices"

// Evidence is everything that running a report showed. It is plain data, and contains no verdict.
// Except for Note.Text and Note.Values, every string in it may be untrusted and must be quoted.
type Evidence struct {
	Reported ReportedFailure `json:"reported,omitzero"`
	// Observed is the kind of failure that the runs with the result Fail show.
	Observed FailureKind `json:"observed,omitempty"`
	// Signature names the failure in words that stay the same across releases.
	Signature string `json:"signature"`
	// Runs has one entry per toolchain, oldest first.
	Runs Runs `json:"runs"`
	// Reference is set when a program's behaviour was compared with the expected one.
	Reference      *Reference      `json:"reference,omitempty"`
	Counterexample *Counterexample `json:"counterexample,omitempty"`
	// Checks test whether the input, rather than the compiler, explains the failure.
	Checks []Check `json:"false_positive_checks,omitempty"`
	// Gaps list what was missing, unread, dropped or guessed.
	Gaps []Gap `json:"gaps,omitempty"`
	// Probes are the control runs: other flags, another target, a second compiler.
	Probes []Probe `json:"probes,omitempty"`
	// Notes are facts that do not affect the verdict.
	Notes []Note `json:"notes,omitempty"`
	// Files and Commands replay the result: save the files, then run the shell lines.
	Files    []File   `json:"files,omitempty"`
	Commands []string `json:"commands,omitempty"`
	// Expectation judges the output of Commands. It is nil if only their exit can be judged.
	Expectation *Expectation `json:"expectation,omitempty"`
}

// HasProof reports whether a check proved that the input is at fault.
func (e *Evidence) HasProof() bool {
	return slices.ContainsFunc(e.Checks, func(check Check) bool { return check.Status == Proven })
}

// HasNote reports whether e.Notes contains code.
func (e *Evidence) HasNote(code Code) bool {
	return slices.ContainsFunc(e.Notes, func(note Note) bool { return note.Code == code })
}

// ReportedFailure is the part of the reporter's claim that determines which runs can confirm or refute it.
type ReportedFailure struct {
	// Family is that of the toolchains in Evidence.Runs: "llvm" or "gcc".
	Family  string  `json:"family,omitempty"`
	Version Version `json:"version,omitzero"`
	// IsAssertion is true for a failed assertion or llvm_unreachable, which release builds omit.
	IsAssertion bool `json:"assertion,omitempty"`
	// Date is the day of the report in UTC, as YYYY-MM-DD. It may be empty.
	Date string `json:"date,omitempty"`
}

// FailureKind is how a failing run fails.
type FailureKind string

// The kinds of failure.
const (
	CompilerCrash FailureKind = "crash"
	CompilerHang  FailureKind = "hang"
	Miscompile    FailureKind = "miscompile"
	Rejection     FailureKind = "rejection"
	// Acceptance is success on an input that the report says should be rejected.
	Acceptance FailureKind = "acceptance"
	// QuotedOutput is a tool printing what the report quotes as wrong.
	QuotedOutput FailureKind = "quoted-output"
	// OutputMismatch is compiler output that fails a CHECK line or lacks the expected instruction.
	OutputMismatch FailureKind = "output-mismatch"
)

// Result is what one toolchain did with the reporter's configuration.
type Result string

// The results of a run.
const (
	// Fail means that the reported symptom was seen, whoever is at fault.
	Fail Result = "fail"
	// OtherFailure is a crash or hang that is clearly not the reported one.
	OtherFailure Result = "other-failure"
	Pass         Result = "pass"
	// Unusable means that the toolchain cannot parse the input, or lacks the target, CPU or flag.
	Unusable Result = "unusable"
)

// Run is one toolchain on the reporter's configuration.
type Run struct {
	Toolchain  string `json:"toolchain"`
	Version    string `json:"version,omitempty"`
	Assertions bool   `json:"assertions,omitempty"`
	// Commit and Date, as YYYY-MM-DD, identify the source of a development build.
	Commit string `json:"commit,omitempty"`
	Date   string `json:"date,omitempty"`
	Result Result `json:"result"`
	// Detail is one line: the crash, the output, or why the toolchain is unusable.
	Detail string `json:"detail,omitempty"`
	// Flaky marks a failure that a rerun did not repeat.
	Flaky bool `json:"flaky,omitempty"`
	// Where names what executed a built program, such as "qemu-ppc64le -cpu power10".
	Where string `json:"where,omitempty"`
	// Log is the start of what the failing step printed.
	Log string `json:"log,omitempty"`
}

// Runs is a list of runs, oldest toolchain first.
type Runs []Run

// FindNewest returns the index of the newest run that has one of results, or -1.
func (r Runs) FindNewest(results ...Result) int {
	for i, run := range slices.Backward(r) {
		if slices.Contains(results, run.Result) {
			return i
		}
	}
	return -1
}

// FindNewestUsable returns the index of the newest run whose result is not Unusable, or -1.
func (r Runs) FindNewestUsable() int { return r.FindNewest(Fail, OtherFailure, Pass) }

// Reference is the expected behaviour of a program, beside that of the newest failing run.
// Each Output is reduced to the first line in which the two differ.
type Reference struct {
	// Source is the code of where Expected comes from, such as ReferenceReport.
	Source   Code      `json:"source"`
	Expected Execution `json:"expected"`
	// Actual is nil when no run fails.
	Actual *Execution `json:"actual,omitempty"`
}

// QuotedSource is the Counterexample.Source of output that the report quotes.
const QuotedSource = "quoted"

// Counterexample is an input on which a compiled function differs from its reference.
type Counterexample struct {
	Function  string   `json:"function"`
	Arguments []string `json:"arguments"`
	Expected  string   `json:"expected"`
	Actual    string   `json:"actual"`
	// Source is the toolchain whose output is wrong, or QuotedSource.
	Source string `json:"source"`
	// Target is the architecture whose machine code was run, such as "riscv64". It is empty for wrong IR.
	Target string `json:"target,omitempty"`
	// Violation is a difftest.Violation, such as "wrong-result" or "new-poison".
	Violation string `json:"violation,omitempty"`
	// Location is the memory or the external call in which Actual is observed. It is empty for the return value.
	Location string `json:"location,omitempty"`
	// Environment gives the bytes that pointer arguments point to, and the results of external functions.
	Environment []string `json:"environment,omitempty"`
}

// Check is the outcome of one false-positive check. Its code names the fault of the input that it looks for.
type Check struct {
	Note
	Status CheckStatus `json:"status"`
}

// CheckStatus is what a check found.
type CheckStatus string

// The statuses of a check.
const (
	Clean CheckStatus = "clean"
	// Suspect means that the input may explain the failure.
	Suspect CheckStatus = "suspect"
	// Proven means that the input is at fault.
	Proven CheckStatus = "proven"
	// Skipped means that the check's own build could not be run.
	Skipped CheckStatus = "skipped"
)

// Gap is something that the runs lack.
type Gap struct {
	Note
	Kind GapKind `json:"kind"`
}

// GapKind says whose gap it is. Every kind except ReporterGap is ours.
type GapKind string

// The kinds of gap.
const (
	// ReporterGap is a source that the report does not contain.
	ReporterGap GapKind = "reporter"
	// RunnerGap is a compiler, library, simulator or device that is not installed.
	RunnerGap GapKind = "runner"
	// InputGap is a part of the report that was not read or not run.
	InputGap GapKind = "input"
	// ConfigurationGap is a difference from the reporter's configuration, or a symptom that cannot be checked.
	ConfigurationGap GapKind = "configuration"
)

// Probe is a run that departs from the reporter's configuration to test an explanation.
type Probe struct {
	// Change says what differs, such as "-O0" or "-fsanitize=undefined".
	Change    string `json:"change"`
	Toolchain string `json:"toolchain"`
	Detail    string `json:"detail"`
}
