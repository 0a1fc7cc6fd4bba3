// Triagebot reads compiler bug reports and patches, names the backend, runs the
// reproducer in a sandbox and gives a verdict.
//
// This package contains only flags and wiring. Each command is a field of cli and has its own file. wiring.go builds
// the shared components from the settings.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"
)

// version is set for a release with -ldflags "-X main.version=...".
var version string

// The exit statuses. The last two are what a shell reports for SIGINT and SIGPIPE.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
	exitBrokenPipe  = 141
)

// errReported is returned by a command that has already printed its errors.
var errReported = errors.New("failures were reported")

type cli struct {
	Config  settingsFile     `placeholder:"FILE" help:"Read settings from this TOML file."`
	Version kong.VersionFlag `help:"Print the version."`

	Triage     triageCommand     `cmd:"" help:"Name the backend of each report, run its reproducer and give a verdict."`
	Demo       demoCommand       `cmd:"" help:"Show the dashboard on example reports, with no settings."`
	Init       initCommand       `cmd:"" help:"Write a settings file for the daemon, and create its GitHub App."`
	Reduce     reduceCommand     `cmd:"" help:"Print the smallest source that fails in the same way."`
	Bisect     bisectCommand     `cmd:"" help:"Find the commit that broke or fixed a report."`
	Test       testCommand       `cmd:"" help:"Run a patch's test, or a bug's reproducer, without and with the patch."`
	Serve      serveCommand      `cmd:"" help:"Watch a project's trackers and lists, and answer on each thread."`
	Drafts     draftsCommand     `cmd:"" help:"List, show, approve or discard what the daemon would post."`
	Digest     digestCommand     `cmd:"" help:"Print or send this week's digest."`
	Backfill   backfillCommand   `cmd:"" help:"Import a project's open bugs, or an archive, without posting."`
	Status     statusCommand     `cmd:"" help:"Show the daemon's sources, queue and failed jobs."`
	Show       showCommand       `cmd:"" help:"Show a stored case, and why the daemon posted or not."`
	Search     searchCommand     `cmd:"" help:"Find stored cases by a crash message, words, an id or a URL."`
	Retry      retryCommand      `cmd:"" help:"Try the daemon's failed jobs again."`
	Discard    discardCommand    `cmd:"" help:"Drop a case's failed jobs, and the post that they could not send."`
	Backup     backupCommand     `cmd:"" help:"Copy the database, also while the daemon runs."`
	Runner     runnerCommand     `cmd:"" help:"Take jobs from a bot on another machine."`
	Eval       evalCommand       `cmd:"" help:"Measure backend classification against a project's own labels."`
	Doctor     doctorCommand     `cmd:"" help:"Check the sandbox, toolchains and simulators, and show how to fix them."`
	Toolchains toolchainsCommand `cmd:"" help:"Add compiler releases."`
}

const programDescription = `Triage compiler bug reports and patches: name the backend, extract the reproducer, ` +
	`run it in a sandbox on every installed release and give a verdict.

Examples:

	triagebot triage report.md
	triagebot triage --no-run --json archive.mbox.gz
	triagebot triage --post https://github.com/OWNER/REPO/issues/123`

func main() { os.Exit(runCLI(os.Args[1:])) }

func newParser(flags *cli) *kong.Kong {
	return kong.Must(flags, kong.Name("triagebot"), kong.Description(programDescription),
		kong.Vars{"version": "triagebot " + readBuildVersion(), "installSourceHelp": installSourceHelp},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 100}))
}

func runCLI(args []string) int {
	var flags cli
	parser := newParser(&flags)
	// For shell completion, which sets COMP_LINE, this prints the candidates and exits.
	kongplete.Complete(parser)
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "triagebot: %v\nRun \"triagebot --help\" for usage.\n", err)
		return exitUsage
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second Ctrl-C ends the program at once.
	context.AfterFunc(ctx, stop)
	// A closed pipe, as with "| head", becomes a write error, so that cases are saved and jobs are terminated.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	command.BindTo(ctx, (*context.Context)(nil))
	return resolveExitStatus(ctx, command.Run(flags.Config))
}

func resolveExitStatus(ctx context.Context, err error) int {
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "triagebot: interrupted")
		return exitInterrupted
	case isBrokenPipe(err):
		return exitBrokenPipe
	case !errors.Is(err, errReported):
		fmt.Fprintln(os.Stderr, "triagebot:", err)
	}
	return exitFailed
}

func isBrokenPipe(err error) bool {
	pathErr, ok := errors.AsType[*os.PathError](err)
	return ok && pathErr.Path == os.Stdout.Name() && errors.Is(pathErr, syscall.EPIPE)
}

func readBuildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
