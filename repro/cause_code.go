package repro

// The codes of a [Cause]. Formats 1 and 2 stored only their sentences.

// Reasons why no search is made.
const (
	NoConfirmedFailure Code = "no-confirmed-failure"
	FailureIsRemote    Code = "failure-is-remote"
	SearchTimedOut     Code = "search-timed-out"
	ReportChanged      Code = "report-changed"
)

// Notes of a reduction.
const (
	EmptySourceFails       Code = "empty-source-fails"
	ReductionUncheckable   Code = "reduction-uncheckable"
	NoPassingBuild         Code = "no-passing-build"
	NoValidatingSanitizer  Code = "no-validating-sanitizer"
	FunctionIsNotIR        Code = "function-is-not-ir"
	ReducerMissing         Code = "reducer-missing"
	ReducerResultDiscarded Code = "reducer-result-discarded"
	ReducerFailed          Code = "reducer-failed"
	ReducedCounterexample  Code = "reduced-counterexample"
)

// Notes of the search for the faulty pass.
const (
	WrongWithoutOptionalPasses Code = "wrong-without-optional-passes"
	PassLimitInconclusive      Code = "pass-limit-inconclusive"
	PassLimitAmbiguous         Code = "pass-limit-ambiguous"
	PassLimitFound             Code = "pass-limit-found"
	OneFlagFixes               Code = "one-flag-fixes"
	SeveralFlagsFix            Code = "several-flags-fix"
	NoFlagFixes                Code = "no-flag-fixes"
)

// Reasons why a bisection has no result.
const (
	HistoryMissing   Code = "history-missing"
	BoundUnknown     Code = "bound-unknown"
	NoRevisionBuilds Code = "no-revision-builds"
	AssertionsDiffer Code = "assertions-differ"
	BoundsUnusable   Code = "bounds-unusable"
	BoundsAgree      Code = "bounds-agree"
	RangeUnusable    Code = "range-unusable"
	RevisionFlaky    Code = "revision-flaky"
)

// Reasons why a patch is not built.
const (
	ThreadHasNoPatch     Code = "thread-has-no-patch"
	SeriesNotBuildable   Code = "series-not-buildable"
	DiffNotUnified       Code = "diff-not-unified"
	PatchRevisionChanged Code = "patch-revision-changed"
	NoMatchingCheckout   Code = "no-matching-checkout"
	BaseDoesNotBuild     Code = "base-does-not-build"
)
