package storage

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

var updateGolden = flag.Bool("update", false, "rewrite the golden files in testdata")

// newPopulated returns a T in which every exported field has a non-zero value. Each string and number
// is distinct and depends on the field's position, not on its name.
func newPopulated[T any]() T {
	var (
		result   T
		counter  int64
		populate func(reflect.Value)
	)
	populate = func(value reflect.Value) {
		counter++
		switch {
		case !value.CanSet():
		case value.Type() == reflect.TypeFor[time.Time]():
			value.Set(reflect.ValueOf(time.Unix(counter, 0).UTC()))
		case value.Kind() == reflect.Struct:
			for i := range value.NumField() {
				if value.Type().Field(i).Tag.Get("json") != "-" {
					populate(value.Field(i))
				}
			}
		case value.Kind() == reflect.Pointer:
			value.Set(reflect.New(value.Type().Elem()))
			populate(value.Elem())
		case value.Kind() == reflect.Float64:
			value.SetFloat(float64(counter))
		case value.Kind() == reflect.Slice:
			value.Set(reflect.MakeSlice(value.Type(), 1, 1))
			populate(value.Index(0))
		case value.Kind() == reflect.String:
			value.SetString(fmt.Sprintf("text %02d", counter))
		case value.Kind() == reflect.Bool:
			value.SetBool(true)
		default:
			value.SetInt(counter)
		}
	}
	populate(reflect.ValueOf(&result).Elem())
	return result
}

func loadThread(t *testing.T, store *Store, caseID string) *ingest.Thread {
	t.Helper()
	thread, err := Read(store, func(tx *Tx) (*ingest.Thread, error) { return tx.Thread(caseID) })
	requireNoError(t, err)
	return thread
}

func TestThreadRoundTrip(t *testing.T) {
	store, expected := openStore(t, t.TempDir()), newPopulated[ingest.Thread]()
	requireNoError(t, store.Update(func(tx *Tx) error { return tx.PutThread(&expected) }))
	if diff := cmp.Diff(&expected, loadThread(t, store, expected.ID)); diff != "" {
		t.Errorf("threadRecord lacks a field:\n%s", diff)
	}
}

func TestCaseRoundTrip(t *testing.T) {
	store, expected := openStore(t, t.TempDir()), newPopulated[triage.Case]()
	expected.Files[0].Content = strings.Repeat("\xff", 5000)
	requireNoError(t, store.SaveCases(expected))
	actual, _, err := store.Case(expected.ID)
	requireNoError(t, err)
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("caseRecord lacks a field:\n%s", diff)
	}
}

func TestReleasedCaseStillAwaitsApproval(t *testing.T) {
	var record caseRecord
	requireNoError(t, json.Unmarshal([]byte(`{"notes":[{"text":"A maintainer's \"run\" command would try it on `+
		`this hardware:","quote":"pi"}]}`), &record))
	if c := (&blobReader{}).decodeCase(record); !c.NeedsApproval() {
		t.Errorf("notes %+v do not request approval", c.Notes)
	}
}

func TestOutcomeRoundTrip(t *testing.T) {
	store, expected := openStore(t, t.TempDir()), newPopulated[repro.Outcome]()
	requireNoError(t, store.SaveOutcome(t.Context(), "key", expected))
	actual, _, err := store.Outcome("key")
	requireNoError(t, err)
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("outcomeRecord lacks a field:\n%s", diff)
	}
}

// A new key in the golden file is compatible. A changed or removed key needs a migration.
func TestRecordsMatchGoldenFile(t *testing.T) {
	const path = "testdata/records.golden.json"
	thread, blobs := newPopulated[ingest.Thread](), blobSet{}
	thread.Messages[0].Attachments[0].Content = "\xff"
	mail := newPopulated[mailRecord]()
	mail.Content = blobs.encodeText("raw mail")
	actual, err := json.MarshalIndent(struct {
		Thread    *threadRecord `json:"thread"`
		Outcome   outcomeRecord `json:"outcome"`
		Mail      mailRecord    `json:"mail"`
		Overrides Overrides     `json:"overrides"`
		Case      *caseRecord   `json:"case"`
	}{
		blobs.encodeThread(&thread), blobs.encodeOutcome(newPopulated[repro.Outcome]()), mail, newPopulated[Overrides](),
		blobs.encodeCase(new(newPopulated[triage.Case]())),
	}, "", "  ")
	requireNoError(t, err)
	if *updateGolden {
		requireNoError(t, os.WriteFile(path, append(actual, '\n'), 0o600))
	}
	expected, err := os.ReadFile(path)
	requireNoError(t, err)
	if diff := cmp.Diff(string(bytes.TrimSpace(expected)), string(actual)); diff != "" {
		t.Errorf("the stored form differs from %s:\n%s", path, diff)
	}
}

func TestEveryStoredFieldHasJSONTag(t *testing.T) {
	var checkType func(reflect.Type)
	checkType = func(recordType reflect.Type) {
		switch recordType.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			checkType(recordType.Elem())
		case reflect.Struct:
			for field := range recordType.Fields() {
				if !field.IsExported() && !field.Anonymous {
					continue
				}
				tag := field.Tag.Get("json")
				if !field.Anonymous && (tag == "" || tag[0] == ',') {
					t.Errorf("%s.%s is stored under its Go name", recordType, field.Name)
				}
				if tag != "-" {
					checkType(field.Type)
				}
			}
		default:
		}
	}
	for _, recordType := range []reflect.Type{
		reflect.TypeFor[threadRecord](), reflect.TypeFor[outcomeRecord](), reflect.TypeFor[mailRecord](), reflect.TypeFor[caseRecord](),
		reflect.TypeFor[CaseState](), reflect.TypeFor[Post](), reflect.TypeFor[SendRecord](),
		reflect.TypeFor[Job](), reflect.TypeFor[Source](), reflect.TypeFor[Subscriber](),
	} {
		checkType(recordType)
	}
}
