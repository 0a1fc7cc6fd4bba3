package ingest

import (
	"slices"
)

// Unread is a link, an attachment or a part of a message that may hold a reproducer but was not read.
type Unread struct {
	// Name is a URL, a file name, or a description such as "message text".
	Name   string       `json:"name"`
	Reason UnreadReason `json:"reason"`
	// Detail is the error message. It is empty for LinkNotFetched.
	Detail string `json:"detail,omitempty"`
}

// UnreadReason is a stable code for why something was not read.
type UnreadReason string

// The reasons. Their values are stored.
const (
	// LinkNotFetched is a link that has not been requested, as under --offline.
	LinkNotFetched UnreadReason = "link-not-fetched"
	// LinkUnsupported is a link to a host that is not on the allow-list.
	LinkUnsupported UnreadReason = "link-unsupported"
	// ReadFailed is a download that failed permanently, or a corrupt archive, session or MIME part.
	ReadFailed UnreadReason = "read-failed"
	// LimitExceeded is input past a limit on size, count or nesting depth.
	LimitExceeded UnreadReason = "limit-exceeded"
	// BinaryFile is a file that is not text, such as bitcode or an object file.
	BinaryFile UnreadReason = "binary-file"
	// InvalidEncoding is text that is not valid in its declared or default encoding.
	InvalidEncoding UnreadReason = "invalid-encoding"
	// CompilerUnresolved is a Compiler Explorer pane whose compiler is unknown, unsupported or a fork.
	CompilerUnresolved UnreadReason = "compiler-unresolved"
)

// String returns Name, followed by Detail in parentheses if there is one.
func (u Unread) String() string {
	if u.Detail == "" {
		return u.Name
	}
	return u.Name + " (" + u.Detail + ")"
}

// AddUnread appends name to m.Unread, unless an equal entry exists. The cause may be nil.
func (m *Message) AddUnread(name string, reason UnreadReason, cause error) {
	entry := Unread{Name: name, Reason: reason}
	if cause != nil {
		entry.Detail = cause.Error()
	}
	if !slices.Contains(m.Unread, entry) {
		m.Unread = append(m.Unread, entry)
	}
}
