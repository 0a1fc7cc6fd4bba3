// Package explorer compiles on Compiler Explorer, which has trunk with assertions and every old release.
//
// The site is a free public service, so requests are serialized, rate-limited and cached, and contain only public
// reports.
package explorer

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

const (
	defaultRequestInterval = 2 * time.Second
	// failureBackoff is the time without requests after one has failed.
	failureBackoff   = 10 * time.Minute
	requestTimeout   = 90 * time.Second
	maxResponseBytes = 16 << 20
)

// Options configures a client.
type Options struct {
	URL string
	// Toolchains have the site's compiler id as the Path of each tool.
	Toolchains []toolchain.Toolchain
	// RequestInterval is the minimum interval between requests. Zero selects the default.
	RequestInterval time.Duration
	// Cache may be nil.
	Cache runner.Cache
}

// Client is a [runner.Runner] for jobs that compile one file to text, with the options' toolchains.
type Client struct {
	options Options
	lock    *semaphore.Weighted
	// notBefore and failure are guarded by lock.
	notBefore time.Time
	lastError error
}

// New returns a client. It sends no request.
func New(options Options) *Client {
	options.URL = strings.TrimSuffix(options.URL, "/")
	return &Client{options: options, lock: semaphore.NewWeighted(1)}
}

// Toolchains lists what the client can run.
func (c *Client) Toolchains() []toolchain.Toolchain { return c.options.Toolchains }

// FetchCompilerIDs returns the IDs and aliases of the site's compilers.
func (c *Client) FetchCompilerIDs(ctx context.Context) ([]string, error) {
	type compiler struct {
		ID    string   `json:"id"`
		Alias []string `json:"alias"`
	}
	all, err := callAPI[[]compiler](ctx, http.MethodGet, c.options.URL+"/api/compilers?fields=id,alias", nil)
	var ids []string
	for _, entry := range all {
		ids = append(append(ids, entry.ID), entry.Alias...)
	}
	return ids, err
}

type compileRequest struct {
	Source  string `json:"source"`
	Options struct {
		UserArguments string `json:"userArguments"`
		Filters       struct {
			// The site's default adds a flag for Intel's syntax.
			Intel   bool `json:"intel"`
			Execute bool `json:"execute"`
		} `json:"filters"`
	} `json:"options"`
	AllowStoreCodeDebug bool `json:"allowStoreCodeDebug"`
	BypassCache         int  `json:"bypassCache"`
}

type compileResponse struct {
	Code      *int `json:"code"`
	OKToCache bool `json:"okToCache"`
	TimedOut  bool `json:"timedOut"`
	// Truncated is set if the output exceeded the site's limit. The site then kills the compiler, and Code reflects
	// that signal.
	Truncated bool `json:"truncated"`
	Stderr    []struct {
		Text string `json:"text"`
	} `json:"stderr"`
}

// Run implements [runner.Runner].
func (c *Client) Run(ctx context.Context, job repro.Job) (repro.Outcome, error) {
	if !job.Public || len(job.Steps) != 1 || len(job.Files) != 1 || len(job.Collect) > 0 {
		return repro.Outcome{}, errors.New("a Compiler Explorer job must be public, have one file and one step, and collect no files")
	}
	if file := job.Files[0]; !utf8.ValidString(file.Content) {
		// JSON encoding would replace the invalid bytes, and the site would compile a different source.
		return repro.Outcome{}, fmt.Errorf("%q is not valid UTF-8, which Compiler Explorer requires", file.Name)
	}
	step := job.Steps[0]
	owner, err := toolchain.Inventory{Toolchains: c.options.Toolchains}.Find(step.Toolchain)
	if err != nil {
		return repro.Outcome{}, err
	}
	request := compileRequest{Source: job.Files[0].Content, BypassCache: min(job.Attempt, 1)}
	request.Options.UserArguments = command.Join(buildUserArguments(step, job.Files[0].Name))
	body, err := json.Marshal(request)
	if err != nil {
		return repro.Outcome{}, err
	}
	address := c.options.URL + "/api/compiler/" + url.PathEscape(owner.Tools[step.Tool].Path) + "/compile"
	// The site rebuilds trunk each night under the same id.
	key := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(body, address, time.Now().UTC().Format(time.DateOnly))))

	if err := c.lock.Acquire(ctx, 1); err != nil {
		return repro.Outcome{}, err
	}
	defer c.lock.Release(1)
	if c.options.Cache != nil {
		if outcome, found, err := c.options.Cache.Outcome(key); found || err != nil {
			return outcome, err
		}
	}
	response, err := c.sendCompileRequest(ctx, address, body)
	if err != nil {
		return repro.Outcome{}, err
	}
	outcome, err := response.toOutcome()
	if err == nil && c.options.Cache != nil {
		err = c.options.Cache.SaveOutcome(ctx, key, outcome)
	}
	return outcome, err
}

// buildUserArguments returns step.Args without the input and output, which the site adds, and overrides the site's -g.
func buildUserArguments(step repro.Step, input string) []string {
	args := slices.DeleteFunc(slices.Clone(step.Args), func(arg string) bool { return arg == input })
	if i := slices.Index(args, "-o"); i >= 0 {
		args = slices.Delete(args, i, min(i+2, len(args)))
	}
	switch step.Tool {
	case "llc":
	case "opt":
		// The site passes -S, and opt before LLVM 15 rejects a repeated option.
		args = slices.DeleteFunc(args, func(arg string) bool { return arg == "-S" || arg == "--S" })
	default:
		args = slices.Insert(args, 0, "-g0")
	}
	return args
}

func (c *Client) sendCompileRequest(ctx context.Context, address string, body []byte) (compileResponse, error) {
	if c.lastError != nil && time.Now().Before(c.notBefore) {
		return compileResponse{}, c.lastError
	}
	select {
	case <-time.After(time.Until(c.notBefore)):
	case <-ctx.Done():
		return compileResponse{}, ctx.Err()
	}
	response, err := remote.TrackRequest(ctx, "explorer", func() (compileResponse, error) {
		return callAPI[compileResponse](ctx, http.MethodPost, address, body)
	})
	c.lastError, c.notBefore = nil, time.Now().Add(cmp.Or(c.options.RequestInterval, defaultRequestInterval))
	if err != nil && ctx.Err() == nil {
		c.lastError, c.notBefore = err, time.Now().Add(failureBackoff)
	}
	return response, err
}

func callAPI[T any](ctx context.Context, method, address string, body []byte) (response T, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return response, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "User-Agent": {"triagebot"}}
	httpResponse, err := http.DefaultClient.Do(request)
	if err != nil {
		return response, err
	}
	defer httpResponse.Body.Close()
	if httpResponse.StatusCode != http.StatusOK {
		return response, fmt.Errorf("%s returned %s", address, httpResponse.Status)
	}
	err = json.NewDecoder(io.LimitReader(httpResponse.Body, maxResponseBytes)).Decode(&response)
	return response, err
}

// toOutcome converts the response. It returns an error if one of the site's limits stopped the compiler.
func (r compileResponse) toOutcome() (repro.Outcome, error) {
	const signalStatusBase = 128
	if r.Truncated {
		return repro.Outcome{}, errors.New("the compiler's output exceeded the size limit of Compiler Explorer")
	}
	// SIGKILL and SIGTERM come from the site's sandbox, never from a compiler's own failure.
	isKilled := r.Code == nil || *r.Code < 0 || *r.Code == signalStatusBase+int(syscall.SIGKILL) ||
		*r.Code == signalStatusBase+int(syscall.SIGTERM)
	if isKilled || r.TimedOut || !r.OKToCache {
		return repro.Outcome{}, errors.New("the compiler was stopped on Compiler Explorer")
	}
	var log strings.Builder
	for _, line := range r.Stderr {
		log.WriteString(ansi.Strip(line.Text) + "\n")
	}
	exit := repro.Exit{Status: *r.Code, Stderr: log.String()}
	if name := unix.SignalName(syscall.Signal(*r.Code - signalStatusBase)); *r.Code > signalStatusBase && name != "" {
		exit.Status, exit.Signal = 0, name
	}
	return repro.Outcome{Exits: []repro.Exit{exit}, Where: "Compiler Explorer"}, nil
}
