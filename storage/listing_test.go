package storage

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"
)

// newPopulatedSummary returns a summary in which every exported field has a distinct non-zero value.
func newPopulatedSummary(id string, opened time.Time) *Summary {
	s := new(Summary)
	for i, record := 0, reflect.ValueOf(s).Elem(); i < record.NumField(); i++ {
		switch field, name := record.Field(i), record.Type().Field(i).Name; {
		case !field.CanSet():
		case field.Kind() == reflect.String:
			field.SetString(name + " É")
		case field.Kind() == reflect.Bool:
			field.SetBool(true)
		case field.Kind() == reflect.Slice:
			field.Set(reflect.ValueOf([]string{name, "", id}))
		default:
			field.Set(reflect.ValueOf(time.Unix(int64(i), int64(i)).UTC()))
		}
	}
	s.ID, s.Opened = id, opened
	return s
}

func TestFormat1SummariesAreMigrated(t *testing.T) {
	now := time.Now().UTC()
	expected := []*Summary{
		newPopulatedSummary("d", now.Add(1)), newPopulatedSummary("a", now),
		newPopulatedSummary("c", time.Unix(-1, 0).UTC()), {ID: "b", Targets: []string{}},
	}
	directory := t.TempDir()
	store, err := Open(directory)
	if err != nil {
		t.Fatal(err)
	}
	err = store.Update(func(tx *Tx) error {
		_, err := tx.bolt.CreateBucket([]byte(jsonSummaries))
		for _, s := range expected {
			err = errors.Join(err, jsonSummaries.put(tx, hashKey(s.ID), s))
			s.encode() // sets the words
		}
		return errors.Join(err, tx.bolt.Bucket([]byte(metaBucket)).Put([]byte(formatKey), []byte("1")))
	})
	for range 2 {
		if err := errors.Join(err, store.Close()); err != nil {
			t.Fatal(err)
		}
		store, err = Open(directory)
		if err != nil {
			t.Fatal(err)
		}
		var listed []*Summary
		for s, err := range store.Summaries() {
			if err != nil {
				t.Fatal(err)
			}
			listed = append(listed, s.Clone())
		}
		one, err := Read(store, func(tx *Tx) (*Summary, error) { return tx.Summary("c") })
		if err != nil || !reflect.DeepEqual(listed, expected) || !reflect.DeepEqual(one, expected[2]) ||
			!one.containsWords([]string{"title é"}) {
			t.Errorf("listed %+v and found %+v, %v", listed, one, err)
		}
	}
	store.Close()
}

func FuzzSummary(f *testing.F) {
	whole := newPopulatedSummary("a", time.Time{}).encode()
	for _, size := range []int{0, 30, 60, len(whole) - 1, len(whole)} {
		f.Add(whole[:size])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Summary
		if first.decode(data) != nil {
			return
		}
		if err := second.decode(first.encode()); err != nil || second.ID != first.ID || !slices.Equal(second.Targets, first.Targets) {
			t.Errorf("%+v was decoded as %+v, %v", first, second, err)
		}
	})
}
