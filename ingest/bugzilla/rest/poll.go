package rest

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strconv"
	"time"

	"github.com/backend-triage/triagebot/ingest/remote"
)

const (
	pageSize = 500
	// daylightSavingOverlap covers the hour that repeats when daylight saving time ends. Bugzilla stores and
	// compares local times, so a later change in that hour can sort before an earlier one. It is two hours
	// because db_time is also one hour ahead during the first pass.
	daylightSavingOverlap = 2*time.Hour + remote.DefaultOverlap
)

// ListChanged returns the product's bugs that changed after a cursor, and the next cursor.
func (c *Client) ListChanged(ctx context.Context, cursor remote.Cursor) ([]remote.Change, remote.Cursor, error) {
	return c.listChanges(ctx, false, cursor, daylightSavingOverlap)
}

// ListOpen is like [Client.ListChanged], but lists only bugs without a resolution.
func (c *Client) ListOpen(ctx context.Context, cursor remote.Cursor) ([]remote.Change, remote.Cursor, error) {
	return c.listChanges(ctx, true, cursor, remote.DefaultOverlap)
}

// HasBugs reports whether the product has any bug. A search for a misspelt product returns no bugs and no error.
func (c *Client) HasBugs(ctx context.Context) (bool, error) {
	result, err := getJSON[bugList](ctx, c, "bug", url.Values{"product": {c.opts.Product}, "limit": {"1"}, "include_fields": {"id"}})
	return len(result.Bugs) > 0, err
}

// readClocks prefers the database's clock, which sets the timestamps. On SQLite db_time is null for a caller without a key.
func (c *Client) readClocks(ctx context.Context) (remote.Clocks, error) {
	response, err := getJSON[struct {
		DatabaseTime time.Time `json:"db_time"`
		WebTime      time.Time `json:"web_time"`
	}](ctx, c, "time", url.Values{})
	clocks := remote.Clocks{Tracker: cmp.Or(response.DatabaseTime, response.WebTime), Local: time.Now()}
	if err == nil && clocks.Tracker.IsZero() {
		err = errors.New("the Bugzilla response to GET time has neither db_time nor web_time")
	}
	return clocks, err
}

func (c *Client) listChanges(
	ctx context.Context, onlyOpen bool, cursor remote.Cursor, overlap time.Duration,
) ([]remote.Change, remote.Cursor, error) {
	clocks, err := c.readClocks(ctx)
	if err != nil {
		return nil, cursor, err
	}
	return cursor.Advance(clocks, overlap, func(since time.Time, offset int) (remote.Page, error) {
		query := url.Values{
			"last_change_time": {since.UTC().Format(time.RFC3339)}, "order": {"changeddate,bug_id"},
			"limit": {strconv.Itoa(pageSize)}, "offset": {strconv.Itoa(offset)},
			"include_fields": {"id,creation_time,last_change_time"},
		}
		if onlyOpen {
			query.Set("resolution", "---")
		}
		if c.opts.Product != "" {
			query.Set("product", c.opts.Product)
		}
		result, err := getJSON[bugList](ctx, c, "bug", query)
		// A short page may not be the last, because a site can silently cap results below pageSize.
		page := remote.Page{HasMore: true}
		for _, bug := range result.Bugs {
			page.Changes = append(page.Changes, remote.Change{Number: bug.ID, Created: bug.Created, Updated: bug.Updated})
		}
		return page, err
	})
}
