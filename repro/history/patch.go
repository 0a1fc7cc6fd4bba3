package history

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/experiment"
)

// Patch is the change that a thread proposes.
type Patch struct{ text string }

// Commit is one patch of a series. Its strings are untrusted.
type Commit struct {
	Subject, Description, MessageID string
	Changes                         []ingest.Change
}

// formatDiff returns the text that git applies. isComplete is false if a change is not a unified diff.
func (c Commit) formatDiff() (text string, isComplete bool) {
	var all strings.Builder
	for _, change := range c.Changes {
		diff := toGitDiff(change)
		if diff == "" {
			return "", false
		}
		all.WriteString(diff)
	}
	return all.String(), true
}

// Revision returns a 128-bit hash of the patch's text, which is too long for an author to find a collision.
func (p Patch) Revision() string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(p.text))) }

// FindProposedPatch returns the commits of [ListCommits] as one patch. The error is a [experiment.NotApplicableError].
func FindProposedPatch(thread ingest.Thread) (Patch, error) {
	commits, isComplete := ListCommits(thread)
	switch {
	case len(commits) == 0:
		return Patch{}, experiment.NotApplicableError(repro.ThreadHasNoPatch)
	case !isComplete:
		return Patch{}, experiment.NotApplicableError(repro.SeriesNotBuildable)
	}
	var text strings.Builder
	for _, commit := range commits {
		diff, isUnified := commit.formatDiff()
		if !isUnified {
			return Patch{}, experiment.NotApplicableError(repro.DiffNotUnified)
		}
		text.WriteString(diff)
	}
	return Patch{text: text.String()}, nil
}

// ListCommits returns a series' newest version, a pull request's diff, or the latest fix posted on a bug.
// isComplete is false if the series lacks a patch, or has one twice.
func ListCommits(thread ingest.Thread) (commits []Commit, isComplete bool) {
	messages, isComplete := selectPatchMessages(thread.Messages)
	for _, message := range messages {
		for _, patch := range message.Patches {
			if !patch.Quoted {
				commits = append(commits, Commit{
					Subject: cmp.Or(patch.Subject, message.Subject, thread.Title), Description: cmp.Or(patch.Description, message.Text),
					MessageID: message.ID, Changes: patch.Changes,
				})
			}
		}
	}
	return commits, isComplete
}

func selectPatchMessages(all []ingest.Message) (_ []ingest.Message, isComplete bool) {
	messages := slices.DeleteFunc(slices.Clone(all), func(m ingest.Message) bool {
		return m.Superseded || !slices.ContainsFunc(m.Patches, func(patch ingest.Patch) bool { return !patch.Quoted })
	})
	series := slices.DeleteFunc(slices.Clone(messages), func(m ingest.Message) bool { return m.Series.Index == 0 })
	switch {
	case len(series) > 0:
		slices.SortStableFunc(series, func(a, b ingest.Message) int { return cmp.Compare(a.Series.Index, b.Series.Index) })
		for i, m := range series {
			if m.Series.Index != i+1 || m.Series.Total != len(series) {
				return series, false
			}
		}
		return series, true
	case len(messages) == 0:
		return nil, true
	case messages[0].ID == all[0].ID:
		// A diff in a later comment is a reviewer's suggestion.
		return messages[:1], true
	}
	return messages[len(messages)-1:], true
}

// toGitDiff returns change as a diff that git can apply, or "" if it is not a unified diff. It replaces the file
// headers of other tools' diffs, whose path prefixes vary.
func toGitDiff(change ingest.Change) string {
	diff := strings.TrimSuffix(change.Diff, "\n") + "\n"
	header, hunks, unified := strings.Cut(diff, "\n@@ -")
	if strings.HasPrefix(diff, "diff --git ") {
		return diff
	} else if !unified {
		return ""
	}
	old, updated := "a/"+change.Path, "b/"+change.Path
	if strings.HasPrefix(hunks, "0,0 ") {
		old = "/dev/null"
	} else if strings.Contains(header, "+++ /dev/null") {
		updated = "/dev/null"
	}
	return "--- " + old + "\n+++ " + updated + "\n@@ -" + hunks
}
