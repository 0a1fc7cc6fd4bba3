package github

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	gh "github.com/google/go-github/v60/github"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/remote"
)

// maxAnnotationCount is GitHub's limit for one request.
const maxAnnotationCount = 50

// CreateCheckRuns adds a completed check run for each of statuses to the head commit of a pull request. It is idempotent.
// It does nothing if GitHub refuses the account: only an App with the permission Checks write may create check runs.
func (c *Client) CreateCheckRuns(ctx context.Context, ref IssueRef, statuses []remote.CheckStatus) error {
	if len(statuses) == 0 {
		return nil
	}
	// go-github's PullRequest embeds the repository, which it cannot always decode.
	var pullRequest struct {
		Head struct {
			SHA string `json:"sha"`
		} `json:"head"`
	}
	_, err := getJSON(ctx, c.api, fmt.Sprintf("%s/pulls/%d", ref.Repository().apiPath(), ref.Number), &pullRequest)
	for _, status := range statuses {
		if err == nil {
			err = c.createCheckRun(ctx, ref, newCheckRun(pullRequest.Head.SHA, status))
		}
	}
	// An issue that holds a diff is not a pull request.
	if code := getStatusCode(err); code == http.StatusForbidden || code == http.StatusNotFound {
		return nil
	}
	return classifyError(http.MethodPost, err)
}

func (c *Client) createCheckRun(ctx context.Context, ref IssueRef, run gh.CreateCheckRunOptions) error {
	filter := gh.ListCheckRunsOptions{CheckName: &run.Name}
	latest, _, err := c.api.Checks.ListCheckRunsForRef(ctx, ref.Owner, ref.Repo, run.HeadSHA, &filter)
	isSame := func(other *gh.CheckRun) bool { return other.GetExternalID() == *run.ExternalID }
	if err != nil || slices.ContainsFunc(latest.CheckRuns, isSame) {
		return err
	}
	return c.writeLimiter.runWrite(ctx, func() error {
		_, _, err := c.api.Checks.CreateCheckRun(ctx, ref.Owner, ref.Repo, run)
		return err
	})
}

func newCheckRun(commit string, status remote.CheckStatus) gh.CreateCheckRunOptions {
	conclusion, level := "success", "warning"
	switch status.Outcome {
	case remote.Failure:
		conclusion, level = "failure", "failure"
	case remote.Warning:
		conclusion = "neutral"
	case remote.Success:
	}
	output := gh.CheckRunOutput{Title: &status.Title, Summary: &status.Markdown}
	for _, annotation := range status.Annotations[:min(len(status.Annotations), maxAnnotationCount)] {
		output.Annotations = append(output.Annotations, &gh.CheckRunAnnotation{
			Path: &annotation.Path, StartLine: &annotation.Line, EndLine: &annotation.Line,
			AnnotationLevel: &level, Message: &annotation.Message,
		})
	}
	return gh.CreateCheckRunOptions{
		Name: status.Name, HeadSHA: commit, ExternalID: new(ingest.HashContent(fmt.Sprint(status))),
		Status: new("completed"), Conclusion: &conclusion, Output: &output,
	}
}
