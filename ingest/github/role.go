package github

import (
	"context"
	"net/http"
	"net/url"
	"slices"
)

// Role is a user's permission level in a repository. A higher role includes the lower ones.
type Role int

// GitHub's roles. On a public repository everyone has RoleRead.
const (
	// RoleUnknown means that the client's account may not read roles, as with a classic token without push access.
	RoleUnknown Role = iota - 1
	RoleNone
	RoleRead
	RoleTriage
	RoleWrite
	RoleMaintain
	RoleAdmin
)

// IsMaintainer reports whether the role may manage the repository's issues.
func (r Role) IsMaintainer() bool {
	return r >= RoleTriage
}

// FetchRole fetches the role of login in repository. A comment's author_association is no substitute, because it shows the
// private members of an organization as non-members.
func (c *Client) FetchRole(ctx context.Context, repository Repository, login string) (Role, error) {
	if login == "" {
		return RoleNone, nil
	}
	var result struct {
		Permission string
		RoleName   string `json:"role_name"`
	}
	_, err := getJSON(ctx, c.api, repository.apiPath()+"/collaborators/"+url.PathEscape(login)+"/permission", &result)
	switch code := getStatusCode(err); {
	case code == http.StatusNotFound:
		return RoleNone, nil
	case code == http.StatusForbidden, code == http.StatusUnauthorized && !c.hasToken:
		return RoleUnknown, nil
	}
	// Permission reports triage as read, and RoleName may be an organization's custom role.
	names := []string{"none", "read", "triage", "write", "maintain", "admin"}
	return Role(max(0, slices.Index(names, result.RoleName), slices.Index(names, result.Permission))), classifyError(http.MethodGet, err)
}
