package publish

import (
	"strings"

	"github.com/backend-triage/triagebot/internal/command"
	"github.com/backend-triage/triagebot/triage"
)

// Reply is what the daemon posts: a case, the answer to a command, and the way to silence the bot.
type Reply struct {
	Case *triage.Case
	// Name is what the bot is called in commands.
	Name string
	// Problem says in our own words why a command was not carried out.
	Problem string
	Help    bool
	// RunRefused shows the reproducer's hash even while no hardware waits for it.
	RunRefused bool
}

// RenderMarkdown is the reply as a GitHub comment.
func (r Reply) RenderMarkdown() string { return r.addFooter(RenderComment(r.Case), "<sub>", "</sub>") }

// RenderPlainText is the reply for mail and Bugzilla.
func (r Reply) RenderPlainText() string { return r.addFooter(RenderPlainText(r.Case), "-- \n", "") }

func (r Reply) addFooter(verdict, footerStart, footerEnd string) string {
	blocks := []string{strings.TrimRight(verdict, "\n")}
	if r.Problem != "" {
		blocks = append(blocks, "The last command was not carried out: "+escapeProse(sanitizeLine(r.Problem, maxQuoteBytes))+".")
	}
	if hash := r.Case.RunHash(); hash != "" && (r.RunRefused || r.Case.NeedsApproval()) {
		blocks = append(blocks, "A maintainer who has read this reproducer can approve it with `@"+r.Name+" run "+hash+"`.")
	}
	if r.Help {
		blocks = append(blocks, strings.TrimRight(command.FormatUsage(r.Name), "\n"))
	}
	footer := "This comment is automatic. To stop it, the reporter or a maintainer can reply with the line `@" + r.Name + " mute`."
	return strings.Join(append(blocks, footerStart+footer+footerEnd), "\n\n") + "\n"
}
