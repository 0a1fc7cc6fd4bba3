package github_test

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest/github"
	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/ingest/remote"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newApp(t *testing.T, server *githubtest.Server, id int64) *github.App {
	t.Helper()
	a, err := github.NewApp(github.AppOptions{APIURL: server.URL, ID: id, PrivateKey: githubtest.AppKey(), WriteInterval: time.Microsecond})
	requireNoError(t, err)
	return a
}

func getInstallationClient(t *testing.T, a *github.App, repository github.Repository) *github.Client {
	t.Helper()
	c, err := a.Client(t.Context(), repository)
	requireNoError(t, err)
	return c
}

func newAppClient(t *testing.T, server *githubtest.Server) *github.Client {
	t.Helper()
	return getInstallationClient(t, newApp(t, server, githubtest.AppID), issueRef.Repository())
}

func TestAppFindsOnlyItsOwnComment(t *testing.T) {
	server := startServer(t, githubtest.Issue{
		Private: true, Comments: []githubtest.Comment{{Author: "other[bot]", Body: github.Marker + " theirs"}},
	})
	c := newAppClient(t, server)
	if _, found, err := c.FindComment(t.Context(), issueRef); found || err != nil {
		t.Fatalf("got found = %v and error %v, expected another App's comment to be ignored", found, err)
	}
	created, err := c.CreateComment(t.Context(), issueRef, "first")
	requireNoError(t, err)
	_, err = c.EditComment(t.Context(), issueRef, created.ID, "second")
	requireNoError(t, err)
	comment, _, err := c.FindComment(t.Context(), issueRef)
	if err != nil || comment.ID != created.ID || !comment.HasBody("second\r\n") ||
		server.Comments(issueRef.String())[1].Author != githubtest.BotLogin {
		t.Errorf("got %+v, %v", comment, err)
	}
}

func TestTokenRefreshErrorMentionsClock(t *testing.T) {
	server := startServer(t, githubtest.Issue{})
	c := newAppClient(t, server)
	server.InjectFault(githubtest.Fault{Method: http.MethodPost, Path: "access_tokens", Status: http.StatusUnauthorized})
	_, err := c.FetchIssue(t.Context(), issueRef)
	if class, _ := remote.Classify(err); err == nil || class != remote.Retry || !strings.Contains(err.Error(), "clock") {
		t.Errorf("got %v", err)
	}
}

func TestOneClientPerInstallation(t *testing.T) {
	server := startServer(t, githubtest.Issue{})
	server.AddRepository("acme/linker")
	server.AddIssue(githubtest.Issue{Owner: "other", Repo: "cc", Number: 7})
	a, other := newApp(t, server, githubtest.AppID), github.Repository{Owner: "other", Name: "cc"}
	client := getInstallationClient(t, a, issueRef.Repository())
	if client != getInstallationClient(t, a, github.Repository{Owner: "acme", Name: "linker"}) ||
		client == getInstallationClient(t, a, other) {
		t.Error("expected one client for each installation")
	}
	var readers sync.WaitGroup
	for _, issue := range []github.IssueRef{issueRef, issueRef, other.Issue(7), other.Issue(7)} {
		c := getInstallationClient(t, a, issue.Repository())
		readers.Go(func() {
			if _, _, err := c.FindComment(t.Context(), issue); err != nil {
				t.Error(err)
			}
		})
	}
	readers.Wait()
}

func TestAppRecoversFromAReinstall(t *testing.T) {
	server := startServer(t, githubtest.Issue{})
	a := newApp(t, server, githubtest.AppID)
	_, err := getInstallationClient(t, a, issueRef.Repository()).FetchIssue(t.Context(), issueRef)
	requireNoError(t, err)
	server.Reinstall()
	for range 2 { // The old token fails first, then the old installation ID.
		_, err = getInstallationClient(t, a, issueRef.Repository()).CreateComment(t.Context(), issueRef, "verdict")
		if class, _ := remote.Classify(err); err == nil || class != remote.Retry {
			t.Fatalf("got %v of class %d", err, class)
		}
	}
	_, err = getInstallationClient(t, a, issueRef.Repository()).CreateComment(t.Context(), issueRef, "verdict")
	requireNoError(t, err)
}

func TestAppErrorsNameTheCause(t *testing.T) {
	server := startServer(t, githubtest.Issue{})
	_, keyErr := github.NewApp(github.AppOptions{ID: 1, PrivateKey: []byte("ssh-ed25519 AAAA")})
	_, idErr := newApp(t, server, 1).Login(t.Context())
	_, installationErr := newApp(t, server, githubtest.AppID).Client(t.Context(), github.Repository{Owner: "acme", Name: "absent"})
	for expected, err := range map[string]error{"PEM": keyErr, "check its id": idErr, "not installed on acme/absent": installationErr} {
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

// submitRegistration sends a forged redirect request, then opens address and submits its form.
func submitRegistration(address, expectedAction string) error {
	forged, err := http.Get(address[:strings.LastIndexByte(address, '/')] + "/created?code=forged&state=guess")
	if err != nil {
		return err
	}
	forged.Body.Close()
	response, err := http.Get(address)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	attribute := func(name string) string {
		_, value, _ := strings.Cut(string(page), name+`="`)
		value, _, _ = strings.Cut(value, `"`)
		return html.UnescapeString(value)
	}
	if !strings.HasPrefix(attribute("action"), expectedAction) {
		return fmt.Errorf("page %s has no form with the action %q", page, expectedAction)
	}
	done, err := http.PostForm(attribute("action"), url.Values{"manifest": {attribute("value")}})
	if err != nil {
		return err
	}
	return done.Body.Close()
}

func TestRegister(t *testing.T) {
	server := githubtest.New(t)
	for hook, secret := range map[string]string{"https://bot.example.org/webhook/github": githubtest.WebhookSecret, "": ""} {
		registration := github.Registration{
			APIURL: server.URL, Organization: "acme", Name: `"acme" <triage>`, Homepage: "https://example.org", WebhookURL: hook,
		}
		got, err := github.Register(t.Context(), registration, func(address string) {
			requireNoError(t, submitRegistration(address, server.URL+"/organizations/acme/settings/apps/new?state="))
		})
		if err != nil || got.ID != githubtest.AppID || got.PrivateKey != string(githubtest.AppKey()) || got.WebhookSecret != secret {
			t.Errorf("got App %d with secret %q, %v", got.ID, got.WebhookSecret, err)
		}
	}
}
