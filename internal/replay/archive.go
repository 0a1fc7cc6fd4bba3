package replay

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

// rootDirectory is the only top-level entry of an archive.
const rootDirectory = "reproducer/"

// ErrNoReproducer is the error of [BuildArchive] for a case without files or without commands.
var ErrNoReproducer = errors.New("the case has no reproducer")

var unsafeNamePattern = lazyregexp.New(`[^A-Za-z0-9_.]+`)

// FormatArchiveName returns the file name of the archive for the case id.
func FormatArchiveName(id string) string {
	const maxIDBytes = 100
	name := unsafeNamePattern().ReplaceAllString(id, "-")
	// The number of a bug is at the end of its id.
	return "reproducer-" + strings.Trim(name[max(len(name)-maxIDBytes, 0):], "-.") + ".tar.gz"
}

// SelectEvidence returns what the archive of c replays, or nil. For a patch that is its first counterexample.
func SelectEvidence(c *triage.Case) *repro.Evidence {
	evidence := &c.Evidence
	if item := findReplayItem(c.GetReview()); item != nil {
		evidence = &repro.Evidence{
			Observed: repro.Miscompile, Counterexample: item.Counterexample,
			Files: item.Replay.Files, Commands: item.Replay.Commands, Expectation: item.Replay.Expectation,
		}
	}
	if len(evidence.Files) == 0 || len(evidence.Commands) == 0 {
		return nil
	}
	return evidence
}

func findReplayItem(review *repro.Review) *repro.CheckItem {
	if review == nil {
		return nil
	}
	for check := range review.IterateChecks() {
		for index, item := range check.Items {
			if item.Replay != nil {
				return &check.Items[index]
			}
		}
	}
	return nil
}

// BuildArchive returns the tar.gz archive of c. The report's files are in a subdirectory, so that none can overwrite replay.sh.
func BuildArchive(c *triage.Case) ([]byte, error) {
	evidence := SelectEvidence(c)
	if evidence == nil {
		return nil, ErrNoReproducer
	}
	var buffer bytes.Buffer
	compressor := gzip.NewWriter(&buffer)
	archive := tar.NewWriter(compressor)
	addFile := func(name, content string, mode int64) error {
		header := tar.Header{Name: rootDirectory + name, Mode: mode, Size: int64(len(content)), ModTime: time.Now().Truncate(time.Second)}
		if err := archive.WriteHeader(&header); err != nil {
			return err
		}
		_, err := archive.Write([]byte(content))
		return err
	}
	check := selectCheck(c.Kind, evidence)
	err := addFile("replay.sh", formatScript(c, evidence, check), 0o755)
	for _, file := range evidence.Files {
		if !filepath.IsLocal(file.Name) {
			return nil, fmt.Errorf("stored file name %q is not a local path", file.Name)
		}
		err = errors.Join(err, addFile("files/"+file.Name, file.Content, 0o644))
	}
	for _, file := range check.files {
		err = errors.Join(err, addFile("expected/"+file.Name, file.Content, 0o644))
	}
	err = errors.Join(err, archive.Close(), compressor.Close())
	return buffer.Bytes(), err
}
