// Package imap watches a mailbox and passes each new mail to a handler. It opens the mailbox read-only, and tracks its
// position in a Cursor that the caller stores.
//
// Each iteration opens the mailbox, fetches the mail after the cursor, and idles until the server sends a notification
// or the poll interval ends. Reopening detects a new UIDVALIDITY and a dead connection. public-inbox, which splits a
// list into slices, is detected and read across slices.
package imap

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/mailserver"
)

// Options configure a Watcher. A zero duration or size means the default.
type Options struct {
	Account mailserver.Account
	// Mailbox is INBOX if empty. For public-inbox it is the list's newsgroup name.
	Mailbox string
	// FromNow makes a zero Cursor skip the mail that is already there.
	FromNow bool
	// PollInterval is the maximum time between two checks for new mail. The default is 2 minutes.
	PollInterval time.Duration
	// Timeout is the maximum time without data while a response is pending. The default is 1 minute.
	Timeout time.Duration
	// RetryDelay is the initial delay before reconnecting, which grows up to Poll. The default is 1 second.
	RetryDelay time.Duration
	// MaxSize is the size in bytes above which only the header is fetched. The default is ingest.MaxMessageSize.
	MaxSize int64
	// OnStatus is called with nil after each complete check, and with each error before its retry.
	OnStatus func(error)
}

// Cursor is a position in a mailbox. Store it as JSON, in the same transaction as its mail.
type Cursor struct {
	UIDValidity uint32 `json:"uid_validity"`
	// UID is the last UID that was processed.
	UID uint32 `json:"uid"`
	// Latest is when the newest mail so far arrived, and bounds a rescan.
	Latest time.Time `json:"latest,omitzero"`
	// RescanTo is the last UID that existed when the server renumbered the mailbox.
	RescanTo uint32 `json:"rescan_to,omitempty"`
}

// Message is one mail.
type Message struct {
	UID uint32
	// Raw is the whole mail, or its header alone if it is TooLarge.
	Raw      []byte
	TooLarge bool
	// Received is when the server got the mail. Unlike Date, the sender cannot choose it.
	Received time.Time
	// Rescan marks a mail that is read after a UIDVALIDITY change. It may be a repeat, or older than the first start,
	// so the handler must check its Message-ID and Received.
	Rescan bool
}

// Handler stores mails together with the cursor that follows them. mails is empty when only the cursor moves, as at the
// start. After an error, it is called again with the same mails.
type Handler func(ctx context.Context, mails []Message, cursor Cursor) error

// Watcher watches one mailbox.
type Watcher struct{ opts Options }

// New checks the options, without connecting.
func New(opts Options) (*Watcher, error) {
	if err := opts.Account.Validate(); err != nil {
		return nil, err
	}
	opts.Mailbox = cmp.Or(opts.Mailbox, "INBOX")
	opts.PollInterval = cmp.Or(opts.PollInterval, 2*time.Minute)
	opts.Timeout = cmp.Or(opts.Timeout, time.Minute)
	opts.RetryDelay = cmp.Or(opts.RetryDelay, time.Second)
	opts.MaxSize = cmp.Or(opts.MaxSize, ingest.MaxMessageSize)
	if opts.OnStatus == nil {
		opts.OnStatus = func(error) {}
	}
	return &Watcher{opts: opts}, nil
}

// Run passes the mail after cursor to handle, in order, until ctx is cancelled. It reconnects after every failure.
func (w *Watcher) Run(ctx context.Context, cursor Cursor, handle Handler) {
	retryBackoff := backoff.NewExponentialBackOff()
	retryBackoff.InitialInterval, retryBackoff.MaxInterval = w.opts.RetryDelay, max(w.opts.PollInterval, w.opts.RetryDelay)
	r := reader{opts: w.opts, cursor: cursor, handle: handle}
	for {
		err := r.runSession(ctx, func() {
			retryBackoff.Reset()
			w.opts.OnStatus(nil)
		})
		if ctx.Err() != nil {
			return
		}
		w.opts.OnStatus(w.wrapError(err))
		select {
		case <-time.After(retryBackoff.NextBackOff()):
		case <-ctx.Done():
			return
		}
	}
}

// Check logs in and opens the mailbox once.
func (w *Watcher) Check(ctx context.Context) error {
	s, err := openSession(ctx, w.opts)
	if err != nil {
		return w.wrapError(err)
	}
	defer s.close()
	_, err = s.locateMailbox(w.opts.Mailbox)
	return w.wrapError(s.wrapTimeout(err))
}

func (w *Watcher) wrapError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("mailbox %s on %s: %w", w.opts.Mailbox, w.opts.Account.Address, err)
}
