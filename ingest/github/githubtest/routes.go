package githubtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	gh "github.com/google/go-github/v60/github"
)

const (
	maxCommentLength = 65_536
	maxIssuePages    = 10
	maxDiffFiles     = 300
	maxDiffLines     = 20_000
)

func (s *Server) newHandler() http.Handler {
	const repo = "/repos/{owner}/{repo}"
	mux := http.NewServeMux()
	mux.HandleFunc("GET /user", s.getUser)
	mux.HandleFunc("GET "+repo, s.withRepository(getRepository))
	mux.HandleFunc("GET "+repo+"/issues/{number}", s.withIssue(getIssue))
	mux.HandleFunc("GET "+repo+"/issues/{number}/comments", s.withIssue(listComments))
	mux.HandleFunc("POST "+repo+"/issues/{number}/comments", s.withIssue(s.createComment))
	mux.HandleFunc("PATCH "+repo+"/issues/comments/{id}", s.editComment)
	mux.HandleFunc("GET "+repo+"/pulls/{number}", s.withIssue(s.getDiff))
	mux.HandleFunc("GET "+repo+"/pulls/{number}/files", s.withIssue(listFiles))
	mux.HandleFunc("GET "+repo+"/pulls/{number}/reviews", s.withIssue(listReviews))
	mux.HandleFunc("GET "+repo+"/issues", s.withRepository(listIssues))
	mux.HandleFunc("GET "+repo+"/issues/{number}/events", s.withIssue(listEvents))
	mux.HandleFunc("POST "+repo+"/issues/{number}/labels", s.withIssue(s.addLabels))
	mux.HandleFunc("GET "+repo+"/labels/{name}", s.withRepository(s.getLabel))
	mux.HandleFunc("GET "+repo+"/collaborators/{login}/permission", s.withRepository(s.getPermission))
	mux.HandleFunc("POST "+repo+"/check-runs", s.withRepository(s.createCheckRun))
	mux.HandleFunc("GET "+repo+"/commits/{commit}/check-runs", s.withRepository(s.listLatestCheckRuns))
	outer := s.newAppMux()
	outer.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if s.authenticateCaller(r) == "" && (getBearerToken(r) != "" || r.Method != http.MethodGet) {
			writeError(w, http.StatusUnauthorized, "Bad credentials")
			return
		}
		mux.ServeHTTP(w, r)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		w.Header().Set("Date", time.Now().Add(s.config.DateSkew).UTC().Format(http.TimeFormat))
		outer.ServeHTTP(w, r)
	})
}

func getBearerToken(r *http.Request) string {
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return token
}

func (s *Server) authenticateCaller(r *http.Request) string {
	if time.Now().Before(s.app.tokens[getBearerToken(r)]) {
		return BotLogin
	}
	return map[string]string{Token: Login, InstallationToken: BotLogin}[getBearerToken(r)]
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // Fails only if the client has disconnected.
}

func writeError(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, map[string]string{"message": message, "documentation_url": "https://docs.github.com/rest"})
}

func newUser(login string) *gh.User {
	switch {
	case login == "": // a deleted account
		return nil
	case strings.HasSuffix(login, "[bot]"):
		return &gh.User{Login: &login, Type: new("Bot")}
	}
	return &gh.User{Login: &login, Type: new("User")}
}

func newTimestamp(t time.Time) *gh.Timestamp {
	return &gh.Timestamp{Time: t.UTC().Truncate(time.Second)}
}

func (s *Server) getUser(w http.ResponseWriter, r *http.Request) {
	switch s.authenticateCaller(r) {
	case "":
		writeError(w, http.StatusUnauthorized, "Requires authentication")
	case BotLogin:
		writeError(w, http.StatusForbidden, "Resource not accessible by integration")
	default:
		writeJSON(w, http.StatusOK, newUser(Login))
	}
}

// listVisibleIssues returns the issues of the request's repository that its caller may see.
func (s *Server) listVisibleIssues(r *http.Request) []*Issue {
	var issues []*Issue
	for _, id := range slices.Sorted(maps.Keys(s.issues)) {
		issue := s.issues[id]
		inRepository := strings.EqualFold(issue.Owner, r.PathValue("owner")) && strings.EqualFold(issue.Repo, r.PathValue("repo"))
		if inRepository && (!issue.Private || s.authenticateCaller(r) != "") {
			issues = append(issues, issue)
		}
	}
	return issues
}

func getRepositoryKey(r *http.Request) string {
	return strings.ToLower(r.PathValue("owner") + "/" + r.PathValue("repo"))
}

func (s *Server) withRepository(handle func(http.ResponseWriter, *http.Request, []*Issue)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		issues := s.listVisibleIssues(r)
		if _, added := s.labels[getRepositoryKey(r)]; !added && len(issues) == 0 {
			writeError(w, http.StatusNotFound, "Not Found")
			return
		}
		handle(w, r, issues)
	}
}

// repository has a multi-select custom property, which go-github cannot decode.
type repository struct {
	FullName   string              `json:"full_name"`
	Private    bool                `json:"private"`
	Properties map[string][]string `json:"custom_properties"`
}

func newRepository(name string, private bool) repository {
	return repository{name, private, map[string][]string{"teams": {"backends", "runtime"}}}
}

func getRepository(w http.ResponseWriter, r *http.Request, issues []*Issue) {
	writeJSON(w, http.StatusOK, newRepository(getRepositoryKey(r), len(issues) > 0 && issues[0].Private))
}

func (s *Server) withIssue(handle func(http.ResponseWriter, *http.Request, *Issue)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		issues := s.listVisibleIssues(r)
		i := slices.IndexFunc(issues, func(issue *Issue) bool { return strconv.Itoa(issue.Number) == r.PathValue("number") })
		switch {
		case i < 0:
			writeError(w, http.StatusNotFound, "Not Found")
		case issues[i].Deleted:
			writeError(w, http.StatusGone, "This issue was deleted")
		case issues[i].MovedTo != "":
			_, tail, _ := strings.Cut(r.URL.Path, "/issues/"+r.PathValue("number"))
			w.Header().Set("Location", s.URL+"/repos/"+strings.Replace(issues[i].MovedTo, "#", "/issues/", 1)+tail)
			writeError(w, http.StatusMovedPermanently, "Moved Permanently")
		default:
			handle(w, r, issues[i])
		}
	}
}

// wireIssue encodes an empty body as null, where go-github's type would omit the field.
type wireIssue struct {
	gh.Issue
	Body *string `json:"body"`
}

func (i *Issue) toWire() wireIssue {
	result := wireIssue{Issue: gh.Issue{
		Number: &i.Number, Title: &i.Title, User: newUser(i.Author), HTMLURL: new(i.URL()), Labels: encodeLabels(i.Labels),
		State: new(i.state()), Locked: &i.Locked, CreatedAt: newTimestamp(i.Created), UpdatedAt: newTimestamp(i.Updated),
	}}
	if i.Body != "" {
		result.Body = &i.Body
	}
	if i.Diff != "" {
		result.PullRequestLinks, result.Draft = &gh.PullRequestLinks{HTMLURL: result.HTMLURL}, &i.Draft
	}
	return result
}

func (i *Issue) state() string {
	if i.Closed {
		return "closed"
	}
	return "open"
}

func getIssue(w http.ResponseWriter, _ *http.Request, issue *Issue) {
	writeJSON(w, http.StatusOK, issue.toWire())
}

// listIssues uses GitHub's defaults: open issues only, newest first.
func listIssues(w http.ResponseWriter, r *http.Request, issues []*Issue) {
	if page, _ := strconv.Atoi(r.FormValue("page")); page >= maxIssuePages {
		writeError(w, http.StatusUnprocessableEntity, "Pagination with the page parameter is not supported for large datasets")
		return
	}
	since, _ := time.Parse(time.RFC3339, r.FormValue("since"))
	state := cmp.Or(r.FormValue("state"), "open")
	listed := []wireIssue{}
	for _, issue := range issues {
		if !issue.Deleted && issue.MovedTo == "" && !issue.Updated.Before(since) && (state == "all" || state == issue.state()) {
			listed = append(listed, issue.toWire())
		}
	}
	slices.SortStableFunc(listed, func(a, b wireIssue) int {
		if r.FormValue("sort") == "updated" {
			return a.UpdatedAt.Compare(b.UpdatedAt.Time)
		}
		return a.CreatedAt.Compare(b.CreatedAt.Time)
	})
	if r.FormValue("direction") != "asc" {
		slices.Reverse(listed)
	}
	writePage(w, r, listed)
}

func (c Comment) toWire(issue *Issue) gh.IssueComment {
	url := fmt.Sprintf("%s#issuecomment-%d", issue.URL(), c.ID)
	return gh.IssueComment{ID: &c.ID, Body: &c.Body, User: newUser(c.Author), HTMLURL: &url, CreatedAt: newTimestamp(c.Created)}
}

func listComments(w http.ResponseWriter, r *http.Request, issue *Issue) {
	comments := make([]gh.IssueComment, len(issue.Comments))
	for i, comment := range issue.Comments {
		comments[i] = comment.toWire(issue)
	}
	writePage(w, r, comments)
}

func listReviews(w http.ResponseWriter, r *http.Request, issue *Issue) {
	reviews := make([]gh.PullRequestReview, len(issue.Reviewers))
	for i, login := range issue.Reviewers {
		reviews[i] = gh.PullRequestReview{User: newUser(login), State: new("COMMENTED")}
	}
	writePage(w, r, reviews)
}

func writePage[T any](w http.ResponseWriter, r *http.Request, items []T) {
	size, err := strconv.Atoi(r.FormValue("per_page"))
	if err != nil {
		size = 30
	}
	size = min(size, 100)
	page, _ := strconv.Atoi(r.FormValue("page"))
	page = max(page, 1)
	if page*size < len(items) {
		query := r.URL.Query()
		query.Set("page", strconv.Itoa(page+1))
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.Path, query.Encode()))
	}
	writeJSON(w, http.StatusOK, items[min((page-1)*size, len(items)):min(page*size, len(items))])
}

func decodeCommentBody(w http.ResponseWriter, r *http.Request) (string, bool) {
	var comment gh.IssueComment
	err := json.NewDecoder(r.Body).Decode(&comment)
	if err != nil || comment.GetBody() == "" || utf8.RuneCountInString(comment.GetBody()) > maxCommentLength {
		writeError(w, http.StatusUnprocessableEntity, "Validation Failed")
		return "", false
	}
	return comment.GetBody(), true
}

func (s *Server) createComment(w http.ResponseWriter, r *http.Request, issue *Issue) {
	if body, ok := decodeCommentBody(w, r); ok {
		s.writeCount++
		writeJSON(w, http.StatusCreated, s.addComment(issue, Comment{Author: s.authenticateCaller(r), Body: body}).toWire(issue))
	}
}

// editComment lets a caller edit anyone's comment, as write access does.
func (s *Server) editComment(w http.ResponseWriter, r *http.Request) {
	for _, issue := range s.listVisibleIssues(r) {
		i := slices.IndexFunc(issue.Comments, func(c Comment) bool { return strconv.FormatInt(c.ID, 10) == r.PathValue("id") })
		if i < 0 {
			continue
		}
		if body, ok := decodeCommentBody(w, r); ok {
			s.writeCount++
			issue.Comments[i].Body, issue.Updated = body, time.Now()
			writeJSON(w, http.StatusOK, issue.Comments[i].toWire(issue))
		}
		return
	}
	writeError(w, http.StatusNotFound, "Not Found")
}

func (s *Server) getDiff(w http.ResponseWriter, r *http.Request, issue *Issue) {
	switch {
	case issue.Diff == "":
		writeError(w, http.StatusNotFound, "Not Found")
	case !strings.HasSuffix(r.Header.Get("Accept"), "diff"):
		writeJSON(w, http.StatusOK, gh.PullRequest{
			Number: &issue.Number, Title: &issue.Title, Head: &gh.PullRequestBranch{SHA: new(issue.ComputeHeadCommit())},
		})
	case issue.Private && s.config.AppLacksContents && s.authenticateCaller(r) == BotLogin:
		writeError(w, http.StatusForbidden, "Resource not accessible by integration")
	case issue.DiffTimesOut:
		writeDiffTimeout(w)
	case len(splitDiffFiles(issue)) > maxDiffFiles || strings.Count(issue.Diff, "\n") > maxDiffLines:
		writeError(w, http.StatusNotAcceptable, "Sorry, the diff is too large")
	default:
		_, _ = io.WriteString(w, issue.Diff)
	}
}

func listFiles(w http.ResponseWriter, r *http.Request, issue *Issue) {
	if issue.FilesTimeOut {
		writeDiffTimeout(w)
		return
	}
	writePage(w, r, splitDiffFiles(issue))
}

func writeDiffTimeout(w http.ResponseWriter) {
	writeJSON(w, http.StatusUnprocessableEntity, struct {
		Message string     `json:"message"`
		Errors  []gh.Error `json:"errors"`
	}{
		Message: "Server Error: Sorry, this diff is taking too long to generate.",
		Errors:  []gh.Error{{Resource: "PullRequest", Field: "diff", Code: "not_available"}},
	})
}

func splitDiffFiles(issue *Issue) []gh.CommitFile {
	var files []gh.CommitFile
	for _, section := range strings.Split("\n"+issue.Diff, "\ndiff --git a/")[1:] {
		name, _, _ := strings.Cut(section, " b/")
		file := gh.CommitFile{Filename: &name}
		if i := strings.Index(section, "@@ -"); i >= 0 {
			file.Patch = new(strings.TrimSuffix(section[i:], "\n"))
		}
		files = append(files, file)
	}
	return files
}
