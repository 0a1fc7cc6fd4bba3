package github

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// Repository names a repository.
type Repository struct{ Owner, Name string }

// String returns "owner/name".
func (r Repository) String() string {
	return r.Owner + "/" + r.Name
}

// ParseRepository parses "owner/name".
func ParseRepository(s string) (Repository, bool) {
	owner, name, _ := strings.Cut(s, "/")
	return Repository{Owner: owner, Name: name}, isValidName(owner) && isValidName(name)
}

// Issue returns a reference to the repository's issue or pull request with the given number.
func (r Repository) Issue(number int) IssueRef {
	return IssueRef{Owner: r.Owner, Repo: r.Name, Number: number}
}

func (r Repository) apiPath() string {
	return "repos/" + r.String()
}

// IssueRef names an issue or a pull request.
type IssueRef struct {
	Owner, Repo string
	Number      int
}

// String returns the case id, "owner/repo#N".
func (r IssueRef) String() string {
	return fmt.Sprintf("%s/%s#%d", r.Owner, r.Repo, r.Number)
}

// Repository returns the repository that holds the issue.
func (r IssueRef) Repository() Repository {
	return Repository{Owner: r.Owner, Name: r.Repo}
}

func (r IssueRef) apiPath() string {
	return r.Repository().apiPath() + "/issues/" + strconv.Itoa(r.Number)
}

// ParseRef parses a case ID, "owner/repo#N".
func ParseRef(id string) (IssueRef, bool) {
	name, digits, _ := strings.Cut(id, "#")
	repository, ok := ParseRepository(name)
	number, err := strconv.Atoi(digits)
	return repository.Issue(number), ok && err == nil && number > 0
}

// ParseURL parses the web URL of an issue or pull request. It accepts any host, for GitHub Enterprise. Requests go only
// to the client's API URL.
func ParseURL(address string) (IssueRef, bool) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Scheme != "https" && u.Scheme != "http" {
		return IssueRef{}, false
	}
	parts := strings.Split(strings.Trim(u.Path, "/"), "/")
	if len(parts) < 4 || parts[2] != "issues" && parts[2] != "pull" || !isValidName(parts[0]) || !isValidName(parts[1]) {
		return IssueRef{}, false
	}
	number, err := strconv.Atoi(parts[3])
	if err != nil || number <= 0 {
		return IssueRef{}, false
	}
	return IssueRef{Owner: parts[0], Repo: parts[1], Number: number}, true
}

// IsGitHubCom reports whether the host of address is github.com.
func IsGitHubCom(address string) bool {
	return IsSameServer(address, "https://github.com")
}

// IsSameServer reports whether the URLs a and b have the same host name.
func IsSameServer(a, b string) bool {
	parseHost := func(address string) string {
		u, err := url.Parse(strings.TrimSpace(address))
		if err != nil {
			return address
		}
		return strings.TrimPrefix(strings.ToLower(u.Hostname()), "www.")
	}
	return parseHost(a) == parseHost(b)
}

// isValidName reports whether s is a valid owner or repository name, and so is safe in an API path.
func isValidName(s string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyz0123456789-_."
	return strings.Trim(s, ".") != "" && strings.Trim(strings.ToLower(s), allowed) == ""
}
