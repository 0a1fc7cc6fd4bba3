package publish

import (
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// ListFixHints returns one note for each action that would close a gap among the reasons of finding.
func ListFixHints(finding *repro.Finding) []repro.Note {
	if !finding.Verdict.IsUndecided() {
		return nil
	}
	var hints []repro.Note
	for _, reason := range finding.Reasons {
		hint := selectFixHint(reason, &finding.Evidence)
		if hint.Text != "" && !slices.ContainsFunc(hints, func(other repro.Note) bool { return other.Text == hint.Text }) {
			hints = append(hints, hint)
		}
	}
	return hints
}

// selectAssertionsHint names the command that installs trunk, or with prefersRelease the reporter's release with assertions.
func selectAssertionsHint(evidence *repro.Evidence, prefersRelease bool) repro.Note {
	program, _, _ := strings.Cut(strings.Join(evidence.Commands, " "), " ")
	name, isPrebuilt := toolchain.FindTrunkName(toolchain.Family(evidence.Reported.Family), program)
	switch {
	case !isPrebuilt:
		return repro.Note{Text: "To settle it, build GCC's trunk for this target and add it to the settings as a [[toolchain]]."}
	case prefersRelease && name.Architecture == "":
		name.Major = strconv.Itoa(evidence.Reported.Version.Major)
		return repro.Note{Text: "To install that release with assertions, run:", Quote: "triagebot toolchains install " + name.String()}
	}
	return repro.Note{Text: "To install trunk with assertions, run:", Quote: "triagebot toolchains install " + name.String()}
}

// newRetriageHint returns the hint to make change to a copy of the report, and triage that.
func newRetriageHint(change string) repro.Note {
	return repro.Note{Text: "To settle it, save the report as a file, " + change + ", and run:", Quote: "triagebot triage FILE"}
}

func selectToolchainHint(reason repro.Note, evidence *repro.Evidence) repro.Note {
	isRelease := evidence.Reported.Version.Major != 0 && !evidence.Reported.Version.Development
	if reason.Code == repro.ToolchainsTooOld && isRelease {
		return repro.Note{Text: "To install that release, run:", Quote: "triagebot toolchains install " + reason.Values[1]}
	}
	return selectAssertionsHint(evidence, reason.Code == repro.NoAssertionsBuild && isRelease)
}

// selectFixHint returns the action that removes reason. It is zero if only a person's judgement can.
func selectFixHint(reason repro.Note, evidence *repro.Evidence) repro.Note {
	switch reason.Code {
	case repro.ToolchainsTooOld, repro.ReporterVersionPasses, repro.NoAssertionsBuild, repro.VersionNotStated,
		repro.NewestFailsDifferently:
		return selectToolchainHint(reason, evidence)
	case repro.ToolMissing, repro.ConfigurationUnsupported, repro.LibraryReplaced, repro.NotSanitized, repro.FrontEndReplaced,
		repro.TripleReplaced, repro.DeviceRejectsCode, repro.NewestNotLaunched:
		return repro.Note{Text: "To list what is installed, and how to add the rest, run:", Quote: "triagebot doctor"}
	case repro.InputUnread:
		if slices.Contains(reason.Values, string(ingest.LinkNotFetched)) {
			return repro.Note{Text: "To read the link, run online and without --offline:", Quote: "triagebot triage REPORT"}
		}
		return newRetriageHint("paste in the source that was not read")
	case repro.SourcesSkipped, repro.SourceNotRun, repro.SourceUnrecognized, repro.CommandMissing, repro.CommandGuessed,
		repro.ArgumentsDropped, repro.FlagsUnsupported, repro.BuildFailed, repro.NoEvidence, repro.NoGPUCode:
		return repro.Note{
			Text: "To settle it, save the source and a self-contained command in one file, and run:", Quote: "triagebot triage FILE",
		}
	case repro.ToolUnsupported:
		return newRetriageHint("add a reproducer for clang, opt, llc or GCC if there is one")
	case repro.ExpectedCodeUnknown, repro.NotAnInstruction, repro.InstructionAlias:
		return newRetriageHint("add a RUN line and CHECK lines for the expected code")
	case repro.SymptomUnknown, repro.QuotedOutputNotSeen, repro.ExpectedOutputNotSeen:
		return newRetriageHint("add the failing command with its actual and its expected output")
	case repro.NoEntryPoint, repro.NoCounterexample, repro.NotInterpreted, repro.AlwaysUndefined, repro.ResultUnconstrained,
		repro.MachineCodeNotRun, repro.MachineCodeUnconfirmed, repro.ProgramNeedsInput, repro.ProgramNeverFinishes:
		return newRetriageHint("add a main function that needs no input and prints the wrong value")
	case repro.DeviceNotApproved:
		return repro.Note{Text: "To use the hardware, read the source and run:", Quote: "triagebot triage --hardware REPORT"}
	case repro.FlakyFailure:
		return repro.Note{Text: "To repeat the runs without cached results, run:", Quote: "triagebot triage REPORT"}
	default:
		return repro.Note{}
	}
}
