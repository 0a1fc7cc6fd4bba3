package web

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

const (
	password = "correct horse battery"
	source   = "github:example/compiler"
	// markup is HTML that a reporter might paste from a web page.
	markup = `</pre></title><script>document.title = "ran"</script><img src=x onerror=alert(1)>`
)

// fixture is a dashboard on a real store, without a worker that sends approved drafts.
type fixture struct {
	testing.TB
	admin               *daemon.AdminService
	url, stateDirectory string
	// secret is the password or the generated token.
	secret string
}

type offlineRunner struct {
	runner.Remote
	state runner.State
}

func (r offlineRunner) State() runner.State { return r.state }

func newFixture(tb testing.TB, options Options) *fixture {
	s := &fixture{TB: tb, stateDirectory: tb.TempDir()}
	store, err := storage.Open(s.stateDirectory)
	s.requireNoError(err)
	log := slog.New(slog.DiscardHandler)
	down := offlineRunner{
		state: runner.State{
			Capabilities: runner.Capabilities{Machine: repro.Machine{Name: "board-1"}},
			Since:        time.Now().Add(-time.Hour), Problem: "no route",
		},
	}
	s.admin, err = daemon.NewAdminService(daemon.Options{
		Store: store, Log: log, Fleet: runner.NewFleet([]runner.Member{{Remote: down}}, log),
		Sources: []daemon.Source{{Name: source, Mode: outbox.Review, Service: &daemon.GitHub{}}},
	})
	s.requireNoError(err)
	options.Admin, options.MonitoringHandler = s.admin, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	if options.Password == "" {
		options.Token, err = LoadOrCreateToken(s.stateDirectory)
		s.requireNoError(err)
	}
	s.secret = options.Password + options.Token
	handler, err := New(options)
	s.requireNoError(err)
	server := httptest.NewServer(handler)
	s.url = server.URL
	tb.Cleanup(func() {
		server.Close()
		s.requireNoError(store.Close())
	})
	return s
}

func (s *fixture) requireNoError(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// storeCase stores c as the daemon would, with its comment either as a draft or as sent.
func storeCase(tx *storage.Tx, c *triage.Case, report string, isClosed, isDraft bool) error {
	post := &storage.Post{Case: c.ID, Destination: source, Revision: 1}
	message := &storage.OutboxMessage{Revision: 1, Text: publish.RenderComment(c), CreatedAt: c.Opened}
	post.Sent = message
	if isDraft {
		post.Sent, post.Next = nil, message
	}
	return errors.Join(
		tx.PutCaseState(&storage.CaseState{ID: c.ID, Source: source, IssueState: storage.IssueState{Closed: isClosed}}),
		tx.PutThread(&ingest.Thread{ID: c.ID, Messages: []ingest.Message{{Subject: c.Title, Text: report, Public: c.Public}}}),
		tx.PutCase(*c), tx.PutPost(post))
}

// addGeneratedCases stores count generated cases, numbered from 0 and opened within the last days. Every 200th has a draft, and
// every third is closed.
func (s *fixture) addGeneratedCases(count, days int) {
	random := rand.New(rand.NewPCG(1, 2))
	for start := 0; start < count; start += 5000 {
		s.requireNoError(s.admin.Store.Update(func(tx *storage.Tx) (err error) {
			for i := start; i < min(start+5000, count); i++ {
				c := generateCase(i, random)
				c.Opened = time.Now().Add(-time.Duration(random.IntN(days*24)) * time.Hour)
				err = errors.Join(err, storeCase(tx, &c, "It crashes:\n"+c.Signature, i%3 == 2, i%200 == 0))
			}
			return err
		}))
	}
}

func generateCase(number int, random *rand.Rand) triage.Case {
	pick := func(choices ...string) string {
		return choices[min(random.IntN(len(choices)), random.IntN(len(choices)))]
	}
	target := pick("amdgpu", "riscv", "aarch64", "x86", "powerpc", "wasm", "nvptx")
	node := pick("fsin", "bitcast", "vector_shuffle", "atomic_load", "setcc")
	c := triage.Case{
		ID: fmt.Sprint("example/compiler#", number), URL: fmt.Sprint("https://example.org/issues/", number), Public: true,
		Title: fmt.Sprintf("[%s] Cannot select %s of <%d x half> at -O%d", target, node, 2<<random.IntN(4), random.IntN(4)),
		Result: classify.Result{
			Targets: []string{target}, Kind: classify.Kind(pick("crash", "crash", "wrong-code", "patch", "missed-optimization")),
		},
	}
	c.Verdict = repro.Verdict(pick("reproduced", "needs-info", "fixed", "confirmed", "inconclusive", "not-reproduced", "invalid"))
	if number%50 == 1 {
		c.Kind = classify.Other
	}
	c.Signature, c.Summary = "Cannot select: "+node, "Fails with llvm-19."
	c.Files = []repro.File{{Name: "a.ll", Content: strings.Repeat("; a line of the reproducer\n", 20)}}
	c.Runs = []repro.Run{
		{Toolchain: "llvm-14", Result: repro.Result(pick("fail", "pass"))}, {Toolchain: "llvm-19", Result: repro.Fail},
	}
	if c.Kind == classify.Crash {
		c.Fingerprint = fmt.Sprintf("%s in lower%d", c.Signature, random.IntN(number/10+1))
	}
	return c
}

// addPatchCase stores a patch that has been built, with markup in its review.
func (s *fixture) addPatchCase() {
	review := &repro.Review{Patches: []repro.PatchReview{{Checks: []repro.PatchCheck{
		{Name: repro.Applies, State: repro.CheckFailed, Reason: repro.Note{Text: "It does not apply:", Quote: markup}},
	}}}}
	c := triage.Case{ID: "patch", Title: "Fold a shift", Opened: time.Now(), Result: classify.Result{Kind: classify.Patch}}
	c.Review, c.Cause = review, &repro.Cause{PatchTest: &repro.PatchTest{Revision: "v1", Review: review}}
	s.requireNoError(s.admin.Store.Update(func(tx *storage.Tx) error { return tx.PutCase(c) }))
}

// addMarkupCase stores a private case with a draft and with markup in every field.
func (s *fixture) addMarkupCase() {
	c := triage.Case{
		ID: "odd/" + markup, Title: "Odd " + markup, URL: "javascript:alert(1)", Opened: time.Now(), DuplicateOf: markup,
		Result: classify.Result{
			Targets: []string{"arm"}, Kind: classify.Crash,
			Hints: []classify.Evidence{{Target: "arm", Text: "arm"}, {Text: markup}},
		},
	}
	c.Verdict = repro.Reproduced
	c.Runs = []repro.Run{{Toolchain: "llvm-19", Result: repro.Fail, Detail: markup, Log: markup}}
	c.Notes = []repro.Note{{Text: "It says:", Quote: markup}}
	c.Probes = []repro.Probe{{Toolchain: "llvm-19", Change: "-O0", Detail: markup}}
	c.Files, c.Commands = []repro.File{{Name: "<b>.c", Content: markup}}, []string{markup}
	replay, revision := repro.Replay{Files: c.Files, Commands: c.Commands}, repro.Revision{ID: "0123abc", Subject: markup}
	c.Cause = &repro.Cause{
		Toolchain: "llvm-19", Stage: repro.BackEnd, Pass: "machine-sink", Backend: &replay,
		Reduced: &repro.Reduction{Replay: replay, OriginalSize: 9000, ReducedSize: 90},
		Notes:   c.Notes, OtherConfigurations: []repro.Probe{{Change: "for x86", Detail: "passes"}},
		Test:      &repro.RegressionTest{File: c.Files[0], FailsOn: "llvm-19"},
		Bisection: &repro.Bisection{First: revision}, PatchTest: &repro.PatchTest{
			Revision: "v2", Base: revision, Conclusion: c.Notes[0], Runs: c.Runs,
		},
	}
	s.requireNoError(s.admin.Store.Update(func(tx *storage.Tx) error {
		return storeCase(tx, &c, "İ see no harm on ARMv7. "+markup+strings.Repeat("long", 100), false, true)
	}))
}

// sendRequest sends a GET, or a POST if form is not empty, and checks the status. header holds name-value pairs. It follows no
// redirect.
func (s *fixture) sendRequest(path, form string, expectedStatus int, header ...string) (http.Header, string) {
	s.Helper()
	method := http.MethodGet
	if form != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(s.Context(), method, s.url+path, strings.NewReader(form))
	s.requireNoError(err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultTransport.RoundTrip(request)
	s.requireNoError(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	s.requireNoError(err)
	if response.StatusCode != expectedStatus {
		s.Fatalf("%s %s %q: status %d, expected %d: %.300s", method, path, header, response.StatusCode, expectedStatus, body)
	}
	return response.Header, string(body)
}

// fetchPage returns the body of an authenticated GET.
func (s *fixture) fetchPage(path string, expectedStatus int) string {
	s.Helper()
	_, body := s.sendRequest(path, "", expectedStatus, "Authorization", "Bearer "+s.secret)
	return body
}

func (s *fixture) expectDraftCount(count int) {
	s.Helper()
	if drafts, err := s.admin.Outbox().ListDrafts(""); err != nil || len(drafts) != count {
		s.Fatalf("%d drafts (%v), expected %d", len(drafts), err, count)
	}
}
