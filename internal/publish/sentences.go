package publish

import "github.com/backend-triage/triagebot/repro"

// sentences has the wording of each code. "{N}" is replaced with Note.Values[N], and a final colon introduces Note.Quote.
// The codes that describe a range of releases are worded in summary.go.
var sentences = map[repro.Code]string{
	repro.QuotedOutputWrong:       "The output that the report quotes is wrong, although no toolchain here was shown to fail.",
	repro.OnlyOtherFailure:        "No toolchain shows the reported failure, but {0} fails in another way.",
	repro.NewestFailsDifferently:  "{0} shows the reported failure, and {1} fails in another way.",
	repro.FlakyFailure:            "{0} failed once and passed a rerun, so a later pass does not show a fix.",
	repro.ReporterVersionPasses:   "{0} fails and {1} passes, but the report is about that version or a later one.",
	repro.NoAssertionsBuild:       "This is an assertion failure, and no toolchain here that is new enough has assertions.",
	repro.ToolchainsTooOld:        "The report is about {1}, and the newest toolchain that could run it is {0}.",
	repro.VersionNotStated:        "The report gives no version, so it may be about a later one than {0}.",
	repro.NewerUnusable:           "{0} gave no usable result, so it may or may not have the bug.",
	repro.ReporterVersionNotTried: "The reporter's version, {0}, was not tried, so the bug may have been fixed since.",
	repro.NoEvidence:              "Nothing could be run.",

	repro.SourceMissing: "The report has no reproducer. Please add the source, reduced or preprocessed, and the command " +
		"that compiles it.",
	repro.CommandInputMissing: "The report has a command, but not the file that it compiles. Please attach it, reduced or " +
		"preprocessed.",
	repro.InputUnread:              "Part of the report was not read:",
	repro.SourceUnrecognized:       "No reproducer was extracted, but this may be one, or lead to one:",
	repro.SourcesSkipped:           "At most {0} combinations of source and command are tried, and the report has more.",
	repro.SourceNotRun:             "No usable command was found for this source:",
	repro.BuildFailed:              "The reproducer could not be built here. {0} says:",
	repro.CommandMissing:           "The report has a source, but no command that compiles it could be derived.",
	repro.CommandGuessed:           "The report gives no complete command for this source, so the flags were inferred.",
	repro.ArgumentsDropped:         "These arguments refer to files or plugins on the reporter's machine, and were dropped:",
	repro.FlagsUnsupported:         "These flags were dropped, because the toolchain does not accept them:",
	repro.FrontEndReplaced:         "{0} has no clang, so it compiled the IR from a release's clang.",
	repro.QuotedOutputNotSeen:      "No toolchain here prints the output that the report quotes.",
	repro.SimulatorOptionsDropped:  "These properties of the reporter's simulated CPU were not used:",
	repro.LibraryReplaced:          "libc++ is not installed, so libstdc++ was used.",
	repro.TripleReplaced:           "It was built for {0} instead of:",
	repro.ToolMissing:              "The reproducer needs something that is not installed:",
	repro.ConfigurationUnsupported: "No toolchain here supports the reporter's configuration. {0} says:",
	repro.PatchHasNoTest:           "The patch adds no complete test with a command that can be run.",
	repro.ProgramNeedsInput:        "The program reads standard input or arguments that the report does not give.",
	repro.ProgramNeverFinishes:     "Every build of the program crashed before it finished:",
	repro.NoEntryPoint:             "The source has no main function, so its generated code was not run.",
	repro.NoCounterexample:         "No counterexample was found among {0} input(s), which does not show that the code is correct.",
	repro.NotInterpreted:           "The function could not be tested. The IR interpreter stops at:",
	repro.AlwaysUndefined:          "The function has undefined behaviour on every input that could be interpreted. The first is at:",
	repro.ResultUnconstrained:      "On every input that was tried, the function's result is poison or may be any value.",
	repro.MachineCodeNotRun:        "The function's machine code could not be checked:",
	repro.MachineCodeUnconfirmed:   "The machine code and an IR interpreter disagree, and that could not be confirmed:",
	repro.ExpectedCodeUnknown:      "No expected instruction or CHECK line was found, so the generated code was not checked.",
	repro.SymptomUnknown:           "No symptom that can be checked was found: a crash, a hang, a wrong output or an error message.",
	repro.ExpectedOutputNotSeen: "No build gives the output that the report shows as correct, so this may be another program or " +
		"input.",
	repro.LaunchGenerated: "The report has no host program. The kernel was launched with {0} thread(s), buffers of 1024 " +
		"seeded elements from 1 to 15, and 16 for each scalar.",
	repro.LaunchFailed: "The reference build of the kernel, on {0}, gives no usable result with a generated launch:",

	repro.InvalidIR:          "The input is not valid IR. The verifier of {0} says:",
	repro.RejectedByBoth:     "The code may be invalid: {0} rejects the same line, for another reason:",
	repro.InvalidCode:        "The code is invalid: {0} rejects the same line, for the same reason:",
	repro.WarnedByOther:      "The error may be deliberate: {0} warns about the same line:",
	repro.NotAnInstruction:   "The assembler does not know the instruction that the report seems to ask for:",
	repro.InstructionAlias:   "The expected instruction may be present under an alias:",
	repro.FeatureNotEnabled:  "The input may use a target intrinsic without enabling its feature, which LLVM does not support.",
	repro.SanitizerReport:    "The program has undefined behaviour. Built by {0} with -O0 -fsanitize={1}, it prints:",
	repro.SanitizersDisagree: "The program may have undefined behaviour. Only the build by {0} with -O0 -fsanitize={1} prints:",
	repro.SanitizerTrap:      "The program has undefined behaviour: it traps when {0} builds it with -O0 -fsanitize={1}.",
	repro.NotSanitized:       "No sanitizer could run the program, so it may have undefined behaviour.",
	repro.SanitizerRequested: "The program has undefined behaviour, which may be deliberate: its flags enable run-time checks.",
	repro.UninitializedRead: "The program reads uninitialized memory. Even at -O0, its behaviour depends on " +
		"-ftrivial-auto-var-init:",
	repro.UndefinedIR:            "The program has undefined behaviour, or its result is poison or undef. An IR interpreter stops at:",
	repro.NotShownDefined:        "An IR interpreter could not show that the program is well defined:",
	repro.InterpreterUnconfirmed: "An IR interpreter finds a counterexample, but machine code compiled at -O0 does not confirm it:",
	repro.Unsequenced:            "The program has unsequenced side effects:",
	repro.StrictAliasing:         "The program may violate strict aliasing: the failure disappears with {0}.",
	repro.AliasingDiagnosed:      "The program violates strict aliasing. The failure disappears with {0}, and a compiler warns:",
	repro.Overflow:               "The program may overflow a signed integer or a pointer: the failure disappears with {0}.",
	repro.OverflowDiagnosed:      "The program overflows a signed integer. The failure disappears with {0}, and a compiler warns:",
	repro.CharSignedness:         "Plain char is unsigned on this target: the failure disappears with {0}.",
	repro.Contraction: "C and C++ allow a multiplication and an addition to be fused, which rounds differently. The " +
		"builds agree with {0}.",
	repro.FloatingPointFlags: "The flags allow floating-point results to change: the failure disappears with {0}.",
	repro.LifetimeViolation:  "The program may store to an object outside its lifetime: the failure disappears with {0}.",
	repro.AllocationElided: "A compiler may remove an allocation and assume that it succeeds: the failure disappears with " +
		"{0}.",
	repro.FalseAnnotation: "An annotation such as restrict, or the attribute const or pure, may be false: the failure " +
		"disappears without them.",
	repro.AddressDependence: "The program may depend on the addresses of objects or string literals: at -O0 its behaviour " +
		"changes with {0}.",
	repro.InlineAssembly:  "The program has inline assembly, whose constraints and clobbers cannot be verified.",
	repro.Threads:         "The program uses threads or signal handlers, so a data race cannot be ruled out.",
	repro.BuildDependence: "The program uses a value that may differ between correct builds:",
	repro.OutputVaries:    "The program's output changes from run to run, so it cannot be compared.",
	repro.ConsistentBehaviour: "The behaviour is the same at every optimization level, so it may be implementation-defined or " +
		"unspecified, or the expectation may be wrong.",
	repro.OtherCompilerAgrees: "{0} gives the same result with the same flags, which suggests a fault in the program.",
	repro.OtherTargetAgrees:   "Every build gives the same result, also on {0}, which suggests a fault in the program.",
	repro.MachinesDisagree: "The same binary behaves differently on {0} and on {1}, so the compiler's output cannot be " +
		"judged.",
	repro.KernelNondeterministic: "The results differ, which proves nothing, because the kernel has {0}.",
	repro.KernelUndefined: "The kernel may have undefined behaviour: its result changes when overflow, aliasing and " +
		"uninitialized values are defined.",
	repro.ReferenceUnconfirmed: "The releases' results differ from that of the reference build with {0}, and nothing shows which " +
		"is correct.",
	repro.NewestNotLaunched: "An older release's result differs, but the code of {0} could not be run.",

	repro.ReferenceReport:        "The expected behaviour is the one that the report states.",
	repro.ReferenceBothCompilers: "The expected behaviour is the one on which clang and GCC agree.",
	repro.ReferenceGoodBuild:     "The expected behaviour is that of the build that the report calls correct.",
	repro.ReferenceUnoptimized:   "The expected behaviour is that of the unoptimized build.",
	repro.ReferenceOtherBuilds:   "The expected behaviour is that of the builds without the reported symptom.",
	repro.ReferenceOclgrind: "The reference is Oclgrind, which found no race, invalid access, uninitialized value or division " +
		"by zero.",
	repro.ReferenceNewestBuild: "The reference is {0} with {1}. No sanitizer checked the kernel.",

	repro.TargetInferred:       "The command names no target, so it was taken from the rest of the report:",
	repro.DebugPragmaIgnored:   "The source asks clang to crash with a debugging pragma, which was ignored.",
	repro.SourceFromComment:    "The reproducer is from another person's comment.",
	repro.FlagsAdded:           "As requested, these flags were added to the report's:",
	repro.ToolchainsRestricted: "As requested, only these toolchains were tried:",
	repro.MessageRepaired:      "The message was damaged in transit; we {0}.",
	repro.CodeChanged:          "The generated code changed between {0} and {1}.",
	repro.CodeUnchanged:        "The generated code is the same from {0} to {1}.",
	repro.CrashesWhenCompiled:  "{0} crashes on this source:",
	repro.CrashesWhenOptimized: "With -O2, {0} crashes:",
	repro.OutputRejected:       "The output of {0} is rejected by {1}:",
	repro.ExplorerUnavailable:  "Compiler Explorer did not respond, so its releases were not tried.",
	repro.ApprovalRequired:     "A maintainer's \"run\" command would try it on this hardware:",
	repro.HardwareUnavailable:  "No hardware in service has what it needs:",
	repro.InterpreterConfirmed: "Both values come from an IR interpreter. Compiled by {0} at -O0 and run, the input and " +
		"the output give the same two.",
	repro.RuleViolated: "The input is well defined for these arguments. No run can show the fault, which is in this part of " +
		"the output:",
	repro.UndefinedValuePropagated: "The input is well defined for these arguments, but in the output a poison or undef " +
		"operand reaches the result. No run can show that.",
	repro.CounterexampleEnvironment: "In that call:",
	repro.FlagsFromProse:            "These flags were added, because the report's text implies them:",
	repro.FlagsFromListing:          "These flags were added, because the quoted assembly implies them:",
	repro.FlagsFromSource:           "These flags were added, because the source needs them:",
	repro.MachineVerifierFailed:     "With -verify-machineinstrs, {0} says:",
	repro.AssertionOmitted:          "{0} has no assertions, so it continues past the reported one, and fails later in the same pass.",
	repro.CompilerInferred:          "The report names no compiler. {0} prints the message that it quotes.",
	repro.MachineCodeConfirmed: "The machine code was run ({0}). The expected result comes from an IR interpreter, and {1} " +
		"gives it too with {2}.",
	repro.CallerFromGCC:          "The call was compiled by {0}, so the two compilers disagree on the calling convention.",
	repro.ListingAgrees:          "The quoted assembly was run, and gave the expected result on every input that was tried.",
	repro.ListingNotRun:          "The quoted assembly could not be checked by running it:",
	repro.ListingEmitted:         "These quoted instructions are generated by {0}:",
	repro.ExpectedListingEmitted: "The instructions that the report calls correct are generated by {0}:",
	repro.RanOnHardware:          "The program ran on this hardware:",
	repro.HardwareCannotRun:      "This hardware could not run the program:",
	repro.TimingNotSimulated:     "MGPUSim is a simulator, and cannot show a timing fault such as a missing wait.",
}
