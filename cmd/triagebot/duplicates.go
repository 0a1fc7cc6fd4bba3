package main

import (
	"github.com/backend-triage/triagebot/triage"
	"github.com/backend-triage/triagebot/triage/similarity"
)

// duplicateLinker links each case of a run to the first with its fingerprint.
type duplicateLinker struct {
	current fingerprintIndex
	// stored is nil without a state directory.
	stored triage.DuplicateIndex
}

type fingerprintKey struct {
	fingerprint string
	visibility  similarity.Visibility
}

type fingerprintIndex map[fingerprintKey]struct{ id, url string }

func (f fingerprintIndex) FindFirstWithFingerprint(
	fingerprint string, visibility similarity.Visibility,
) (id, url string, found bool, err error) {
	first, found := f[fingerprintKey{fingerprint, visibility}]
	return first.id, first.url, found, nil
}

// linkDuplicate sets c.DuplicateOf. It must be called with the cases in input order.
func (e *duplicateLinker) linkDuplicate(c *triage.Case) error {
	indexes := []triage.DuplicateIndex{e.current}
	if e.stored != nil {
		indexes = []triage.DuplicateIndex{e.stored, e.current}
	}
	err := triage.LinkDuplicate(c, indexes...)
	if c.Fingerprint != "" && c.DuplicateOf == "" {
		e.current[fingerprintKey{c.Fingerprint, c.Visibility()}] = struct{ id, url string }{c.ID, c.URL}
	}
	return err
}
