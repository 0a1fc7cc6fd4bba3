package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/backend-triage/triagebot/internal/control"
	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/internal/publish"
)

type draftsCommand struct {
	List    listDraftsCommand   `cmd:"" default:"withargs" help:"List the drafts and the held mail."`
	Show    showDraftCommand    `cmd:"" help:"Print a draft as it would be sent."`
	Approve approveDraftCommand `cmd:"" help:"Send a draft, or send a held mail again."`
	Discard discardDraftCommand `cmd:"" help:"Drop a draft, a held mail or a post that failed."`
}

type listDraftsCommand struct {
	JSON bool `help:"Print JSON, with each draft's text."`
}

// Run lists the drafts.
func (l *listDraftsCommand) Run(ctx context.Context, file settingsFile) error {
	request := control.Request{Action: control.ActionListDrafts}
	if l.JSON {
		return file.printJSON(ctx, request)
	}
	drafts, err := fetchResponse[[]outbox.Draft](ctx, file, request)
	if err != nil {
		return err
	}
	out := newTable()
	if len(drafts) == 0 {
		fmt.Fprintln(out, "No drafts.")
	} else {
		fmt.Fprintln(out, "Case\tRevision\tWritten\tSays")
	}
	for _, draft := range drafts {
		contents := draft.Labels
		if draft.Text != "" {
			contents = append([]string{string(draft.Verdict)}, contents...)
		}
		if draft.Held {
			contents = append(contents, "HELD: may have been sent")
		}
		fmt.Fprintf(out, "%s\t%d\t%s\t%s\n", publish.SanitizeLine(draft.Case), draft.Revision,
			humanize.Time(draft.CreatedAt), strings.Join(contents, ", "))
	}
	return out.Flush()
}

type showDraftCommand struct {
	Case string `arg:"" help:"The case, as the list names it."`
}

// Run prints a draft.
func (s *showDraftCommand) Run(ctx context.Context, file settingsFile) error {
	drafts, err := fetchResponse[[]outbox.Draft](ctx, file, control.Request{Action: control.ActionListDrafts, Case: s.Case})
	if err != nil {
		return err
	}
	if len(drafts) != 1 {
		return fmt.Errorf("case %q has no draft", s.Case)
	}
	draft, out := drafts[0], newTable()
	printField(out, "Case", draft.Case)
	printField(out, "Revision", fmt.Sprint(draft.Revision))
	printField(out, "Source", draft.Destination)
	printField(out, "Labels", strings.Join(draft.Labels, ", "))
	if draft.Mail != nil {
		printField(out, "To", strings.Join(draft.Mail.To, ", "))
		printField(out, "Message-ID", draft.Mail.MessageID)
	}
	if earlier := draft.Withdrawal; earlier != nil {
		printField(out, "Not sent", fmt.Sprintf("approved revision %d: %s", earlier.Revision, earlier.Reason))
	}
	if draft.Held {
		printField(out, "Held", "it may have been sent; look for its Message-ID in the mail server's log")
	}
	if err := out.Flush(); err != nil {
		return err
	}
	_, err = fmt.Print("\n" + draft.Text)
	return err
}

// draftRevision identifies the exact text that the operator has read.
type draftRevision struct {
	Case     string `arg:"" help:"The case, as the list names it."`
	Revision int    `arg:"" help:"The revision that was shown. If the draft has changed since, nothing is done."`
}

func (d draftRevision) newRequest(action control.Action) control.Request {
	return control.Request{Action: action, Case: d.Case, Revision: d.Revision}
}

type approveDraftCommand struct {
	draftRevision
	Wait time.Duration `default:"30s" help:"How long to wait for the outcome."`
}

// Run approves a draft, and prints the outcome of its delivery. It fails if the draft will not be sent without the operator.
func (a *approveDraftCommand) Run(ctx context.Context, file settingsFile) error {
	if _, err := fetchResponse[json.RawMessage](ctx, file, a.newRequest(control.ActionApprove)); err != nil {
		return err
	}
	delivery, err := a.waitForDelivery(ctx, file)
	if err != nil {
		return fmt.Errorf("the draft is approved, but its outcome is unknown: %w", err)
	}
	fmt.Println(strings.TrimSpace("Approved. " + publish.SanitizeLine(delivery.Description+" "+delivery.URL)))
	if delivery.Job != nil {
		fmt.Println(daemon.DescribeAttempts(*delivery.Job))
	}
	if delivery.State == daemon.DeliverySending {
		fmt.Println(`For the outcome, run "triagebot show CASE".`)
	}
	isDeadLettered := delivery.Job != nil && delivery.Job.DeadLettered
	if isDeadLettered || delivery.State == daemon.DeliveryWithdrawn || delivery.State == daemon.DeliveryHeld {
		return errReported
	}
	return nil
}

func (a *approveDraftCommand) waitForDelivery(ctx context.Context, file settingsFile) (daemon.Delivery, error) {
	const pollInterval = 100 * time.Millisecond
	for deadline := time.Now().Add(a.Wait); ; time.Sleep(pollInterval) {
		delivery, err := fetchResponse[daemon.Delivery](ctx, file, a.newRequest(control.ActionShowDelivery))
		if err != nil || delivery.State != daemon.DeliverySending || time.Now().After(deadline) {
			return delivery, err
		}
	}
}

type discardDraftCommand struct{ draftRevision }

// Run discards a draft.
func (d *discardDraftCommand) Run(ctx context.Context, file settingsFile) error {
	_, err := fetchResponse[json.RawMessage](ctx, file, d.newRequest(control.ActionDiscard))
	if err == nil {
		_, err = fmt.Println("Discarded.")
	}
	return err
}
