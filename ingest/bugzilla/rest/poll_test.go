package rest_test

import (
	"slices"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest/bugzilla/rest/resttest"
	"github.com/backend-triage/triagebot/ingest/remote"
)

func TestEndOfDaylightSavingHidesNoBug(t *testing.T) {
	// Each value lists the poll times, in minutes after the end of daylight saving time. The bug is filed at minute 5.
	for name, pollMinutes := range map[string][]int{
		"regular polls":               {-20, -10, -1, 6},
		"first poll in repeated hour": {-10, 6},
		"outage across repeated hour": {-20, -10, 90},
	} {
		server, c := startServer(t)
		end := time.Now().Add(-3 * time.Hour)
		setClock := func(minutes int) {
			server.Configure(resttest.Site{ClockSkew: time.Until(end) + time.Duration(minutes)*time.Minute, DaylightSavingEnd: end})
		}
		var changes []remote.Change
		cursor := remote.Cursor{Since: end.Add(-2 * time.Hour)}
		for _, minutes := range pollMinutes {
			if minutes > 5 {
				setClock(5)
				server.AddBug(resttest.Bug{ID: 10, Product: "gcc"})
			}
			setClock(minutes)
			var err error
			changes, cursor, err = c.ListChanged(t.Context(), cursor)
			requireNoError(t, err)
		}
		if !slices.ContainsFunc(changes, func(change remote.Change) bool { return change.Number == 10 }) {
			t.Errorf("%s: got %v, expected bug 10", name, changes)
		}
	}
}

func TestPollWithNullDatabaseTime(t *testing.T) {
	server, _ := startServer(t)
	server.Configure(resttest.Site{UsesSQLite: true})
	changes, _, err := newClient(t, server, "").ListChanged(t.Context(), remote.Cursor{Since: time.Now().Add(-2 * time.Hour)})
	if err != nil || len(changes) != 1 {
		t.Errorf("got %v and error %v, expected bug 7", changes, err)
	}
}
