package triage

import (
	"fmt"

	"github.com/backend-triage/triagebot/triage/similarity"
)

// DuplicateIndex looks up the cases that were triaged earlier.
type DuplicateIndex interface {
	// FindFirstWithFingerprint returns the earliest case with this fingerprint and visibility.
	FindFirstWithFingerprint(fingerprint string, visibility similarity.Visibility) (id, url string, found bool, err error)
}

// LinkDuplicate points a case at the earlier one that crashes in the same way. It prefers a public case to a local one, and
// then the first of indexes. It never names a private case, and names a local one only for another local one.
func LinkDuplicate(c *Case, indexes ...DuplicateIndex) error {
	for _, visibility := range []similarity.Visibility{similarity.Public, similarity.Local} {
		if c.Fingerprint == "" || !visibility.IsVisibleTo(c.Visibility()) {
			continue
		}
		for _, index := range indexes {
			id, url, found, err := index.FindFirstWithFingerprint(c.Fingerprint, visibility)
			if err != nil {
				return fmt.Errorf("looking for duplicates of %s: %w", c.ID, err)
			}
			if found && id != c.ID {
				c.DuplicateOf, c.DuplicateURL = id, url
				return nil
			}
		}
	}
	return nil
}
