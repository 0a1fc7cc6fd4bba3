package link

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest"
)

func formatSessionLink(host, compilerID string) string {
	return "https://" + host + "/#g:!((h:codeEditor,i:(j:1,lang:___c,source:'int+x%3B')),(h:compiler,i:(compiler:" + compilerID +
		",options:'-O2',source:1))),version:4"
}

// serveCompilerList responds with the requested fields only, as the site does.
func serveCompilerList(w http.ResponseWriter, r *http.Request) {
	if r.Host+r.URL.Path != "godbolt.org/api/compilers" {
		http.NotFound(w, r)
		return
	}
	compiler := map[string]string{
		"id": "carm1210", "exe": "/opt/arm/bin/arm-unknown-linux-gnueabihf-gcc", "semver": "12.1.0", "options": "-mthumb",
	}
	selected := map[string]string{}
	for field := range strings.SplitSeq(r.URL.Query().Get("fields"), ",") {
		if value, found := compiler[field]; found {
			selected[field] = value
		}
	}
	_ = json.NewEncoder(w).Encode([]map[string]string{selected})
}

func TestCompilerListIsCached(t *testing.T) {
	var requestCount atomic.Int32
	follower := newTestFollower(t, 0, func(w http.ResponseWriter, r *http.Request) {
		if requestCount.Add(1) > 1 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		serveCompilerList(w, r)
	})
	for _, expectedRequests := range []int32{1, 2} { // The second pass uses the expired list, because its refresh fails.
		thread := buildThread(formatSessionLink("gcc.godbolt.org", "carm1210"), formatSessionLink("godbo.lt", "g999"),
			formatSessionLink("explorer.example.org", "carm1210"))
		if err := follower.Follow(t.Context(), thread); err != nil || requestCount.Load() != expectedRequests {
			t.Fatalf("got error %v and %d requests, expected %d requests", err, requestCount.Load(), expectedRequests)
		}
		if file := thread.Messages[0].Attachments[0]; file.Command != "arm-linux-gnueabihf-gcc -mthumb -S -O2" || file.Version != "12.1.0" {
			t.Errorf("listed ID: got %+v", file)
		}
		for i, expected := range []ingest.PaneStatus{ingest.PaneUnknown, ingest.PanePending} {
			file := thread.Messages[i+1].Attachments[0]
			if file.Command != "" || file.Pane.Status != expected || file.Pane.Options != "-O2" {
				t.Errorf("got %+v, expected status %q, the pane's options and no command", file, expected)
			}
		}
		follower.compilerCache.expiresAt = time.Now()
	}
}

func TestCompilerListUnavailable(t *testing.T) {
	outage := newTestFollower(t, 0, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	if err := outage.Follow(t.Context(), buildThread(formatSessionLink("godbolt.org", "cg132"))); err != nil {
		t.Errorf("ID in a regular series: got error %v, expected none", err)
	}
	thread := buildThread(formatSessionLink("godbolt.org", "carm1210"))
	if err := outage.Follow(t.Context(), thread); !errors.Is(err, ErrTemporary) {
		t.Errorf("other ID: got error %v, expected ErrTemporary", err)
	}
	malformed := newTestFollower(t, 0, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") })
	if err := malformed.Follow(t.Context(), thread); err != nil || thread.Messages[0].Attachments[0].Pane.Status != ingest.PanePending {
		t.Errorf("malformed list: got error %v and %+v, expected a pending pane", err, thread.Messages[0].Attachments)
	}
}
