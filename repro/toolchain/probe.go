package toolchain

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"github.com/backend-triage/triagebot/ingest/text"
)

// probeResult is the information that running a compiler yields.
type probeResult struct {
	Version    string `json:"version"`
	Assertions bool   `json:"assertions"`

	Commit        string    `json:"commit,omitempty"`
	Date          time.Time `json:"date,omitzero"`
	IsUnoptimized bool      `json:"unoptimized,omitempty"`
	Architectures []string  `json:"architectures,omitempty"`
	// Parts lists the files that do the program's work: LLVM's shared libraries, or gcc's cc1.
	Parts []string `json:"parts"`
	// Build is the build ID of the program and its parts at the time of the probe.
	Build string `json:"build"`
}

// probeCache caches the result for each program until its build ID changes, because loading one LLVM tool takes several
// times as long as the rest of discovery.
type probeCache struct {
	file    string
	mutex   sync.Mutex
	isDirty bool
	results probeCacheContent
}

// probeCacheContent is the content of the cache file. The maps are keyed by the program's path.
type probeCacheContent struct {
	Versions  map[string]probeResult `json:"versions"`
	Libraries map[string]probeResult `json:"libraries"`
}

const probeCacheFile = "toolchains-v3.json"

// A probeFunc runs the program at path in order to describe it.
type probeFunc func(ctx context.Context, path string) (probeResult, error)

func loadProbeCache(cacheDir string) *probeCache {
	c := &probeCache{}
	if cacheDir != "" {
		c.file = filepath.Join(cacheDir, probeCacheFile)
	}
	data, err := os.ReadFile(c.file)
	if err != nil || json.Unmarshal(data, &c.results) != nil || c.results.Versions == nil || c.results.Libraries == nil {
		c.results = probeCacheContent{Versions: map[string]probeResult{}, Libraries: map[string]probeResult{}}
	}
	return c
}

// save writes the cache file. It ignores errors, because a read-only cache directory only makes discovery slower.
func (c *probeCache) save() {
	if !c.isDirty || c.file == "" {
		return
	}
	isRemoved := func(path string, _ probeResult) bool { return computeBuildID(path) == "" }
	maps.DeleteFunc(c.results.Versions, isRemoved)
	maps.DeleteFunc(c.results.Libraries, isRemoved)
	if data, err := json.Marshal(c.results); err == nil && os.MkdirAll(filepath.Dir(c.file), 0o755) == nil {
		_ = renameio.WriteFile(c.file, data, 0o644)
	}
}

// lookUpVersion returns the result of ask for the compiler at path.
func (c *probeCache) lookUpVersion(ctx context.Context, path string, probe probeFunc) (probeResult, error) {
	return c.lookUp(ctx, c.results.Versions, path, probe)
}

// lookUpLibraries returns the result of probeLibraries for the program at path.
func (c *probeCache) lookUpLibraries(ctx context.Context, path string) probeResult {
	result, _ := c.lookUp(ctx, c.results.Libraries, path, probeLibraries) // It fails only if ctx is done, which Discover reports.
	return result
}

// lookUp returns cache[path], after refreshing it with ask if it is missing or the build has changed.
func (c *probeCache) lookUp(ctx context.Context, cache map[string]probeResult, path string, probe probeFunc) (probeResult, error) {
	build := func(result probeResult) string { return computeBuildID(append([]string{path}, result.Parts...)...) }
	c.mutex.Lock()
	result, known := cache[path]
	c.mutex.Unlock()
	if known && result.Build == build(result) {
		return result, nil
	}
	result, err := probe(ctx, path)
	if err != nil {
		return probeResult{}, err
	}
	result.Build = build(result)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	cache[path], c.isDirty = result, true
	return result, nil
}

// runForOutput runs a compiler outside the sandbox, which is safe because args never come from a report. The environment is
// as minimal as a job's, so a compiler that works here also works in the sandbox.
func runForOutput(ctx context.Context, env []string, path string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = append([]string{"LC_ALL=C", "PATH=/usr/bin:/bin"}, env...)
	cmd.WaitDelay = time.Second
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", path, strings.Join(args, " "), err, text.FirstLine(string(output)))
	}
	return string(output), nil
}

// parseVersionAfter returns the version that follows the first of the labels to appear in text.
func parseVersionAfter(text string, labels ...string) (string, error) {
	for _, label := range labels {
		_, rest, _ := strings.Cut(text, label)
		if words := strings.Fields(rest); len(words) > 0 && words[0][0] >= '0' && words[0][0] <= '9' {
			version, _, _ := strings.Cut(words[0], "-") // Debian's revision, as in 14.0.6-12.
			return version, nil
		}
	}
	return "", fmt.Errorf("the compiler's output has no version after %q", labels[0])
}

// computeBuildID returns a hash of the path, size and modification time of each existing file, which is far cheaper than
// hashing 100 MB of content. It returns "" if none exists.
func computeBuildID(paths ...string) string {
	var identity []byte
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			identity = fmt.Appendln(identity, path, info.Size(), info.ModTime().UnixNano())
		}
	}
	if identity == nil {
		return ""
	}
	return hashText(string(identity))
}

func hashText(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}
