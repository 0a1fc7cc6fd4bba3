package input

import (
	"context"
	"errors"
	"fmt"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/bugzilla"
	"github.com/backend-triage/triagebot/ingest/bugzilla/rest"
	"github.com/backend-triage/triagebot/ingest/github"
)

func (r *inputReader) readURL(ctx context.Context, address string) error {
	read := r.fetchGitHubIssue
	if _, _, ok := bugzilla.ParseURL(address); ok {
		read = fetchBugzillaBug
	}
	thread, err := read(ctx, address)
	if err == nil {
		r.emit(thread, nil)
	}
	return err
}

func (r *inputReader) fetchGitHubIssue(ctx context.Context, address string) (ingest.Thread, error) {
	ref, ok := github.ParseURL(address)
	if !ok {
		return ingest.Thread{}, errors.New("not the URL of a GitHub issue, a pull request or a Bugzilla bug")
	}
	// The same path on github.com is an unrelated issue.
	if r.options.GitHubAPIURL == "" && !github.IsGitHubCom(address) {
		return ingest.Thread{}, errors.New("not on github.com: set GITHUB_API_URL to its server's API")
	}
	client, err := github.New(github.Options{APIURL: r.options.GitHubAPIURL, Token: r.options.GitHubToken})
	if err != nil {
		return ingest.Thread{}, err
	}
	issue, err := client.FetchIssue(ctx, ref)
	// GitHub Actions always sets GITHUB_API_URL, so it may belong to another server.
	if err == nil && !github.IsSameServer(address, issue.Thread.URL) {
		err = fmt.Errorf("GITHUB_API_URL is for a different server, where this path is %s", quoteUnprintable(issue.Thread.URL))
	}
	return issue.Thread, err
}

// fetchBugzillaBug sends no API key, so it can fetch only public bugs.
func fetchBugzillaBug(ctx context.Context, address string) (ingest.Thread, error) {
	site, number, _ := bugzilla.ParseURL(address)
	client, err := rest.New(rest.Options{URL: site})
	if err != nil {
		return ingest.Thread{}, err
	}
	bug, err := client.FetchBug(ctx, number)
	return bug.Thread, err
}
