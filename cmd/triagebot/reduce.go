package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/backend-triage/triagebot/config"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/experiment"
	"github.com/backend-triage/triagebot/repro/reduce"
	"github.com/backend-triage/triagebot/triage"
)

// singleCaseFlags holds the flags of the commands that take a single report.
type singleCaseFlags struct {
	Input string `arg:"" help:"A file with one report, - for standard input, or the URL of a GitHub issue."`

	Offline    bool     `help:"Follow no link in the report."`
	Toolchains []string `placeholder:"NAME" help:"Use only these, such as llvm-19,gcc-12."`
}

func (f singleCaseFlags) readThread(ctx context.Context) (ingest.Thread, error) {
	var found []ingest.Thread
	for thread, err := range newReader(f.Offline)(ctx, f.Input) {
		if ingest.IsWarning(err) {
			fmt.Fprintln(os.Stderr, "triagebot:", err)
			continue
		} else if err != nil {
			return thread, err
		}
		found = append(found, thread)
		if len(found) > 1 {
			return thread, fmt.Errorf("%s holds several cases, and this command takes one", f.Input)
		}
	}
	if len(found) == 0 {
		return ingest.Thread{}, fmt.Errorf("%s holds no report", f.Input)
	}
	return found[0], nil
}

// triageReproducedCase triages the report, and returns an error unless its failure is reproduced.
func (f singleCaseFlags) triageReproducedCase(ctx context.Context, settings config.Settings) (*triage.Triager, triage.Case, error) {
	thread, err := f.readThread(ctx)
	if err != nil {
		return nil, triage.Case{}, err
	}
	triager, err := newTriager(ctx, settings, triagerOptions{toolchains: f.Toolchains})
	if err != nil {
		return nil, triage.Case{}, err
	}
	c, err := triager.Triage(ctx, thread)
	if err == nil && !c.IsReducible() {
		err = fmt.Errorf("%s shows no failure to start from. The verdict is %s: %s", f.Input, c.Verdict, c.Summary)
	}
	return triager, c, err
}

type reduceCommand struct {
	singleCaseFlags
	Budget time.Duration `placeholder:"TIME" help:"Stop after this long, such as 90s, and print the best so far."`
	CVise  bool          `name:"cvise" help:"Finish C and C++ with cvise's transformations."`
}

// Help follows the summary in "reduce --help".
func (*reduceCommand) Help() string {
	return `The source goes to standard output, and the command that fails on it to standard error. Ctrl-C prints the best so far.

Example:

	triagebot reduce --toolchains llvm-19 report.md > small.c`
}

// Validate rejects a negative budget.
func (r *reduceCommand) Validate() error {
	if r.Budget < 0 {
		return errors.New("--budget must not be negative")
	}
	return nil
}

// Run prints the reduced source.
func (r *reduceCommand) Run(ctx context.Context, file settingsFile) error {
	settings, err := file.loadSettings()
	if err != nil {
		return err
	}
	triager, c, err := r.triageReproducedCase(ctx, settings)
	if err != nil {
		return err
	}
	if r.Budget > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.Budget)
		defer cancel()
	}
	reduced, notes, err := triager.Reduce(ctx, &c, reduce.Options{CVise: r.CVise || settings.RootCause.CVise})
	if err != nil {
		return describeSearchError(err)
	}
	for _, file := range reduced.Files {
		if isTerminal(os.Stdout) {
			file.Content = publish.SanitizeLines(file.Content) + "\n"
		}
		if len(reduced.Files) > 1 {
			fmt.Printf("//--- %s\n", file.Name)
		}
		if _, err := os.Stdout.WriteString(file.Content); err != nil {
			return err
		}
	}
	printReduction(reduced, notes)
	return nil
}

// describeSearchError replaces the code in an experiment.NotApplicableError with its sentence.
func describeSearchError(err error) error {
	if notApplicable, isNotApplicable := errors.AsType[experiment.NotApplicableError](err); isNotApplicable {
		return errors.New(publish.DescribeCauseNote(notApplicable.ToNote()).Text)
	}
	return err
}

func printReduction(reduced *repro.Reduction, notes []repro.Note) {
	text := fmt.Sprintf("Reduced from %s to %s bytes", humanize.Comma(int64(reduced.OriginalSize)),
		humanize.Comma(int64(reduced.ReducedSize)))
	if reduced.TimedOut {
		text += ", and stopped early"
	}
	text += ". It fails with:\n\n\t" + strings.Join(reduced.Commands, "\n\t") + "\n"
	for _, note := range notes {
		text += "\n" + note.Text + " " + note.Quote + "\n"
	}
	fmt.Fprintln(os.Stderr, publish.SanitizeLines(text))
}

// withRootCauseSearch returns a triage function that also searches for the root cause.
func withRootCauseSearch(
	triager *triage.Triager, options triage.DeepOptions,
) func(context.Context, ingest.Thread) (triage.Case, error) {
	// The budget is wall-clock time, so searches run one at a time.
	semaphore := make(chan struct{}, 1)
	return func(ctx context.Context, thread ingest.Thread) (triage.Case, error) {
		c, err := triager.Triage(ctx, thread)
		if err != nil || !c.IsReducible() || !sendOrCancel(ctx, semaphore, struct{}{}) {
			return c, err
		}
		defer func() { <-semaphore }()
		c.Cause, err = triager.FindRootCause(ctx, &c, options)
		return c, err
	}
}

func buildRootCauseOptions(settings config.RootCauseSettings, histories triage.Histories) triage.DeepOptions {
	return triage.DeepOptions{Budget: settings.Budget(), Options: reduce.Options{CVise: settings.CVise}, Histories: histories}
}
