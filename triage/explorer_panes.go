package triage

import (
	"slices"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/explorer"
	"github.com/backend-triage/triagebot/repro/extract"
)

// excludeUnresolvedPanes returns thread with a gap for each Compiler Explorer pane whose compiler cannot be run.
// Such a pane's source stays only if the thread gives a command, because a guessed compiler could have another target.
func excludeUnresolvedPanes(thread ingest.Thread) ingest.Thread {
	thread = explorer.ListUnresolvedPanes(thread)
	hasUnresolvedPane := slices.ContainsFunc(thread.Messages, func(m ingest.Message) bool {
		return slices.ContainsFunc(m.Attachments, explorer.HasUnresolvedPane)
	})
	if !hasUnresolvedPane {
		return thread
	}
	filtered := explorer.RemoveUnresolvedSources(thread)
	if found := extract.FromThread(filtered); len(found.Scripts) > 0 && len(found.Sources) == 0 {
		return thread
	}
	return filtered
}
