package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	gh "github.com/google/go-github/v60/github"

	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/ingest/text"
)

// Marker is the prefix of each of the bot's comments. GitHub does not render it.
const Marker = "<!-- triagebot -->"

// maxCommentBytes stays under GitHub's 65,536 characters however they are counted.
const maxCommentBytes = 65_000

// HasMarker reports whether body starts with Marker. A reply that quotes the bot does not.
func HasMarker(body string) bool {
	return strings.HasPrefix(body, Marker)
}

// Comment is one of the bot's comments.
type Comment struct {
	ID  int64
	URL string
	// Body is the text after Marker.
	Body string
}

// HasBody reports whether the comment's text equals body after normalization.
func (c Comment) HasBody(body string) bool {
	return c.Body == normalizeBody(body)
}

func normalizeBody(body string) string {
	return strings.TrimSpace(text.Normalize(body))
}

func convertComment(comment *gh.IssueComment) Comment {
	return Comment{ID: comment.GetID(), URL: comment.GetHTMLURL(), Body: normalizeBody(strings.TrimPrefix(comment.GetBody(), Marker))}
}

// FindComment returns the bot's comment on an issue. It ignores Marker in another account's comment.
func (c *Client) FindComment(ctx context.Context, ref IssueRef) (comment Comment, found bool, err error) {
	login, err := c.Login(ctx)
	if err != nil {
		return Comment{}, false, err
	}
	comments, err := c.fetchComments(ctx, ref)
	for _, comment := range comments {
		author := comment.GetUser()
		// An empty login means an installation token, which always writes as a bot account.
		isOwnComment := login == "" && author.GetType() == botType || login != "" && strings.EqualFold(author.GetLogin(), login)
		if isOwnComment && HasMarker(comment.GetBody()) {
			return convertComment(comment), true, nil
		}
	}
	return Comment{}, false, classifyError(http.MethodGet, err)
}

// CreateComment posts body, prefixed with Marker. After an uncertain error, call FindComment before retrying.
func (c *Client) CreateComment(ctx context.Context, ref IssueRef, body string) (Comment, error) {
	create := func(ref IssueRef, comment *gh.IssueComment) (*gh.IssueComment, *gh.Response, error) {
		return c.api.Issues.CreateComment(ctx, ref.Owner, ref.Repo, ref.Number, comment)
	}
	return c.writeComment(ctx, ref, body, http.StatusCreated, create)
}

// EditComment replaces the text of the comment with an id, and is safe to repeat.
// If a person has deleted the comment, the error wraps remote.ErrGone.
func (c *Client) EditComment(ctx context.Context, ref IssueRef, id int64, body string) (Comment, error) {
	edit := func(ref IssueRef, comment *gh.IssueComment) (*gh.IssueComment, *gh.Response, error) {
		return c.api.Issues.EditComment(ctx, ref.Owner, ref.Repo, id, comment)
	}
	return c.writeComment(ctx, ref, body, http.StatusOK, edit)
}

type commentWriter func(IssueRef, *gh.IssueComment) (*gh.IssueComment, *gh.Response, error)

func (c *Client) writeComment(ctx context.Context, ref IssueRef, body string, expectedStatus int, send commentWriter) (Comment, error) {
	body, err := c.buildCommentBody(body)
	if err != nil {
		return Comment{}, err
	}
	var written *gh.IssueComment
	write := func() (err error) {
		var response *gh.Response
		written, response, err = send(ref, &gh.IssueComment{Body: &body})
		if err == nil && (response.StatusCode != expectedStatus || written.GetID() == 0) {
			return fmt.Errorf("GitHub returned status %d, expected status %d and a comment", response.StatusCode, expectedStatus)
		}
		return err
	}
	err = c.writeLimiter.runWrite(ctx, write)
	if code := getStatusCode(err); code == http.StatusMovedPermanently || code == http.StatusTemporaryRedirect {
		// Writes do not follow redirects, so fetch the issue's current reference and retry there.
		_, currentRef, fetchErr := c.fetchIssue(ctx, ref)
		if fetchErr != nil {
			return Comment{}, classifyError(http.MethodGet, fetchErr)
		}
		if currentRef != ref {
			ref = currentRef
			err = c.writeLimiter.runWrite(ctx, write)
		}
	}
	if err != nil {
		return Comment{}, classifyError(http.MethodPost, err)
	}
	return convertComment(written), nil
}

// buildCommentBody returns body prefixed with Marker, or an error if the client cannot post it.
func (c *Client) buildCommentBody(body string) (string, error) {
	body = Marker + "\n\n" + strings.TrimSpace(body)
	switch {
	case !c.hasToken:
		return "", remote.MarkPermanent(errors.New("posting to GitHub needs a token"))
	case len(body) > maxCommentBytes:
		return "", remote.MarkPermanent(fmt.Errorf("the comment has %d bytes, and GitHub takes %d", len(body), maxCommentBytes))
	}
	return body, nil
}

// UpsertComment sets the bot's single comment on an issue to body, and returns its URL. It edits an existing comment,
// and writes nothing if the text is unchanged. It reads before it writes, so a retry after any error is safe.
func (c *Client) UpsertComment(ctx context.Context, ref IssueRef, body string) (url string, err error) {
	if _, err := c.buildCommentBody(body); err != nil {
		return "", err
	}
	c.upsertMutex.Lock()
	defer c.upsertMutex.Unlock()
	comment, found, err := c.FindComment(ctx, ref)
	switch {
	case err != nil || found && comment.HasBody(body):
		return comment.URL, err
	case found:
		comment, err = c.EditComment(ctx, ref, comment.ID, body)
	default:
		comment, err = c.CreateComment(ctx, ref, body)
	}
	if class, _ := remote.Classify(err); class == remote.Uncertain {
		if comment, found, _ := c.FindComment(ctx, ref); found && comment.HasBody(body) {
			return comment.URL, nil
		}
	}
	return comment.URL, err
}
