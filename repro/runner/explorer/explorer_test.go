package explorer_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner/explorer"
	"github.com/backend-triage/triagebot/repro/runner/explorer/explorertest"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

type mapCache map[string]repro.Outcome

func (m mapCache) Outcome(key string) (repro.Outcome, bool, error) {
	outcome, found := m[key]
	return outcome, found, nil
}

func (m mapCache) SaveOutcome(_ context.Context, key string, outcome repro.Outcome) error {
	m[key] = outcome
	return nil
}

const requestInterval = 50 * time.Millisecond

func newClient(t *testing.T) (*explorer.Client, *explorertest.Server) {
	site := explorertest.New(t, map[string]explorertest.Response{
		"crashes": {Code: 139, Stderr: "\x1b[1mStack dump:\x1b[0m\n"}, "slow": {Code: -1, TimedOut: true}, "killed": {Code: 137},
	})
	ids := map[string]string{"clang": "crashes", "llc": "slow", "opt": "killed", "clang++": "unknown"}
	trunk := toolchain.NewRemote("llvm-trunk", toolchain.LLVM, "23.0.0git", true, ids)
	return explorer.New(explorer.Options{
		URL: site.URL + "/", RequestInterval: requestInterval, Cache: mapCache{}, Toolchains: []toolchain.Toolchain{trunk},
	}), site
}

func newJob(tool, source string) repro.Job {
	return repro.Job{
		Public: true, Files: []repro.File{{Name: "a.c", Content: source}},
		Steps: []repro.Step{{Toolchain: "llvm-trunk", Tool: tool, Args: []string{"-DX=a b", "-S", "a.c", "-o", "a.s"}}},
	}
}

func TestRequestsAreRateLimitedAndCached(t *testing.T) {
	client, site := newClient(t)
	for _, source := range []string{"one", "two", "one"} {
		outcome, err := client.Run(t.Context(), newJob("clang", source))
		if err != nil || outcome.Last() != (repro.Exit{Signal: "SIGSEGV", Stderr: "Stack dump:\n"}) {
			t.Fatalf("%v, %+v", err, outcome)
		}
	}
	requests := site.Requests()
	if len(requests) != 2 || requests[1].At.Sub(requests[0].At) < requestInterval ||
		requests[0].Source != "one" || requests[0].Options.UserArguments != "-g0 '-DX=a b' -S" {
		t.Errorf("unexpected requests: %+v", requests)
	}
}

func TestServiceFailureIsError(t *testing.T) {
	client, site := newClient(t)
	private := newJob("clang", "secret")
	private.Public = false
	// After the 404 for the unknown compiler, the client backs off.
	for i, job := range []repro.Job{private, newJob("llc", ""), newJob("opt", ""), newJob("clang++", ""), newJob("clang", "")} {
		if outcome, err := client.Run(t.Context(), job); err == nil {
			t.Errorf("job %d: %+v", i, outcome)
		}
	}
	if requests := site.Requests(); len(requests) != 3 || requests[0].Compiler != "slow" {
		t.Errorf("unexpected requests: %+v", requests)
	}
}

func TestInvalidUTF8IsNotSent(t *testing.T) {
	client, site := newClient(t)
	_, err := client.Run(t.Context(), newJob("clang", "char c = '\xff';"))
	if err == nil || !strings.Contains(err.Error(), "UTF-8") || len(site.Requests()) > 0 {
		t.Errorf("got error %v and %d requests, expected an encoding error and no request", err, len(site.Requests()))
	}
}

func TestTruncatedOutputIsNotACrash(t *testing.T) {
	stderr := strings.Repeat("warning\n", explorertest.MaxOutputBytes/4)
	site := explorertest.New(t, map[string]explorertest.Response{"verbose": {Stderr: stderr}})
	trunk := toolchain.NewRemote("llvm-trunk", toolchain.LLVM, "23.0.0git", true, map[string]string{"clang": "verbose"})
	client := explorer.New(explorer.Options{URL: site.URL, Toolchains: []toolchain.Toolchain{trunk}})
	if outcome, err := client.Run(t.Context(), newJob("clang", "int x;")); err == nil || !strings.Contains(err.Error(), "size limit") {
		t.Errorf("got %d exits and error %v, expected an error that names the size limit", len(outcome.Exits), err)
	}
}

func TestOptDoesNotRepeatSiteOption(t *testing.T) {
	client, site := newClient(t)
	_, _ = client.Run(t.Context(), newJob("opt", "source"))
	if requests := site.Requests(); len(requests) != 1 || requests[0].Options.UserArguments != "'-DX=a b'" {
		t.Errorf("got requests %+v, expected one without -S", requests)
	}
}
