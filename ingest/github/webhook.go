package github

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	gh "github.com/google/go-github/v60/github"
)

// maxDeliveryBytes exceeds GitHub's payload limit of 25 MB.
const maxDeliveryBytes = 25 << 20

// ErrSignature is the error for a delivery that GitHub did not sign with our secret.
var ErrSignature = errors.New("the delivery's X-Hub-Signature-256 is missing or wrong")

// Event is a webhook delivery. Deliveries can be late, duplicated or out of order, so it only identifies the issue to
// read.
type Event struct {
	// Delivery is a GUID, which a redelivery keeps.
	Delivery string
	// Ref is zero for an event about no issue, such as "ping". Acknowledge those too.
	Ref IssueRef
	// HasMarker is true for an event about a comment that starts with Marker.
	HasMarker bool
}

// Webhook verifies and reads deliveries.
type Webhook struct{ secret []byte }

// NewWebhook returns an error for an empty secret, with which anyone could sign a delivery.
func NewWebhook(secret string) (*Webhook, error) {
	if strings.TrimSpace(secret) == "" {
		return nil, errors.New("the webhook secret is empty")
	}
	return &Webhook{secret: []byte(secret)}, nil
}

// Read verifies a delivery and returns its event. Respond to ErrSignature with 401, and to any other error with 400.
func (w *Webhook) Read(r *http.Request) (Event, error) {
	// go-github would also accept a SHA-1 signature.
	signature := r.Header.Get(gh.SHA256SignatureHeader)
	if !strings.HasPrefix(signature, "sha256=") {
		return Event{}, ErrSignature
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxDeliveryBytes))
	if err != nil {
		return Event{}, fmt.Errorf("reading the delivery: %w", err)
	}
	if gh.ValidateSignature(signature, body, w.secret) != nil {
		return Event{}, ErrSignature
	}
	event, kind := Event{Delivery: gh.DeliveryID(r)}, gh.WebHookType(r)
	if event.Delivery == "" {
		return Event{}, errors.New("the delivery has no X-GitHub-Delivery")
	}
	if kind != "issues" && kind != "issue_comment" && kind != "pull_request" {
		return event, nil
	}
	// A repository webhook sends a form-encoded payload by default.
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		form, _ := url.ParseQuery(string(body)) // An invalid form fails JSON decoding below.
		body = []byte(form.Get("payload"))
	}
	return event.decodePayload(body)
}

// decodePayload returns e with the fields from the JSON payload in body. go-github's event types fail to decode a repository
// with a multi-select custom property.
func (e Event) decodePayload(body []byte) (Event, error) {
	var payload struct {
		Number     int
		Issue      struct{ Number int }
		Comment    struct{ Body string }
		Repository struct {
			FullName string `json:"full_name"`
		}
	}
	if err := json.Unmarshal(body, &payload); err != nil {
		return Event{}, fmt.Errorf("reading the event: %w", err)
	}
	repository, ok := ParseRepository(payload.Repository.FullName)
	e.Ref = repository.Issue(max(payload.Number, payload.Issue.Number))
	if !ok || e.Ref.Number <= 0 {
		return Event{}, errors.New("the event has no valid repository name and issue number")
	}
	e.HasMarker = HasMarker(payload.Comment.Body)
	return e, nil
}
