// Package githubtest is a fake of GitHub's REST API for tests. It reproduces pagination, null bodies, redirects after a
// transfer, 404 for resources that the caller may not see, and the rejection of long comments and large diffs. It also
// implements App authentication and registration, and sends signed webhooks.
package githubtest

import (
	"cmp"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	gh "github.com/google/go-github/v60/github"

	"github.com/backend-triage/triagebot/ingest/remote/remotetest"
)

// The tokens that the server accepts, and the accounts that they write as.
const (
	Token             = "user-token"
	Login             = "triage-account"
	InstallationToken = "ghs_installation-token"
	BotLogin          = "triagebot[bot]"
)

// Issue is an issue, or a pull request if it has a Diff.
type Issue struct {
	Owner, Repo string
	Number      int
	Title, Body string
	Author      string
	Diff        string
	// DiffTimesOut and FilesTimeOut make the request for the diff, or for the list of files, fail with 422.
	DiffTimesOut, FilesTimeOut bool
	Comments                   []Comment
	Reviewers                  []string
	// Private hides the issue's repository from callers without a token.
	Private bool
	Deleted bool
	// MovedTo is the id, "owner/repo#N", that the issue has after a transfer.
	MovedTo               string
	Labels                []string
	Closed, Locked, Draft bool
	// Created defaults to the current time, and Updated to Created.
	Created, Updated time.Time

	// removedLabels lists the labels that were ever removed.
	removedLabels []string
}

// ID returns "owner/repo#N".
func (i *Issue) ID() string {
	return fmt.Sprintf("%s/%s#%d", i.Owner, i.Repo, i.Number)
}

// URL returns the issue's web address.
func (i *Issue) URL() string {
	kind := "issues"
	if i.Diff != "" {
		kind = "pull"
	}
	return fmt.Sprintf("https://github.com/%s/%s/%s/%d", i.Owner, i.Repo, kind, i.Number)
}

// Comment is a comment on an issue. The server assigns its ID.
type Comment struct {
	ID           int64
	Author, Body string
	// Created defaults to the current time.
	Created time.Time
}

// Config holds the server's settings. The zero value grants every permission.
type Config struct {
	// TokenLacksPushAccess makes Token a classic token that may not read collaborators' roles.
	TokenLacksPushAccess bool
	// AppLacksContents makes the App one that may not read the diff of a private repository's pull request.
	AppLacksContents bool
	// DateSkew is added to the Date header, as by a proxy with a wrong clock.
	DateSkew time.Duration
}

// Fault makes a request fail.
type Fault = remotetest.Fault

// Server is a running fake. URL is its API address.
type Server struct {
	URL string
	// Faults provides fault injection and the request count.
	remotetest.Faults

	mu         sync.Mutex
	issues     map[string]*Issue
	lastID     int64
	writeCount int
	checkRuns  []gh.CreateCheckRunOptions
	// labels is keyed by "owner/repo", and roles by "owner/repo login", in lower case.
	labels map[string][]string
	roles  map[string]string
	app    appState
	config Config
}

// New starts a server that stops when the test ends.
func New(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{issues: map[string]*Issue{}, labels: map[string][]string{}, roles: map[string]string{}, app: newAppState()}
	server := httptest.NewServer(s.Wrap(s.newHandler()))
	tb.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Configure replaces the server's settings.
func (s *Server) Configure(config Config) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.config = config
}

// AddIssue adds or replaces an issue, and returns its web address.
func (s *Server) AddIssue(issue Issue) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	comments := issue.Comments
	issue.Comments, issue.Labels = nil, slices.Clone(issue.Labels)
	issue.Created = cmp.Or(issue.Created, time.Now())
	updated := cmp.Or(issue.Updated, issue.Created)
	for _, comment := range comments {
		s.addComment(&issue, comment)
	}
	issue.Updated = updated
	s.issues[strings.ToLower(issue.ID())] = &issue
	return issue.URL()
}

func (s *Server) addComment(issue *Issue, comment Comment) Comment {
	s.lastID++
	comment.ID, comment.Created = s.lastID, cmp.Or(comment.Created, time.Now())
	issue.Updated = time.Now()
	issue.Comments = append(issue.Comments, comment)
	return comment
}

// Comments returns the comments on the issue with the id "owner/repo#N".
func (s *Server) Comments(id string) []Comment {
	s.mu.Lock()
	defer s.mu.Unlock()
	if issue := s.issues[strings.ToLower(id)]; issue != nil {
		return slices.Clone(issue.Comments)
	}
	return nil
}

// WriteCount returns the number of comments created or edited through the API.
func (s *Server) WriteCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writeCount
}

// EditIssue applies change to the issue with the given id, and updates its timestamp and label history.
func (s *Server) EditIssue(id string, change func(*Issue)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	issue := s.issues[strings.ToLower(id)]
	before := slices.Clone(issue.Labels)
	change(issue)
	issue.Updated = time.Now()
	for _, label := range before {
		if !slices.Contains(issue.Labels, label) {
			issue.removedLabels = append(issue.removedLabels, label)
		}
	}
}

// AddComment adds a comment to the issue with the given id.
func (s *Server) AddComment(id, author, body string) Comment {
	var comment Comment
	s.EditIssue(id, func(issue *Issue) { comment = s.addComment(issue, Comment{Author: author, Body: body}) })
	return comment
}

// Labels returns the labels on the issue with an id.
func (s *Server) Labels(id string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.issues[strings.ToLower(id)].Labels)
}

// AddRepository creates the repository "owner/repo" without issues, and defines labels in it.
func (s *Server) AddRepository(repository string, labels ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := strings.ToLower(repository)
	s.labels[key] = append(s.labels[key], labels...)
}

// SetRole gives a person a role in "owner/repo", such as "triage" or "admin".
func (s *Server) SetRole(repository, login, role string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.roles[strings.ToLower(repository+" "+login)] = role
}
