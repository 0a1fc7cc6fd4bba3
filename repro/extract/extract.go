// Package extract finds the reproducer in a thread: sources, commands, the
// reported symptom and the reporter's version.
//
// A message is split into fenced and unfenced segments (segment.go). Both kinds are parsed line by line in the same way
// (reader.go), because reporters paste transcripts, code and logs into either. The remaining lines are prose, which
// gives standalone flags, expected outputs and versions. Extraction keeps every candidate, the most likely first;
// running them determines which belong together.
package extract

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/crash"
)

// maxSources is the number of sources that are kept per message and per thread.
const maxSources = 64

var tooManySources = fmt.Sprintf("more than %d sources", maxSources)

// FromThread extracts the sources, commands, symptom and version from thread.
func FromThread(thread ingest.Thread) repro.Reproducer {
	readers := make([]*messageReader, len(thread.Messages))
	for i := range thread.Messages {
		readers[i] = readMessage(&thread.Messages[i], i, !thread.IsByReporter(i))
	}
	if !slices.ContainsFunc(readers, (*messageReader).hasSource) {
		// The message that a reply quotes may be missing from the archive.
		for i, message := range thread.Messages {
			if len(message.Patches) == 0 && !strings.Contains(message.Subject, "PATCH") {
				readers[i].readText(message.Quoted)
			}
		}
	}

	var found repro.Reproducer
	for _, r := range slices.Backward(readers) {
		found.Sources = append(found.Sources, r.sources...)
		for _, script := range r.session.listFinalScripts() {
			script.ByThirdParty = r.byThirdParty
			found.Scripts = append(found.Scripts, script)
		}
		found.Symptom.Scans = append(found.Symptom.Scans, r.scans...)
		found.IsTranscriptPartial = found.IsTranscriptPartial || r.session.isPartial
		if r.session.foreignTool != "" {
			found.ForeignTool = r.session.foreignTool
		}
	}
	// A test in an unsupported language must not be reported as a missing source.
	if i := slices.IndexFunc(readers, func(r *messageReader) bool { return r.foreignLanguage != "" }); i >= 0 && found.ForeignTool == "" &&
		!slices.ContainsFunc(found.Sources, func(s repro.Source) bool {
			return s.Language != repro.Foreign && s.Language != repro.Assembly
		}) {
		found.ForeignTool = "a compiler for " + readers[i].foreignLanguage
	}
	if len(found.Sources) == 0 && found.ForeignTool == "" {
		found.ForeignTool = findNonCompiler(thread.Title)
	}
	found.Unread = listUnread(thread, readers)
	limitSources(&found)
	slices.SortStableFunc(found.Scripts, func(a, b repro.Script) int { return rankScript(a) - rankScript(b) })
	found.Symptom.Crashes = collectCrashes(thread, readers)
	if len(found.Sources) > 0 {
		readProse(&found, thread, readers)
	}
	return found
}

// findNonCompiler returns the tool that title names, if it is one whose bugs need no source and compiler command.
func findNonCompiler(title string) string {
	title = strings.ToLower(title)
	for _, name := range []string{"lldb", "clangd", "clang-format", "clang-tidy", "llvm-bolt"} {
		if strings.Contains(title, name) {
			return name
		}
	}
	return ""
}

// listUnread lists what the messages' readers and the extraction skipped. A repeated entry is listed once.
func listUnread(thread ingest.Thread, readers []*messageReader) []repro.Unread {
	var list []repro.Unread
	seen := map[repro.Unread]bool{}
	for i, r := range readers {
		if thread.Messages[i].Superseded {
			continue
		}
		entries := slices.Clip(thread.Messages[i].Unread)
		if r.firstSkippedSource != "" {
			entries = append(entries, ingest.Unread{Name: r.firstSkippedSource, Reason: ingest.LimitExceeded, Detail: tooManySources})
		}
		for _, entry := range entries {
			unread := repro.Unread{Name: entry.Name, Reason: entry.Reason, Detail: entry.Detail}
			if r.byThirdParty && seen[unread] {
				continue // the reporter already gave it
			}
			unread.ByThirdParty = r.byThirdParty
			if !seen[unread] {
				seen[unread] = true
				list = append(list, unread)
			}
		}
	}
	return list
}

// limitSources keeps maxSources sources in their order, and lists the first dropped one as unread.
// The reporter's sources take priority, so that third parties cannot displace them.
func limitSources(found *repro.Reproducer) {
	if len(found.Sources) <= maxSources {
		return
	}
	reporterCount := 0
	for _, source := range found.Sources {
		if !source.ByThirdParty {
			reporterCount++
		}
	}
	// Both maps are keyed by Source.ByThirdParty.
	remaining := map[bool]int{false: maxSources, true: maxSources - reporterCount}
	isListed := map[bool]bool{}
	var kept []repro.Source
	for _, source := range found.Sources {
		switch {
		case remaining[source.ByThirdParty] > 0:
			remaining[source.ByThirdParty]--
			kept = append(kept, source)
		case !isListed[source.ByThirdParty]:
			isListed[source.ByThirdParty] = true
			found.Unread = append(found.Unread, repro.Unread{
				Name: source.Name, Reason: ingest.LimitExceeded, Detail: tooManySources, ByThirdParty: source.ByThirdParty,
			})
		}
	}
	found.Sources = kept
}

func rankScript(script repro.Script) int {
	const origins = int(repro.Guessed) + 1
	return int(script.Mark)*origins + int(script.Origin)
}

func readMessage(message *ingest.Message, messageIndex int, byThirdParty bool) *messageReader {
	r := &messageReader{messageIndex: messageIndex, byThirdParty: byThirdParty}
	if message.Superseded {
		return r
	}
	r.hasInvalidText = slices.ContainsFunc(message.Unread, func(u ingest.Unread) bool { return u.Reason == ingest.InvalidEncoding })
	for _, attachment := range message.Attachments {
		r.readAttachment(attachment)
	}
	for _, patch := range message.Patches {
		for _, change := range patch.Changes {
			language := repro.DetectLanguage(change.Path)
			if !patch.Quoted && language != "" && hasDirectives(change.Content) {
				r.addSource(path.Base(change.Path), language, change.Content)
			}
		}
		r.readText(patch.Description)
	}
	// A relay mail may list hundreds of unrelated commits ahead of the patch's own description.
	if len(message.Patches) == 0 || message.Patches[0].Description == "" {
		r.readText(message.Text)
	}
	return r
}

// collectCrashes returns the crashes in the messages' logs. It uses the abbreviated crash in the title only if no log has a
// message.
func collectCrashes(thread ingest.Thread, readers []*messageReader) []crash.Crash {
	var all []crash.Crash
	for _, r := range readers {
		all = append(all, r.crashes...)
	}
	if !slices.ContainsFunc(all, func(c crash.Crash) bool { return c.Message != "" }) {
		if titled := crash.Parse(thread.Title); len(titled) > 0 && len(all) > 0 {
			all[0].Cause, all[0].Message = titled[0].Cause, titled[0].Message
		} else {
			all = append(all, titled...)
		}
	}
	// A process may run out of memory while it prints the error that names the bug.
	if i := slices.IndexFunc(all, func(c crash.Crash) bool { return c.Message != "" && c.Message != "out of memory" }); i > 0 &&
		all[0].Message == "out of memory" {
		all[0], all[i] = all[i], all[0]
	}
	return all
}
