package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/backend-triage/triagebot/internal/control"
	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/internal/digest"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/internal/queue"
	"github.com/backend-triage/triagebot/repro"
)

type statusCommand struct {
	JSON bool `help:"Print JSON."`
}

// Run prints the bot's state.
func (s *statusCommand) Run(ctx context.Context, file settingsFile) error {
	request := control.Request{Action: control.ActionStatus}
	if s.JSON {
		return file.printJSON(ctx, request)
	}
	// The link may contain the token, so it is omitted from the JSON, which monitoring scripts store.
	request.IncludeLoginLink = true
	status, err := fetchResponse[control.StatusResponse](ctx, file, request)
	if err != nil {
		return err
	}
	out := newTable()
	if status.Started.IsZero() {
		fmt.Fprintln(out, "Daemon\tnot running")
	} else {
		fmt.Fprintf(out, "Daemon\tstarted %s\n", humanize.Time(status.Started))
	}
	printField(out, "Dashboard", status.LoginLink)
	fmt.Fprintf(out, "Cases\t%d\nBacklog\t%d\nDrafts\t%d\nHeld mail\t%d\n",
		status.Cases, status.Backlog, status.Drafts, status.Held)
	printOpenBugs(out, status.OpenBugs)
	fmt.Fprint(out, "\nJobs\t"+strings.Join(queue.ListStates(), "\t"))
	for i, count := range status.Jobs {
		if i == 0 || count.Kind != status.Jobs[i-1].Kind {
			fmt.Fprint(out, "\n  "+count.Kind)
		}
		fmt.Fprintf(out, "\t%d", count.Count)
	}
	fmt.Fprintln(out)
	printTasks(out, status.Tasks)
	printRunners(out, status.Runners)
	printJobs(out, "Failed or deferred", status.FailedJobs)
	printFailedDigests(out, status.FailedDigests)
	return out.Flush()
}

func newTable() *tabwriter.Writer { return tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0) }

func printOpenBugs(out io.Writer, counts map[repro.Verdict]int) {
	if len(counts) > 0 {
		fmt.Fprintln(out, "\nOpen bugs")
	}
	for _, verdict := range repro.ListVerdicts() {
		if counts[verdict] > 0 {
			fmt.Fprintf(out, "  %s\t%d\n", verdict, counts[verdict])
		}
	}
}

func printTasks(out io.Writer, tasks []daemon.TaskState) {
	if len(tasks) > 0 {
		fmt.Fprintln(out, "\nTasks")
	}
	for _, task := range tasks {
		fmt.Fprintf(out, "  %s\t%s\n", task.Name, describeTask(&task))
	}
}

func describeTask(task *daemon.TaskState) string {
	switch task.Condition {
	case daemon.TaskDown:
		return "FAILING. Down since " + daemon.FormatTime(task.FailingSince) + ": " + publish.SanitizeLine(task.Problem)
	case daemon.TaskFailing:
		return "FAILING since " + daemon.FormatTime(task.FailingSince) + ": " + publish.SanitizeLine(task.Problem)
	case daemon.TaskNoAnswer:
		return "NO ANSWER since " + daemon.FormatTime(task.WaitingSince)
	case daemon.TaskOK:
		return "ok " + humanize.Time(task.Succeeded)
	default:
		return "not run yet"
	}
}

func printJobs(out io.Writer, title string, jobs []queue.Entry) {
	if len(jobs) > 0 {
		fmt.Fprintln(out, "\n"+title)
	}
	for _, job := range jobs {
		fmt.Fprintf(out, "  %s of %s: %s\n", job.Kind, publish.SanitizeLine(job.Subject), job.State())
		if job.Problem != "" {
			problem, _, _ := strings.Cut(job.Problem, "\n")
			fmt.Fprintf(out, "    %s\n    %s\n", publish.SanitizeLine(problem), daemon.DescribeAttempts(job))
		}
	}
	if slices.ContainsFunc(jobs, func(job queue.Entry) bool { return job.FailureCount > 0 }) {
		fmt.Fprintln(out, `  Retry with "triagebot retry [CASE]", or discard with "triagebot discard CASE".`)
	}
}

func printFailedDigests(out io.Writer, failures []digest.Failure) {
	if len(failures) > 0 {
		fmt.Fprintln(out, "\nUndelivered digests")
	}
	for _, failure := range failures {
		fmt.Fprintf(out, "  %s to %s: %s, %s\n", strings.Join(append([]string{failure.Project}, failure.Targets...), " "),
			failure.To, failure.State, daemon.FormatTime(failure.AttemptedAt))
		if failure.Problem != "" {
			fmt.Fprintf(out, "    %s\n", publish.SanitizeLine(failure.Problem))
		}
		fmt.Fprintf(out, "    %s\n", failure.DescribeNextStep())
	}
}
