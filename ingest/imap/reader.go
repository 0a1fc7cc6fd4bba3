package imap

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/emersion/go-imap/v2"
)

// rescanMargin allows for SEARCH SINCE, which compares whole days in the server's time zone.
const rescanMargin = 48 * time.Hour

// reader keeps the cursor across sessions.
type reader struct {
	opts   Options
	cursor Cursor
	handle Handler
	*session
}

// runSession runs one session, until it fails.
func (r *reader) runSession(ctx context.Context, onSynced func()) (err error) {
	r.session, err = openSession(ctx, r.opts)
	if err != nil {
		return err
	}
	defer r.close()
	box, err := r.locateMailbox(r.opts.Mailbox)
	for err == nil {
		err = r.fetchNewMessages(ctx, box)
		if err == nil {
			onSynced()
			err = r.idleUntilNewMail(r.opts.PollInterval)
		}
	}
	return r.wrapTimeout(err)
}

// fetchNewMessages passes all new mail to the handler, and leaves the last slice selected for IDLE.
func (r *reader) fetchNewMessages(ctx context.Context, box mailbox) error {
	// The first slice always exists, and reports UIDVALIDITY and UIDNEXT for the whole list.
	name, maxUID := box.findSlice(1)
	data, err := r.examineMailbox(name)
	if err != nil {
		return err
	}
	if data.UIDValidity != r.cursor.UIDValidity {
		if err := r.resetCursor(ctx, data); err != nil {
			return err
		}
	}
	for {
		if r.cursor.UID < maxUID {
			if err := r.drainMailbox(ctx); err != nil {
				return err
			}
		}
		if uint32(max(data.UIDNext, 1)-1) <= maxUID {
			return nil
		}
		name, maxUID = box.findSlice(max(maxUID+1, min(r.cursor.UID, uint32(data.UIDNext)-1)))
		if _, err := r.examineMailbox(name); err != nil {
			return err
		}
	}
}

// resetCursor initialises the cursor for a new mailbox, or after a UIDVALIDITY change.
func (r *reader) resetCursor(ctx context.Context, data *imap.SelectData) error {
	newest := uint32(max(data.UIDNext, 1) - 1)
	if data.UIDNext == 0 && data.NumMessages > 0 { // old servers omit UIDNEXT
		uids, err := r.searchUIDs(0, 0, time.Time{})
		if err != nil {
			return err
		}
		newest = slices.Max(append(uids, 0))
	}
	next := Cursor{UIDValidity: data.UIDValidity}
	switch {
	case r.cursor.UIDValidity != 0:
		next.Latest, next.RescanTo = r.cursor.Latest, newest
	case r.opts.FromNow:
		next.Latest, next.UID = time.Now().UTC(), newest
	}
	return r.advanceCursor(ctx, nil, next)
}

// drainMailbox passes the selected mailbox's mail after the cursor to the handler.
func (r *reader) drainMailbox(ctx context.Context) error {
	var rescanUIDs []uint32
	if r.cursor.UID < r.cursor.RescanTo {
		since := r.cursor.Latest
		if !since.IsZero() {
			since = since.Add(-rescanMargin)
		}
		var err error
		rescanUIDs, err = r.searchUIDs(r.cursor.UID, r.cursor.RescanTo, since)
		if err != nil {
			return err
		}
	}
	newUIDs, err := r.searchUIDs(max(r.cursor.UID, r.cursor.RescanTo), 0, time.Time{})
	if err != nil {
		return err
	}
	for uids := range slices.Chunk(append(rescanUIDs, newUIDs...), maxBatchMails) {
		if err := r.deliverMails(ctx, uids); err != nil {
			return fmt.Errorf("UID %d and after: %w", r.cursor.UID+1, err)
		}
	}
	return nil
}

// searchUIDs returns the UIDs above after, in order. A zero last or since sets no bound.
func (r *reader) searchUIDs(after, last uint32, since time.Time) ([]uint32, error) {
	uidRange := imap.UIDSet{{Start: imap.UID(after + 1), Stop: imap.UID(last)}}
	data, err := r.client.UIDSearch(&imap.SearchCriteria{UID: []imap.UIDSet{uidRange}, Since: since}, nil).Wait()
	if err != nil {
		return nil, err
	}
	var uids []uint32
	for _, uid := range data.AllUIDs() {
		// "N:*" matches the last mail even when its UID is below N.
		if uint32(uid) > after {
			uids = append(uids, uint32(uid))
		}
	}
	slices.Sort(uids)
	return uids, nil
}

func (r *reader) advanceCursor(ctx context.Context, mails []Message, next Cursor) error {
	r.watchdog.setArmed(false) // no response is pending while the handler runs
	defer r.watchdog.setArmed(true)
	if err := r.handle(ctx, mails, next); err != nil {
		return fmt.Errorf("storing mail: %w", err)
	}
	r.cursor = next
	return nil
}
