package storage

import (
	"slices"

	"github.com/backend-triage/triagebot/triage"
	"github.com/backend-triage/triagebot/triage/similarity"
)

// maxGroupMembers is the maximum length of DuplicateGroup.Members.
const maxGroupMembers = 50

// CaseLinks names the cases that resemble a case. It is computed on each read, so it never names a case that has since been
// deleted or made private.
type CaseLinks struct {
	// Duplicates is nil unless another case has the same fingerprint.
	Duplicates *DuplicateGroup `json:"duplicates,omitempty"`
	// Related holds the most similar cases that are not in Duplicates, best first.
	Related []RelatedCase `json:"related,omitempty"`
}

// DuplicateGroup is the cases that have one fingerprint.
type DuplicateGroup struct {
	Fingerprint string `json:"fingerprint"`
	// Members starts with the original, and includes the case itself. OmittedCount counts those beyond maxGroupMembers.
	Members      []*Summary `json:"members"`
	OmittedCount int        `json:"omitted,omitempty"`
}

// RelatedCase is a similar case, with the reason for the similarity.
type RelatedCase struct {
	*Summary
	Reason similarity.Reason `json:"reason"`
}

// FindLinks returns the duplicates of c and the cases related to it. Other than c, it names no private case.
func (tx *Tx) FindLinks(c *triage.Case) (links CaseLinks, err error) {
	groupIDs, err := tx.listGroupIDs(c)
	if err != nil {
		return links, err
	}
	if len(groupIDs) > 1 {
		if links.Duplicates, err = tx.loadGroup(c, groupIDs); err != nil {
			return links, err
		}
	}
	summary, err := tx.Summary(c.ID)
	if summary == nil || !summary.isIndexed || !c.CanHaveRelatedCases() {
		return links, err
	}
	index := tx.getSimilarityIndex()
	document, err := index.Load(summary.documentNumber)
	if err != nil {
		return links, err
	}
	matches, err := similarity.FindSimilar(document, triage.MaxRelatedCases+len(groupIDs), index)
	if err != nil {
		return links, err
	}
	matches = slices.DeleteFunc(matches, func(m similarity.Match) bool { return slices.Contains(groupIDs, m.ID) })
	for _, match := range matches[:min(len(matches), triage.MaxRelatedCases)] {
		other, err := tx.Summary(match.ID)
		if other == nil {
			return links, err
		}
		links.Related = append(links.Related, RelatedCase{other, match.Reason})
	}
	return links, nil
}

// listGroupIDs returns the ids of c and of the cases with its fingerprint that it may name, the original first.
func (tx *Tx) listGroupIDs(c *triage.Case) (ids []string, err error) {
	for _, visibility := range []similarity.Visibility{similarity.Public, similarity.Local} {
		if c.Fingerprint == "" || !visibility.IsVisibleTo(c.Visibility()) {
			continue
		}
		err := fingerprints.forEach(tx, hashFingerprint(c.Fingerprint, visibility), func(_ []byte, link *caseLink) {
			ids = append(ids, link.ID)
		})
		if err != nil {
			return nil, err
		}
	}
	if !slices.Contains(ids, c.ID) {
		ids = append(ids, c.ID)
	}
	return ids, nil
}

func (tx *Tx) loadGroup(c *triage.Case, ids []string) (*DuplicateGroup, error) {
	group := &DuplicateGroup{Fingerprint: c.Fingerprint}
	for i, id := range ids {
		if i >= maxGroupMembers && id != c.ID {
			group.OmittedCount++
			continue
		}
		member, err := tx.Summary(id)
		if member == nil {
			return nil, err
		}
		group.Members = append(group.Members, member)
	}
	return group, nil
}

// FindSimilar is [similarity.FindSimilar] on the stored cases and on those in unstored.
func (s *Store) FindSimilar(document similarity.Document, limit int, unstored ...similarity.Index) ([]similarity.Match, error) {
	return Read(s, func(tx *Tx) ([]similarity.Match, error) {
		return similarity.FindSimilar(document, limit, append([]similarity.Index{tx.getSimilarityIndex()}, unstored...)...)
	})
}
