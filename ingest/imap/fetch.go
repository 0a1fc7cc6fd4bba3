package imap

import (
	"context"
	"maps"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"
)

// A batch takes two round trips and one commit. These limits on its size amortize both over a backlog.
const (
	maxBatchMails = 100
	maxBatchBytes = 4 << 20
)

type fetchResults = map[uint32]*imapclient.FetchMessageBuffer

// deliverMails passes the mails in uids to the handler, in as few batches as their sizes allow.
func (r *reader) deliverMails(ctx context.Context, uids []uint32) error {
	metadata, err := r.fetchItems(uids, &imap.FetchOptions{RFC822Size: true, InternalDate: true})
	getSize := func(uid uint32) int64 {
		if metadata[uid] == nil {
			return 0
		}
		return metadata[uid].RFC822Size
	}
	for len(uids) > 0 && err == nil {
		mailCount, totalSize := 1, getSize(uids[0])
		for ; mailCount < len(uids) && totalSize+getSize(uids[mailCount]) <= min(maxBatchBytes, r.opts.MaxSize); mailCount++ {
			totalSize += getSize(uids[mailCount])
		}
		err = r.deliverBatch(ctx, uids[:mailCount], metadata, totalSize > r.opts.MaxSize)
		uids = uids[mailCount:]
	}
	return err
}

// deliverBatch skips the mails that were deleted since the search. If tooLarge is set, uids has one mail, and only its
// header is fetched.
func (r *reader) deliverBatch(ctx context.Context, uids []uint32, metadata fetchResults, tooLarge bool) error {
	section := &imap.FetchItemBodySection{Peek: true}
	if tooLarge {
		section.Specifier = imap.PartSpecifierHeader
	}
	contents, err := r.fetchItems(uids, &imap.FetchOptions{BodySection: []*imap.FetchItemBodySection{section}})
	if err != nil {
		return err
	}
	var mails []Message
	next := r.cursor
	for _, next.UID = range uids {
		if metadata[next.UID] == nil || contents[next.UID] == nil {
			continue
		}
		mail := Message{
			UID: next.UID, Raw: contents[next.UID].FindBodySection(section), TooLarge: tooLarge,
			Received: metadata[next.UID].InternalDate.UTC(), Rescan: next.UID <= next.RescanTo,
		}
		// A date in the future would make a later rescan skip mail.
		if !mail.Rescan && mail.Received.After(next.Latest) && mail.Received.Before(time.Now().Add(time.Hour)) {
			next.Latest = mail.Received
		}
		mails = append(mails, mail)
	}
	return r.advanceCursor(ctx, mails, next)
}

// fetchItems fetches items for uids, and ignores FETCH responses that only report changed flags.
func (r *reader) fetchItems(uids []uint32, items *imap.FetchOptions) (fetchResults, error) {
	var set imap.UIDSet
	for _, uid := range uids {
		set.AddNum(imap.UID(uid))
	}
	responses, err := r.client.Fetch(set, items).Collect()
	if err != nil {
		return nil, err
	}
	found := fetchResults{}
	for _, response := range responses {
		if len(response.BodySection) > 0 || !response.InternalDate.IsZero() {
			found[uint32(response.UID)] = response
		}
	}
	// go-imap keeps one response per mail, so a flag update can replace the requested response.
	for _, uid := range uids {
		if found[uid] == nil && len(uids) > 1 {
			refetched, err := r.fetchItems([]uint32{uid}, items)
			if err != nil {
				return nil, err
			}
			maps.Copy(found, refetched)
		}
	}
	return found, nil
}
