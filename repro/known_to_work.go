package repro

import "slices"

// IsKnownToWork reports whether run passed and would have shown the failure. That excludes any run if the failure is
// intermittent, and a build without assertions if the failure may need them.
func (e *Evidence) IsKnownToWork(run Run) bool {
	// GCC's release builds keep gcc_assert.
	isCompiledOut := e.Reported.IsAssertion && e.Reported.Family == "llvm"
	failsWithoutAssertions := slices.ContainsFunc(e.Runs, func(r Run) bool { return r.Result == Fail && !r.Assertions })
	needsAssertions := e.Observed == CompilerCrash && (isCompiledOut || !failsWithoutAssertions)
	isFlaky := slices.ContainsFunc(e.Runs, func(r Run) bool { return r.Flaky })
	return run.Result == Pass && !isFlaky && (run.Assertions || !needsAssertions)
}
