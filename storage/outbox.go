package storage

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/repro"
)

const (
	postTable table[Post]       = "outbox"
	sendTable table[SendRecord] = "sends"
	// unsentIndex indexes the posts with a pending message, so that listing drafts does not scan all posts.
	unsentIndex table[struct{}] = "unsent"
)

// Post holds the sent and pending messages of one case at one destination.
type Post struct {
	Case string `json:"case"`
	// Destination names the source whose thread is answered.
	Destination string `json:"destination"`
	// Revision is the revision of the newest message.
	Revision int `json:"revision"`
	// Next waits for approval or for its send job.
	Next *OutboxMessage `json:"next,omitempty"`
	// InFlight was sent to the service, with an unknown outcome.
	InFlight *OutboxMessage `json:"in_flight,omitempty"`
	// Held means that only the operator, or the mailing list's copy, can resolve InFlight.
	Held bool `json:"held,omitempty"`
	// Sent is the last delivered message.
	Sent *OutboxMessage `json:"sent,omitempty"`
	// Discarded is the last message that the operator discarded, unless one was delivered since.
	Discarded *OutboxMessage `json:"discarded,omitempty"`
	// Withdrawal describes an unsent message that was replaced or dropped, unless one was delivered since.
	Withdrawal *Withdrawal `json:"withdrawal,omitempty"`
	// DeliveredRevision is the revision of the last delivery. Unlike Sent, it includes a message that only adds labels.
	DeliveredRevision int `json:"delivered_revision,omitempty"`
	// DeliveredCount counts the delivered texts. AppliedLabels lists the labels that were applied or discarded.
	DeliveredCount int      `json:"spoken,omitempty"`
	AppliedLabels  []string `json:"labelled,omitempty"`
	Receipt        Receipt  `json:"receipt,omitzero"`
}

// Withdrawal records why a revision will never be sent.
type Withdrawal struct {
	Revision int `json:"revision"`
	// WasSendable is true if the operator had approved the revision, or if its delivery was attempted.
	WasSendable bool `json:"sendable,omitempty"`
	// Reason is for display only.
	Reason string `json:"reason"`
}

// Receipt identifies the last delivered text at the service. Either field may be empty.
type Receipt struct {
	ID  int64  `json:"id,omitempty"`
	URL string `json:"url,omitempty"`
}

// OutboxMessage is one revision of a comment or mail, with its labels.
type OutboxMessage struct {
	Revision int `json:"revision"`
	// Text is empty when there are only labels to add.
	Text   string   `json:"text,omitempty"`
	Labels []string `json:"labels,omitempty"`
	// Verdict is the verdict that Text states. RequestNumber is the case's request counter when Text was rendered.
	Verdict       repro.Verdict `json:"verdict,omitempty"`
	RequestNumber int           `json:"answers,omitempty"`
	// Subject is the posting policy's hash of what Text is about.
	Subject string `json:"subject,omitempty"`
	// ThreadHash is the hash of the newest version of the thread that the message was offered for.
	ThreadHash string    `json:"thread_hash,omitempty"`
	Mail       *Envelope `json:"mail,omitempty"`
	// ReviewHash replaces Verdict in the answer to a patch. Checks are shown beside the patch when Text is sent.
	ReviewHash string               `json:"review_hash,omitempty"`
	Checks     []remote.CheckStatus `json:"checks,omitempty"`

	// Draft requires the operator's approval, even if the source's mode changes later.
	Draft     bool      `json:"draft,omitempty"`
	Approved  bool      `json:"approved,omitempty"`
	CreatedAt time.Time `json:"written"`
	// AttemptedAt is the time of the last delivery attempt.
	AttemptedAt time.Time `json:"tried,omitzero"`
}

// Envelope is a mail as it will be sent, the same on every attempt.
type Envelope struct {
	MessageID string   `json:"message_id"`
	To        []string `json:"to"`
	Raw       []byte   `json:"raw"`
}

func buildPostKey(caseID, destination string) []byte {
	return slices.Concat(hashKey(caseID), hashKey(destination))
}

// LoadPost returns the outbox entry of caseID at destination, or an empty entry if there is none.
func (tx *Tx) LoadPost(caseID, destination string) (*Post, error) {
	post, err := postTable.get(tx, buildPostKey(caseID, destination))
	if post == nil {
		post = &Post{Case: caseID, Destination: destination}
	}
	return post, err
}

// ListUnsentPosts returns the entries with a pending or in-flight message.
func (tx *Tx) ListUnsentPosts() (found []Post, err error) {
	err = unsentIndex.getBucket(tx).ForEach(func(key, _ []byte) error {
		post, err := postTable.get(tx, key)
		if post != nil {
			found = append(found, *post)
		}
		return err
	})
	return found, err
}

// PutPost stores an entry of the outbox.
func (tx *Tx) PutPost(post *Post) error {
	key := buildPostKey(post.Case, post.Destination)
	if post.Next == nil && post.InFlight == nil {
		return errors.Join(postTable.put(tx, key, post), unsentIndex.getBucket(tx).Delete(key))
	}
	return errors.Join(postTable.put(tx, key, post), unsentIndex.getBucket(tx).Put(key, nil))
}

func (tx *Tx) deletePost(caseID, destination string) error {
	key := buildPostKey(caseID, destination)
	return errors.Join(postTable.getBucket(tx).Delete(key), unsentIndex.getBucket(tx).Delete(key))
}

// SendRecord records a delivery, so that the rate limits persist across restarts.
type SendRecord struct {
	SentAt      time.Time `json:"at"`
	Case        string    `json:"case"`
	Destination string    `json:"destination"`
	// Recipient is the person whom a mail answers.
	Recipient string `json:"recipient,omitempty"`
	// IsSilent marks an edit or a label change, which sends no notification.
	IsSilent bool `json:"quiet,omitempty"`
}

// ListSendsSince returns the records after since, oldest first.
func (tx *Tx) ListSendsSince(since time.Time) ([]SendRecord, error) {
	return sendTable.list(tx, nil, func(s *SendRecord) bool { return s.SentAt.After(since) })
}

// AddSend stores send, and deletes the records older than deleteBefore.
func (tx *Tx) AddSend(send SendRecord, deleteBefore time.Time) error {
	if err := sendTable.prune(tx, nil, func(s *SendRecord) bool { return s.SentAt.Before(deleteBefore) }); err != nil {
		return err
	}
	sequence, err := sendTable.getBucket(tx).NextSequence()
	if err != nil {
		return err
	}
	return sendTable.put(tx, binary.BigEndian.AppendUint64(nil, sequence), &send)
}

// MovePost moves the outbox entry of caseID to another destination.
func (tx *Tx) MovePost(caseID, from, to string) error {
	post, err := tx.LoadPost(caseID, from)
	if err != nil {
		return err
	}
	post.Destination = to
	return errors.Join(tx.deletePost(caseID, from), tx.PutPost(post))
}
