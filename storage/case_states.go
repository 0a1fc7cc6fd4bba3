package storage

import (
	"errors"
	"time"
)

const caseStates table[CaseState] = "watches"

// CaseState is the daemon's state of a case, apart from its result. It exists from the first message on, before any triage.
type CaseState struct {
	ID string `json:"id"`
	// Source names the source that the case is read from and answered on.
	Source string `json:"source"`
	IssueState
	// VerdictChanged is when the case got its current verdict.
	VerdictChanged time.Time `json:"verdict_changed,omitzero"`

	// ReporterIsMaintainer is looked up only when the posting policy depends on it.
	ReporterIsMaintainer bool `json:"reporter_is_maintainer,omitempty"`

	Muted bool `json:"muted,omitempty"`
	// MutedByMaintainer is true for a mute that the reporter cannot undo.
	MutedByMaintainer bool      `json:"muted_by_maintainer,omitempty"`
	Overrides         Overrides `json:"overrides,omitzero"`
	// ReproducerChanged is set permanently once the thread has had two reproducers, which makes a "run" without a hash ambiguous.
	ReproducerChanged bool `json:"revised,omitempty"`
	// RequestCount counts the commands that need an answer, and Request is the last of them.
	RequestCount int     `json:"asked,omitempty"`
	Request      Request `json:"request,omitzero"`
	// ProcessedCommands lists the key of each command that was executed or refused, so that none is processed twice.
	ProcessedCommands []string `json:"heard,omitempty"`
	// InputHash is the hash of the current inputs of a triage, and TriagedHash is that of the inputs of the stored case.
	InputHash   InputHash `json:"digest,omitzero"`
	TriagedHash InputHash `json:"triaged,omitzero"`
	// Swept marks a triage that is due only because a toolchain changed.
	Swept  bool   `json:"swept,omitempty"`
	Search Search `json:"search,omitzero"`
	// NoPostReason tells the operator why the last triage posted nothing. It is for display only.
	NoPostReason string `json:"silence,omitempty"`
	// NoPostCode is the posting policy's reason code, if the policy made that decision.
	NoPostCode string `json:"silence_code,omitempty"`
}

// IssueState is a thread's metadata on its source, apart from its messages.
type IssueState struct {
	// Opened is zero for a mail thread whose first message has not arrived.
	Opened   time.Time `json:"opened,omitzero"`
	Reporter string    `json:"reporter,omitempty"`
	Closed   bool      `json:"closed,omitempty"`
	Labels   []string  `json:"labels,omitempty"`
	// IsDraftOrReviewed marks a pull request that waits for no first reply: it is a draft, or has a review.
	IsDraftOrReviewed bool `json:"attended,omitempty"`
	// NoAutoPostReason is set if the bot posts on the thread only on request.
	NoAutoPostReason NoAutoPostReason `json:"unbidden,omitempty"`
	// BlockReason is set if the bot cannot post on the thread.
	BlockReason BlockReason `json:"barred,omitempty"`
}

// Request is a command that needs an answer.
type Request struct {
	// MessageID is the id of the message that contains the command.
	MessageID string `json:"message"`
	Help      bool   `json:"help,omitempty"`
	// Problem explains why the command was not executed. It is for display only, and quotes no user's text.
	Problem string `json:"problem,omitempty"`
	// NeedsHash is true for a "run" command that was refused because it did not identify the current reproducer.
	NeedsHash bool `json:"needs_hash,omitempty"`
}

// CaseState returns the state of the case whose id or alias is name, or nil.
func (tx *Tx) CaseState(name string) (*CaseState, error) {
	id, err := tx.ResolveAlias(name)
	if err != nil {
		return nil, err
	}
	return caseStates.get(tx, hashKey(id))
}

// PutCaseState stores the state of a case, and updates its summary.
func (tx *Tx) PutCaseState(state *CaseState) error {
	summary, err := tx.Summary(state.ID)
	if summary != nil { // A case without a result has no summary.
		summary.Source, summary.Closed = state.Source, state.Closed
		err = tx.putSummary(summary)
	}
	return errors.Join(err, caseStates.put(tx, hashKey(state.ID), state))
}

// CountCaseStates returns the number of cases that have a stored state.
func (tx *Tx) CountCaseStates() int { return caseStates.getBucket(tx).Stats().KeyN }
