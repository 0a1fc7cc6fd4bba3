package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/backend-triage/triagebot/internal/control"
	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/internal/publish"
)

type showCommand struct {
	Case string `arg:"" help:"A case's id or address, or the Message-ID of one of its mails."`
	JSON bool   `help:"Print JSON."`
}

// Run prints one case.
func (s *showCommand) Run(ctx context.Context, file settingsFile) error {
	request := control.Request{Action: control.ActionShow, Case: s.Case}
	if s.JSON {
		return file.printJSON(ctx, request)
	}
	detail, err := fetchResponse[daemon.CaseDetail](ctx, file, request)
	if err != nil {
		return err
	}
	out := newTable()
	if detail.Case != nil {
		printField(out, "Case", detail.Case.ID)
		printField(out, "Title", detail.Case.Title)
		printField(out, "Address", detail.Case.URL)
	}
	if detail.State != nil {
		printCaseState(out, &detail)
	}
	printJobs(out, "Jobs", detail.Jobs)
	if err := out.Flush(); err != nil || detail.Case == nil {
		return err
	}
	_, err = fmt.Print("\n" + publish.RenderPlainText(detail.Case))
	return err
}

func printField(out io.Writer, name, value string) {
	if value != "" {
		fmt.Fprintf(out, "%s\t%s\n", name, publish.SanitizeLine(value))
	}
}

func printCaseState(out io.Writer, detail *daemon.CaseDetail) {
	printField(out, "Source", detail.State.Source)
	printField(out, "Reporter", detail.State.Reporter)
	printField(out, "Silent", detail.State.NoPostReason)
	printField(out, "Corrected to", strings.Join(detail.State.Overrides.Targets, ", "))
	for _, delivery := range detail.Deliveries {
		answer := fmt.Sprintf("revision %d. %s %s", delivery.Revision, delivery.Description, delivery.URL)
		printField(out, "Answer", strings.TrimSpace(answer))
	}
}
