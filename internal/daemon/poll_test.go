package daemon

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest/github"
	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/storage"
)

func TestStoredCursorInFutureRestartsAtFirstStart(t *testing.T) {
	now := time.Now().Truncate(time.Second)
	firstStart := now.AddDate(0, 0, -7)
	for since, expected := range map[time.Time]time.Time{
		now.AddDate(0, 0, 1):  firstStart.Add(-clockTolerance),
		now.AddDate(0, 0, -1): now.AddDate(0, 0, -1),
	} {
		stored := fmt.Appendf(nil, `{"since":%q}`, since.Format(time.RFC3339))
		cursor, err := decodeCursor(&storage.Source{FirstStart: firstStart, Cursor: stored})
		if err != nil || !cursor.Since.Equal(expected) {
			t.Errorf("stored cursor %s: got Since = %v and error %v, expected %v", stored, cursor.Since, err, expected)
		}
	}
}

func TestFirstStartInFutureFollowsCorrectedClock(t *testing.T) {
	const skew = 24 * time.Hour
	start := time.Now()
	progress := &storage.Source{FirstStart: start}
	poll := func(previous, current remote.Clocks) {
		progress.FirstStart, progress.Cursor = adjustFirstStart(progress, previous, current), []byte("{}")
	}
	wrongClocks := remote.Clocks{Tracker: start.Add(skew), Local: start}
	for range 2 {
		poll(wrongClocks, wrongClocks)
		if !progress.FirstStart.Equal(wrongClocks.Tracker) {
			t.Errorf("FirstStart = %v, expected the tracker's time %v", progress.FirstStart, wrongClocks.Tracker)
		}
	}
	poll(wrongClocks, remote.Clocks{Tracker: start.Add(time.Hour), Local: start.Add(time.Hour)})
	if start.Sub(progress.FirstStart).Abs() > time.Second {
		t.Errorf("FirstStart = %v after the correction, expected %v", progress.FirstStart, start)
	}
}

func TestCommandDoesNotBlockTriageWhenRolesAreUnreadable(t *testing.T) {
	server := githubtest.New(t)
	server.AddRepository("example/compiler")
	server.Configure(githubtest.Config{TokenLacksPushAccess: true})
	b := startDaemon(t, func(b *daemonFixture, o *Options) {
		client, err := github.New(github.Options{APIURL: server.URL, Token: githubtest.Token, WriteInterval: time.Millisecond})
		b.requireNoError(err)
		service := o.Sources[0].Service.(*GitHub)
		service.Client = func(context.Context, github.Repository) (*github.Client, error) { return client, nil }
		if status, err := service.Check(t.Context()); err != nil || !strings.Contains(status, "push access") {
			t.Errorf("Check returned %q and error %v, expected a warning about push access", status, err)
		}
	})
	server.AddIssue(githubtest.Issue{
		Owner: "example", Repo: "compiler", Number: 1, Title: crashTitle, Body: crashReport, Author: "reporter",
		Comments: []githubtest.Comment{{Author: "third-party", Body: "@triagebot target arm"}},
	})
	b.pollAndWait("github:")
	if comments := server.Comments("example/compiler#1"); len(comments) != 2 || strings.Contains(comments[1].Body, "**arm**") {
		t.Errorf("got comments %+v, expected the command and a verdict that ignores it", comments)
	}
}
