// Package patchwork adds checks to the patches of a Patchwork site, through version 1.3 of its REST API.
package patchwork

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/ingest/remote"
)

const (
	requestTimeout   = time.Minute
	maxResponseBytes = 8 << 20
)

// Client writes to one project of a site. It is safe for concurrent use.
type Client struct {
	// URL is the site's address, such as "https://patchwork.sourceware.org".
	URL string
	// Project is the project's link name, such as "gcc".
	Project string
	// Token belongs to an account that may add checks, which Patchwork allows to a project's maintainers.
	Token string
}

// check is Patchwork's form of a [remote.CheckStatus].
type check struct {
	ID          int                 `json:"id,omitempty"`
	State       remote.CheckOutcome `json:"state"`
	Context     string              `json:"context"`
	Description string              `json:"description"`
}

// CheckAccess returns an error unless the site accepts the token and has the project.
func (c *Client) CheckAccess(ctx context.Context) error {
	return sendRequest(ctx, c, http.MethodGet, "projects/"+url.PathEscape(c.Project)+"/", nil, &struct{}{})
}

// CreateChecks adds each of statuses to the patch with its Message-ID, unless that patch's latest check of the same name is equal.
// It skips a patch that the site does not have.
func (c *Client) CreateChecks(ctx context.Context, statuses []remote.CheckStatus) error {
	for _, status := range statuses {
		var patches []struct {
			ID        int    `json:"id"`
			MessageID string `json:"msgid"`
		}
		query := url.Values{"project": {c.Project}, "msgid": {status.MessageID}}
		if err := sendRequest(ctx, c, http.MethodGet, "patches/?"+query.Encode(), nil, &patches); err != nil {
			return err
		}
		// A site ignores a filter that it does not know, and then lists other patches.
		if len(patches) == 0 || patches[0].MessageID != "<"+status.MessageID+">" {
			continue
		}
		created := check{State: status.Outcome, Context: status.Name, Description: status.Title}
		if err := c.createCheck(ctx, patches[0].ID, created); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) createCheck(ctx context.Context, patchID int, created check) error {
	path := "patches/" + strconv.Itoa(patchID) + "/checks/"
	var existing []check
	if err := sendRequest(ctx, c, http.MethodGet, path+"?"+url.Values{"context": {created.Context}}.Encode(), nil, &existing); err != nil {
		return err
	}
	var latest check
	for _, other := range existing {
		if other.Context == created.Context && other.ID > latest.ID {
			latest = other
		}
	}
	if latest.State == created.State && latest.Description == created.Description {
		return nil
	}
	body, _ := json.Marshal(created) // Encoding strings cannot fail.
	return sendRequest(ctx, c, http.MethodPost, path, body, &check{})
}

// sendRequest decodes the response into result. Its error has a [remote.Class].
func sendRequest[T any](ctx context.Context, c *Client, method, path string, body []byte, result *T) error {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(c.URL, "/")+"/api/1.3/"+path, bytes.NewReader(body))
	if err != nil {
		return remote.MarkPermanent(err)
	}
	request.Header.Set("Authorization", "Token "+c.Token)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	// Following a redirect would turn a write into a GET.
	rejectRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client := http.Client{Timeout: requestTimeout, CheckRedirect: rejectRedirect}
	response, err := client.Do(request)
	if err != nil {
		return remote.ClassifyTransportError(method, err)
	}
	defer response.Body.Close()
	err = fmt.Errorf("%s %s: Patchwork answered %s", method, request.URL.Redacted(), response.Status)
	switch code := response.StatusCode; {
	case code == http.StatusTooManyRequests:
		wait, _ := remote.ParseRetryAfter(response.Header)
		return &remote.Error{Class: remote.Retry, Wait: wait, Err: err}
	case code >= http.StatusInternalServerError:
		return remote.ClassifyTransportError(method, err)
	case code >= http.StatusMultipleChoices:
		return remote.MarkPermanent(fmt.Errorf("%w; check url, project, and that the token is a maintainer's", err))
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxResponseBytes)).Decode(result); err != nil {
		return remote.ClassifyTransportError(method, fmt.Errorf("decoding the response of %s: %w", request.URL.Redacted(), err))
	}
	return nil
}
