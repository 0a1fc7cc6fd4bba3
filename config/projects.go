package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/config/loopback"
)

// The values of a source's post key.
const (
	PostAuto   = "auto"
	PostReview = "review"
	PostOff    = "off"
)

// ListVerdictNames returns the values that post_verdicts accepts.
func ListVerdictNames() []string {
	return []string{
		"reproduced", "fixed", "confirmed", "invalid", "not-reproduced", "needs-info", "inconclusive", "different-failure", "no-runner",
	}
}

// Project is one compiler project, with the sources of its reports.
type Project struct {
	Name string `toml:"name"`
	// OnlyTargets and OnlyLabels, unless empty, limit the cases that the bot posts on.
	OnlyTargets []string `toml:"only_targets"`
	OnlyLabels  []string `toml:"only_labels"`
	// PostVerdicts lists the verdicts that are posted without a request. Nil selects the default list.
	PostVerdicts []string `toml:"post_verdicts"`
	// Labels maps a target id to a GitHub label.
	Labels map[string]string `toml:"labels"`
	// TrustedReporters are the logins whose reproducers run on hardware without a maintainer's command.
	TrustedReporters []string `toml:"trusted_reporters"`
	// Maintainers are the addresses that may give any command in Bugzilla and by mail.
	Maintainers    []string `toml:"maintainers"`
	PostsPerHour   int      `toml:"posts_per_hour"`
	PostsPerThread int      `toml:"posts_per_thread"`

	GitHub   []Repository `toml:"github"`
	Bugzilla []Bugzilla   `toml:"bugzilla"`
	IMAP     []Mailbox    `toml:"imap"`
	Digests  []Digest     `toml:"digest"`
}

// Repository is a GitHub repository to watch.
type Repository struct {
	Repository string   `toml:"repository"`
	Post       string   `toml:"post"`
	Poll       Duration `toml:"poll"`
}

// Bugzilla is a Bugzilla product to watch.
type Bugzilla struct {
	URL     string `toml:"url"`
	Product string `toml:"product"`
	// User is the login that the key belongs to.
	User    string   `toml:"user"`
	KeyFile string   `toml:"key_file"`
	KeyEnv  string   `toml:"key_env"`
	Post    string   `toml:"post"`
	Poll    Duration `toml:"poll"`
}

// Mailbox is an IMAP mailbox to watch.
type Mailbox struct {
	MailServer
	Mailbox string `toml:"mailbox"`
	// Public is true if anyone can read the mailbox, as on an archived list.
	Public bool `toml:"public"`
	// Lists are the posting addresses of the lists that get a copy of the bot's replies.
	Lists []string `toml:"reply_to_lists"`
	// AuthServID is the authserv-id of the receiving mail server in Authentication-Results.
	AuthServID string    `toml:"authserv_id"`
	Post       string    `toml:"post"`
	Poll       Duration  `toml:"poll"`
	Patchwork  Patchwork `toml:"patchwork"`
}

// Patchwork is the site that shows the checks of a mailbox's patches.
type Patchwork struct {
	URL       string `toml:"url"`
	Project   string `toml:"project"`
	TokenFile string `toml:"token_file"`
	TokenEnv  string `toml:"token_env"`
}

// Token returns the API token.
func (p Patchwork) Token() Secret { return Secret{Key: "token", File: p.TokenFile, Env: p.TokenEnv} }

func (p Patchwork) validate() error {
	switch {
	case p == Patchwork{}:
		return nil
	case p.Project == "" || !p.Token().IsSet():
		return errors.New("patchwork needs url, project and token_file")
	}
	return checkURL("patchwork.url", p.URL)
}

// Name identifies the source in the store and in messages.
func (r *Repository) Name() string { return "github:" + strings.ToLower(r.Repository) }

// Name identifies the source in the store and in messages.
func (b *Bugzilla) Name() string {
	_, site, _ := strings.Cut(strings.TrimRight(b.URL, "/"), "://")
	return "bugzilla:" + site + "/" + b.Product
}

// Name identifies the source in the store and in messages.
func (m *Mailbox) Name() string {
	return "imap:" + strings.TrimPrefix(m.User+"@"+m.Address, "@") + "/" + m.Mailbox
}

// Key returns the API key.
func (b *Bugzilla) Key() Secret { return Secret{Key: "key", File: b.KeyFile, Env: b.KeyEnv} }

// completeProjects applies the defaults to each project, and returns the first validation error.
func (s *Settings) completeProjects() error {
	seen := map[string]bool{}
	for i := range s.Projects {
		project := &s.Projects[i]
		if project.Name == "" {
			return fmt.Errorf(`[[project]] number %d needs a name, such as name = "llvm", above its sources`, i+1)
		}
		sources, err := project.complete(s)
		if err != nil {
			return fmt.Errorf("project %q: %w", project.Name, err)
		}
		for _, name := range append(sources, fmt.Sprintf("project %q", project.Name)) {
			if seen[name] {
				return fmt.Errorf("%s is given twice", name)
			}
			seen[name] = true
		}
	}
	return nil
}

func (p *Project) complete(s *Settings) (sources []string, err error) {
	if p.PostsPerHour < 0 || p.PostsPerThread < 0 {
		return nil, errors.New("posts_per_hour and posts_per_thread must be positive")
	}
	p.PostsPerHour, p.PostsPerThread = cmp.Or(p.PostsPerHour, defaultPostsPerHour), cmp.Or(p.PostsPerThread, defaultPostsPerThread)
	verdictNames := ListVerdictNames()
	for _, verdict := range p.PostVerdicts {
		if !slices.Contains(verdictNames, verdict) {
			return nil, fmt.Errorf("post_verdicts: %q is not a verdict; expected one of %s", verdict, strings.Join(verdictNames, ", "))
		}
	}
	if err := p.completeDigests(); err != nil {
		return nil, fmt.Errorf("[[project.digest]]: %w", err)
	}
	addSource := func(table, name string, sourceErr error) {
		sources = append(sources, name)
		if err == nil && sourceErr != nil {
			err = fmt.Errorf("[[project.%s]]: %w", table, sourceErr)
		}
	}
	for i := range p.GitHub {
		sourceErr := p.GitHub[i].complete(&s.GitHub)
		addSource("github", p.GitHub[i].Name(), sourceErr)
	}
	for i := range p.Bugzilla {
		sourceErr := p.Bugzilla[i].complete()
		addSource("bugzilla", p.Bugzilla[i].Name(), sourceErr)
	}
	for i := range p.IMAP {
		sourceErr := p.IMAP[i].complete(&s.SMTP)
		addSource("imap", p.IMAP[i].Name(), sourceErr)
	}
	return sources, err
}

func (r *Repository) complete(account *GitHub) error {
	r.Post, r.Poll = cmp.Or(r.Post, PostAuto), cmp.Or(r.Poll, Duration{defaultPoll})
	owner, name, _ := strings.Cut(r.Repository, "/")
	switch {
	case owner == "" || name == "" || strings.ContainsAny(owner+name, "/:#? "):
		return fmt.Errorf(`repository %q must be like "llvm/llvm-project"`, r.Repository)
	case account.AppID == 0 && !account.Token().IsSet():
		return errors.New("[github] needs app_id and private_key_file, or token_file")
	}
	return checkPost(r.Post)
}

func (b *Bugzilla) complete() error {
	b.Post, b.Poll = cmp.Or(b.Post, PostReview), cmp.Or(b.Poll, Duration{defaultBugzillaPoll})
	switch {
	case b.Product == "":
		return errors.New("product is missing")
	case b.Post != PostOff && !b.Key().IsSet():
		return errors.New(`commenting needs key_file; to read only, set post = "off"`)
	}
	return cmp.Or(checkURL("url", b.URL), checkPost(b.Post))
}

func (m *Mailbox) complete(sender *SMTP) error {
	m.Mailbox, m.Post, m.Poll = cmp.Or(m.Mailbox, "INBOX"), cmp.Or(m.Post, PostReview), cmp.Or(m.Poll, Duration{defaultPoll})
	if m.Post != PostOff && sender.Address == "" {
		return errors.New(`replying needs an [smtp] table; to read only, set post = "off"`)
	}
	return cmp.Or(m.MailServer.complete("tls"), checkPost(m.Post), m.Patchwork.validate())
}

func checkPost(mode string) error {
	if mode != PostAuto && mode != PostReview && mode != PostOff {
		return fmt.Errorf(`post is %q, and must be "auto", "review" or "off"`, mode)
	}
	return nil
}

// checkURL rejects an address to which a secret would be sent unencrypted.
func checkURL(key, address string) error {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "https" && (u.Scheme != "http" || !loopback.Is(u.Hostname())) {
		return fmt.Errorf("%s %q must start with https:// (or http:// on loopback)", key, address)
	}
	return nil
}
