package control_test

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/internal/control"
	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/storage"
)

func TestDecisionDoesNotFollowAMerge(t *testing.T) {
	const source, mergedID, survivingID = "list", "merged@example.org", "surviving@example.org"
	store, err := storage.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	err = store.Update(func(tx *storage.Tx) error {
		post := storage.Post{Case: survivingID, Destination: source, Revision: 1, Next: &storage.OutboxMessage{Revision: 1, Text: "unread"}}
		return errors.Join(tx.PutCaseState(&storage.CaseState{ID: survivingID, Source: source}), tx.PutPost(&post),
			tx.PutAlias(mergedID, survivingID))
	})
	if err != nil {
		t.Fatal(err)
	}
	admin, err := daemon.NewAdminService(daemon.Options{
		Store: store, Log: slog.New(slog.DiscardHandler),
		Sources: []daemon.Source{{Name: source, Mode: outbox.Review, Service: &daemon.Mailbox{}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, action := range []control.Action{control.ActionApprove, control.ActionDiscard} {
		_, err := control.Execute(t.Context(), admin, "", control.Request{Action: action, Case: mergedID, Revision: 1})
		if err == nil || !strings.Contains(err.Error(), "was merged into") {
			t.Errorf("%s of a merged case: error %v, expected a refusal", action, err)
		}
	}
	request := control.Request{Action: control.ActionApprove, Case: "<" + survivingID + ">", Revision: 1}
	if _, err := control.Execute(t.Context(), admin, "", request); err != nil {
		t.Errorf("approving the surviving case: %v", err)
	}
}
