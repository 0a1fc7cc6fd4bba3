package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

func (b *daemonFixture) loadSummary(id string) *storage.Summary {
	b.Helper()
	summary, err := storage.Read(b.Store, func(tx *storage.Tx) (*storage.Summary, error) { return tx.Summary(id) })
	b.requireNoError(err)
	return summary
}

func (b *daemonFixture) drainBacklog() {
	b.Helper()
	b.waitUntil("an empty backlog", func() bool {
		status, err := b.Status()
		b.requireNoError(err)
		return status.Backlog == 0
	})
	b.waitUntilIdle()
}

func TestBackfillTriagesOpenBugsAndPostsNothing(t *testing.T) {
	var s bugzillaFixture
	b := startDaemon(t, func(b *daemonFixture, o *Options) { s.addSource(b, o, outbox.Auto) })
	lastYear := time.Now().AddDate(-1, 0, 0)
	for number, closed := range map[int]bool{1: false, 2: true} {
		b.github.AddIssue(githubtest.Issue{
			Owner: "example", Repo: "compiler", Number: number, Title: crashTitle, Body: crashReport, Author: "reporter",
			Created: lastYear, Closed: closed,
			Comments: []githubtest.Comment{{Author: "reporter", Body: "@triagebot retest", Created: lastYear}},
		})
		old := newBug(number, crashReport)
		old.Created, old.Updated, old.Closed = lastYear, lastYear, closed
		s.AddBug(old)
	}
	archived := func(id string) ingest.Thread {
		return ingest.Thread{ID: id, Title: crashTitle, Messages: []ingest.Message{{ID: id, Subject: crashTitle, Text: crashReport}}}
	}
	old := BackfillBatch{Project: "compiler", Threads: []ingest.Thread{archived("old@example.org"), archived("example/compiler#99")}}
	for i := range b.Sources {
		b.requireNoError(b.Sources[i].ListOpenCases(t.Context(), func(ids []string) error {
			old.Cases = append(old.Cases, ids...)
			return nil
		}))
	}
	if expectedIDs := []string{"example/compiler#1", s.client.CaseID(1)}; !slices.Equal(old.Cases, expectedIDs) {
		t.Fatalf("listed %q", old.Cases)
	}
	_, err := b.Backfill(old)
	b.requireNoError(err)
	b.drainBacklog()
	for _, id := range append(old.Cases, "old@example.org") {
		if c := b.loadSummary(id); c == nil || c.Verdict != repro.Fixed {
			t.Errorf("%s: %+v", id, c)
		}
	}
	if b.loadSummary("example/compiler#99") != nil {
		t.Error("a case of a configured tracker was triaged from the archive")
	}
	old.Threads = old.Threads[:1]
	added, err := b.Backfill(old)
	if added != 0 || err != nil || b.github.WriteCount() != 0 || len(s.listBotComments(1)) != 0 || len(b.listDrafts()) != 0 {
		t.Errorf("added %d again (%v), with %d writes to GitHub and %q on Bugzilla", added, err, b.github.WriteCount(),
			s.listBotComments(1))
	}
}

func TestASweepReportsOnlyAChangedVerdict(t *testing.T) {
	var (
		b           *daemonFixture
		triageCount atomic.Int32
	)
	// newEnvironment returns the real environment limited to releases. Its result differs for each build, as a nightly's does.
	newEnvironment := func(build string, releases ...string) Environment {
		environment, err := loadSharedEnvironment()
		if err != nil {
			t.Fatal(err)
		}
		run := environment.Triage
		environment.Builds = map[string]string{releases[len(releases)-1]: build}
		environment.Triage = func(ctx context.Context, thread ingest.Thread, overrides triage.Overrides) (triage.Case, error) {
			triageCount.Add(1)
			overrides.Toolchains = releases
			c, err := run(ctx, thread, overrides)
			c.Notes = append(c.Notes, repro.Note{Text: "Built on " + build + "."})
			return c, err
		}
		return environment
	}
	sweepWith := func(environment Environment, expectedTriageCount int32) {
		t.Helper()
		b.environment.Store(&environment)
		b.requireNoError(b.sweepOpenBugs())
		b.drainBacklog()
		if triageCount.Swap(0) != expectedTriageCount {
			t.Fatalf("expected %d triages", expectedTriageCount)
		}
	}
	b = startDaemon(t, func(_ *daemonFixture, o *Options) {
		o.NewEnvironment = func(context.Context) (Environment, error) { return newEnvironment("Monday", llvmtest.Old.Name()), nil }
	})
	id := b.openIssue(1, nil)
	b.openIssue(2, func(issue *githubtest.Issue) { issue.Closed = true })
	sweepWith(newEnvironment("Monday", llvmtest.Old.Name()), 2)
	sweepWith(newEnvironment("Tuesday", llvmtest.Old.Name()), 1)
	b.expectTexts(b.listBotComments(id), "Built on Monday")
	sweepWith(newEnvironment("Wednesday", llvmtest.Old.Name(), llvmtest.New.Name()), 1)
	b.expectTexts(b.listBotComments(id), "Fixed")
	sweepWith(newEnvironment("Tuesday", llvmtest.Old.Name()), 0) // The new release was removed.

	withoutReproducer := newEnvironment("Thursday", llvmtest.Old.Name())
	run := withoutReproducer.Triage
	withoutReproducer.Triage = func(ctx context.Context, thread ingest.Thread, overrides triage.Overrides) (triage.Case, error) {
		thread.Messages[0].Text = sourcelessReport // as when the link to a reproducer has died
		return run(ctx, thread, overrides)
	}
	sweepWith(withoutReproducer, 1)
	b.expectTexts(append(b.listBotComments(id), string(b.loadSummary(id).Verdict)), "Fixed", "fixed")
}

func TestANewReleaseWithTheSameVerdictKeepsTheCause(t *testing.T) {
	newEnvironment := func(releases ...string) (Environment, error) {
		environment, err := newTestEnvironment(releases...)
		environment.Deep = &triage.DeepOptions{Budget: time.Minute}
		environment.Builds = map[string]string{releases[len(releases)-1]: "release"}
		return environment, err
	}
	b := startDaemon(t, func(_ *daemonFixture, o *Options) {
		o.NewEnvironment = func(context.Context) (Environment, error) {
			return newEnvironment(llvmtest.Old.Name(), llvmtest.New.Name())
		}
	})
	b.requireNoError(b.sweepOpenBugs())
	id := b.openIssue(1, nil)
	b.addComment(id, "maintainer", "@triagebot bisect")
	b.expectTexts(b.listBotComments(id), "Root cause")
	writes := b.github.WriteCount()

	environment, err := newEnvironment(llvmtest.Old.Name(), llvmtest.New.Name(), "llvm-next")
	b.requireNoError(err)
	b.environment.Store(&environment)
	b.requireNoError(b.sweepOpenBugs())
	b.drainBacklog()
	if c := b.loadDetail(id).Case; len(c.Runs) != 3 || c.Cause == nil || c.Cause.Bisection == nil || b.github.WriteCount() != writes {
		t.Errorf("%d runs, the cause %+v, and %d more writes", len(c.Runs), c.Cause, b.github.WriteCount()-writes)
	}
}

func TestAReplyKeepsAnImportedReport(t *testing.T) {
	f := startMailFixture(t, nil)
	report := ingest.Message{ID: "old@x", Subject: crashTitle, Text: crashReport}
	thread := ingest.Thread{ID: report.ID, Aliases: []string{"v2@x"}, Title: crashTitle, Messages: []ingest.Message{report}}
	_, err := f.Backfill(BackfillBatch{Project: "compiler", Threads: []ingest.Thread{thread}})
	f.requireNoError(err)
	f.drainBacklog()
	f.deliverMails(buildMail("a@x", "old@x", fromList, "Any news?"),
		buildMail("b@x", "a@x", fromList, "None."),
		buildMail("d@x", "v2@x", fromList, "Ping."))
	if c := f.loadDetail("old@x").Case; c.Verdict != repro.Fixed || len(c.Messages) != 4 {
		t.Errorf("%s, from %d messages", c.Verdict, len(c.Messages))
	}
	f.expectTexts(f.listSentMails())
	// The archive is private, so the list gets no copy of the answer.
	f.deliverMails(buildMail("c@x", "b@x", fromList+fromMaintainer, "@triagebot retest"))
	f.expectTexts(f.listSentMails(), "[maintainer@example.org]")
}

func TestImportKeepsAttachmentBytes(t *testing.T) {
	attachment := ingest.Attachment{Name: "a.c", Content: "caf\xe9"}
	encoded, err := json.Marshal(BackfillBatch{
		Threads: ThreadList{{Messages: []ingest.Message{{Attachments: []ingest.Attachment{attachment}}}}},
	})
	var decoded BackfillBatch
	if err := errors.Join(err, json.Unmarshal(encoded, &decoded)); err != nil {
		t.Fatal(err)
	}
	if actual := decoded.Threads[0].Messages[0].Attachments[0]; actual != attachment {
		t.Errorf("got %q, expected %q", actual.Content, attachment.Content)
	}
}
