package github

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	gh "github.com/google/go-github/v60/github"
)

// AddLabels adds the labels that exist in the repository and were never removed from the issue, and returns them. It is
// idempotent.
func (c *Client) AddLabels(ctx context.Context, ref IssueRef, labels []string) ([]string, error) {
	if len(labels) == 0 {
		return nil, nil
	}
	issue, ref, err := c.fetchIssue(ctx, ref)
	if err == nil {
		labels, err = c.filterAddableLabels(ctx, ref, listLabelNames(issue.Labels), labels)
	}
	if err != nil || len(labels) == 0 {
		return nil, classifyError(http.MethodGet, err)
	}
	err = c.writeLimiter.runWrite(ctx, func() error {
		// go-github sends a bare array, which GitHub's schema does not list.
		request, err := c.api.NewRequest(http.MethodPost, ref.apiPath()+"/labels", map[string][]string{"labels": labels})
		if err == nil {
			_, err = c.api.Do(ctx, request, nil)
		}
		return err
	})
	if err != nil {
		return nil, classifyError(http.MethodPost, err)
	}
	return labels, nil
}

// filterAddableLabels returns the requested labels that may be added, in the repository's letter case.
func (c *Client) filterAddableLabels(ctx context.Context, ref IssueRef, existing, requested []string) ([]string, error) {
	var labels []string
	for _, name := range requested {
		if name == "" || hasLabel(existing, name) || hasLabel(labels, name) {
			continue
		}
		// Adding an unknown label would create it. go-github does not escape the name.
		label, _, err := c.api.Issues.GetLabel(ctx, ref.Owner, ref.Repo, url.PathEscape(name))
		if err == nil {
			labels = append(labels, label.GetName())
		} else if getStatusCode(err) != http.StatusNotFound {
			return nil, err
		}
	}
	if len(labels) == 0 {
		return nil, nil
	}
	events, err := fetchAllPages(func(page gh.ListOptions) ([]*gh.IssueEvent, *gh.Response, error) {
		return c.api.Issues.ListIssueEvents(ctx, ref.Owner, ref.Repo, ref.Number, &page)
	})
	var removed []string
	for _, event := range events {
		// The bot never removes a label, so a person or their automation did.
		if event.GetEvent() == "unlabeled" {
			removed = append(removed, event.GetLabel().GetName())
		}
	}
	return slices.DeleteFunc(labels, func(name string) bool { return hasLabel(removed, name) }), err
}

func hasLabel(labels []string, name string) bool {
	return slices.ContainsFunc(labels, func(label string) bool { return strings.EqualFold(label, name) })
}

func listLabelNames(labels []*gh.Label) []string {
	var names []string
	for _, label := range labels {
		names = append(names, label.GetName())
	}
	return names
}
