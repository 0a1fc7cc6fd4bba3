package storage

import (
	"cmp"
	"encoding/json"
)

// NoAutoPostReason is the code for why the bot posts on a thread only on request.
type NoAutoPostReason string

// The values of NoAutoPostReason.
const (
	PredatesFirstStart  NoAutoPostReason = "predates-first-start"
	DraftPullRequest    NoAutoPostReason = "draft"
	OpenedByBot         NoAutoPostReason = "opened-by-bot"
	RelayedFromTracker  NoAutoPostReason = "relayed"
	FirstMessageMissing NoAutoPostReason = "first-message-missing"
)

// format2NoAutoPostReasons maps the phrases that formats 1 and 2 stored to their codes.
var format2NoAutoPostReasons = map[string]NoAutoPostReason{
	"older than the first start":                PredatesFirstStart,
	"a draft":                                   DraftPullRequest,
	"opened by a bot":                           OpenedByBot,
	"relayed from a tracker":                    RelayedFromTracker,
	"the thread's first mail has not been seen": FirstMessageMissing,
}

// UnmarshalText accepts a code, or a phrase of formats 1 and 2.
func (r *NoAutoPostReason) UnmarshalText(text []byte) error {
	*r = cmp.Or(format2NoAutoPostReasons[string(text)], NoAutoPostReason(text))
	return nil
}

// BlockReason is the code for why the bot cannot post on a thread.
type BlockReason string

// The values of BlockReason.
const (
	ThreadLocked BlockReason = "locked"
	// ThreadUnavailable means that the thread was deleted, hidden or moved, or that its source was removed.
	ThreadUnavailable BlockReason = "unavailable"
)

// UnmarshalText accepts a code. Formats 1 and 2 stored an error message for an unavailable thread.
func (r *BlockReason) UnmarshalText(text []byte) error {
	*r = BlockReason(text)
	if *r != "" && *r != ThreadLocked {
		*r = ThreadUnavailable
	}
	return nil
}

// format2NeedsHashProblem is the Problem that formats 1 and 2 stored instead of Request.NeedsHash.
const format2NeedsHashProblem = "run needs the hash of the thread's present reproducer"

// UnmarshalJSON also sets NeedsHash in a record of formats 1 and 2.
func (r *Request) UnmarshalJSON(data []byte) error {
	type plainRequest Request
	err := json.Unmarshal(data, (*plainRequest)(r))
	r.NeedsHash = r.NeedsHash || r.Problem == format2NeedsHashProblem
	return err
}

// InputHashLength is the length of each field of an InputHash that is set, in hexadecimal digits.
const InputHashLength = 32

// InputHash identifies the inputs of a triage. It is stored through MarshalText.
type InputHash struct {
	// Thread is the hash of the messages.
	Thread string `json:"-"`
	// State is the hash of the state and of the effects of commands. It is empty for an imported archive.
	State string `json:"-"`
}

// MarshalText encodes the two fixed-width fields as one string.
func (h InputHash) MarshalText() ([]byte, error) { return []byte(h.Thread + h.State), nil }

// UnmarshalText decodes the output of MarshalText.
func (h *InputHash) UnmarshalText(text []byte) error {
	offset := min(len(text), InputHashLength)
	h.Thread, h.State = string(text[:offset]), string(text[offset:])
	return nil
}
