package mail

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/ingest"
)

// seriesWindow is the maximum interval between consecutive patches of an unthreaded series.
const seriesWindow = 10 * time.Minute

// patchMail is a message whose subject announces a patch or a cover letter.
type patchMail struct {
	number, thread int
	series         ingest.Series
	date           time.Time
	author, key    string
	unthreaded     bool
}

func newPatchMail(number int, m *ingest.Message) patchMail {
	patch := patchMail{number: number, series: m.Series, key: computeSeriesKey(m), unthreaded: len(m.References) == 0}
	// A commit without a Message-ID was not mailed, so its author and date do not identify a series.
	if m.ID != "" {
		patch.author, patch.date = computeAuthorKey(m.Author), m.Date
	}
	return patch
}

func computeAuthorKey(author ingest.Author) string {
	return strings.ToLower(cmp.Or(author.Address, author.Name))
}

func computeSeriesKey(m *ingest.Message) string {
	return ingest.HashContent(computeAuthorKey(m.Author) + "\n" + strings.ToLower(parseSubject(m.Subject).title))
}

func sortByDate(patches []patchMail) []patchMail {
	return slices.SortedStableFunc(slices.Values(patches), func(a, b patchMail) int {
		return cmp.Or(a.date.Compare(b.date), cmp.Compare(a.series.Version, b.series.Version))
	})
}

// joinUnthreadedSeries joins "1/2" and "2/2" that came without references: same
// author, version and total, no number twice, and close in time.
func (g *threadGrouper) joinUnthreadedSeries() {
	type kind struct {
		author         string
		version, total int
	}
	type run struct {
		last    patchMail
		indexes map[int]bool
	}
	runs := map[kind]run{}
	for _, patch := range sortByDate(g.patches) {
		if !patch.unthreaded || patch.series.Total < 2 {
			continue
		}
		key := kind{patch.author, patch.series.Version, patch.series.Total}
		current, ok := runs[key]
		if ok && !current.indexes[patch.series.Index] && patch.date.Sub(current.last.date) <= seriesWindow {
			g.mergeThreads(patch.number, current.last.number)
		} else {
			current.indexes = map[int]bool{}
		}
		current.last, current.indexes[patch.series.Index] = patch, true
		runs[key] = current
	}
}

// joinVersions merges a patch or cover letter that starts a new thread with the previous one of the same author and
// title, if that has a lower version. With equal versions, a second "Fix a typo" is most likely a different patch.
func (g *threadGrouper) joinVersions() {
	latest := map[string]patchMail{}
	for _, patch := range sortByDate(g.patches) {
		if !patch.unthreaded {
			continue
		}
		if earlier, ok := latest[patch.key]; ok && earlier.series.Version < patch.series.Version {
			g.mergeThreads(patch.number, earlier.number)
		}
		latest[patch.key] = patch
	}
}

// findSuperseded returns the numbers of the patches whose title was sent again with a higher version. A superseded
// cover letter supersedes its whole series, including dropped and renamed patches.
func findSuperseded(patches []patchMail) map[int]bool {
	type posting struct {
		thread, version int
		author          string
	}
	superseded, replaced, newest := map[int]bool{}, map[posting]bool{}, map[string]int{}
	for _, patch := range slices.Backward(sortByDate(patches)) {
		if newest[patch.key] > patch.series.Version {
			superseded[patch.number] = true
			if patch.series.Index == 0 {
				replaced[posting{patch.thread, patch.series.Version, patch.author}] = true
			}
		}
		newest[patch.key] = max(newest[patch.key], patch.series.Version)
	}
	for _, patch := range patches {
		if replaced[posting{patch.thread, patch.series.Version, patch.author}] {
			superseded[patch.number] = true
		}
	}
	return superseded
}

// markSuperseded applies findSuperseded within one thread, where a resent patch also supersedes the original without a
// new version.
func markSuperseded(messages []ingest.Message) {
	var patches []patchMail
	for i := range messages {
		if messages[i].Series.Version > 0 {
			patches = append(patches, newPatchMail(i, &messages[i]))
		}
	}
	superseded, latest := findSuperseded(patches), map[string]patchMail{}
	for _, patch := range slices.Backward(sortByDate(patches)) {
		next := latest[patch.key]
		resent := patch.series.Index > 0 && next.series == patch.series && next.date.After(patch.date)
		latest[patch.key] = patch
		if resent || superseded[patch.number] {
			messages[patch.number].Superseded = true
		}
	}
}
