package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"

	"github.com/backend-triage/triagebot/ingest/input"
	"github.com/backend-triage/triagebot/storage"
)

// ballastSize is the size of an allocation that is never accessed and makes garbage collection less frequent. An
// archive streams through a live heap so small that collection would take a quarter of the time. Raising GOGC instead
// would multiply a large case's memory.
const ballastSize = 24 << 20

type triageCommand struct {
	Inputs []string `arg:"" name:"input" help:"A file, a directory, - for standard input, or a GitHub or Bugzilla URL."`

	JSON       bool     `help:"Print one line of JSON for each case."`
	NoRun      bool     `help:"Only classify and extract: run nothing and follow no link."`
	Offline    bool     `help:"Follow no link in a report."`
	Deep       bool     `help:"Also find the root cause: reduce, name the pass and write a test."`
	Toolchains []string `placeholder:"NAME" help:"Use only these, such as llvm-19,gcc-12."`
	State      string   `placeholder:"DIR" help:"Keep cases and runs here, and repeat no run."`
	Hardware   bool     `help:"Let the reports run on the configured runners, boards and devices."`
	Post       bool     `help:"Comment on the GitHub issue, if the posting policy allows. Needs GITHUB_TOKEN."`
}

// Help returns the text that follows the summary in "triage --help".
func (*triageCommand) Help() string {
	return `A file may be Markdown or plain text, a mail, an mbox, a patch or JSON Lines.
The exit status is 0 whatever the verdict, and 1 if an input could not be read or the bot failed.

Examples:

	# Does it happen, and since which release?
	triagebot triage report.md

	# Try two releases, and remember the runs
	triagebot triage --toolchains llvm-14,llvm-19 --state state reports/

	# Sort a list archive by backend
	triagebot triage --no-run --json archive.mbox.gz

	# Answer on the issue
	GITHUB_TOKEN=... triagebot triage --post https://github.com/OWNER/REPO/issues/123`
}

// Validate rejects invalid flag combinations before any work starts.
func (t *triageCommand) Validate() error {
	switch {
	case t.Deep && t.NoRun:
		return errors.New("--deep cannot be used with --no-run: there would be no failure to start from")
	case !t.Post:
		return nil
	case t.NoRun:
		return errors.New("--post cannot be used with --no-run: there would be no verdict to post")
	}
	return checkPostable(t.Inputs)
}

// Run triages the inputs.
func (t *triageCommand) Run(ctx context.Context, file settingsFile) (err error) {
	settings, err := file.loadSettings()
	if err != nil {
		return err
	}
	if t.Offline || len(t.Toolchains) > 0 {
		settings.Explorer.URL = ""
	}
	ballast := make([]byte, ballastSize)
	defer runtime.KeepAlive(ballast)
	out := caseSink{console: newConsole(t.JSON), earlier: duplicateLinker{current: fingerprintIndex{}}}
	if t.Post {
		out.poster, err = newPoster(&settings)
		if err != nil {
			return err
		}
	}
	options := triagerOptions{noRun: t.NoRun, hardware: t.Hardware, toolchains: t.Toolchains}
	if directory := cmp.Or(t.State, settings.State); directory != "" {
		options.store, err = storage.Open(directory)
		if err != nil {
			return err
		}
		out.batch, out.earlier.stored = options.store.NewBatch(), options.store
		defer func() {
			// The printed cases must be stored even after an interrupt, so this error is always reported.
			if failure := errors.Join(out.batch.Flush(), options.store.Close()); failure != nil {
				out.console.printError(failure)
				err = cmp.Or(err, errReported)
			}
		}()
	}
	if !t.NoRun {
		var stop func()
		options.fleet, stop, err = openFleetAndWait(ctx, settings)
		if err != nil {
			return err
		}
		defer stop()
	}
	triager, err := newTriager(ctx, settings, options)
	if err != nil {
		return err
	}
	work := pipeline{
		read: newReader(t.Offline || t.NoRun), triage: triager.Triage, render: out.console.renderCase, workerCount: t.countWorkers(),
	}
	if t.Deep {
		histories, err := newHistories(settings)
		if err != nil {
			return err
		}
		work.triage = withRootCauseSearch(triager, buildRootCauseOptions(settings.RootCause, histories))
	}
	if t.JSON || options.store != nil {
		out.related = newRelatedLinker(options.store)
		work.extractTerms = out.related.extractTerms
	}
	return out.processInputs(ctx, &work, t.Inputs)
}

func newReader(offline bool) readFunc {
	options := input.Options{
		Stdin: os.Stdin, Offline: offline,
		GitHubToken: os.Getenv(tokenVariable), GitHubAPIURL: os.Getenv(serverVariable),
	}
	return func(ctx context.Context, name string) threadSequence { return input.Read(ctx, name, options) }
}

func (t *triageCommand) countWorkers() int {
	if t.NoRun {
		return runtime.GOMAXPROCS(0)
	}
	// The runner limits the number of compiler processes. Extra workers keep it busy while others wait for a slow run.
	return 2 * runtime.GOMAXPROCS(0)
}
