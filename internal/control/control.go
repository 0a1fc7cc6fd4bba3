// Package control sends the operator's commands to the process that has the database open.
//
// bbolt allows one process per file, so a running daemon serves a Unix socket in the state directory, which only its
// owner can access. Without a daemon, the command opens the database and runs the same code itself.
package control

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/internal/digest"
	"github.com/backend-triage/triagebot/storage"
)

const socketFileName = "control.sock"

// Action names an operation.
type Action string

// The actions and their response types. All responses except Backup's are JSON.
const (
	ActionStatus       Action = "status"   // StatusResponse
	ActionShow         Action = "show"     // daemon.CaseDetail
	ActionListDrafts   Action = "drafts"   // []outbox.Draft, of one case or of all
	ActionApprove      Action = "approve"  // null
	ActionDiscard      Action = "discard"  // null
	ActionShowDelivery Action = "delivery" // daemon.Delivery

	ActionRetry       Action = "retry"        // the number of jobs
	ActionDiscardJobs Action = "discard-jobs" // the number of jobs

	ActionSearch Action = "search" // storage.CaseResults

	ActionPreviewDigest Action = "preview-digest" // digest.Preview
	ActionSendDigest    Action = "send-digest"    // []digest.Receipt

	ActionBackfill Action = "backfill" // the number of new cases
	ActionBackup   Action = "backup"   // the database file
)

// Request is an action with its parameters.
type Request struct {
	Action   Action `json:"action"`
	Case     string `json:"case,omitempty"`
	Revision int    `json:"revision,omitempty"`
	// JobKind narrows ActionRetry and ActionDiscardJobs.
	JobKind string `json:"job_kind,omitempty"`
	// IncludeLoginLink is for Status.
	IncludeLoginLink bool `json:"include_login_link,omitempty"`
	// Scope and IncludePrivate are for ActionPreviewDigest.
	Scope          digest.Scope         `json:"scope,omitzero"`
	IncludePrivate bool                 `json:"private,omitempty"`
	Import         daemon.BackfillBatch `json:"import,omitzero"`
	Search         storage.CaseQuery    `json:"search,omitzero"`
}

// StatusResponse is the response to a Status request.
type StatusResponse struct {
	daemon.Status
	// LoginLink is set if the request asked for it and a dashboard is running. It may contain the access token.
	LoginLink string `json:"login_link,omitempty"`
}

// Execute executes request and returns the response body. loginLink is empty if no dashboard is running.
func Execute(ctx context.Context, admin *daemon.AdminService, loginLink string, request Request) (io.ReadCloser, error) {
	caseID, err := admin.ResolveCaseID(request.Case)
	if err != nil {
		return nil, err
	}
	// A decision names one revision of one case, so it must not follow an alias to the case that it was merged into.
	decidedID, _ := admin.NormalizeCaseID(request.Case)
	switch request.Action {
	case ActionStatus:
		status, err := admin.Status()
		if !request.IncludeLoginLink {
			loginLink = ""
		}
		return encodeJSON(StatusResponse{Status: status, LoginLink: loginLink}, err)
	case ActionShow:
		return encodeJSON(admin.LoadCaseDetail(caseID))
	case ActionListDrafts:
		return encodeJSON(admin.Outbox().ListDrafts(caseID))
	case ActionApprove:
		return encodeJSON(json.RawMessage(nil), admin.Outbox().Approve(decidedID, request.Revision))
	case ActionDiscard:
		return encodeJSON(json.RawMessage(nil), admin.Outbox().Discard(decidedID, request.Revision))
	case ActionShowDelivery:
		return encodeJSON(admin.LoadDelivery(decidedID, request.Revision))
	case ActionRetry:
		return encodeJSON(admin.RetryJobs(daemon.JobFilter{Case: caseID, Kind: request.JobKind}))
	case ActionDiscardJobs:
		return encodeJSON(admin.DiscardJobs(daemon.JobFilter{Case: caseID, Kind: request.JobKind}))
	case ActionSearch:
		return encodeJSON(admin.Store.FindCases(request.Search))
	case ActionPreviewDigest:
		return encodeJSON(admin.Mailer().RenderPreview(request.Scope, request.IncludePrivate, time.Now()))
	case ActionSendDigest:
		return encodeJSON(admin.Mailer().SendNow(ctx, time.Now()), nil)
	case ActionBackfill:
		return encodeJSON(admin.Backfill(request.Import))
	case ActionBackup:
		return admin.Store.CreateSnapshot()
	}
	return nil, fmt.Errorf("unknown action %q: restart the daemon after an upgrade", request.Action)
}

func encodeJSON[T any](responseBody T, err error) (io.ReadCloser, error) {
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(responseBody)
	return io.NopCloser(bytes.NewReader(data)), err
}

// NewHandler returns the handler for the requests that [SendRequest] sends.
func NewHandler(admin *daemon.AdminService, formatLoginLink func() string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request Request
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		responseBody, err := Execute(r.Context(), admin, formatLoginLink(), request)
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		defer responseBody.Close()
		if _, err := io.Copy(w, responseBody); err != nil {
			panic(http.ErrAbortHandler) // abort the connection, so that the client detects a truncated backup
		}
	})
}

// withSocketPath calls use with a short path to the socket in stateDirectory, since a socket path is limited to 107 bytes.
func withSocketPath[T any](stateDirectory string, use func(path string) (T, error)) (result T, err error) {
	directory, err := os.Open(stateDirectory)
	if err != nil {
		return result, err
	}
	defer directory.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", directory.Fd(), socketFileName))
}

// Listen opens the socket in stateDirectory. The caller holds the database lock, so an existing socket is stale.
func Listen(stateDirectory string) (net.Listener, error) {
	return withSocketPath(stateDirectory, func(path string) (net.Listener, error) {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
		if err != nil {
			return nil, fmt.Errorf("opening %s in %s: %w", socketFileName, stateDirectory, err)
		}
		// The file descriptor in path is closed by then, and may refer to another directory.
		listener.SetUnlinkOnClose(false)
		return listener, os.Chmod(path, 0o600)
	})
}

// ErrNoDaemon is returned by [SendRequest] if no process listens on the socket.
var ErrNoDaemon = errors.New("no daemon is running")

// SendRequest sends request to the daemon that uses stateDirectory, and returns the response body.
func SendRequest(ctx context.Context, stateDirectory string, request Request) (io.ReadCloser, error) {
	connection, err := withSocketPath(stateDirectory, func(path string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return nil, ErrNoDaemon
	} else if err != nil {
		return nil, fmt.Errorf("connecting to the daemon in %s: %w", stateDirectory, err)
	}
	body, err := encodeJSON(request, nil)
	if err != nil {
		return nil, err
	}
	httpRequest, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://daemon/", body)
	if err != nil {
		return nil, err
	}
	dial := func(context.Context, string, string) (net.Conn, error) { return connection, nil }
	transport := http.Transport{DisableKeepAlives: true, DialContext: dial}
	response, err := transport.RoundTrip(httpRequest)
	if err != nil {
		return nil, fmt.Errorf("sending a request to the daemon: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		message, err := io.ReadAll(response.Body)
		return nil, errors.Join(errors.New(strings.TrimSpace(string(message))), err)
	}
	return response.Body, nil
}
