package daemon

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/imap"
	"github.com/backend-triage/triagebot/ingest/mail"
	"github.com/backend-triage/triagebot/ingest/patchwork"
	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/internal/mailauth"
	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/internal/smtp"
	"github.com/backend-triage/triagebot/storage"
)

// Mailbox is the Service for one IMAP mailbox, whose mail is answered by SMTP.
type Mailbox struct {
	IMAP imap.Options
	// Public is true if anyone can read the mail in this mailbox.
	Public bool
	// Sender is nil, and From is empty, if the mailbox is not answered.
	Sender *smtp.Sender
	From   string
	// Lists are the posting addresses of the lists that get a copy of each answer.
	Lists []string
	// AuthServID identifies the server whose Authentication-Results field is trusted.
	AuthServID string
	// Patchwork is nil unless a site tracks the mailbox's patches.
	Patchwork *patchwork.Client

	// [NewAdminService] sets the monitors.
	smtpMonitor, patchworkMonitor *monitor
}

func (*Mailbox) isEditable() bool { return false }

// Check implements Service.
func (m *Mailbox) Check(ctx context.Context) (string, error) {
	watcher, err := imap.New(m.IMAP)
	if err == nil {
		err = watcher.Check(ctx)
	}
	if err != nil || m.Sender == nil {
		return "readable", err
	}
	if err := m.Sender.Check(ctx); err != nil {
		return "", fmt.Errorf("readable, but [smtp] fails: %w", err)
	}
	if m.Patchwork != nil {
		if err := m.Patchwork.CheckAccess(ctx); err != nil {
			return "", fmt.Errorf("readable, but [project.imap.patchwork] fails: %w", err)
		}
	}
	return "readable, and [smtp] accepts the sender", nil
}

func (m *Mailbox) readThread(_ context.Context, store *storage.Store, id string) (threadSnapshot, error) {
	window, err := storage.Read(store, func(tx *storage.Tx) ([]storedMail, error) { return m.loadMails(tx, id) })
	if err != nil {
		return threadSnapshot{}, err
	}
	var (
		result       threadSnapshot
		mails        []mail.Mail
		caseMails    = m.selectCaseMails(window)
		unpackedSize int64
	)
	for _, f := range window {
		parsed, err := mail.Parse(f.Raw)
		if err != nil {
			return threadSnapshot{}, err
		}
		// Commands are processed even in a mail that is excluded from the case.
		if f.unanswerableErr == nil {
			result.comments = append(result.comments, f.toComment(parsed.Text))
		}
		if len(caseMails) == 0 || caseMails[0].Mail != f.Mail {
			continue
		}
		caseMails = caseMails[1:]
		if isRoot(&parsed.Message) && result.issueState.Opened.IsZero() {
			result.issueState = storage.IssueState{Opened: f.Arrived, Reporter: f.header.Author}
			if f.Old {
				result.issueState.NoAutoPostReason = storage.PredatesFirstStart
			}
		}
		// As in an archive, a thread that exceeds mail.MaxThreadSize keeps its earliest mails.
		parsed.Public = f.Public
		if unpackedSize <= mail.MaxThreadSize {
			mails, unpackedSize = append(mails, parsed), unpackedSize+parsed.UnpackedSize()
		}
	}
	if len(mails) == 0 {
		return threadSnapshot{}, remote.ErrGone
	}
	result.thread = mail.Assemble(mails)
	switch {
	case result.thread.Relayed:
		result.issueState.NoAutoPostReason = storage.RelayedFromTracker
	case result.issueState.Opened.IsZero():
		result.issueState.NoAutoPostReason = storage.FirstMessageMissing
		err = store.View(func(tx *storage.Tx) error { return prependImportedMessages(tx, id, &result.thread) })
	}
	return result, err
}

// prependImportedMessages adds to thread the stored messages that came from an archive, if they include the report.
// A late reply must not replace that report.
func prependImportedMessages(tx *storage.Tx, caseID string, thread *ingest.Thread) error {
	stored, err := tx.Thread(caseID)
	if stored == nil || !isRoot(&stored.Messages[0]) {
		return err
	}
	imported := slices.DeleteFunc(stored.Messages, func(m ingest.Message) bool { return tx.HasMail(caseID, m.ID) })
	thread.Title, thread.URL, thread.Messages = stored.Title, stored.URL, append(imported, thread.Messages...)
	return nil
}

func isRoot(m *ingest.Message) bool { return len(m.References) == 0 }

// parseHeader parses the header of raw. It returns an error if the mail must not be answered or obeyed.
func (m *Mailbox) parseHeader(raw []byte) (mailauth.Header, error) {
	header, err := mailauth.ParseHeader(raw)
	if err != nil {
		return header, err
	}
	return header, header.CheckAnswerable(m.From)
}

func (f *storedMail) toComment(text string) comment {
	r := comment{
		id: f.MessageID, author: cmp.Or(f.authenticatedAuthor, f.header.Author), isVerified: f.authenticatedAuthor != "", text: text,
	}
	if !f.Old {
		r.date = f.Arrived
	}
	return r
}

func (*Mailbox) isMaintainer(_ context.Context, project *Project, r *comment) (bool, error) {
	return containsFold(project.Maintainers, r.author), nil
}

func (m *Mailbox) composeReply(tx *storage.Tx, project *Project, reply publish.Reply, parentID string) (storage.OutboxMessage, error) {
	window, err := m.loadMails(tx, reply.Case.ID)
	if err != nil {
		return storage.OutboxMessage{}, err
	}
	thread, err := tx.Thread(reply.Case.ID)
	if err != nil {
		return storage.OutboxMessage{}, err
	}
	parentIndex := slices.IndexFunc(window, func(f storedMail) bool { return f.MessageID == parentID })
	if parentIndex < 0 {
		return storage.OutboxMessage{}, errUnanswerable
	} else if window[parentIndex].unanswerableErr != nil {
		return storage.OutboxMessage{}, fmt.Errorf("%w: %w", errUnanswerable, window[parentIndex].unanswerableErr)
	}
	answer := window[parentIndex].header.NewReply()
	answer.MessageID, answer.From, answer.Date, answer.Text = smtp.NewMessageID(m.From), m.From, time.Now(), reply.RenderPlainText()
	answer.To = m.selectRecipients(project, window, thread, &window[parentIndex])
	if len(answer.To) == 0 {
		return storage.OutboxMessage{}, fmt.Errorf("%w: its author is hidden by a list, or was not sent all of the thread", errUnanswerable)
	}
	raw, err := answer.Compose()
	if err != nil {
		return storage.OutboxMessage{}, fmt.Errorf("%w: %w", errUnanswerable, err)
	}
	message := storage.OutboxMessage{Text: answer.Text, Mail: &storage.Envelope{MessageID: answer.MessageID, To: answer.To, Raw: raw}}
	// The alias maps the list's copy of the answer, and replies that reference only the answer, to the case.
	return message, tx.PutAlias(answer.MessageID, reply.Case.ID)
}

// QueryDelivery implements outbox.Sender.
func (*Mailbox) QueryDelivery(context.Context, *storage.Post) (storage.Receipt, error) {
	return storage.Receipt{}, outbox.ErrDeliveryUnknown
}

// Deliver implements outbox.Sender.
func (m *Mailbox) Deliver(ctx context.Context, post *storage.Post) (storage.Receipt, error) {
	// The checks come first, because only they can be repeated safely.
	if m.Patchwork != nil && len(post.InFlight.Checks) > 0 {
		createChecks := func() error { return m.Patchwork.CreateChecks(ctx, post.InFlight.Checks) }
		if err := m.patchworkMonitor.trackJobRequest(slowOperationThreshold, createChecks); err != nil {
			return storage.Receipt{}, fmt.Errorf("%w: %w", outbox.ErrNotSent, err)
		}
	}
	envelope := post.InFlight.Mail
	err := m.smtpMonitor.trackJobRequest(slowResponseThreshold, func() error { return m.Sender.Send(ctx, envelope.To, envelope.Raw) })
	switch class, _ := remote.Classify(err); {
	case err == nil:
		return storage.Receipt{}, nil
	case class != remote.Uncertain:
		return storage.Receipt{}, fmt.Errorf("%w: %w", outbox.ErrNotSent, err)
	default:
		return storage.Receipt{}, fmt.Errorf("%w: %w", outbox.ErrDeliveryUnknown, err)
	}
}
