package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/backend-triage/triagebot/internal/control"
	"github.com/backend-triage/triagebot/internal/daemon"
)

// jobKindFlag selects among the failed jobs of a case.
type jobKindFlag struct {
	Job string `placeholder:"KIND" help:"Only jobs of this kind, as status names it, such as send."`
}

// Validate rejects an unknown kind, which would select no job.
func (f *jobKindFlag) Validate() error {
	if kinds := daemon.ListJobKinds(); f.Job != "" && !slices.Contains(kinds, f.Job) {
		return fmt.Errorf("--job is %q, expected one of %s", f.Job, strings.Join(kinds, ", "))
	}
	return nil
}

type retryCommand struct {
	Case string `arg:"" optional:"" help:"Only this case's jobs."`
	jobKindFlag
}

// Run resets the failed jobs, so that they run again.
func (r *retryCommand) Run(ctx context.Context, file settingsFile) error {
	count, err := fetchResponse[int](ctx, file, control.Request{Action: control.ActionRetry, Case: r.Case, JobKind: r.Job})
	if err == nil {
		_, err = fmt.Printf("%s will be tried again.\n", english.Plural(count, "job", ""))
	}
	return err
}

type discardCommand struct {
	Case string `arg:"" help:"The case, as status names it."`
	jobKindFlag
}

// Run deletes a case's failed jobs, and the post that they could not send.
func (d *discardCommand) Run(ctx context.Context, file settingsFile) error {
	count, err := fetchResponse[int](ctx, file, control.Request{Action: control.ActionDiscardJobs, Case: d.Case, JobKind: d.Job})
	if err != nil {
		return err
	}
	if count == 0 {
		return fmt.Errorf(`case %q has no such failed job; to discard a draft, run "triagebot drafts discard"`, d.Case)
	}
	_, err = fmt.Printf("Discarded %s.\n", english.Plural(count, "failed job", ""))
	return err
}
