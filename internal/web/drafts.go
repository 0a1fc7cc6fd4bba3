package web

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/storage"
)

type draftList struct {
	pagination
	Drafts []draft `json:"drafts"`
}

type draft struct {
	outbox.Draft
	Title string `json:"title"`
}

func (s *server) loadDraftList(query url.Values) (page draftList, err error) {
	page.Drafts = []draft{}
	drafts, err := s.Admin.Outbox().ListDrafts("")
	if err == nil {
		drafts, page.pagination, err = paginate(query, drafts)
	}
	if err != nil {
		return page, err
	}
	err = s.Admin.Store.View(func(tx *storage.Tx) error {
		for i := range drafts {
			d := draft{Draft: drafts[i], Title: drafts[i].Case}
			if summary, err := tx.Summary(d.Case); err != nil {
				return err
			} else if summary != nil {
				d.Title = summary.Title
			}
			page.Drafts = append(page.Drafts, d)
		}
		return nil
	})
	return page, err
}

// handleDecision approves or discards the draft revision that the form names.
func (s *server) handleDecision(w http.ResponseWriter, r *http.Request) {
	id, action := r.PostFormValue("case"), r.PostFormValue("action")
	drafts := s.Admin.Outbox()
	decision := map[string]func(string, int) error{"approve": drafts.Approve, "discard": drafts.Discard}[action]
	revision, err := strconv.Atoi(r.PostFormValue("revision"))
	if err != nil || decision == nil {
		s.writeError(w, r, newHTTPError(http.StatusBadRequest,
			`A decision needs case, revision and an action of "approve" or "discard".`))
		return
	}
	if err := decision(id, revision); err != nil {
		s.writeError(w, r, newHTTPError(http.StatusConflict, "The decision was rejected: "+err.Error()+"."))
		return
	}
	s.Admin.Log.Info("draft decided on the dashboard", "case", id, "revision", revision, "action", action)
	confirmWithRedirect(w, r, url.Values{"action": {action}, "case": {id}, "revision": {strconv.Itoa(revision)}})
}

// confirmWithRedirect answers an accepted decision. query is that of [server.confirmDecision].
func confirmWithRedirect(w http.ResponseWriter, r *http.Request, query url.Values) {
	if isAPIRequest(r) {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	http.Redirect(w, r, "/drafts/decided?"+query.Encode(), http.StatusSeeOther)
}

// confirmDecision shows the result of a decision to a browser that does not run drafts.js.
func (s *server) confirmDecision(w http.ResponseWriter, r *http.Request) {
	result := describeDecision(r.URL.Query().Get("action"))
	if result == "" {
		s.writeError(w, r, newHTTPError(http.StatusBadRequest, `The action must be "approve", "discard" or "retry".`))
		return
	}
	if query := r.URL.Query(); query.Get("action") == "approve" && query.Has("case") {
		delivery, err := s.loadDelivery(query)
		if err != nil {
			s.writeError(w, r, err)
			return
		}
		if delivery.State == daemon.DeliverySending {
			w.Header().Set("Refresh", "2")
		}
		result += " " + delivery.Description
	}
	writeResponse(s, w, r, http.StatusOK, "decided", result)
}

// describeDecision returns the confirmation message for action, or "" if action is unknown.
func describeDecision(action string) string {
	return map[string]string{"approve": "Approved.", "discard": "Discarded.", "retry": "It is being tried again."}[action]
}

func (s *server) loadDelivery(query url.Values) (daemon.Delivery, error) {
	revision, err := strconv.Atoi(query.Get("revision"))
	if err != nil || revision < 1 {
		return daemon.Delivery{}, newHTTPError(http.StatusBadRequest, "The revision must be a positive integer.")
	}
	delivery, err := s.Admin.LoadDelivery(query.Get("case"), revision)
	if errors.Is(err, daemon.ErrNoCase) {
		err = newHTTPError(http.StatusNotFound, "There is no such case.")
	}
	return delivery, err
}

// serveDelivery returns the delivery of one revision, which drafts.js polls after an approval.
func (s *server) serveDelivery(w http.ResponseWriter, r *http.Request) {
	if delivery, err := s.loadDelivery(r.URL.Query()); err != nil {
		s.writeError(w, r, err)
	} else {
		writeResponse(s, w, r, http.StatusOK, "delivery", delivery)
	}
}
