package repro

// The reasons of the check "applies".
const (
	PatchApplies          Code = "patch-applies"
	PatchConflicts        Code = "patch-conflicts"
	PatchAlreadyApplied   Code = "patch-already-applied"
	PatchIncomplete       Code = "patch-incomplete"
	PatchTooLarge         Code = "patch-too-large"
	PatchHasNoDiff        Code = "patch-has-no-diff"
	EarlierPatchConflicts Code = "earlier-patch-conflicts"
	CheckoutMissing       Code = "checkout-missing"
)

// The reasons of the check "tests-fail-before", and of its items.
const (
	TestsFailUnpatched Code = "tests-fail-unpatched"
	TestsPassUnpatched Code = "tests-pass-unpatched"
	PatchChangesNoTest Code = "patch-changes-no-test"
	PatchIsNFC         Code = "patch-is-nfc"
	PatchOnlyHasTests  Code = "patch-only-has-tests"
	TestsNotRun        Code = "tests-not-run"

	TestFailsUnpatched  Code = "test-fails-unpatched"
	TestPassesUnpatched Code = "test-passes-unpatched"
)

// The reasons why a test, or one of its RUN lines, has no result.
const (
	TestNotRebuilt        Code = "test-not-rebuilt"
	TestLimitReached      Code = "test-limit-reached"
	TestUnsupported       Code = "test-unsupported"
	TestRequirementUnmet  Code = "test-requirement-unmet"
	TestExpectedToFail    Code = "test-expected-to-fail"
	TestToolMissing       Code = "test-tool-missing"
	TestRejected          Code = "test-rejected"
	TestResultUnreliable  Code = "test-result-unreliable"
	TestFailsOnBothBuilds Code = "test-fails-on-both-builds"
)

// The reasons of the check "tests-pass-after", and of its items.
const (
	BuildNotRequested Code = "build-not-requested"
	PatchNotBuilt     Code = "patch-not-built"
	TestsFixed        Code = "tests-fixed"
	PatchDoesNotBuild Code = "patch-does-not-build"
	TestsPassPatched  Code = "tests-pass-patched"
	TestsFailPatched  Code = "tests-fail-patched"

	TestFixed         Code = "test-fixed"
	TestPassesPatched Code = "test-passes-patched"
	TestFailsPatched  Code = "test-fails-patched"
	BugFixed          Code = "bug-fixed"
	BugAlsoFixed      Code = "bug-also-fixed"
	BugNotFixed       Code = "bug-not-fixed"
	BugBroughtBack    Code = "bug-brought-back"
	BugNotShown       Code = "bug-not-shown"
)

// The reasons of the check "execution", and of its items.
const (
	AssemblyAgrees      Code = "assembly-agrees"
	AssemblyWrong       Code = "assembly-wrong"
	AssemblyWrongForABI Code = "assembly-wrong-for-abi"
	AssemblyAbsent      Code = "assembly-absent"
	AssemblyNotRebuilt  Code = "assembly-not-rebuilt"
	AssemblyNotRun      Code = "assembly-not-run"

	FunctionAgrees Code = "function-agrees"
	FunctionWrong  Code = "function-wrong"
	FunctionNotRun Code = "function-not-run"
)
