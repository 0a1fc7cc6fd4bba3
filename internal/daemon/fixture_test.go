package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/github"
	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/toolchain"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

const (
	crashTitle = "[RISCV] llc crashes on a wide division"
	// sourcelessReport is a crash report without a reproducer.
	sourcelessReport = "It crashes on my file:\n\n```\nLLVM ERROR: Unsupported library call operation!\n```\n"
)

// crashReport is a report whose input crashes the old release and compiles with the new one.
var crashReport = llvmtest.FormatCrashReport("f")

var loadSharedEnvironment = sync.OnceValues(func() (Environment, error) { return newTestEnvironment(llvmtest.ListNames()...) })

func newTestEnvironment(releases ...string) (Environment, error) {
	environment := Environment{Catalogue: target.Builtin(), Toolchains: releases}
	// Only two releases are installed for the tests, so llvm-next is the new one under another name.
	next := toolchain.Installation{Name: "llvm-next", Path: llvmtest.New.Prefix()}
	inventory, err := toolchain.Discover(context.Background(), toolchain.Options{Extra: []toolchain.Installation{next}})
	if err == nil {
		inventory, err = inventory.Filter(environment.Toolchains)
	}
	if err != nil {
		return environment, err
	}
	host, err := runner.NewHost(inventory)
	environment.Triager = triage.New(triage.Options{
		Catalogue: environment.Catalogue, Inventory: inventory, Runner: host, Describe: publish.Describe,
	})
	environment.Triage = environment.Triager.TriageWith
	return environment, err
}

// daemonFixture is a running daemon with real compilers, and a fake GitHub as its first source.
type daemonFixture struct {
	*testing.T
	*Daemon
	github     *githubtest.Server
	webhookURL string
	// beforeTriage, if set, is called before each triage, and can block it or make it fail.
	beforeTriage func(*ingest.Thread) error
}

func newSource(name string, service Service) Source {
	return Source{Name: name, Mode: outbox.Auto, PollInterval: time.Hour, Service: service, Project: Project{
		Labels: map[string]string{"riscv": "backend:RISC-V", "arm": "backend:ARM"}, Maintainers: []string{"maintainer@example.org"},
		PostsPerHour: 100, PostsPerThread: 5,
	}}
}

// startDaemon starts a daemon. adjust, unless it is nil, can first change the options or add sources.
func startDaemon(t *testing.T, adjust func(*daemonFixture, *Options)) *daemonFixture {
	t.Helper()
	t.Parallel()
	b := &daemonFixture{T: t, github: githubtest.New(t)}
	b.github.AddRepository("example/compiler", "backend:RISC-V", "backend:ARM")
	b.github.SetRole("example/compiler", "maintainer", "triage")
	app, err := github.NewApp(github.AppOptions{
		APIURL: b.github.URL, ID: githubtest.AppID, PrivateKey: githubtest.AppKey(), WriteInterval: time.Millisecond,
	})
	b.requireNoError(err)
	store, err := storage.Open(t.TempDir())
	b.requireNoError(err)
	options := Options{
		Store: store, Name: "triagebot", NewEnvironment: b.newEnvironment, Workers: 2, FirstRetry: 20 * time.Millisecond, Attempts: 3,
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
		Sources: []Source{
			newSource("github:", &GitHub{Repository: github.Repository{Owner: "example", Name: "compiler"}, Client: app.Client}),
		},
	}
	if adjust != nil {
		adjust(b, &options)
	}
	b.Daemon, err = New(t.Context(), options)
	b.requireNoError(err)
	webhook, err := github.NewWebhook(githubtest.WebhookSecret)
	b.requireNoError(err)
	server := httptest.NewServer(b.PublicHandler(webhook))
	b.webhookURL = server.URL + "/webhook/github"
	var running sync.WaitGroup
	running.Go(func() { b.Daemon.Run(t.Context()) })
	t.Cleanup(func() {
		server.Close()
		running.Wait()
		b.requireNoError(store.Close())
	})
	b.waitUntil("the first poll of each source", func() bool {
		return !slices.ContainsFunc(b.tasks, func(t *task) bool {
			return strings.Contains(t.name, ":") && t.copyState().Succeeded.IsZero()
		})
	})
	return b
}

func (b *daemonFixture) newEnvironment(context.Context) (Environment, error) {
	environment, err := loadSharedEnvironment()
	run := environment.Triage
	environment.Triage = func(ctx context.Context, thread ingest.Thread, overrides triage.Overrides) (triage.Case, error) {
		if b.beforeTriage != nil {
			if err := b.beforeTriage(&thread); err != nil {
				return triage.Case{}, err
			}
		}
		return run(ctx, thread, overrides)
	}
	return environment, err
}

func (b *daemonFixture) requireNoError(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *daemonFixture) waitUntil(description string, condition func() bool) {
	b.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("timed out waiting for %s; jobs: %+v", description, b.queue.Entries())
		}
	}
}

// waitUntilIdle waits until the queue is empty. A job enqueues its successor before it finishes.
func (b *daemonFixture) waitUntilIdle() {
	b.Helper()
	b.waitUntil("an empty queue", func() bool {
		jobs, err := storage.Read(b.Store, (*storage.Tx).ListJobs)
		b.requireNoError(err)
		return len(jobs) == 0
	})
}

// pollAndWait polls the named source once, and waits for the resulting jobs.
func (b *daemonFixture) pollAndWait(name string) {
	b.Helper()
	b.requireNoError(b.pollTracker(b.Context(), name, b.findSource(name).Service.(tracker)))
	b.waitUntilIdle()
}

func (b *daemonFixture) loadDetail(name string) CaseDetail {
	b.Helper()
	id, err := b.ResolveCaseID(name)
	b.requireNoError(err)
	detail, err := b.LoadCaseDetail(id)
	b.requireNoError(err)
	return detail
}

func (b *daemonFixture) listDrafts() []outbox.Draft {
	b.Helper()
	drafts, err := b.outbox.ListDrafts("")
	b.requireNoError(err)
	return drafts
}

// startIssue opens an issue, by default a crash report, and delivers its webhook. It returns the case id.
func (b *daemonFixture) startIssue(number int, change func(*githubtest.Issue)) string {
	b.Helper()
	issue := githubtest.Issue{
		Owner: "example", Repo: "compiler", Number: number, Title: crashTitle, Body: crashReport, Author: "reporter",
	}
	if change != nil {
		change(&issue)
	}
	b.github.AddIssue(issue)
	b.requireNoError(b.github.NewIssueEvent(issue.ID(), "opened").Send(b.Context(), b.webhookURL))
	return issue.ID()
}

func (b *daemonFixture) openIssue(number int, change func(*githubtest.Issue)) string {
	b.Helper()
	defer b.waitUntilIdle()
	return b.startIssue(number, change)
}

func (b *daemonFixture) editIssue(id string, change func(*githubtest.Issue)) {
	b.Helper()
	b.github.EditIssue(id, change)
	b.requireNoError(b.github.NewIssueEvent(id, "edited").Send(b.Context(), b.webhookURL))
	b.waitUntilIdle()
}

func (b *daemonFixture) addComment(id, author, text string) {
	b.Helper()
	b.requireNoError(b.github.NewCommentEvent(id, b.github.AddComment(id, author, text)).Send(b.Context(), b.webhookURL))
	b.waitUntilIdle()
}

func withBody(body string) func(*githubtest.Issue) {
	return func(issue *githubtest.Issue) { issue.Body = body }
}

func (b *daemonFixture) listBotComments(id string) (bodies []string) {
	for _, comment := range b.github.Comments(id) {
		if comment.Author == githubtest.BotLogin {
			bodies = append(bodies, comment.Body)
		}
	}
	return bodies
}

// expectTexts checks that texts has one element for each pattern, and that each contains its pattern. A pattern that starts
// with "!" must not occur.
func (b *daemonFixture) expectTexts(texts []string, patterns ...string) {
	b.Helper()
	ok := len(texts) == len(patterns)
	for i := 0; ok && i < len(texts); i++ {
		substring, negated := strings.CutPrefix(patterns[i], "!")
		ok = strings.Contains(texts[i], substring) != negated
	}
	if !ok {
		b.Fatal(fmt.Sprintf("expected %q, got %d texts:\n", patterns, len(texts)), strings.Join(texts, "\n=====\n"))
	}
}
