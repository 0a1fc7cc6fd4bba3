// Package ingest defines the types that every input is parsed into: messages, threads, patches and attachments. Its
// subpackages are:
//
//	input       files, directories, standard input and URLs; format detection
//	mail        MIME, mbox, pipermail, relays, threads and series
//	report      Markdown and plain text
//	github      issues, pull requests and the bot's comment
//	bugzilla    notifications; bugzilla/rest reads bugs and comments on them
//	remote      error classes and cursors for the tracker clients
//	imap        watching a mailbox
//	mailserver  connecting and authenticating to an IMAP or SMTP server
//	diff        patches within text, including corrupt ones
//	link        links to reproducers, and fetching them
//	explorer    Compiler Explorer sessions
//	unpack      compressed files and archives
//	text        encodings, line endings and terminal colour codes
//
// All text is untrusted. It is UTF-8 with "\n" line endings, except for the contents of
// attached files and diffs, which keep their bytes.
package ingest

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"
)

// MaxMessageSize is the size limit in bytes of one mail, report or record. It exceeds the limits of mail providers and
// GitHub.
const MaxMessageSize = 64 << 20

// HashContent returns a deterministic ID for content that has no ID of its own.
func HashContent(content string) string {
	sum := sha256.Sum256([]byte(content))
	return hex.EncodeToString(sum[:6])
}

// Thread is one bug or one patch series with its replies.
type Thread struct {
	// ID is the tracker's own id where one is known, else the root message's.
	ID    string
	Title string
	URL   string
	// Relayed is true when ID and URL come from a tracker's notification mail, which can be forged.
	Relayed bool
	// Aliases are other ids of the same case: the root mail of a relayed thread,
	// and of each later version of a series that was sent as a new thread.
	Aliases []string
	// SeriesKey is shared by the versions of a patch series that keep its author
	// and title, also when each is sent as a thread of its own.
	SeriesKey string
	// Messages holds at least one message, oldest first.
	Messages []Message
}

// IsPublic reports whether every message is known to be public.
func (t Thread) IsPublic() bool {
	for i := range t.Messages {
		if !t.Messages[i].Public {
			return false
		}
	}
	return len(t.Messages) > 0
}

// IsByReporter reports whether the author of Messages[0] also wrote Messages[index].
// It is false for a later message whose author is unknown.
func (t Thread) IsByReporter(index int) bool {
	reporter, author := t.Messages[0].Author, t.Messages[index].Author
	switch {
	case index == 0:
		return true
	case reporter.Address == "" || author.Address == "":
		return author.Name != "" && author == reporter
	case t.Relayed && reporter.Name != "" && author.Name != "" && reporter.Name != author.Name:
		return false // a tracker sends every user's notifications from one address
	}
	return strings.EqualFold(reporter.Address, author.Address)
}

// Message is one mail, issue body or comment.
type Message struct {
	// ID is a Message-ID without its angle brackets, or a tracker's comment id.
	ID string
	// Thread is the ID of the message's mail thread, if that differs from the case's ID.
	Thread string `json:",omitempty"`
	// References lists the ids of the message's ancestors, oldest first.
	References []string
	Subject    string
	Author     Author
	// Date is zero when the source does not give one.
	Date time.Time
	// Public is false unless the source shows that anyone can read the message.
	Public bool
	// Text is the body without diffs, footers and a mail's quoted text. Markdown keeps its block quotes, which often
	// contain logs.
	Text string
	// Quoted is the text that a mail quotes, without quote markers. It is empty, and quoted patches are removed, when
	// the thread contains the parent message.
	Quoted string
	// Comment is the number that Bugzilla gives a comment within its bug, such as "2".
	Comment string
	// Series is zero unless the subject announces a patch or a cover letter.
	Series Series
	// Superseded marks a patch or cover letter of which a later version is known.
	Superseded  bool
	Fields      Fields
	Patches     []Patch
	Attachments []Attachment
	// Unread lists what may hold a reproducer but was not read.
	Unread []Unread
	// Repairs describes each kind of transport corruption that was repaired. It contains no input text.
	Repairs []string
}

// AddRepairs appends the repairs that m.Repairs does not contain yet.
func (m *Message) AddRepairs(repairs ...string) {
	for _, repair := range repairs {
		if !slices.Contains(m.Repairs, repair) {
			m.Repairs = append(m.Repairs, repair)
		}
	}
}

// Series is a message's position in a patch series, as in "[PATCH v2 3/5]".
type Series struct {
	// Version counts from 1. Index is 0 for the cover letter.
	Version, Index, Total int
}

// Author is the stated sender of a message. In mail it is not authenticated.
type Author struct {
	Name string
	// Address is a mail address or a tracker login.
	Address string
}

// Fields holds a tracker's structured metadata for a report.
type Fields struct {
	Product   string
	Component string
	Version   string
	// Target and Host are free text and may name several triples.
	Target   string
	Host     string
	Keywords []string
	// KnownToFail lists the releases on which GCC's maintainers have seen the bug.
	KnownToFail []string `json:",omitempty"`
}

// Patch is one commit's diff.
type Patch struct {
	// Subject and Description are the commit's own, where the message holds more than the commit.
	Subject     string
	Description string
	Changes     []Change
	// Quoted marks a diff that the message only quotes.
	Quoted bool
}

// Change is the part of a patch that modifies one file.
type Change struct {
	// Path is relative to the repository, without git's a/ or b/.
	Path string
	// Content is the whole file when the patch creates it and it arrived intact.
	Content string
	// Diff is the file's part of the patch as it arrived, header included.
	Diff string
}

// Attachment is a text file that came with a message, already unpacked.
type Attachment struct {
	// Name has no directory and no compression suffix.
	Name string
	// Content is the file byte for byte. It may have CRLF line endings and invalid UTF-8.
	Content string
	// Command is the compiler command that came with the file, as in a Compiler
	// Explorer session. It starts with the tool's name and omits the file.
	Command string
	// Version is that compiler's release, such as "16.0.0" or "trunk".
	Version string
	// Pane is zero unless the file comes from a compiler pane of Compiler Explorer.
	Pane Pane `json:",omitzero"`
}
