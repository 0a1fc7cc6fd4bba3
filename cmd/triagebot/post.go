package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/backend-triage/triagebot/config"
	"github.com/backend-triage/triagebot/ingest/github"
	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/internal/command"
	"github.com/backend-triage/triagebot/internal/policy"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

const (
	// defaultBotName addresses the bot in commands when there is no settings file.
	defaultBotName = "triagebot"
	// subjectMarkerFormat is a hidden line that stores policy.HashSubject in the comment, since --post keeps no state.
	subjectMarkerFormat = "<!-- subject %s -->\n\n"
)

// The environment variables, named as in GitHub Actions.
const (
	tokenVariable  = "GITHUB_TOKEN"
	serverVariable = "GITHUB_API_URL"
)

func checkPostable(inputs []string) error {
	for _, name := range inputs {
		if _, ok := github.ParseURL(name); !ok {
			return fmt.Errorf("--post needs the URL of a GitHub issue, and %q is not one", name)
		}
		// Requests go to the API server whatever the URL's host is, and there the same path is a different issue.
		if os.Getenv(serverVariable) == "" && !github.IsGitHubCom(name) {
			return fmt.Errorf("%q is not on github.com: set %s to its server's API", name, serverVariable)
		}
	}
	if os.Getenv(tokenVariable) == "" {
		return fmt.Errorf("--post needs a token that may write to issues: set %s", tokenVariable)
	}
	return nil
}

// newPolicySettings returns the limits on posting that project sets.
func newPolicySettings(project *config.Project) policy.Settings {
	settings := policy.Settings{OnlyTargets: project.OnlyTargets, OnlyLabels: project.OnlyLabels}
	// An empty list differs from nil, which selects the default.
	if project.PostVerdicts != nil {
		settings.PostVerdicts = []repro.Verdict{}
	}
	for _, name := range project.PostVerdicts {
		settings.PostVerdicts = append(settings.PostVerdicts, repro.Verdict(name))
	}
	return settings
}

// poster comments on the issue that a case was read from, and never on one that the report names.
type poster struct {
	client   *github.Client
	settings *config.Settings
}

func newPoster(settings *config.Settings) (*poster, error) {
	client, err := github.New(github.Options{APIURL: os.Getenv(serverVariable), Token: os.Getenv(tokenVariable)})
	return &poster{client: client, settings: settings}, err
}

// postComment comments on the issue at issueURL if the posting policy allows it, and returns a line that
// describes the result. issueURL has passed checkPostable.
func (p *poster) postComment(ctx context.Context, issueURL string, c *triage.Case) (string, error) {
	ref, _ := github.ParseURL(issueURL)
	// The issue is read again, because it may have been muted or closed during the triage.
	issue, err := p.client.FetchIssue(ctx, ref)
	if err != nil {
		return "", err
	}
	thread, err := p.fetchThreadFacts(ctx, &issue)
	if err != nil {
		return "", err
	}
	settings := p.findPolicySettings(ref.Repository())
	if policy.DependsOnReporterRole(c, thread, settings) {
		thread.ReporterIsMaintainer, err = p.isMaintainer(ctx, &issue, issue.Posts[0].Author)
		if err != nil {
			return "", err
		}
	}
	if reason := policy.Decide(c, thread, settings); reason != policy.Post {
		return fmt.Sprintf("%s: nothing posted: %s", issueURL, reason.Describe()), nil
	}
	commentURL, err := p.client.UpsertComment(ctx, ref, fmt.Sprintf(subjectMarkerFormat, policy.HashSubject(c))+publish.RenderComment(c))
	return "the comment is at " + commentURL, err
}

// findPolicySettings returns the settings of the project that lists repository, or else the defaults.
func (p *poster) findPolicySettings(repository github.Repository) policy.Settings {
	for _, project := range p.settings.Projects {
		for _, source := range project.GitHub {
			if strings.EqualFold(source.Repository, repository.String()) {
				settings := newPolicySettings(&project)
				settings.PostingOff = source.Post == config.PostOff
				return settings
			}
		}
	}
	return policy.Settings{}
}

func (p *poster) fetchThreadFacts(ctx context.Context, issue *github.Issue) (policy.Thread, error) {
	comment, hasComment, err := p.client.FindComment(ctx, issue.Ref)
	if err != nil {
		return policy.Thread{}, err
	}
	mute, err := p.replayMuteCommands(ctx, issue)
	thread := policy.Thread{
		Labels: issue.Labels, IsMuted: mute.IsMuted, IsLocked: issue.IsLocked, IsClosed: !issue.IsOpen, IsDraft: issue.IsDraft,
		IsOpenedByBot: issue.Posts[0].IsBot, HasComment: hasComment, IsEditable: true,
	}
	// Without the marker, CommentSubject stays empty.
	_, _ = fmt.Sscanf(comment.Body, subjectMarkerFormat, &thread.CommentSubject)
	return thread, err
}

// replayMuteCommands returns the state that the "mute" and "unmute" commands on issue lead to.
func (p *poster) replayMuteCommands(ctx context.Context, issue *github.Issue) (command.MuteState, error) {
	var state command.MuteState
	login, err := p.client.Login(ctx)
	if err != nil {
		return state, err
	}
	roleLookups := map[string]func() (bool, error){}
	for _, post := range issue.Posts {
		for _, c := range command.Parse(post.Body, login, cmp.Or(p.settings.Name, defaultBotName)) {
			if post.IsBot || !c.ChangesMute() {
				continue
			}
			if roleLookups[post.Author] == nil {
				roleLookups[post.Author] = sync.OnceValues(func() (bool, error) { return p.isMaintainer(ctx, issue, post.Author) })
			}
			role, err := c.ResolveRole(post.Author != "" && post.Author == issue.Posts[0].Author, roleLookups[post.Author])
			if err != nil {
				return state, err
			}
			state = state.Apply(c, role)
		}
	}
	return state, nil
}

// isMaintainer returns false if the token may not look up roles, so that a third party's command cannot block the post.
func (p *poster) isMaintainer(ctx context.Context, issue *github.Issue, login string) (bool, error) {
	role, err := p.client.FetchRole(ctx, issue.Ref.Repository(), login)
	if class, _ := remote.Classify(err); class == remote.Permanent {
		return false, nil
	}
	return role.IsMaintainer(), err
}
