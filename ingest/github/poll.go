package github

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/backend-triage/triagebot/ingest/remote"
)

// ListChanged returns the issues and pull requests, open or closed, that changed after
// a cursor, and the next cursor. A new comment counts as a change.
func (c *Client) ListChanged(
	ctx context.Context, repository Repository, cursor remote.Cursor,
) ([]remote.Change, remote.Cursor, error) {
	return c.listChanges(ctx, repository, "all", cursor)
}

// ListOpen is like [Client.ListChanged], but lists only open issues and pull requests.
func (c *Client) ListOpen(
	ctx context.Context, repository Repository, cursor remote.Cursor,
) ([]remote.Change, remote.Cursor, error) {
	return c.listChanges(ctx, repository, "open", cursor)
}

func (c *Client) listChanges(
	ctx context.Context, repository Repository, state string, cursor remote.Cursor,
) ([]remote.Change, remote.Cursor, error) {
	// The first page is fetched in advance, because its Date header gives GitHub's time.
	start := cursor.Since.Truncate(time.Second)
	firstPage, date, err := c.fetchChangePage(ctx, repository, state, start, 0)
	if err != nil {
		return nil, cursor, err
	}
	return cursor.Advance(readClocks(date, firstPage), remote.DefaultOverlap, func(since time.Time, offset int) (remote.Page, error) {
		if since.Equal(start) && offset == 0 {
			return firstPage, nil
		}
		page, _, err := c.fetchChangePage(ctx, repository, state, since, offset)
		return page, err
	})
}

// readClocks accepts a Date header that is ahead of the local clock only if a timestamp in page is ahead too.
// The header may come from a proxy, whose clock has no effect on the timestamps.
func readClocks(date time.Time, page remote.Page) remote.Clocks {
	now := time.Now()
	isAhead := func(change remote.Change) bool { return change.Updated.After(now) }
	if date.After(now) && !slices.ContainsFunc(page.Changes, isAhead) {
		date = now
	}
	return remote.Clocks{Tracker: date, Local: now}
}

func (c *Client) fetchChangePage(
	ctx context.Context, repository Repository, state string, since time.Time, offset int,
) (remote.Page, time.Time, error) {
	path := repository.apiPath() + "/issues?per_page=1" // Only the Date header is needed.
	if !since.IsZero() {
		path = fmt.Sprintf("%s/issues?state=%s&sort=updated&direction=asc&since=%s&per_page=%d&page=%d",
			repository.apiPath(), state, since.UTC().Format(time.RFC3339), pageSize, 1+offset/pageSize)
	}
	var issues []struct {
		Number  int
		Created time.Time `json:"created_at"`
		Updated time.Time `json:"updated_at"`
	}
	response, err := getJSON(ctx, c.api, path, &issues)
	if err != nil {
		return remote.Page{}, time.Time{}, classifyError(http.MethodGet, err)
	}
	// response.NextPage is unusable: it is 0 when GitHub links to the next page by a cursor.
	page := remote.Page{HasMore: len(issues) == pageSize}
	for _, issue := range issues {
		page.Changes = append(page.Changes, remote.Change(issue))
	}
	return page, parseServerTime(response.Header), nil
}
