package repro

// Code identifies a fact about a report or its runs. Codes are stored and printed by --json, so their values never change.
// Package publish has the sentence for each.
type Code string

// Reasons that judge.Decide derives from the runs. Their Values are toolchain names.
const (
	FailsOnNewest           Code = "fails-on-newest"
	PassesOnLater           Code = "passes-on-later"
	QuotedOutputWrong       Code = "quoted-output-wrong"
	NoFailure               Code = "no-failure"
	OnlyOtherFailure        Code = "only-other-failure"
	NewestFailsDifferently  Code = "newest-fails-differently"
	FlakyFailure            Code = "flaky-failure"
	ReporterVersionPasses   Code = "reporter-version-passes"
	NoAssertionsBuild       Code = "no-assertions-build"
	ToolchainsTooOld        Code = "toolchains-too-old"
	VersionNotStated        Code = "version-not-stated"
	NewerUnusable           Code = "newer-unusable"
	ReporterVersionNotTried Code = "reporter-version-not-tried"
	NoEvidence              Code = "no-evidence"
)

// Gaps.
const (
	SourceMissing            Code = "source-missing"
	CommandInputMissing      Code = "command-input-missing"
	InputUnread              Code = "input-unread"
	SourceUnrecognized       Code = "source-unrecognized"
	SourcesSkipped           Code = "sources-skipped"
	SourceNotRun             Code = "source-not-run"
	BuildFailed              Code = "build-failed"
	CommandMissing           Code = "command-missing"
	CommandGuessed           Code = "command-guessed"
	ArgumentsDropped         Code = "arguments-dropped"
	FlagsUnsupported         Code = "flags-unsupported"
	LibraryReplaced          Code = "library-replaced"
	TripleReplaced           Code = "triple-replaced"
	ToolMissing              Code = "tool-missing"
	ConfigurationUnsupported Code = "configuration-unsupported"
	PatchHasNoTest           Code = "patch-has-no-test"
	ProgramNeedsInput        Code = "program-needs-input"
	ProgramNeverFinishes     Code = "program-never-finishes"
	NoEntryPoint             Code = "no-entry-point"
	ExpectedCodeUnknown      Code = "expected-code-unknown"
	SymptomUnknown           Code = "symptom-unknown"
	ExpectedOutputNotSeen    Code = "expected-output-not-seen"
	LaunchGenerated          Code = "launch-generated"
	LaunchFailed             Code = "launch-failed"
)

// False-positive checks. Each is named for the fault of the input that it looks for.
const (
	InvalidIR              Code = "invalid-ir"
	RejectedByBoth         Code = "rejected-by-both"
	InvalidCode            Code = "invalid-code"
	WarnedByOther          Code = "warned-by-other"
	NotAnInstruction       Code = "not-an-instruction"
	InstructionAlias       Code = "instruction-alias"
	FeatureNotEnabled      Code = "feature-not-enabled"
	SanitizerReport        Code = "sanitizer-report"
	SanitizersDisagree     Code = "sanitizers-disagree"
	SanitizerTrap          Code = "sanitizer-trap"
	NotSanitized           Code = "not-sanitized"
	SanitizerRequested     Code = "sanitizer-requested"
	UninitializedRead      Code = "uninitialized-read"
	UndefDependence        Code = "undef-dependence"
	PoisonCreated          Code = "poison-created"
	Unsequenced            Code = "unsequenced"
	StrictAliasing         Code = "strict-aliasing"
	AliasingDiagnosed      Code = "aliasing-diagnosed"
	Overflow               Code = "overflow"
	OverflowDiagnosed      Code = "overflow-diagnosed"
	CharSignedness         Code = "char-signedness"
	Contraction            Code = "contraction"
	FloatingPointFlags     Code = "floating-point-flags"
	LifetimeViolation      Code = "lifetime-violation"
	AllocationElided       Code = "allocation-elided"
	FalseAnnotation        Code = "false-annotation"
	AddressDependence      Code = "address-dependence"
	InlineAssembly         Code = "inline-assembly"
	Threads                Code = "threads"
	BuildDependence        Code = "build-dependence"
	OutputVaries           Code = "output-varies"
	ConsistentBehaviour    Code = "consistent-behaviour"
	OtherCompilerAgrees    Code = "other-compiler-agrees"
	OtherTargetAgrees      Code = "other-target-agrees"
	MachinesDisagree       Code = "machines-disagree"
	KernelNondeterministic Code = "kernel-nondeterministic"
	KernelUndefined        Code = "kernel-undefined"
	ReferenceUnconfirmed   Code = "reference-unconfirmed"
	NewestNotLaunched      Code = "newest-not-launched"
)

// Sources of a program's expected behaviour.
const (
	ReferenceReport        Code = "reference-report"
	ReferenceBothCompilers Code = "reference-both-compilers"
	ReferenceGoodBuild     Code = "reference-good-build"
	ReferenceUnoptimized   Code = "reference-unoptimized"
	ReferenceOtherBuilds   Code = "reference-other-builds"
	ReferenceOclgrind      Code = "reference-oclgrind"
	ReferenceNewestBuild   Code = "reference-newest-build"
)

// Notes that do not affect the verdict.
const (
	TargetInferred       Code = "target-inferred"
	DebugPragmaIgnored   Code = "debug-pragma-ignored"
	SourceFromComment    Code = "source-from-comment"
	FlagsAdded           Code = "flags-added"
	ToolchainsRestricted Code = "toolchains-restricted"
	MessageRepaired      Code = "message-repaired"
	CodeChanged          Code = "code-changed"
	CodeUnchanged        Code = "code-unchanged"
	CrashesWhenCompiled  Code = "crashes-when-compiled"
	CrashesWhenOptimized Code = "crashes-when-optimized"
	OutputRejected       Code = "output-rejected"
	ExplorerUnavailable  Code = "explorer-unavailable"
	ApprovalRequired     Code = "approval-required"
	HardwareUnavailable  Code = "hardware-unavailable"
	RanOnHardware        Code = "ran-on-hardware"
	HardwareCannotRun    Code = "hardware-cannot-run"
	TimingNotSimulated   Code = "timing-not-simulated"
)
