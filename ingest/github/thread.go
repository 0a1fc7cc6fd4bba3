package github

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	gh "github.com/google/go-github/v60/github"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/diff"
	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/ingest/report"
	"github.com/backend-triage/triagebot/ingest/text"
)

// maxPages limits pagination. It exceeds GitHub's limits of 2,500 comments and 3,000 files.
const maxPages = 100

// Issue is the current state of an issue or a pull request.
type Issue struct {
	// Ref is the current reference, which differs from the requested one after a transfer or a rename.
	Ref    IssueRef
	Thread ingest.Thread
	// Posts has an entry for each of Thread.Messages, in the same order.
	Posts                  []remote.Post
	IsOpen, IsLocked       bool
	IsPullRequest, IsDraft bool
	Labels                 []string
	Updated                time.Time
}

// FetchIssue fetches an issue or a pull request with its comments, except the bot's. A pull request's diff becomes a patch
// of the first message.
func (c *Client) FetchIssue(ctx context.Context, ref IssueRef) (Issue, error) {
	issue, err := c.fetchIssueWithThread(ctx, ref)
	return issue, classifyError(http.MethodGet, err)
}

func (c *Client) fetchIssueWithThread(ctx context.Context, ref IssueRef) (Issue, error) {
	apiIssue, ref, err := c.fetchIssue(ctx, ref)
	if err != nil {
		return Issue{}, err
	}
	comments, err := c.fetchComments(ctx, ref)
	if err != nil {
		return Issue{}, err
	}
	isPublic, err := c.isPublic(ctx, ref)
	if err != nil {
		return Issue{}, err
	}
	issue := Issue{
		Ref: ref, IsOpen: apiIssue.GetState() == "open", IsLocked: apiIssue.GetLocked(), Labels: listLabelNames(apiIssue.Labels),
		IsPullRequest: apiIssue.IsPullRequest(), IsDraft: apiIssue.GetDraft(), Updated: apiIssue.GetUpdatedAt().Time,
	}
	issue.addPost(newPost(ref.String(), apiIssue.GetUser(), apiIssue.GetBody(), apiIssue.GetCreatedAt()), apiIssue.GetTitle(), isPublic)
	first := &issue.Thread.Messages[0]
	issue.Thread.ID, issue.Thread.Title, issue.Thread.URL = first.ID, first.Subject, apiIssue.GetHTMLURL()
	if issue.IsPullRequest {
		if err := c.addDiff(ctx, ref, first); err != nil {
			return Issue{}, err
		}
	}
	for _, comment := range comments {
		// A forged marker hides only the forger's own comment.
		if !HasMarker(comment.GetBody()) {
			id := fmt.Sprintf("%s/comment-%d", ref, comment.GetID())
			issue.addPost(newPost(id, comment.GetUser(), comment.GetBody(), comment.GetCreatedAt()), "", isPublic)
		}
	}
	return issue, nil
}

func newPost(id string, author *gh.User, body string, created gh.Timestamp) remote.Post {
	return remote.Post{
		ID: id, Author: author.GetLogin(), IsBot: author.GetType() == botType, Body: text.Normalize(body), Created: created.Time,
	}
}

func (i *Issue) addPost(post remote.Post, title string, public bool) {
	m := report.ParseMessage(title, post.Body)
	m.ID, m.Author.Address, m.Date, m.Public = post.ID, post.Author, post.Created, public
	if len(i.Posts) > 0 {
		m.References = []string{i.Posts[0].ID}
	}
	i.Posts, i.Thread.Messages = append(i.Posts, post), append(i.Thread.Messages, m)
}

// wireIssue ignores the embedded repository object, which go-github cannot always decode.
type wireIssue struct {
	gh.Issue
	Repository struct{} `json:"repository"`
}

// fetchIssue fetches the issue and its current reference, which differs from ref after a transfer or a rename, or in letter
// case.
func (c *Client) fetchIssue(ctx context.Context, ref IssueRef) (*gh.Issue, IssueRef, error) {
	var issue wireIssue
	_, err := getJSON(ctx, c.api, ref.apiPath(), &issue)
	if current, ok := ParseURL(issue.GetHTMLURL()); ok {
		ref = current
	}
	return &issue.Issue, ref, err
}

func (c *Client) fetchComments(ctx context.Context, ref IssueRef) ([]*gh.IssueComment, error) {
	return fetchAllPages(func(page gh.ListOptions) ([]*gh.IssueComment, *gh.Response, error) {
		return c.api.Issues.ListComments(ctx, ref.Owner, ref.Repo, ref.Number, &gh.IssueListCommentsOptions{ListOptions: page})
	})
}

func fetchAllPages[T any](list func(gh.ListOptions) ([]T, *gh.Response, error)) ([]T, error) {
	var all []T
	page := gh.ListOptions{PerPage: pageSize}
	for range maxPages {
		items, response, err := list(page)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
		page.Page = response.NextPage
		if page.Page == 0 {
			return all, nil
		}
	}
	return nil, remote.MarkPermanent(fmt.Errorf("more than %d comments, files or events", maxPages*pageSize))
}

// isPublic reports true only if GitHub returns "private": false. An enterprise's internal repositories are private.
func (c *Client) isPublic(ctx context.Context, ref IssueRef) (bool, error) {
	// go-github's Repository type fails to decode multi-select custom properties.
	repository := struct {
		Private bool `json:"private"`
	}{Private: true}
	_, err := getJSON(ctx, c.api, ref.Repository().apiPath(), &repository)
	return !repository.Private, err
}

func (c *Client) addDiff(ctx context.Context, ref IssueRef, m *ingest.Message) error {
	raw, _, err := c.api.PullRequests.GetRaw(ctx, ref.Owner, ref.Repo, ref.Number, gh.RawOptions{Type: gh.Diff})
	switch getStatusCode(err) {
	case http.StatusForbidden, // Only the diff needs the Contents permission.
		http.StatusNotAcceptable,                                       // The diff is too large.
		http.StatusUnprocessableEntity, http.StatusInternalServerError: // Generating the diff timed out.
		raw, err = c.buildDiffFromFiles(ctx, ref)
	}
	if err != nil {
		return err
	}
	// The pull request's diff replaces any diff pasted into its description.
	m.Patches = nil
	diff.Extract(m, text.Normalize(raw))
	return nil
}

// buildDiffFromFiles builds a diff from the pull request's list of files.
func (c *Client) buildDiffFromFiles(ctx context.Context, ref IssueRef) (string, error) {
	files, err := fetchAllPages(func(page gh.ListOptions) ([]*gh.CommitFile, *gh.Response, error) {
		return c.api.PullRequests.ListFiles(ctx, ref.Owner, ref.Repo, ref.Number, &page)
	})
	var raw strings.Builder
	for _, file := range files {
		// A large or binary file has no hunks, but its path must still appear in the diff.
		hunks := file.GetPatch()
		if hunks == "" {
			hunks = "@@ -1,0 +1,0 @@"
		}
		fmt.Fprintf(&raw, "--- %q\n+++ %q\n%s\n", "a/"+file.GetFilename(), "b/"+file.GetFilename(), hunks)
	}
	return raw.String(), err
}
