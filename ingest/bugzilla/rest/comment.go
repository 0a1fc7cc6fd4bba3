package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/backend-triage/triagebot/ingest/remote"
)

// Signature is the last line of each of the bot's comments. Bugzilla has no hidden markup for a marker.
const Signature = "(This comment was written automatically by triagebot.)"

const maxCommentLength = 65_535

type wireComment struct {
	ID            int64
	Count         int
	Text, Creator string
	Created       time.Time `json:"creation_time"`
	Private       wireBool  `json:"is_private"`
	Attachment    int       `json:"attachment_id"`
}

func (c *Client) fetchComments(ctx context.Context, number int) ([]wireComment, error) {
	type list struct{ Comments []wireComment }
	result, err := getJSON[struct{ Bugs map[int]list }](ctx, c, formatBugPath(number)+"/comment", url.Values{})
	if _, ok := result.Bugs[number]; err == nil && !ok {
		// Treating this as a bug without comments could cause a duplicate post.
		return nil, fmt.Errorf("the response from Bugzilla lacks the comments of bug %d", number)
	}
	return result.Bugs[number].Comments, err
}

// isSigned reports whether comment ends with Signature. A reply that quotes the bot does not, and a forged signature
// hides only the forger's own comment.
func isSigned(comment string) bool {
	return strings.HasSuffix(strings.TrimSpace(comment), "\n"+Signature)
}

// appendSignature appends Signature to body, and escapes characters above U+FFFF, which sites on MySQL would rewrite.
func appendSignature(body string) string {
	var comment strings.Builder
	for _, r := range strings.TrimSpace(body) {
		if r > 0xFFFF {
			fmt.Fprintf(&comment, "%U", r)
		} else {
			comment.WriteRune(r)
		}
	}
	return comment.String() + "\n\n" + Signature
}

// PostComment adds body, with Signature, as a comment and returns its id. Bugzilla has no
// check for duplicates: after an uncertain error, call FindComment before trying again.
func (c *Client) PostComment(ctx context.Context, number int, body string) (id int64, err error) {
	comment := appendSignature(body)
	if c.opts.Key == "" {
		return 0, remote.MarkPermanent(errors.New("posting to Bugzilla needs an API key"))
	}
	if length := utf8.RuneCountInString(comment); length > maxCommentLength {
		return 0, remote.MarkPermanent(fmt.Errorf("the comment has %d characters, and Bugzilla takes %d", length, maxCommentLength))
	}
	request, _ := json.Marshal(map[string]string{"comment": comment, "api_key": c.opts.Key}) // Encoding strings cannot fail.
	result, err := sendRequest[struct{ ID int64 }](ctx, c, http.MethodPost, formatBugPath(number)+"/comment", request)
	if err == nil && result.ID == 0 {
		err = remote.ClassifyTransportError(http.MethodPost, errors.New("the response from Bugzilla has no comment id"))
	}
	return result.ID, err
}

// FindComment searches for the comment that posting body would have created. It ignores comment IDs up to afterID,
// which should be the ID of the bot's previous comment on the bug, or 0.
func (c *Client) FindComment(ctx context.Context, number int, body string, afterID int64) (id int64, found bool, err error) {
	comments, err := c.fetchComments(ctx, number)
	expected := normalizeComment(appendSignature(body))
	for _, comment := range comments {
		isOwnComment := c.opts.Login == "" || strings.EqualFold(comment.Creator, c.opts.Login)
		if isOwnComment && comment.ID > afterID && normalizeComment(comment.Text) == expected {
			return comment.ID, true, nil
		}
	}
	return 0, false, err
}

// normalizeComment removes white space and control characters, which Bugzilla may change when it stores a comment.
func normalizeComment(comment string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.IsControl(r) {
			return -1
		}
		return r
	}, comment)
}
