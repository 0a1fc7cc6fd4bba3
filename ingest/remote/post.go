package remote

import "time"

// Post is a bug's description or a comment, as its author typed it.
type Post struct {
	// ID is the id of its message in the thread.
	ID string
	// Author is a login. It is empty for a deleted GitHub account, and some
	// Bugzilla sites hide its domain from callers without a key.
	Author string
	// IsBot is true if the tracker marks the author as a bot account.
	IsBot   bool
	Body    string
	Created time.Time
}
