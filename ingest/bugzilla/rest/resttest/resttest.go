// Package resttest is a fake of Bugzilla 5.0's REST API for tests. Like the real service, it accepts the API key only
// in the query or the body, serves private items to an insider account, encodes some booleans as 0 and 1, caps searches
// silently, stores local times, and modifies the text of comments.
package resttest

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest/remote/remotetest"
)

// The key that the server accepts, and its account, which sees all that is private.
const (
	Key   = "bugzilla-api-key"
	Login = "triagebot@example.org"
)

// Bug is a bug. The first of its Comments is the description.
type Bug struct {
	ID                          int
	Summary, Creator            string
	Product, Component, Version string
	// Target and KnownToFail are GCC's custom fields.
	Target, KnownToFail string
	Keywords            []string
	// Groups restrict the bug.
	Groups   []string
	Closed   bool
	Comments []Comment
	// Created defaults to the current time, and Updated to Created.
	Created, Updated time.Time
}

// Comment is a comment on a bug. The server assigns ID, and Created defaults to the current time.
type Comment struct {
	ID           int64
	Author, Text string
	Private      bool
	Created      time.Time
	// Attachment is the file added with the comment. It has the comment's ID.
	Attachment *Attachment
}

// Attachment is an attached file.
type Attachment struct {
	Name              string
	Data              []byte
	Private, Obsolete bool
}

// Site holds a site's settings.
type Site struct {
	RequireLogin bool
	// MaxResults caps searches: 10,000 if zero.
	MaxResults int
	// ClockSkew is added to the local time to give the site's time.
	ClockSkew time.Duration
	// UsesSQLite makes db_time null for a caller without a key.
	UsesSQLite bool
	// DaylightSavingEnd is when the site's local time moves back by one hour, if it is not zero.
	DaylightSavingEnd time.Time
}

// Fault makes a request fail.
type Fault = remotetest.Fault

// NewInternalErrorFault returns a fault for an internal Bugzilla error, which has the status 200.
func NewInternalErrorFault(method string, applied bool) Fault {
	return Fault{
		Method: method, Status: http.StatusOK, Applied: applied, Body: `{"error":true,"code":100500,"message":"Internal error"}`,
	}
}

// Server is a running fake. URL is the site's address.
type Server struct {
	URL string
	// Faults provides fault injection and the request count.
	remotetest.Faults

	mu     sync.Mutex
	site   Site
	bugs   map[int]*Bug
	lastID int64
}

// New starts a server that stops when the test ends.
func New(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{bugs: map[int]*Bug{}}
	server := httptest.NewServer(s.Wrap(s.newHandler()))
	tb.Cleanup(server.Close)
	s.URL = server.URL + "/bugzilla"
	return s
}

// Configure changes the site's settings.
func (s *Server) Configure(site Site) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.site = site
}

func (s *Server) now() time.Time {
	return s.toStoredTime(time.Now().Add(s.site.ClockSkew))
}

// toStoredTime converts t to local time and back, as the database does. An ambiguous local time is read as
// standard time, so the hour before DaylightSavingEnd maps to the hour after it.
func (s *Server) toStoredTime(t time.Time) time.Time {
	if end := s.site.DaylightSavingEnd; t.Before(end) && !t.Before(end.Add(-time.Hour)) {
		return t.Add(time.Hour)
	}
	return t
}

// AddBug adds or replaces a bug.
func (s *Server) AddBug(bug Bug) {
	s.mu.Lock()
	defer s.mu.Unlock()
	bug.Created = cmp.Or(bug.Created, s.now())
	comments, updated := bug.Comments, cmp.Or(bug.Updated, bug.Created)
	bug.Comments = nil
	for _, comment := range comments {
		comment.Created = cmp.Or(comment.Created, bug.Created)
		s.addComment(&bug, comment)
	}
	bug.Updated = updated
	s.bugs[bug.ID] = &bug
}

// AddComment comments on a bug, and returns the comment's id.
func (s *Server) AddComment(bug int, comment Comment) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.addComment(s.bugs[bug], comment)
}

func (s *Server) addComment(bug *Bug, comment Comment) int64 {
	s.lastID++
	comment.ID, comment.Created = s.lastID, cmp.Or(comment.Created, s.now())
	bug.Comments, bug.Updated = append(bug.Comments, comment), s.now()
	return comment.ID
}

// HideComment makes a bug's comment private. The description is number 0.
func (s *Server) HideComment(bug, number int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bugs[bug].Comments[number].Private, s.bugs[bug].Updated = true, s.now()
}

// Comments returns a bug's comments, the description first.
func (s *Server) Comments(bug int) []Comment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.bugs[bug].Comments)
}
