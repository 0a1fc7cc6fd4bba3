package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/imap"
	"github.com/backend-triage/triagebot/ingest/mail"
	"github.com/backend-triage/triagebot/repro/extract"
	"github.com/backend-triage/triagebot/storage"
)

// incomingMail is a parsed mail that has not been assigned to a case yet.
type incomingMail struct {
	storage.Mail
	// caseID is the id of the new case if the mail belongs to no existing one.
	caseID string
	// parentNames are the ids and aliases that may lead to the mail's case, most specific first.
	parentNames []string
	// seriesAlias is the alias by which a later version of the patch finds the case. It may be empty.
	seriesAlias string

	isRoot, isRelayed, isOwn bool
	// isAutomaticReply marks a bounce or an automatic reply, which is not stored.
	isAutomaticReply bool
}

// watchMailbox stores new mail in the same transaction that advances the cursor past it.
func (d *Daemon) watchMailbox(ctx context.Context, name string, mailbox *Mailbox, t *task) error {
	progress, err := d.loadProgress(name)
	if err != nil {
		return err
	}
	var cursor imap.Cursor
	if progress.Cursor != nil {
		if err := json.Unmarshal(progress.Cursor, &cursor); err != nil {
			return err
		}
	}
	options := mailbox.IMAP
	options.FromNow, options.OnStatus = true, func(err error) { d.recordTaskResult(t, time.Now(), err) }
	watcher, err := imap.New(options)
	if err != nil {
		return err
	}
	watcher.Run(ctx, cursor, func(_ context.Context, messages []imap.Message, cursor imap.Cursor) (err error) {
		progress.Cursor, err = json.Marshal(cursor)
		if err != nil {
			return err
		}
		var incomingMails []*incomingMail
		for i := range messages {
			d.metrics.events.WithLabelValues(name, "imap").Inc()
			if incoming, err := mailbox.parseIncoming(name, &messages[i], progress.FirstStart, d.Name); err != nil {
				d.Log.Warn("mail skipped", "source", name, "uid", messages[i].UID, "reason", err)
			} else {
				incomingMails = append(incomingMails, incoming)
			}
		}
		return d.Store.Update(func(tx *storage.Tx) error {
			for _, incoming := range incomingMails {
				if err := d.fileMail(tx, incoming); err != nil {
					return err
				}
			}
			return tx.PutSource(name, progress)
		})
	})
	return nil
}

func (m *Mailbox) parseIncoming(source string, message *imap.Message, firstStart time.Time, botName string) (*incomingMail, error) {
	if message.TooLarge {
		return nil, errors.New("the mail exceeds the size limit")
	}
	parsed, err := mail.Parse(message.Raw)
	if err != nil {
		return nil, err
	}
	thread := mail.Assemble([]mail.Mail{parsed})
	header, unanswerableErr := m.parseHeader(message.Raw)
	incoming := &incomingMail{
		Mail: storage.Mail{
			Source: source, MessageID: parsed.ID, Hash: ingest.HashContent(header.ListID + "\n" + storage.HashThread(&thread)),
			Arrived: time.Now(), Public: m.Public, AuthServID: m.AuthServID, Raw: message.Raw,
			// A move to another server can reset the time of receipt.
			Old: message.Received.Before(firstStart.Add(-clockTolerance)) ||
				message.Rescan && (message.Received.Before(firstStart) || parsed.Date.Before(firstStart)),
			IsDiscussion: isDiscussion(parsed.Message, botName),
		},
		caseID: thread.ID, isRoot: isRoot(&parsed.Message), isRelayed: thread.Relayed, isOwn: header.IsOwn(m.From),
	}
	incoming.isAutomaticReply = unanswerableErr != nil && !incoming.isRoot && !incoming.isRelayed && parsed.Series.Version == 0
	if thread.Relayed {
		incoming.parentNames = append(incoming.parentNames, thread.ID)
	}
	for _, reference := range slices.Backward(parsed.References) {
		incoming.parentNames = append(incoming.parentNames, reference)
	}
	if incoming.isRoot && thread.SeriesKey != "" {
		incoming.seriesAlias = "series " + thread.SeriesKey
		// Without a version, a second "Fix a typo" is most likely another patch.
		if parsed.Series.Version > 1 {
			incoming.parentNames = append(incoming.parentNames, incoming.seriesAlias)
		}
	}
	return incoming, nil
}

// isDiscussion reports whether a message is a reply whose own text has no reproducer, patch or mention of the bot.
func isDiscussion(message ingest.Message, botName string) bool {
	hasPatch := message.Series.Version > 0 || slices.ContainsFunc(message.Patches, func(p ingest.Patch) bool { return !p.Quoted })
	mentionsBot := strings.Contains(strings.ToLower(message.Text), "@"+strings.ToLower(botName))
	if isRoot(&message) || hasPatch || mentionsBot || len(message.Attachments) > 0 || len(message.Unread) > 0 {
		return false
	}
	message.Quoted, message.Patches = "", nil
	reproducer := extract.FromThread(ingest.Thread{Messages: []ingest.Message{message}})
	return len(reproducer.Sources)+len(reproducer.Scripts)+len(reproducer.Flags)+len(reproducer.Symptom.Crashes) == 0
}
