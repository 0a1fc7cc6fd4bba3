package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/backend-triage/triagebot/config"
	"github.com/backend-triage/triagebot/internal/control"
	"github.com/backend-triage/triagebot/internal/digest"
	"github.com/backend-triage/triagebot/internal/publish"
)

type digestCommand struct {
	State   string   `placeholder:"DIR" help:"Read this state directory, such as one made by triage --state."`
	Targets []string `placeholder:"ID" xor:"targets" help:"Preview only these backends, such as amdgpu,riscv."`
	HTML    bool     `xor:"html" help:"Print the HTML part."`
	Private bool     `xor:"private" help:"Preview private cases too. A report read from a file is private."`
	Send    bool     `xor:"targets,html,private" help:"Mail this week's digests to those who have not had them."`
}

// Help follows the summary in "digest --help".
func (*digestCommand) Help() string {
	return `It prints the last seven days for each [[project.digest]], or for all cases if there is none. ` +
		`The daemon sends digests by itself.

Examples:

	triagebot digest --config triagebot.toml
	triagebot triage --state state reports/ && triagebot digest --state state --private`
}

// Run previews or sends.
func (c *digestCommand) Run(ctx context.Context, file settingsFile) error {
	settings, err := file.loadSettings()
	if err != nil {
		return err
	}
	settings.State = cmp.Or(c.State, settings.State)
	if settings.State == "" {
		return errors.New("this command needs --state DIR, or --config FILE with a state directory")
	}
	if err := checkDigestTargets(&settings, c.Targets); err != nil {
		return err
	}
	if c.Send {
		return sendDigests(ctx, &settings)
	}
	scopes := c.selectScopes(&settings)
	if c.HTML && len(scopes) > 1 {
		return errors.New("--html prints one digest, and the settings have several: choose with --targets")
	}
	for i, scope := range scopes {
		preview, err := fetchResponseWithSettings[digest.Preview](ctx, &settings, control.Request{
			Action: control.ActionPreviewDigest, Scope: scope, IncludePrivate: c.Private,
		})
		if err == nil {
			err = c.printPreview(&preview, i == 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *digestCommand) selectScopes(settings *config.Settings) (scopes []digest.Scope) {
	targets := slices.Sorted(slices.Values(c.Targets))
	for _, s := range newSubscriptions(settings) {
		seen := slices.ContainsFunc(scopes, func(o digest.Scope) bool {
			return o.Project == s.Project && slices.Equal(o.Targets, s.Targets)
		})
		if !seen && (len(targets) == 0 || slices.Equal(targets, s.Targets)) {
			scopes = append(scopes, s.Scope)
		}
	}
	if len(scopes) == 0 {
		return []digest.Scope{{Targets: targets}}
	}
	return scopes
}

func (c *digestCommand) printPreview(preview *digest.Preview, isFirst bool) error {
	text := "Subject: " + preview.Subject + "\n\n" + preview.Text
	if c.HTML {
		text = preview.HTML
	} else if !isFirst {
		text = "\n" + text
	}
	if _, err := fmt.Print(text); err != nil {
		return err
	}
	if preview.IsEmpty {
		fmt.Fprintln(os.Stderr, "This digest is empty, so it would not be sent.")
	}
	if preview.SuppressedCount > 0 {
		fmt.Fprintf(os.Stderr, "Left out: %s. To preview with them, add --private.\n",
			english.Plural(preview.SuppressedCount, "private case", ""))
	}
	return nil
}

func sendDigests(ctx context.Context, settings *config.Settings) error {
	if len(newSubscriptions(settings)) == 0 {
		return errors.New("there are no recipients: add [[project.digest]] to the settings")
	}
	receipts, err := fetchResponseWithSettings[[]digest.Receipt](ctx, settings, control.Request{Action: control.ActionSendDigest})
	if err != nil {
		return err
	}
	out := newTable()
	for _, r := range receipts {
		fmt.Fprintf(out, "%s\t%s %s\t%s\n", r.To, r.Project, strings.Join(r.Targets, ","), publish.SanitizeLine(r.Outcome))
		if r.Failed {
			err = errReported
		}
	}
	return cmp.Or(out.Flush(), err)
}
