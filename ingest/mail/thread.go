package mail

import (
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/link"
)

// Assemble builds one thread from related mails in any order. The slice mails must not be empty.
func Assemble(mails []Mail) ingest.Thread {
	mails = removeDuplicates(mails)
	slices.SortFunc(mails, func(a, b Mail) int { return compareMessages(&a.Message, &b.Message) })
	first := &mails[0]
	thread := ingest.Thread{ID: getRootID(first), Title: first.Subject, Messages: make([]ingest.Message, len(mails))}
	thread.Aliases = assignThreadIDs(mails)
	if first.Series.Version > 0 {
		thread.SeriesKey = computeSeriesKey(&first.Message)
	}
	if i := slices.IndexFunc(mails, func(m Mail) bool { return m.tracker.id != "" }); i >= 0 {
		tracker := mails[i].tracker
		thread.Aliases = append(thread.Aliases, thread.ID)
		thread.ID, thread.URL, thread.Relayed = tracker.id, tracker.url, true
		thread.Title = cmp.Or(thread.Title, tracker.title, tracker.id)
	}
	for i := range mails {
		thread.Messages[i] = mails[i].Message
	}
	resolveQuotes(thread.Messages)
	markSuperseded(thread.Messages)
	if thread.Relayed {
		markUpdatedDiffs(thread.Messages)
	}
	return thread
}

// getRootID returns the ID of the thread's root message, even if that is absent, so that the thread's ID does not change
// when the root arrives.
func getRootID(first *Mail) string {
	if len(first.References) > 0 {
		return first.References[0]
	}
	return first.ID
}

// assignThreadIDs sets Thread on the sorted mails that are not in the first mail's thread, and returns those thread
// IDs.
func assignThreadIDs(mails []Mail) (later []string) {
	names := map[int]string{mails[0].thread: ""}
	for i := range mails {
		m := &mails[i]
		if _, named := names[m.thread]; !named {
			names[m.thread], later = getRootID(m), append(later, getRootID(m))
		}
		m.Thread = names[m.thread]
	}
	return later
}

// compareMessages orders messages by date, except that roots precede replies and are ordered by series position. Clock skew can
// date a reply before its root, and a saved commit has its author date.
func compareMessages(a, b *ingest.Message) int {
	position := cmp.Or(cmp.Compare(a.Series.Version, b.Series.Version), cmp.Compare(a.Series.Index, b.Series.Index))
	if len(a.References) > 0 && len(b.References) > 0 {
		return cmp.Or(a.Date.Compare(b.Date), position, cmp.Compare(a.ID, b.ID))
	}
	return cmp.Or(cmp.Compare(len(a.References), len(b.References)), position, a.Date.Compare(b.Date), cmp.Compare(a.ID, b.ID))
}

// removeDuplicates removes the copies of a mail that arrived through several lists, each of which may tag the subject. A
// repeated Message-ID with different content is a separate message.
func removeDuplicates(mails []Mail) []Mail {
	type identity struct {
		id, title, text string
		series          ingest.Series
		contentHash     uint64
	}
	seen := make(map[identity]bool, len(mails))
	var contentHash maphash.Hash
	return slices.DeleteFunc(slices.Clone(mails), func(m Mail) bool {
		contentHash.Reset()
		for content := range m.iterateContents {
			contentHash.WriteString(content)
		}
		key := identity{m.ID, parseSubject(m.Subject).title, m.Text, m.Series, contentHash.Sum64()}
		isDuplicate := seen[key]
		seen[key] = true
		return isDuplicate
	})
}

// resolveQuotes removes a reply's quoted text and patches if the thread contains its parent. Otherwise the quoted text
// replaces the parent, and is scanned for links.
func resolveQuotes(messages []ingest.Message) {
	present := make(map[string]bool, len(messages))
	for i := range messages {
		present[messages[i].ID] = true
	}
	for i := range messages {
		if m := &messages[i]; getParentID(m) != m.ID && present[getParentID(m)] {
			m.Quoted = ""
			m.Patches = slices.DeleteFunc(slices.Clone(m.Patches), func(p ingest.Patch) bool { return p.Quoted })
		} else {
			m.Attachments, m.Unread = slices.Clip(m.Attachments), slices.Clip(m.Unread)
			link.Scan(m, m.Quoted)
		}
	}
}
