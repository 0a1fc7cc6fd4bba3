package storage

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/ingest"
)

// threadRecord and the types in it are the stored form of ingest.Thread. Their JSON keys are those of formats 1 and 2.
type threadRecord struct {
	ID        string          `json:"ID"`
	Title     string          `json:"Title,omitempty"`
	URL       string          `json:"URL,omitempty"`
	Relayed   bool            `json:"Relayed,omitempty"`
	Aliases   []string        `json:"Aliases,omitempty"`
	SeriesKey string          `json:"SeriesKey,omitempty"`
	Messages  []messageRecord `json:"Messages"`
}

type messageRecord struct {
	ID          string             `json:"ID"`
	Thread      string             `json:"Thread,omitempty"`
	References  []string           `json:"References,omitempty"`
	Subject     string             `json:"Subject,omitempty"`
	Author      authorRecord       `json:"Author,omitzero"`
	Date        time.Time          `json:"Date,omitzero"`
	Public      bool               `json:"Public,omitempty"`
	Text        textRecord         `json:"Text,omitzero"`
	Quoted      textRecord         `json:"Quoted,omitzero"`
	Comment     string             `json:"Comment,omitempty"`
	Series      seriesRecord       `json:"Series,omitzero"`
	Superseded  bool               `json:"Superseded,omitempty"`
	Fields      fieldsRecord       `json:"Fields,omitzero"`
	Patches     []patchRecord      `json:"Patches,omitempty"`
	Attachments []attachmentRecord `json:"Attachments,omitempty"`
	Unread      []unreadRecord     `json:"Unread,omitempty"`
	Repairs     []string           `json:"Repairs,omitempty"`
}

type authorRecord struct {
	Name    string `json:"Name,omitempty"`
	Address string `json:"Address,omitempty"`
}

type seriesRecord struct {
	Version int `json:"Version"`
	Index   int `json:"Index"`
	Total   int `json:"Total"`
}

type fieldsRecord struct {
	Product     string   `json:"Product,omitempty"`
	Component   string   `json:"Component,omitempty"`
	Version     string   `json:"Version,omitempty"`
	Target      string   `json:"Target,omitempty"`
	Host        string   `json:"Host,omitempty"`
	Keywords    []string `json:"Keywords,omitempty"`
	KnownToFail []string `json:"KnownToFail,omitempty"`
}

type patchRecord struct {
	Subject     string         `json:"Subject,omitempty"`
	Description textRecord     `json:"Description,omitzero"`
	Changes     []changeRecord `json:"Changes,omitempty"`
	Quoted      bool           `json:"Quoted,omitempty"`
}

type changeRecord struct {
	Path    string     `json:"Path"`
	Content textRecord `json:"Content,omitzero"`
	Diff    textRecord `json:"Diff,omitzero"`
}

type attachmentRecord struct {
	Name    string     `json:"Name"`
	Content textRecord `json:"Content"`
	Command string     `json:"Command,omitempty"`
	Version string     `json:"Version,omitempty"`
	Pane    paneRecord `json:"pane,omitzero"`
}

type paneRecord struct {
	Host         string            `json:"host,omitempty"`
	CompilerID   string            `json:"compiler_id,omitempty"`
	Options      string            `json:"options,omitempty"`
	Architecture string            `json:"architecture,omitempty"`
	Executes     bool              `json:"executes,omitempty"`
	Status       ingest.PaneStatus `json:"status,omitempty"`
}

type unreadRecord struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
	Detail string `json:"detail,omitempty"`
}

// UnmarshalJSON also accepts the strings "NAME" and "NAME (DETAIL)" of formats 1 and 2.
func (u *unreadRecord) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte(`"`)) {
		type plainRecord unreadRecord
		return json.Unmarshal(data, (*plainRecord)(u))
	}
	var stored string
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*u = unreadRecord{Name: stored, Reason: string(ingest.LinkNotFetched)}
	if name, detail, hasDetail := strings.Cut(stored, " ("); hasDetail {
		*u = unreadRecord{Name: name, Reason: string(ingest.ReadFailed), Detail: strings.TrimSuffix(detail, ")")}
	}
	return nil
}

func (s blobSet) encodeThread(t *ingest.Thread) *threadRecord {
	return &threadRecord{
		ID: t.ID, Title: t.Title, URL: t.URL, Relayed: t.Relayed, Aliases: t.Aliases, SeriesKey: t.SeriesKey,
		Messages: mapSlice(t.Messages, s.encodeMessage),
	}
}

func (r *blobReader) decodeThread(t *threadRecord) *ingest.Thread {
	return &ingest.Thread{
		ID: t.ID, Title: t.Title, URL: t.URL, Relayed: t.Relayed, Aliases: t.Aliases, SeriesKey: t.SeriesKey,
		Messages: mapSlice(t.Messages, r.decodeMessage),
	}
}

func (s blobSet) encodeMessage(m ingest.Message) messageRecord {
	return messageRecord{
		ID: m.ID, Thread: m.Thread, References: m.References, Subject: m.Subject, Date: m.Date, Public: m.Public,
		Comment: m.Comment, Superseded: m.Superseded, Repairs: m.Repairs,
		Text: s.encodeText(m.Text), Quoted: s.encodeText(m.Quoted),
		Author: authorRecord{Name: m.Author.Name, Address: m.Author.Address},
		Series: seriesRecord{Version: m.Series.Version, Index: m.Series.Index, Total: m.Series.Total},
		Fields: fieldsRecord{
			Product: m.Fields.Product, Component: m.Fields.Component, Version: m.Fields.Version, Target: m.Fields.Target,
			Host: m.Fields.Host, Keywords: m.Fields.Keywords, KnownToFail: m.Fields.KnownToFail,
		},
		Patches: mapSlice(m.Patches, s.encodePatch),
		Attachments: mapSlice(m.Attachments, func(a ingest.Attachment) attachmentRecord {
			return attachmentRecord{
				Name: a.Name, Content: s.encodeText(a.Content), Command: a.Command, Version: a.Version, Pane: paneRecord(a.Pane),
			}
		}),
		Unread: mapSlice(m.Unread, func(u ingest.Unread) unreadRecord {
			return unreadRecord{Name: u.Name, Reason: string(u.Reason), Detail: u.Detail}
		}),
	}
}

func (r *blobReader) decodeMessage(m messageRecord) ingest.Message {
	return ingest.Message{
		ID: m.ID, Thread: m.Thread, References: m.References, Subject: m.Subject, Date: m.Date, Public: m.Public,
		Comment: m.Comment, Superseded: m.Superseded, Repairs: m.Repairs,
		Text: r.decodeText(m.Text), Quoted: r.decodeText(m.Quoted),
		Author: ingest.Author{Name: m.Author.Name, Address: m.Author.Address},
		Series: ingest.Series{Version: m.Series.Version, Index: m.Series.Index, Total: m.Series.Total},
		Fields: ingest.Fields{
			Product: m.Fields.Product, Component: m.Fields.Component, Version: m.Fields.Version, Target: m.Fields.Target,
			Host: m.Fields.Host, Keywords: m.Fields.Keywords, KnownToFail: m.Fields.KnownToFail,
		},
		Patches: mapSlice(m.Patches, r.decodePatch),
		Attachments: mapSlice(m.Attachments, func(a attachmentRecord) ingest.Attachment {
			return ingest.Attachment{
				Name: a.Name, Content: r.decodeText(a.Content), Command: a.Command, Version: a.Version, Pane: ingest.Pane(a.Pane),
			}
		}),
		Unread: mapSlice(m.Unread, func(u unreadRecord) ingest.Unread {
			return ingest.Unread{Name: u.Name, Reason: ingest.UnreadReason(u.Reason), Detail: u.Detail}
		}),
	}
}

func (s blobSet) encodePatch(p ingest.Patch) patchRecord {
	return patchRecord{
		Subject: p.Subject, Description: s.encodeText(p.Description), Quoted: p.Quoted,
		Changes: mapSlice(p.Changes, func(c ingest.Change) changeRecord {
			return changeRecord{Path: c.Path, Content: s.encodeText(c.Content), Diff: s.encodeText(c.Diff)}
		}),
	}
}

func (r *blobReader) decodePatch(p patchRecord) ingest.Patch {
	return ingest.Patch{
		Subject: p.Subject, Description: r.decodeText(p.Description), Quoted: p.Quoted,
		Changes: mapSlice(p.Changes, func(c changeRecord) ingest.Change {
			return ingest.Change{Path: c.Path, Content: r.decodeText(c.Content), Diff: r.decodeText(c.Diff)}
		}),
	}
}
