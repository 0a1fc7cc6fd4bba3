package githubtest

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	gh "github.com/google/go-github/v60/github"
)

// Delivery is one webhook event. Sending it again is a redelivery.
type Delivery struct {
	GUID, Type string
	Body       []byte
}

type payload struct {
	Action      string           `json:"action"`
	Number      int              `json:"number,omitempty"`
	Issue       *wireIssue       `json:"issue,omitempty"`
	PullRequest *wireIssue       `json:"pull_request,omitempty"`
	Comment     *gh.IssueComment `json:"comment,omitempty"`
	Repository  repository       `json:"repository"`
	Sender      *gh.User         `json:"sender"`
}

// NewIssueEvent returns the event for an action, such as "opened", by the author of
// the issue or pull request with an id.
func (s *Server) NewIssueEvent(id, action string) Delivery {
	return s.buildDelivery(id, func(issue *Issue, p *payload) string {
		p.Action, p.Sender = action, newUser(issue.Author)
		if issue.Diff == "" {
			return "issues"
		}
		p.Number, p.PullRequest, p.Issue = issue.Number, p.Issue, nil
		return "pull_request"
	})
}

// NewCommentEvent returns the event for a new comment on the issue with an id.
func (s *Server) NewCommentEvent(id string, comment Comment) Delivery {
	return s.buildDelivery(id, func(issue *Issue, p *payload) string {
		p.Action, p.Sender, p.Comment = "created", newUser(comment.Author), new(comment.toWire(issue))
		return "issue_comment"
	})
}

func (s *Server) buildDelivery(id string, fill func(*Issue, *payload) (eventType string)) Delivery {
	s.mu.Lock()
	defer s.mu.Unlock()
	issue := s.issues[strings.ToLower(id)]
	p := payload{Issue: new(issue.toWire()), Repository: newRepository(issue.Owner+"/"+issue.Repo, issue.Private)}
	eventType := fill(issue, &p)
	body, _ := json.Marshal(p) // Encoding plain data cannot fail.
	return Delivery{GUID: rand.Text(), Type: eventType, Body: body}
}

// Header returns the delivery's HTTP header, signed with secret.
func (d Delivery) Header(secret string) http.Header {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(d.Body)
	return http.Header{
		"Content-Type":        {"application/json"},
		"X-Github-Delivery":   {d.GUID},
		"X-Github-Event":      {d.Type},
		"X-Hub-Signature-256": {"sha256=" + hex.EncodeToString(mac.Sum(nil))},
	}
}

// Send posts the delivery to url, signed with WebhookSecret. Like GitHub, it makes one attempt and requires a 2xx
// response within ten seconds.
func (d Delivery) Send(ctx context.Context, url string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(d.Body))
	if err != nil {
		return err
	}
	request.Header = d.Header(WebhookSecret)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook returned status %s", response.Status)
	}
	return nil
}
