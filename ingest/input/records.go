package input

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/github"
	"github.com/backend-triage/triagebot/ingest/report"
	"github.com/backend-triage/triagebot/ingest/text"
)

// record is a line of JSON Lines, or an issue as "gh issue list --json" prints it.
type record struct {
	post
	Number   json.RawMessage `json:"number"`
	Title    string          `json:"title"`
	URL      string          `json:"url"`
	Comments comments        `json:"comments"`
}

// post holds the fields that an issue and a comment share. The raw fields accept any JSON type, because exporters
// differ.
type post struct {
	ID        json.RawMessage `json:"id"`
	Body      string          `json:"body"`
	Author    json.RawMessage `json:"author"`
	CreatedAt json.RawMessage `json:"createdAt"`
}

// comments accepts a list of objects or of strings, and ignores GitHub's bare count.
type comments []post

func (c *comments) UnmarshalJSON(data []byte) error {
	var items []json.RawMessage
	if bytes.HasPrefix(data, []byte("[")) {
		if err := json.Unmarshal(data, &items); err != nil {
			return err
		}
	}
	for _, item := range items {
		var comment post
		if json.Unmarshal(item, &comment.Body) != nil {
			if err := json.Unmarshal(item, &comment); err != nil {
				return err
			}
		}
		*c = append(*c, comment)
	}
	return nil
}

// isJSON distinguishes JSON records from a report that starts with "[AArch64]" or a brace.
func isJSON(head []byte) bool {
	compact := bytes.Join(bytes.Fields(head[:min(len(head), 256)]), nil)
	return text.HasPrefix(string(compact), `{"`, `[{"`, `[[{"`, "[][", "[]{", "[[]") || string(compact) == "[]"
}

func hasRecordKeys(head []byte) bool {
	return bytes.Contains(head, []byte(`"title":`)) && bytes.Contains(head, []byte(`"body":`))
}

func (r *inputReader) readRecords(name string, c peekedStream) error {
	firstLine, _, _ := bytes.Cut(bytes.TrimSpace(c.head), []byte("\n"))
	input := bufio.NewReader(c.reader)
	if firstLine[0] == '[' || string(bytes.TrimSpace(firstLine)) == "{" {
		return r.readRecordStream(name, name, input)
	}
	// Each line of JSON Lines is parsed separately, so that an invalid record does not affect the next.
	var line []byte
	for lineNumber := 1; !r.stopped; lineNumber++ {
		var err error
		line, err = readLine(input, line)
		location := fmt.Sprintf("%s:%d", name, lineNumber)
		data := bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, errTooLarge):
			r.reportError(location, err)
		case err != nil:
			return err
		case len(data) == 0 || string(data) == "```" || string(data) == "[]":
		case bytes.HasPrefix(data, []byte("[{")):
			r.reportError(location, r.readRecordStream(name, location, bufio.NewReader(bytes.NewReader(data))))
		default:
			r.reportError(location, r.readRecord(name, data))
		}
	}
	return nil
}

// readRecordStream reads any sequence of arrays and objects, which may span lines. Errors are prefixed with location.
func (r *inputReader) readRecordStream(name, location string, input *bufio.Reader) error {
	scanner := recordScanner{input: input}
	for number := 1; !r.stopped; number++ {
		data, err := scanner.readRecord()
		switch {
		case errors.Is(err, io.EOF) && number == 1:
			return errEmpty
		case errors.Is(err, io.EOF):
			return nil
		case err == nil:
			err = r.readRecord(name, data)
		case !errors.Is(err, errTooLarge):
			return fmt.Errorf("after record %d: %w", number-1, err)
		}
		r.reportError(fmt.Sprintf("%s: record %d", location, number), err)
	}
	return nil
}

func (r *inputReader) readRecord(name string, data []byte) error {
	// encoding/json would silently replace invalid bytes with U+FFFD.
	if err := text.ValidateUTF8(data); err != nil {
		return fmt.Errorf("%w; save the file as UTF-8", err)
	}
	if r.options.Record != nil {
		return r.options.Record(data)
	}
	var rec record
	if err := json.Unmarshal(data, &rec); err != nil {
		if typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(strings.TrimPrefix(typeErr.Field, "post."), "a record"), typeErr.Value)
		}
		return fmt.Errorf("invalid JSON: %w", err)
	}
	if strings.TrimSpace(rec.Title+rec.Body) == "" {
		return errors.New(`the record has neither "title" nor "body"`)
	}
	first := rec.toMessage(rec.Title)
	first.ID = rec.computeID(name)
	thread := ingest.Thread{ID: first.ID, Title: first.Subject, URL: rec.URL, Messages: []ingest.Message{first}}
	for i, comment := range rec.Comments {
		if !github.HasMarker(comment.Body) {
			m := comment.toMessage("")
			m.ID, m.References = fmt.Sprintf("%s/comment-%d", first.ID, i+1), []string{first.ID}
			thread.Messages = append(thread.Messages, m)
		}
	}
	r.emit(thread, nil)
	return nil
}

func (rec *record) computeID(name string) string {
	id, number := parseScalar(rec.ID), parseScalar(rec.Number)
	// If "number" is present, "id" is GitHub's opaque node ID.
	if ref, ok := github.ParseURL(rec.URL); ok && (number != "" || id == "") {
		return ref.String()
	}
	if id != "" {
		return id
	}
	if number != "" {
		name = "issue-" + number
	}
	return computeLocalID(name, rec.Title+"\n"+rec.Body)
}

func (p *post) toMessage(title string) ingest.Message {
	m := report.ParseMessage(title, p.Body)
	var author struct{ Login, Name string }
	if json.Unmarshal(p.Author, &author) != nil {
		author.Login = parseScalar(p.Author)
	}
	m.Author = ingest.Author{Name: author.Name, Address: author.Login}
	for _, layout := range [...]string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if date, err := time.Parse(layout, strings.Replace(parseScalar(p.CreatedAt), " ", "T", 1)); err == nil {
			m.Date = date.UTC()
		}
	}
	return m
}

// parseScalar returns a JSON string or number as text, and "" for any other type.
func parseScalar(raw json.RawMessage) string {
	var s string
	if json.Unmarshal(raw, &s) == nil {
		return s
	}
	var number json.Number
	_ = json.Unmarshal(raw, &number)
	return number.String()
}
