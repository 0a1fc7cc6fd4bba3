package rest

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/bugzilla"
	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/ingest/report"
	"github.com/backend-triage/triagebot/ingest/text"
)

// Bug is the current state of a bug.
type Bug struct {
	// Thread omits the bot's comments and all private content. It is public unless the bug is restricted.
	Thread ingest.Thread
	// Posts has an entry for each of Thread.Messages, in the same order.
	Posts   []remote.Post
	IsOpen  bool
	Updated time.Time
}

type bugList struct{ Bugs []wireBug }

type wireBug struct {
	ID                          int
	Summary, Creator            string
	Product, Component, Version string
	Keywords, Groups            []string
	Open                        wireBool  `json:"is_open"`
	Created                     time.Time `json:"creation_time"`
	Updated                     time.Time `json:"last_change_time"`
	// Only GCC's site has these.
	Target      string `json:"cf_gcctarget"`
	Host        string `json:"cf_gcchost"`
	KnownToFail string `json:"cf_known_to_fail"`
}

// wireBool is a boolean, which Bugzilla also writes as 0 or 1.
type wireBool bool

func (f *wireBool) UnmarshalJSON(data []byte) error {
	*f = wireBool(!slices.Contains([]string{"false", "0", `"0"`, "null"}, string(data)))
	return nil
}

func formatBugPath(number int) string {
	return "bug/" + strconv.Itoa(number)
}

// FetchBug fetches a bug with its comments and attachments.
func (c *Client) FetchBug(ctx context.Context, number int) (Bug, error) {
	list, err := getJSON[bugList](ctx, c, formatBugPath(number), url.Values{})
	if err != nil {
		return Bug{}, err
	}
	if len(list.Bugs) != 1 {
		return Bug{}, remote.MarkPermanent(fmt.Errorf("bug %d: %w", number, remote.ErrGone))
	}
	comments, err := c.fetchComments(ctx, number)
	if err != nil {
		return Bug{}, err
	}
	attachments, err := c.fetchAttachmentList(ctx, number)
	if err != nil {
		return Bug{}, err
	}
	bug, messageIndexes := c.buildBug(list.Bugs[0], comments, attachments)
	if err := c.downloadAttachments(ctx, bug.Thread.Messages, messageIndexes, attachments); err != nil {
		return Bug{}, err
	}
	// Visibility is checked last, so that a bug that was restricted during the download is private.
	public, err := c.isPublic(ctx, list.Bugs[0])
	if err != nil {
		return Bug{}, err
	}
	for i := range bug.Thread.Messages {
		bug.Thread.Messages[i].Public = public
	}
	return bug, nil
}

// isPublic requests the bug without the key, because a site that requires a login has private bugs without groups.
func (c *Client) isPublic(ctx context.Context, bug wireBug) (bool, error) {
	if len(bug.Groups) > 0 || c.opts.Key == "" {
		return len(bug.Groups) == 0, nil
	}
	list, err := sendRequest[bugList](ctx, c, http.MethodGet, formatBugPath(bug.ID)+"?include_fields=id", nil)
	if hasCode(err, codeHiddenBug) || hasCode(err, codeLoginNeeded) {
		return false, nil
	}
	return len(list.Bugs) == 1, err
}

// buildBug builds the Bug. It also maps each attachment ID to the index of the message that added it, or to -1 if that
// comment is omitted.
func (c *Client) buildBug(apiBug wireBug, comments []wireComment, attachments []wireAttachment) (Bug, map[int]int) {
	id := c.CaseID(apiBug.ID)
	bug := Bug{Thread: ingest.Thread{ID: id, URL: c.URL(apiBug.ID)}, IsOpen: bool(apiBug.Open), Updated: apiBug.Updated}
	// The description may be private, and the bug still needs its first message.
	bug.addPost(remote.Post{ID: id, Author: apiBug.Creator, Created: apiBug.Created}, apiBug.Summary, 0)
	messageIndexes := map[int]int{}
	for _, comment := range comments {
		// The comment that adds an attachment repeats the attachment's description.
		isForPrivateAttachment := slices.ContainsFunc(attachments, func(a wireAttachment) bool {
			return bool(a.Private) && a.ID == comment.Attachment
		})
		post := remote.Post{
			ID: fmt.Sprintf("%s/comment-%d", id, comment.ID), Author: comment.Creator, Body: text.Normalize(comment.Text),
			Created: comment.Created,
		}
		index := len(bug.Posts)
		switch {
		case bool(comment.Private) || isForPrivateAttachment || comment.Count > 0 && isSigned(comment.Text):
			index = -1
		case comment.Count == 0:
			post.ID, index, bug.Posts, bug.Thread.Messages = id, 0, nil, nil
			bug.addPost(post, apiBug.Summary, 0)
		default:
			bug.addPost(post, "", comment.Count)
		}
		if _, known := messageIndexes[comment.Attachment]; !known {
			messageIndexes[comment.Attachment] = index
		}
	}
	first := &bug.Thread.Messages[0]
	first.Fields = ingest.Fields{
		Product: apiBug.Product, Component: apiBug.Component, Version: apiBug.Version,
		Target: text.Normalize(apiBug.Target), Host: text.Normalize(apiBug.Host), Keywords: apiBug.Keywords,
		KnownToFail: bugzilla.SplitList(apiBug.KnownToFail),
	}
	bug.Thread.Title = first.Subject
	return bug, messageIndexes
}

func (b *Bug) addPost(post remote.Post, title string, commentNumber int) {
	m := report.ParseMessage(title, post.Body)
	m.ID, m.Author.Address, m.Date = post.ID, post.Author, post.Created
	if commentNumber > 0 {
		m.References, m.Comment = []string{b.Thread.ID}, strconv.Itoa(commentNumber)
	}
	b.Posts, b.Thread.Messages = append(b.Posts, post), append(b.Thread.Messages, m)
}
