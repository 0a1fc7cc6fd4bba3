package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"
)

const mails table[mailRecord] = "mails"

const (
	mailIDsBucket = "mail_ids"

	maxThreadMails = 2000
	maxThreadBytes = 128 << 20

	// The last byte of a key in mails, which lets MailWindow skip records without decoding them.
	essentialSuffix, discussionSuffix = 'e', 'd'
)

// ErrThreadFull is returned by AddMail when a case has reached either limit.
var ErrThreadFull = fmt.Errorf("the thread has reached the limit of %d mails or %d MiB", maxThreadMails, maxThreadBytes>>20)

// Mail is a message as it arrived. It is stored because the mailbox may be emptied.
type Mail struct {
	Source string
	// MessageID is not unique. Together with Hash, it identifies a mail within its Source.
	MessageID string
	Hash      string
	// AuthServID is the authserv_id setting of the mailbox at the time of arrival.
	AuthServID string
	Arrived    time.Time
	// Old marks mail from before the source's first start.
	Old    bool
	Public bool
	// IsDiscussion marks a reply that has no reproducer, patch or command.
	IsDiscussion bool
	Raw          []byte
}

type mailRecord struct {
	Source     string     `json:"source"`
	MessageID  string     `json:"message_id"`
	Hash       string     `json:"hash"`
	AuthServID string     `json:"authserv_id,omitempty"`
	Arrived    time.Time  `json:"arrived"`
	Old        bool       `json:"old,omitempty"`
	Public     bool       `json:"public,omitempty"`
	Content    textRecord `json:"content"`
}

func (m *mailRecord) toMail(raw []byte) Mail {
	return Mail{
		Source: m.Source, MessageID: m.MessageID, Hash: m.Hash, AuthServID: m.AuthServID,
		Arrived: m.Arrived, Old: m.Old, Public: m.Public, Raw: raw,
	}
}

func (m *Mail) buildIDKey(caseKey []byte) []byte {
	return slices.Concat(caseKey, hashKey(m.MessageID), hashKey(m.Source+"\x00"+m.Hash))
}

// AddMail stores a mail with its case, unless the case has it already.
func (tx *Tx) AddMail(caseID string, mail *Mail) (isAdded bool, err error) {
	caseKey := hashKey(caseID)
	if tx.bucket(mailIDsBucket).Get(mail.buildIDKey(caseKey)) != nil {
		return false, nil
	}
	var mailCount, byteCount uint64
	for _, encodedSize := range scanPrefix(tx.bucket(mailIDsBucket), caseKey) {
		size, _ := binary.Uvarint(encodedSize)
		mailCount, byteCount = mailCount+1, byteCount+size
	}
	if mailCount >= maxThreadMails || byteCount >= maxThreadBytes {
		return false, ErrThreadFull
	}
	return true, tx.putMail(caseKey, mail)
}

// putMail stores a mail regardless of the limits, unless the case has it already.
func (tx *Tx) putMail(caseKey []byte, mail *Mail) error {
	idKey := mail.buildIDKey(caseKey)
	if tx.bucket(mailIDsBucket).Get(idKey) != nil {
		return nil
	}
	key := slices.Concat(caseKey, appendTime(nil, mail.Arrived), hashKey(string(idKey)), []byte{essentialSuffix})
	if mail.IsDiscussion {
		key[len(key)-1] = discussionSuffix
	}
	blobs := blobSet{}
	record := mailRecord{
		Source: mail.Source, MessageID: mail.MessageID, Hash: mail.Hash, AuthServID: mail.AuthServID,
		Arrived: mail.Arrived, Old: mail.Old, Public: mail.Public, Content: blobs.encodeText(string(mail.Raw)),
	}
	return errors.Join(
		mails.put(tx, key, &record),
		tx.setBlobs(string(mails), key, blobs),
		tx.bucket(mailIDsBucket).Put(idKey, binary.AppendUvarint(nil, uint64(len(mail.Raw)))),
	)
}

// HasMail reports whether a case has a mail with this Message-ID.
func (tx *Tx) HasMail(caseID, messageID string) bool {
	return hasKeyWithPrefix(tx.bucket(mailIDsBucket), slices.Concat(hashKey(caseID), hashKey(messageID)))
}

func (tx *Tx) hasMails(caseID string) bool {
	return hasKeyWithPrefix(mails.getBucket(tx), hashKey(caseID))
}

// MailWindow returns a case's mail in order of arrival. Of the mail marked IsDiscussion, it returns only
// what is among the case's first edgeCount or last edgeCount mails.
func (tx *Tx) MailWindow(caseID string, edgeCount int) ([]Mail, error) {
	keys := listKeys(mails.getBucket(tx), hashKey(caseID))
	var window []Mail
	for i, key := range slices.Backward(keys) {
		if i >= edgeCount && i < len(keys)-edgeCount && key[len(key)-1] == discussionSuffix {
			continue
		}
		mail, err := tx.loadMail(key)
		if err != nil {
			return nil, err
		}
		window = append(window, mail)
	}
	return window, nil
}

// loadMail returns the mail at key, which must exist.
func (tx *Tx) loadMail(key []byte) (Mail, error) {
	record, err := mails.decode(mails.getBucket(tx).Get(key))
	if err != nil {
		return Mail{}, err
	}
	reader := blobReader{tx: tx}
	mail := record.toMail([]byte(reader.decodeText(record.Content)))
	mail.IsDiscussion = bytes.HasSuffix(key, []byte{discussionSuffix})
	return mail, reader.err
}

func (tx *Tx) moveMails(fromCaseID, toCaseID string) error {
	fromKey := hashKey(fromCaseID)
	for _, key := range listKeys(mails.getBucket(tx), fromKey) {
		mail, err := tx.loadMail(key)
		if err != nil {
			return err
		}
		err = errors.Join(
			tx.putMail(hashKey(toCaseID), &mail),
			mails.getBucket(tx).Delete(key),
			tx.setBlobs(string(mails), key, nil),
			tx.bucket(mailIDsBucket).Delete(mail.buildIDKey(fromKey)),
		)
		if err != nil {
			return err
		}
	}
	return nil
}
