// Package input parses the inputs named on the command line into threads.
//
// A file's format is detected from its content, never from its name. Reports and records are yielded as they are read.
// Mail is indexed first and yielded last, so that a thread can span the files of a directory or a Maildir.
package input

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/link"
	"github.com/backend-triage/triagebot/ingest/mail"
	"github.com/backend-triage/triagebot/ingest/text"
)

// Options configures Read.
type Options struct {
	// Stdin is read for the input name "-".
	Stdin io.Reader
	// Offline disables fetching the links in reports. A URL that is given as the input is still read.
	Offline bool
	// Links follows the links in reports. Nil means one with the default options.
	Links *link.Follower
	// GitHubToken and GitHubAPIURL may be empty, for public issues on github.com.
	GitHubToken, GitHubAPIURL string
	// Record, if set, receives each raw JSON record, and no thread is built from it.
	Record func(data []byte) error
}

// Read yields the threads in name: a file, a directory, "-" for standard input, or a tracker URL. Each error is one
// line with the file name and the cause, and reading continues after it.
func Read(ctx context.Context, name string, opts Options) iter.Seq2[ingest.Thread, error] {
	return func(yield func(ingest.Thread, error) bool) {
		r := inputReader{options: opts}
		if !opts.Offline && opts.Links == nil {
			r.options.Links = link.NewFollower(link.Options{})
		}
		defer r.spool.close()
		defer r.files.close()
		r.yield = func(thread ingest.Thread, err error) {
			if err == nil && !opts.Offline {
				// A temporary network failure is an error, because a verdict without the link could be wrong.
				err = r.options.Links.Follow(ctx, &thread)
				if err != nil {
					thread, err = ingest.Thread{}, wrapInputError(name, fmt.Errorf("%s: %w", quoteUnprintable(thread.ID), err))
				}
			}
			if ctx.Err() != nil {
				yield(ingest.Thread{}, wrapInputError(name, ctx.Err()))
				r.stopped = true
				return
			}
			r.stopped = !yield(thread, err)
		}
		r.readInput(ctx, name)
		for thread, err := range r.mailArchive.Threads() {
			if !r.emit(thread, err) {
				return
			}
		}
	}
}

type inputReader struct {
	options     Options
	yield       func(ingest.Thread, error)
	stopped     bool
	mailArchive mail.Archive
	spool       spool
	files       fileCache
}

// emit yields a result, and reports whether the caller continues to iterate.
func (r *inputReader) emit(thread ingest.Thread, err error) bool {
	if !r.stopped {
		r.yield(thread, err)
	}
	return !r.stopped
}

// reportError yields err prefixed with name, if err is not nil.
func (r *inputReader) reportError(name string, err error) {
	if err != nil {
		r.emit(ingest.Thread{}, wrapInputError(name, err))
	}
}

func wrapInputError(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == name {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", quoteUnprintable(name), err)
}

// quoteUnprintable quotes name if it contains line breaks or terminal control characters.
func quoteUnprintable(name string) string {
	if strings.ContainsFunc(name, func(c rune) bool { return !strconv.IsPrint(c) }) {
		return strconv.Quote(name)
	}
	return name
}

func (r *inputReader) readInput(ctx context.Context, name string) {
	switch {
	case name == "-":
		r.reportError(stdinName, r.readStream(stdinName, r.options.Stdin, nil))
	case text.HasPrefixFold(name, "https://") || text.HasPrefixFold(name, "http://"):
		r.reportError(name, r.readURL(ctx, name))
	default:
		r.reportError(name, r.readPath(name))
	}
}

const stdinName = "stdin"

func (r *inputReader) readPath(name string) error {
	info, err := os.Stat(name)
	switch {
	case err != nil:
		return err
	case !info.IsDir():
		return r.readFile(name, info)
	case r.readDirectory(name) == 0:
		return errors.New("the directory contains no files")
	}
	return nil
}

// readDirectory reads the files under name in lexical order, and returns the number of files and errors.
func (r *inputReader) readDirectory(name string) (count int) {
	entries, err := os.ReadDir(name)
	if err != nil {
		r.reportError(name, err)
		return 1
	}
	maildir := isDirectory(filepath.Join(name, "cur")) && isDirectory(filepath.Join(name, "new"))
	for _, entry := range entries {
		path := filepath.Join(name, entry.Name())
		switch {
		case r.stopped:
			return count + 1
		case maildir && (!entry.IsDir() || entry.Name() == "tmp"): // index files, and incomplete deliveries
		case !maildir && strings.HasPrefix(entry.Name(), "."): // a Maildir's subdirectories start with a dot
		case entry.IsDir():
			count += r.readDirectory(path)
		default:
			// Reading a pipe would block, and a symbolic link to a directory could form a cycle.
			info, err := os.Stat(path)
			if err == nil && !info.Mode().IsRegular() {
				continue
			}
			if err == nil {
				err = r.readFile(path, info)
			}
			r.reportError(path, err)
			count++
		}
	}
	return count
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (r *inputReader) readFile(path string, info fs.FileInfo) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if !info.Mode().IsRegular() {
		return r.readStream(path, f, nil)
	}
	return r.readStream(path, f, lazyFile{path, &r.files})
}
