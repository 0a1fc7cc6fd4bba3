package prebuilt

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	partialSuffix = ".part"
	// stallTimeout ends a connection that delivers nothing.
	stallTimeout = time.Minute
	// maxAttemptCount limits the requests of one download. The next download resumes where it ended.
	maxAttemptCount = 6
)

var errStalled = errors.New("the server sent nothing for " + stallTimeout.String())

// formatPartialPath returns the path in directory to which a is downloaded. A replaced object has another.
func (a archive) formatPartialPath(directory string) string {
	return filepath.Join(directory, fmt.Sprintf(".%.8x%s", sha256.Sum256(fmt.Append(nil, a.Key, a.Size, a.ETag)), partialSuffix))
}

// downloadArchive completes the file at path, which is missing or holds the start of a.
func (s Store) downloadArchive(ctx context.Context, a archive, path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, s.fetchRemainder(ctx, a, file) },
		backoff.WithMaxTries(maxAttemptCount), backoff.WithMaxElapsedTime(0))
	if err = errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("downloading %s: %w", a.Key, err)
	}
	return nil
}

// fetchRemainder appends the rest of a to file, with at most one request.
func (s Store) fetchRemainder(ctx context.Context, a archive, file *os.File) error {
	offset, err := file.Seek(0, io.SeekEnd)
	if err != nil || offset == a.Size {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stallTimer := time.AfterFunc(stallTimeout, func() { cancel(errStalled) })
	defer stallTimer.Stop()
	header := http.Header{"Range": {fmt.Sprintf("bytes=%d-", offset)}}
	if a.ETag != "" {
		header.Set("If-Match", a.ETag)
	}
	response, err := sendRequest(ctx, s.URL+"/"+a.Key, header)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusOK:
		offset = 0 // The server ignores ranges.
	case response.StatusCode >= http.StatusInternalServerError:
		return fmt.Errorf("the server answered %s", response.Status)
	case response.StatusCode != http.StatusPartialContent:
		return backoff.Permanent(fmt.Errorf("the server answered %s", response.Status))
	}
	progress := progressWriter(func(byteCount int) {
		stallTimer.Reset(stallTimeout)
		offset += int64(byteCount)
		s.reportProgress(Progress{Action: Downloading, Version: a.getVersionName(), DoneBytes: offset, TotalBytes: a.Size})
	})
	// The listed size, which was checked against the limit, bounds whatever the server sends.
	_, err = io.CopyN(io.MultiWriter(io.NewOffsetWriter(file, offset), progress), response.Body, a.Size-offset)
	return err
}

// progressWriter is an [io.Writer] that only reports the length of each write.
type progressWriter func(byteCount int)

func (report progressWriter) Write(data []byte) (int, error) {
	report(len(data))
	return len(data), nil
}
