package storage

import "github.com/backend-triage/triagebot/repro"

// Search is the state of the root cause search of a case. It persists across triages.
type Search struct {
	// FailureHash is the hash of the failure that Cause explains.
	FailureHash string      `json:"of,omitempty"`
	Cause       repro.Cause `json:"cause,omitzero"`
	// IsComplete is true once that failure has been reduced and isolated.
	IsComplete bool `json:"deepened,omitempty"`
	// BuildRequests lists the commands that wait for a build, oldest first.
	BuildRequests []BuildRequest `json:"orders,omitempty"`
}

// BuildRequest is a maintainer's command to bisect, or to test a patch.
type BuildRequest struct {
	// MessageID is the id of the message that contains the command.
	MessageID   string   `json:"message"`
	IsPatchTest bool     `json:"test,omitempty"`
	Revisions   []string `json:"revisions,omitempty"`
}
