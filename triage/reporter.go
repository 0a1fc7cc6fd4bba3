package triage

import (
	"context"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/crash"
	"github.com/backend-triage/triagebot/repro/experiment"
	"github.com/backend-triage/triagebot/repro/extract"
)

// reproducers separates the reporter's material from other people's, because the verdict is about the report.
type reproducers struct {
	// primary has only the reporter's messages, unless they contain no source.
	primary repro.Reproducer
	// whole has every message, but only the reporter's crashes if there are any.
	whole repro.Reproducer
	// hasThirdParty is true if primary leaves out some messages.
	hasThirdParty bool
}

func extractReproducers(thread ingest.Thread) reproducers {
	thread = excludeUnresolvedPanes(thread)
	whole := extract.FromThread(thread)
	if len(whole.Sources) == 0 {
		return reproducers{primary: whole, whole: whole}
	}
	reporterThread := selectReporterMessages(thread)
	if len(reporterThread.Messages) == len(thread.Messages) {
		return reproducers{primary: whole, whole: whole}
	}
	own := extract.FromThread(reporterThread)
	if len(own.Symptom.Crashes) > 0 {
		whole.Symptom.Crashes = own.Symptom.Crashes
	}
	if len(own.Sources) == 0 {
		return reproducers{primary: whole, whole: whole}
	}
	// Anyone's statement that a later version still fails prevents "fixed". It cannot cause a claim.
	own.Version = slices.MaxFunc([]repro.Version{own.Version, selectSameFamilyVersion(whole, own)}, repro.Version.Compare)
	return reproducers{primary: own, whole: whole, hasThirdParty: true}
}

func selectSameFamilyVersion(whole, own repro.Reproducer) repro.Version {
	if whole.Family != own.Family {
		return own.Version
	}
	return whole.Version
}

func selectReporterMessages(thread ingest.Thread) ingest.Thread {
	var messages []ingest.Message
	for i := range thread.Messages {
		if thread.IsByReporter(i) {
			messages = append(messages, thread.Messages[i])
		}
	}
	thread.Messages = messages
	return thread
}

// joinMessages returns the title of thread and the text of its messages.
func joinMessages(thread ingest.Thread) string {
	texts := []string{thread.Title}
	for i := range thread.Messages {
		texts = append(texts, thread.Messages[i].Text)
	}
	return strings.Join(texts, "\n")
}

// collectEvidence runs report. Another person's source or command replaces the reporter's
// only if it crashes with the reporter's message, on a later toolchain than the reporter's own does.
func collectEvidence(
	ctx context.Context, environment experiment.Environment, report experiment.Report, found reproducers,
) (experiment.Outcome, error) {
	outcome, err := environment.CollectEvidence(ctx, report)
	hasAlternative := len(found.whole.Sources) > len(found.primary.Sources) || len(found.whole.Scripts) > len(found.primary.Scripts)
	isIdentifiable := slices.ContainsFunc(found.primary.Symptom.Crashes, func(c crash.Crash) bool {
		return c.Message != "" || len(c.Frames) > 0
	})
	if err != nil || !found.hasThirdParty || !hasAlternative || !isIdentifiable || rankFailure(outcome.Runs) == failsOnNewest {
		return markThirdPartySource(outcome, found.primary), err
	}
	// An approval covers only the reporter's reproducer.
	environment.Hardware = experiment.Hardware{}
	report.Reproducer = found.whole
	report.Unread = found.primary.Unread
	alternative, err := environment.CollectEvidence(ctx, report)
	isSuspect := slices.ContainsFunc(alternative.Checks, func(c repro.Check) bool {
		return c.Status == repro.Suspect || c.Status == repro.Proven
	})
	if err != nil || isSuspect || alternative.Observed != repro.CompilerCrash ||
		rankFailure(alternative.Runs) <= rankFailure(outcome.Runs) {
		return outcome, err
	}
	return markThirdPartySource(alternative, found.whole), nil
}

// The results of rankFailure.
const (
	neverFails = iota
	failsOnOlder
	failsOnNewest
)

func rankFailure(runs repro.Runs) int {
	switch failing := runs.FindNewest(repro.Fail); {
	case failing < 0:
		return neverFails
	case failing < runs.FindNewestUsable():
		return failsOnOlder
	}
	return failsOnNewest
}

// markThirdPartySource adds a note if the first file of outcome is not the reporter's.
func markThirdPartySource(outcome experiment.Outcome, reproducer repro.Reproducer) experiment.Outcome {
	hasFirstFile := func(isThirdParty bool) bool {
		return slices.ContainsFunc(reproducer.Sources, func(source repro.Source) bool {
			return source.ByThirdParty == isThirdParty && source.Content == outcome.Files[0].Content
		})
	}
	if len(outcome.Files) > 0 && hasFirstFile(true) && !hasFirstFile(false) {
		outcome.Notes = append(slices.Clip(outcome.Notes), repro.NewNote(repro.SourceFromComment))
	}
	return outcome
}
