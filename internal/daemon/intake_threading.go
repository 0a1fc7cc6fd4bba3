package daemon

import (
	"cmp"
	"errors"
	"slices"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/storage"
)

// Anyone can write any header, so a mail joins one case and never merges the cases that it references.
// The only merge is of an orphan, a case of replies without a report, when the parent that it lacks arrives.

// fileMail stores a mail with its case, or queues a read of the tracker that it relays.
func (d *Daemon) fileMail(tx *storage.Tx, incoming *incomingMail) error {
	switch {
	case incoming.isOwn:
		return d.outbox.ConfirmRelayedMail(tx, incoming.MessageID, incoming.MessageID)
	case incoming.isAutomaticReply:
		return nil
	}
	orphan, duplicateOf, err := d.matchMessageID(tx, incoming)
	if err != nil {
		return err
	}
	state := duplicateOf
	for _, name := range slices.Concat(incoming.parentNames, []string{incoming.MessageID}) {
		caseID, err := tx.ResolveAlias(name)
		if err != nil {
			return err
		}
		if sources, trackerID := d.findTrackers(caseID); len(sources) > 0 {
			return d.relayToTracker(tx, incoming, orphan, trackerID)
		}
		// An id that merely leads to another case is not a parent.
		if state != nil || name == incoming.MessageID || orphan != nil && caseID == orphan.ID {
			continue
		}
		state, err = tx.CaseState(caseID)
		if err != nil {
			return err
		}
	}
	if state != nil && orphan != nil {
		state, err = mergeOrphan(tx, state, orphan)
		if err != nil {
			return err
		}
	}
	return d.addMailToCase(tx, incoming, cmp.Or(state, orphan))
}

// matchMessageID looks up the case that already knows a mail's own Message-ID. That case is either an orphan that lacks
// the mail, or the case to which the mail belongs. Both results are nil if the id does not determine a case.
func (d *Daemon) matchMessageID(tx *storage.Tx, incoming *incomingMail) (orphan, owner *storage.CaseState, err error) {
	state, err := tx.CaseState(incoming.MessageID)
	if err != nil {
		return nil, nil, err
	}
	if state == nil {
		return nil, nil, releaseRootAlias(tx, incoming)
	}
	if tx.HasMail(state.ID, incoming.MessageID) {
		return nil, state, nil
	}
	thread, err := tx.Thread(state.ID)
	if err != nil {
		return nil, nil, err
	}
	if !hasReport(state, thread) {
		return state, nil, nil
	}
	isImported := thread != nil && slices.ContainsFunc(thread.Messages, func(m ingest.Message) bool { return m.ID == incoming.MessageID })
	if isImported || !incoming.isRoot || incoming.isRelayed || state.ID == incoming.MessageID {
		return nil, state, nil
	}
	return nil, nil, releaseRootAlias(tx, incoming)
}

// releaseRootAlias lets a new report start its own case, even if a reply on another case referenced its id first.
func releaseRootAlias(tx *storage.Tx, incoming *incomingMail) error {
	if !incoming.isRoot || incoming.isRelayed {
		return nil
	}
	return tx.DeleteAlias(incoming.MessageID)
}

// hasReport reports whether a case has a root message, from mail, an archive or a tracker. thread may be nil.
func hasReport(state *storage.CaseState, thread *ingest.Thread) bool {
	return !state.Opened.IsZero() || isArchive(state.Source) || thread != nil && (thread.Relayed || isRoot(&thread.Messages[0]))
}

// relayToTracker treats mail about a tracker's case only as a trigger to read the tracker, since anyone can forge it.
func (d *Daemon) relayToTracker(tx *storage.Tx, incoming *incomingMail, orphan *storage.CaseState, caseID string) error {
	if orphan != nil && orphan.RequestCount == 0 {
		if err := tx.MergeCase(orphan, caseID); err != nil {
			return err
		}
	}
	return errors.Join(d.addAliases(tx, incoming, caseID), d.enqueueRead(tx, caseID, incoming.Source))
}

// addAliases maps the mail's ids to caseID, except those that already lead to a case.
func (d *Daemon) addAliases(tx *storage.Tx, incoming *incomingMail, caseID string) error {
	for _, name := range slices.Concat(incoming.parentNames, []string{incoming.MessageID}) {
		resolved, err := tx.ResolveAlias(name)
		if err != nil {
			return err
		}
		if sources, _ := d.findTrackers(name); resolved != name || len(sources) > 0 {
			continue
		}
		state, err := tx.CaseState(name)
		if err == nil && state == nil {
			err = tx.PutAlias(name, caseID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addMailToCase stores a mail with the case of state, or with a new case if state is nil.
func (d *Daemon) addMailToCase(tx *storage.Tx, incoming *incomingMail, state *storage.CaseState) error {
	if state == nil {
		state = &storage.CaseState{ID: incoming.caseID, Source: incoming.Source}
	}
	if d.findSource(state.Source) == nil {
		// The case was imported, or its mailbox has a new address.
		if err := changeSource(tx, state, incoming.Source); err != nil {
			return err
		}
	}
	if incoming.isRoot && state.Opened.IsZero() {
		state.Opened = incoming.Arrived
	}
	if err := errors.Join(tx.PutCaseState(state), d.addAliases(tx, incoming, state.ID)); err != nil {
		return err
	}
	if incoming.seriesAlias != "" {
		// The next version continues the latest series that has this author and title.
		if err := tx.PutAlias(incoming.seriesAlias, state.ID); err != nil {
			return err
		}
	}
	isDuplicate := tx.HasMail(state.ID, incoming.MessageID)
	isAdded, err := tx.AddMail(state.ID, &incoming.Mail)
	if errors.Is(err, storage.ErrThreadFull) {
		d.Log.Warn("mail skipped", "source", incoming.Source, "case", state.ID, "reason", err)
	} else if err != nil {
		return err
	}
	if isDuplicate && !isAdded {
		return nil
	}
	return d.enqueueRead(tx, state.ID, incoming.Source)
}

// mergeOrphan merges orphan with the case of its parent, and returns the case that remains. A case with a report always
// keeps its id. Of two orphans, the one with more posts remains, so that they are not repeated.
func mergeOrphan(tx *storage.Tx, parent, orphan *storage.CaseState) (*storage.CaseState, error) {
	thread, threadErr := tx.Thread(parent.ID)
	parentPostCount, parentErr := countPosts(tx, parent)
	orphanPostCount, orphanErr := countPosts(tx, orphan)
	if err := errors.Join(threadErr, parentErr, orphanErr); err != nil {
		return nil, err
	}
	target, source := parent, orphan
	if !hasReport(parent, thread) && orphanPostCount > parentPostCount {
		target, source = orphan, parent
	}
	target.Muted = target.Muted || source.Muted
	target.MutedByMaintainer = target.MutedByMaintainer || source.MutedByMaintainer
	target.ReproducerChanged = target.ReproducerChanged || source.ReproducerChanged
	target.ProcessedCommands = append(target.ProcessedCommands, source.ProcessedCommands...)
	target.Search.BuildRequests = append(target.Search.BuildRequests, source.Search.BuildRequests...)
	target.Overrides.Approved = append(target.Overrides.Approved, source.Overrides.Approved...)
	if target.Overrides.Targets == nil {
		target.Overrides.Targets = source.Overrides.Targets
	}
	return target, tx.MergeCase(source, target.ID)
}

func countPosts(tx *storage.Tx, state *storage.CaseState) (int, error) {
	post, err := tx.LoadPost(state.ID, state.Source)
	if err != nil {
		return 0, err
	}
	if post.InFlight != nil {
		return post.DeliveredCount + 1, nil
	}
	return post.DeliveredCount, nil
}
