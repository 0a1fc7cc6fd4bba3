package daemon

import (
	"slices"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/internal/mailauth"
	"github.com/backend-triage/triagebot/storage"
)

// Each mail of a thread has its own recipients, and anyone can join a thread by referencing one of its mails. A case is
// therefore built only from the mail that its reporter received, and is answered only to those who received all of it.

// storedMail is a stored mail with its header.
type storedMail struct {
	*storage.Mail
	header mailauth.Header
	// unanswerableErr is non-nil if the mail must not be answered or obeyed.
	unanswerableErr error
	// authenticatedAuthor is the author's address if the trusted mail server authenticated it, and otherwise empty.
	authenticatedAuthor string
}

// mailWindowEdge bounds the cost of a reply. A case is built from the first and the last mailWindowEdge mails of its
// thread, and from every mail between them that has a reproducer, a patch or a command.
const mailWindowEdge = 100

// loadMails returns the mails in a case's window, in order of arrival.
func (m *Mailbox) loadMails(tx *storage.Tx, id string) ([]storedMail, error) {
	stored, err := tx.MailWindow(id, mailWindowEdge)
	window := make([]storedMail, len(stored))
	for i := range stored {
		f := &window[i]
		f.Mail = &stored[i]
		f.header, f.unanswerableErr = m.parseHeader(f.Raw)
		// Another mailbox's server may pass through a forged result that names this mailbox's server.
		if address, ok := f.header.AuthenticateSender(m.AuthServID); ok && m.AuthServID != "" && f.AuthServID == m.AuthServID {
			f.authenticatedAuthor = address
		}
	}
	return window, err
}

// wasSentTo reports whether address is known to have received the mail. A list's subscribers are unknown,
// so mail that came through a list was sent to the list's own address only.
func (f *storedMail) wasSentTo(address string) bool {
	return f.Public || f.header.HasParticipant(address)
}

// selectCaseMails returns the mails from which the case is built: those that the reporter received.
func (m *Mailbox) selectCaseMails(window []storedMail) []storedMail {
	reportIndex := slices.IndexFunc(window, func(f storedMail) bool { return f.unanswerableErr == nil && f.header.ParentID() == "" })
	if reportIndex < 0 || window[reportIndex].header.Author == "" || m.Sender == nil {
		return window // there is no reporter to answer
	}
	return slices.DeleteFunc(slices.Clone(window), func(f storedMail) bool { return !f.wasSentTo(window[reportIndex].header.Author) })
}

// selectRecipients returns the recipients of an answer to parent: none unless its author received every mail of the case,
// and its list too if the list did.
func (m *Mailbox) selectRecipients(project *Project, window []storedMail, thread *ingest.Thread, parent *storedMail) []string {
	var (
		author, list = parent.header.Author, parent.header.ListPost
		isMaintainer = containsFold(project.Maintainers, parent.authenticatedAuthor)
		toList       = containsFold(m.Lists, list)
		toAuthor     = true
		checkedIDs   = map[string]bool{}
		repliedIDs   = map[string]bool{}
	)
	for i := range window {
		if window[i].authenticatedAuthor == parent.authenticatedAuthor {
			repliedIDs[window[i].header.ParentID()] = true
		}
	}
	for _, f := range m.selectCaseMails(window) {
		// A maintainer is assumed to read the project's lists, and to have received any mail to which they replied.
		toAuthor = toAuthor && (f.wasSentTo(author) || isMaintainer && (f.header.ListPost != "" || repliedIDs[f.MessageID]))
		toList, checkedIDs[f.MessageID] = toList && f.wasSentTo(list), true
	}
	// Other private messages come from an archive, or were added to the thread under other settings.
	if slices.ContainsFunc(thread.Messages, func(message ingest.Message) bool { return !message.Public && !checkedIDs[message.ID] }) {
		toAuthor, toList = toAuthor && isMaintainer, false
	}
	if !toAuthor && author != "" {
		return nil
	}
	return parent.header.Recipients(toList)
}
