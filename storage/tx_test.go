package storage

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/classify/model"
	"github.com/backend-triage/triagebot/triage"
	"github.com/backend-triage/triagebot/triage/similarity"
)

func openTempStore(t *testing.T) *Store {
	t.Helper()
	store, err := Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return store
}

func TestEarliestPublicCaseOwnsAFingerprint(t *testing.T) {
	store := openTempStore(t)
	day := func(n int) time.Time { return time.Date(2026, 1, n, 0, 0, 0, 0, time.UTC) }
	for _, step := range []struct {
		save     triage.Case
		expected string
	}{
		{triage.Case{ID: "private", Opened: day(1), Fingerprint: "f"}, ""},
		{triage.Case{ID: "undated", Public: true, Fingerprint: "f"}, "undated"},
		{triage.Case{ID: "b", Public: true, Opened: day(3), Fingerprint: "f"}, "b"},
		{triage.Case{ID: "tied", Public: true, Opened: day(3), Fingerprint: "f"}, "b"},
		{triage.Case{ID: "b", Public: true, Opened: day(3), Fingerprint: "f"}, "b"},
		{triage.Case{ID: "a", Public: true, Opened: day(2), Fingerprint: "f"}, "a"},
		{triage.Case{ID: "a", Opened: day(2), Fingerprint: "f"}, "b"},
		{triage.Case{ID: "b", Public: true, Opened: day(3), Fingerprint: "other"}, "tied"},
	} {
		if err := store.SaveCases(step.save); err != nil {
			t.Fatal(err)
		}
		id, _, found, err := triage.DuplicateIndex(store).FindFirstWithFingerprint("f", similarity.Public)
		if id != step.expected || found != (id != "") || err != nil {
			t.Errorf("after %s: got %q, %v; expected %q", step.save.ID, id, err, step.expected)
		}
	}
}

func TestMergeLeavesOneCase(t *testing.T) {
	err := openTempStore(t).Update(func(tx *Tx) error {
		a, b := &CaseState{ID: "a"}, &CaseState{ID: "b"}
		_, err := tx.AddMail("b", &Mail{MessageID: "reply"})
		err = errors.Join(err, tx.PutCaseState(a), tx.PutCaseState(b), tx.PutAlias("reply", "b"), tx.MergeCase(b, "a"),
			tx.PutAlias("a", "reply"))
		watch, _ := tx.CaseState("reply")
		again, _ := tx.AddMail("a", &Mail{MessageID: "reply"})
		if left, _ := tx.MailWindow("b", 1); watch.ID != "a" || again || len(left) > 0 {
			t.Errorf("the reply is in case %s, was added again (%v) or was left behind (%d)", watch.ID, again, len(left))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestThreadHasALimit(t *testing.T) {
	added := 0
	err := openTempStore(t).Update(func(tx *Tx) error {
		for ; ; added++ {
			if _, err := tx.AddMail("a", &Mail{MessageID: fmt.Sprint(added)}); err != nil {
				return err
			}
		}
	})
	if !errors.Is(err, ErrThreadFull) || added != maxThreadMails {
		t.Errorf("got %v after %d mails", err, added)
	}
}

func TestOnlyOldDeliveriesExpire(t *testing.T) {
	now := time.Now()
	err := openTempStore(t).Update(func(tx *Tx) error {
		for round := range 2 {
			for age := range 20 {
				isNew, err := tx.RecordDelivery(fmt.Sprint(age), now.Add(-time.Duration(age)*time.Hour))
				if expected := round == 0 || age > 9; isNew != expected || err != nil {
					t.Errorf("round %d, %d hours old: new is %v, %v", round, age, isNew, err)
				}
			}
			if err := tx.ExpireDeliveries(now.Add(-9 * time.Hour)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestFailedWriteDoesNotAffectGroupCommit(t *testing.T) {
	store, errInjected := openTempStore(t), errors.New("refused")
	var writers sync.WaitGroup
	for i := range 60 {
		writers.Go(func() {
			id := fmt.Sprint(i)
			defer func() {
				panicValue := recover()
				watch, err := Read(store, func(tx *Tx) (*CaseState, error) { return tx.CaseState(id) })
				if err != nil || (watch != nil) != (i%10 > 1) || (panicValue != nil) != (i%10 == 0) {
					t.Errorf("writer %d: stored %v, %v; panic %v", i, watch, err, panicValue)
				}
			}()
			err := store.UpdateInGroup(func(tx *Tx) error {
				err := tx.PutCaseState(&CaseState{ID: id})
				switch i % 10 {
				case 0:
					panic("injected panic")
				case 1:
					return errInjected
				}
				return err
			})
			if errors.Is(err, errInjected) != (i%10 == 1) {
				t.Errorf("writer %d: %v", i, err)
			}
		})
	}
	writers.Wait()
}

func TestModelCacheAndBudget(t *testing.T) {
	store := openTempStore(t)
	var (
		cache  model.Cache          = store
		budget model.RequestCounter = store
	)
	if _, found, err := cache.Reply("key"); found || err != nil || cache.SaveReply(t.Context(), "key", "") != nil {
		t.Fatalf("an empty cache: %v, %v", found, err)
	}
	if _, found, err := cache.Reply("key"); !found || err != nil {
		t.Errorf("an empty reply was not kept: %v", err)
	}
	for i, day := range []string{"monday", "monday", "monday", "tuesday"} {
		if allowed, err := budget.CountRequest(day, 2); allowed != (i != 2) || err != nil {
			t.Errorf("request %d: allowed is %v, %v", i+1, allowed, err)
		}
	}
}
