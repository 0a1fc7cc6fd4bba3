package github

import (
	"context"
	"net/http"
	"slices"

	gh "github.com/google/go-github/v60/github"
)

// IsReviewed reports whether a person other than its author has reviewed a pull request. Reviews are not among its comments.
func (c *Client) IsReviewed(ctx context.Context, ref IssueRef, author string) (bool, error) {
	reviews, err := fetchAllPages(func(page gh.ListOptions) ([]*gh.PullRequestReview, *gh.Response, error) {
		return c.api.PullRequests.ListReviews(ctx, ref.Owner, ref.Repo, ref.Number, &page)
	})
	return slices.ContainsFunc(reviews, func(review *gh.PullRequestReview) bool {
		return review.GetUser().GetLogin() != author && review.GetUser().GetType() != botType
	}), classifyError(http.MethodGet, err)
}
