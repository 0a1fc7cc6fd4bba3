package daemon

import (
	"errors"
	"fmt"
	"strings"

	"github.com/backend-triage/triagebot/ingest/bugzilla"
	"github.com/backend-triage/triagebot/ingest/github"
	"github.com/backend-triage/triagebot/internal/queue"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

// CaseDetail is everything that is stored about one case. Any field may be nil.
type CaseDetail struct {
	Case  *triage.Case       `json:"case,omitempty"`
	State *storage.CaseState `json:"watch,omitempty"`
	Post  *storage.Post      `json:"post,omitempty"`
	Jobs  []queue.Entry      `json:"jobs,omitempty"`
	// Deliveries describes the sent, discarded and pending revisions of the answer, and an approved one that was not sent.
	Deliveries []Delivery `json:"deliveries,omitempty"`
	storage.CaseLinks
}

// ResolveCaseID resolves name to a case id. name may be an id, an alias, a Message-ID or a URL.
func (d *AdminService) ResolveCaseID(name string) (string, error) {
	id, isTracked := d.NormalizeCaseID(name)
	if isTracked {
		return id, nil
	}
	return storage.Read(d.Store, func(tx *storage.Tx) (string, error) { return tx.ResolveAlias(id) })
}

// NormalizeCaseID is ResolveCaseID without following an alias. isTracked is true for the id of a configured tracker.
func (d *AdminService) NormalizeCaseID(name string) (id string, isTracked bool) {
	if ref, ok := github.ParseURL(name); ok {
		name = ref.String()
	} else if id, ok := bugzilla.ParseCaseID(name); ok {
		name = id
	}
	if sources, id := d.findTrackers(name); len(sources) > 0 {
		return id, true
	}
	return strings.Trim(name, "<>"), false
}

// ErrNoCase is the error of [AdminService.LoadCaseDetail] for an unknown id.
var ErrNoCase = errors.New("there is no case")

// LoadCaseDetail loads everything that is stored about the case id.
func (d *AdminService) LoadCaseDetail(id string) (CaseDetail, error) {
	detail, err := d.loadProgressOfCase(id)
	if err != nil {
		return detail, err
	}
	if detail.Post != nil {
		detail.Deliveries = d.listDeliveries(&detail)
	}
	detail.Case, err = storage.Read(d.Store, func(tx *storage.Tx) (*triage.Case, error) { return tx.Case(id) })
	if detail.Case != nil && err == nil {
		detail.CaseLinks, err = storage.Read(d.Store, func(tx *storage.Tx) (storage.CaseLinks, error) { return tx.FindLinks(detail.Case) })
	}
	if err == nil && detail.Case == nil && detail.State == nil && detail.Jobs == nil {
		err = fmt.Errorf("%w %q", ErrNoCase, id)
	}
	return detail, err
}

// loadProgressOfCase loads the fields State, Post and Jobs of the case id.
func (d *AdminService) loadProgressOfCase(id string) (detail CaseDetail, err error) {
	detail.Jobs = d.queue.ListEntries(func(job storage.Job) bool { return job.Subject == id })
	err = d.Store.View(func(tx *storage.Tx) (err error) {
		detail.State, err = tx.CaseState(id)
		if detail.State != nil {
			detail.Post, err = tx.LoadPost(id, detail.State.Source)
		}
		return err
	})
	return detail, err
}
