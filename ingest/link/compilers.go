package link

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/explorer"
)

const (
	// explorerHost serves the same compilers as every other host for which isExplorer is true.
	explorerHost = "godbolt.org"
	// compilerListLifetime is the interval between requests for the compiler list.
	compilerListLifetime = 6 * time.Hour
	// compilerListBackoff is that interval after a failure.
	compilerListBackoff = time.Minute
)

// compilerCache holds Compiler Explorer's compiler list. lock guards the other fields.
type compilerCache struct {
	lock      *semaphore.Weighted
	compilers explorer.Compilers
	lastError error
	expiresAt time.Time
}

// resolvePanes looks up the compilers of m's Compiler Explorer panes. If the list is unavailable, the panes stay as they
// are, and the error is returned only if it is temporary and a pane has no command.
func (f *Follower) resolvePanes(ctx context.Context, m *ingest.Message) error {
	for i := range m.Attachments {
		file := &m.Attachments[i]
		needsLookup := file.Pane.Status == ingest.PanePending || file.Pane.Status == ingest.PaneUnknown
		if !needsLookup || !isExplorer(&url.URL{Host: file.Pane.Host}) || !isOnHost(&url.URL{Host: explorerHost}, f.hosts...) {
			continue
		}
		compilers, err := f.loadCompilers(ctx)
		if err == nil {
			compilers.ResolvePane(file)
		} else if errors.Is(err, ErrTemporary) && file.Command == "" {
			return fmt.Errorf("looking up compiler ID %q on %s: %w", file.Pane.CompilerID, explorerHost, err)
		}
	}
	return nil
}

// loadCompilers returns the cached list, and refreshes it once it has expired. If that fails, it returns the expired list.
func (f *Follower) loadCompilers(ctx context.Context) (explorer.Compilers, error) {
	cache := &f.compilerCache
	if err := cache.lock.Acquire(ctx, 1); err != nil {
		return nil, mapRequestError(err)
	}
	defer cache.lock.Release(1)
	if !time.Now().Before(cache.expiresAt) {
		compilers, err := f.fetchCompilers(ctx)
		switch {
		case err == nil:
			cache.compilers, cache.expiresAt = compilers, time.Now().Add(compilerListLifetime)
		case ctx.Err() == nil:
			cache.expiresAt = time.Now().Add(compilerListBackoff)
		}
		cache.lastError = err
	}
	if cache.compilers == nil {
		return nil, cache.lastError
	}
	return cache.compilers, nil
}

func (f *Follower) fetchCompilers(ctx context.Context) (explorer.Compilers, error) {
	response, err := f.sendRequest(ctx, "https://"+explorerHost+explorer.CompilersPath)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	data, err := readResponseBody(response)
	if err != nil {
		return nil, err
	}
	return explorer.ParseCompilers(data)
}
