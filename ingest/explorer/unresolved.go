package explorer

import (
	"errors"
	"slices"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/text"
)

// paneErrors explains each status for which the reporter's compiler cannot be run.
var paneErrors = map[ingest.PaneStatus]error{
	ingest.PanePending:     errors.New("the compiler ID was not looked up"),
	ingest.PaneUnknown:     errors.New("the site does not list this compiler ID"),
	ingest.PaneUnsupported: errors.New("the compiler or its target is not supported"),
	ingest.PaneFork:        errors.New("the compiler is not an upstream release"),
}

// HasUnresolvedPane reports whether file comes from a pane whose command is unknown.
func HasUnresolvedPane(file ingest.Attachment) bool {
	return file.Pane != ingest.Pane{} && file.Command == ""
}

// ListUnresolvedPanes returns a copy of thread in which each pane whose compiler cannot be run is listed in Unread, with its options.
func ListUnresolvedPanes(thread ingest.Thread) ingest.Thread {
	thread.Messages = slices.Clone(thread.Messages)
	for i := range thread.Messages {
		m := &thread.Messages[i]
		m.Unread = slices.Clip(m.Unread)
		for _, file := range m.Attachments {
			// Beside a pane with GCC or Clang, a pane with another vendor's compiler is only a comparison.
			isComparison := file.Pane.Status == ingest.PaneUnsupported &&
				slices.ContainsFunc(m.Attachments, func(other ingest.Attachment) bool {
					return other.Command != "" && other.Content == file.Content
				})
			if HasUnresolvedPane(file) && !isComparison || file.Pane.Status == ingest.PaneFork {
				name := "Compiler Explorer pane: " + file.Pane.CompilerID + " " + file.Pane.Options
				m.AddUnread(text.CollapseSpace(text.Normalize(name)), ingest.CompilerUnresolved, paneErrors[file.Pane.Status])
			}
		}
	}
	return thread
}

// RemoveUnresolvedSources returns a copy of thread without the attachments for which HasUnresolvedPane is true, so that no
// compiler is guessed for them.
func RemoveUnresolvedSources(thread ingest.Thread) ingest.Thread {
	thread.Messages = slices.Clone(thread.Messages)
	for i := range thread.Messages {
		m := &thread.Messages[i]
		m.Attachments = slices.DeleteFunc(slices.Clone(m.Attachments), HasUnresolvedPane)
	}
	return thread
}
