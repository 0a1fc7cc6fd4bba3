package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"code.dny.dev/ssrf"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/backend-triage/triagebot/ingest"
)

func buildThread(texts ...string) *ingest.Thread {
	thread := &ingest.Thread{Messages: make([]ingest.Message, len(texts))}
	for i, prose := range texts {
		Scan(&thread.Messages[i], prose)
	}
	return thread
}

// newTestFollower sends every request, whatever its host, to a local server.
func newTestFollower(t *testing.T, timeout time.Duration, handler http.HandlerFunc) *Follower {
	t.Helper()
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	return NewFollower(Options{Timeout: timeout, Transport: &http.Transport{
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
		},
	}})
}

func TestScan(t *testing.T) {
	m := buildThread(`See [https://godbolt.org/z/abc](https://godbolt.org/z/abc), <HTTP://example.org/t.tar.gz>
and [log](https://github.com/user-attachments/files/1/out.log). Not https://example.org/, git://example.org/t.c,
https://github.com/acme/cc/blob/main/lib/Pass.cpp or https://github.com/acme/cc/pull/1/files/a.b
URL: <http://example.org/pipermail/dev/attachments/1/attachment.obj> <http://example.org/pipermail/dev/attachments/1/attachment.html>
(https://godbolt.org/#g:!((h:codeEditor,i:(lang:llvm,source:';+IR'))),version:4) https://godbolt.org/#z:cut`).Messages[0]
	expected := ingest.Message{
		Attachments: []ingest.Attachment{{Name: "example.ll", Content: "; IR\n"}},
		Unread: []ingest.Unread{
			{Name: "https://godbolt.org/z/abc", Reason: ingest.LinkNotFetched},
			{Name: "HTTP://example.org/t.tar.gz", Reason: ingest.LinkNotFetched},
			{Name: "https://github.com/user-attachments/files/1/out.log", Reason: ingest.LinkNotFetched},
			{Name: "http://example.org/pipermail/dev/attachments/1/attachment.obj", Reason: ingest.LinkNotFetched},
			{Name: "https://godbolt.org/#z:cut…", Reason: ingest.ReadFailed, Detail: "the link is corrupt or truncated"},
		},
	}
	if diff := cmp.Diff(expected, m); diff != "" {
		t.Errorf("(-expected +actual)\n%s", diff)
	}
}

func TestScanClassifiesLinks(t *testing.T) {
	for address, expected := range map[string]ingest.UnreadReason{
		"https://godbo.lt/z/abc":                                          ingest.LinkNotFetched,
		"https://example.org/t.bc":                                        ingest.LinkNotFetched,
		"https://alive2.llvm.org/ce/z/abc":                                ingest.LinkUnsupported,
		"https://pastebin.com/abc":                                        ingest.LinkUnsupported,
		"https://github.com/acme/bugs/blob/main/t.c":                      ingest.LinkUnsupported,
		"https://github.com/llvm/llvm-project/blob/main/llvm/test/t.ll":   ingest.LinkUnsupported,
		"https://github.com/llvm/llvm-project/blob/main/llvm/tools/llc.h": "",
		"https://github.com/acme/bugs/blob/main/t.c#L7":                   "",
		"https://pastebin.com/":                                           "",
	} {
		var actual ingest.UnreadReason
		for _, unread := range buildThread(address).Messages[0].Unread {
			actual += unread.Reason
		}
		if actual != expected {
			t.Errorf("%s: got reason %q, expected %q", address, actual, expected)
		}
	}
}

func TestLinksPastTheLimitAreListed(t *testing.T) {
	var prose strings.Builder
	for i := range 2 * maxLinks {
		fmt.Fprintf(&prose, "https://example.org/%d.c ", i)
	}
	unread := buildThread(prose.String()).Messages[0].Unread
	if len(unread) != maxLinks+1 || unread[maxLinks].Reason != ingest.LimitExceeded {
		t.Errorf("got unread %v, expected %d links and one entry for the rest", unread, maxLinks)
	}
}

func serveTestSite(w http.ResponseWriter, r *http.Request) {
	switch r.Host + r.URL.RequestURI() {
	case "gcc.godbolt.org/api/shortlinkinfo/abc", "godbo.lt/api/shortlinkinfo/abc":
		_, _ = io.WriteString(w, `{"sessions": [{"language": "c", "source": "int a;", "compilers": [{"id": "cg132"}]}]}`)
	case "github.com/user-attachments/files/1/b.c":
		http.Redirect(w, r, "https://objects.githubusercontent.com/1", http.StatusFound)
	case "objects.githubusercontent.com/1":
		_, _ = io.WriteString(w, "int b;\n")
	case "gcc.gnu.org/bugzilla/attachment.cgi?id=7":
		w.Header().Set("Content-Disposition", `inline; filename="c.i"`)
		_, _ = io.WriteString(w, "int c;\n")
	case "godbolt.org/g/old":
		w.Header().Set("Location", "http://gcc.godbolt.org/#compilers:!((compiler:g63,source:'int+d+%3D+{1%2B1}%3B')),version:3")
		w.WriteHeader(http.StatusMovedPermanently)
	case "gist.github.com/reporter/1a/archive/HEAD.zip":
		w.Header().Set("Content-Disposition", "attachment; filename=e.c")
		_, _ = io.WriteString(w, "int e;\n")
	case "github.com/away.c":
		http.Redirect(w, r, "https://github.com.example.org/x.c", http.StatusFound)
	case "github.com/plain.c":
		http.Redirect(w, r, "http://github.com/x.c", http.StatusFound)
	case "github.com/loop.c":
		http.Redirect(w, r, "/loop.c", http.StatusFound)
	case "github.com/login.c":
		_, _ = io.WriteString(w, "<!DOCTYPE html>")
	case "github.com/huge.c":
		_, _ = io.WriteString(w, strings.Repeat("x", maxDownloadSize+1))
	default:
		http.NotFound(w, r)
	}
}

func TestFollow(t *testing.T) {
	f := newTestFollower(t, 0, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" || strings.Contains(r.Host, "example.org") || strings.HasPrefix(r.Host, "not") {
			t.Errorf("unexpected request to %s with %v", r.Host, r.Header)
		}
		serveTestSite(w, r)
	})
	thread := buildThread(
		"http://gcc.godbolt.org/z/abc https://user:secret@github.com/user-attachments/files/1/b.c "+
			"https://gcc.gnu.org/bugzilla/attachment.cgi?id=7&action=edit "+
			"https://godbolt.org/g/old https://gist.github.com/reporter/1a/",
		"http://gcc.godbolt.org/z/abc https://notgithub.com/x.c https://godbolt.org/z/gone https://github.com/away.c "+
			"https://github.com/plain.c https://github.com/loop.c https://github.com/login.c https://github.com/huge.c")
	expected := []ingest.Message{{Attachments: []ingest.Attachment{
		{Name: "example.c", Content: "int a;\n", Command: "gcc -S", Version: "13.2"},
		{Name: "b.c", Content: "int b;\n"},
		{Name: "c.i", Content: "int c;\n"},
		{Name: "example.cpp", Content: "int d = {1+1};\n", Command: "g++ -S", Version: "6.3"},
		{Name: "e.c", Content: "int e;\n"},
	}}, {Unread: []ingest.Unread{
		{Name: "https://notgithub.com/x.c", Reason: ingest.LinkUnsupported, Detail: errHostNotAllowed.Error()},
		{Name: "https://godbolt.org/z/gone", Reason: ingest.ReadFailed, Detail: "HTTP 404"},
		{Name: "https://github.com/away.c", Reason: ingest.LinkUnsupported, Detail: errHostNotAllowed.Error()},
		{Name: "https://github.com/plain.c", Reason: ingest.LinkUnsupported, Detail: errHostNotAllowed.Error()},
		{Name: "https://github.com/loop.c", Reason: ingest.ReadFailed, Detail: "too many redirects"},
		{Name: "https://github.com/login.c", Reason: ingest.ReadFailed, Detail: "the response is an HTML page, not a file"},
		{Name: "https://github.com/huge.c", Reason: ingest.LimitExceeded, Detail: "larger than 32 MiB"},
	}}}
	for range 2 { // the second call has nothing left to do
		if err := f.Follow(t.Context(), thread); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(expected, thread.Messages, cmpopts.IgnoreTypes(ingest.Pane{})); diff != "" {
			t.Errorf("(-expected +actual)\n%s", diff)
		}
	}
}

func TestTransientErrorsAreTemporary(t *testing.T) {
	for name, fail := range map[string]http.HandlerFunc{
		"timeout":   func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"HTTP 429":  func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) },
		"HTTP 502":  func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
		"truncated": func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9") },
	} {
		thread := buildThread("https://godbo.lt/z/abc https://github.com/user-attachments/files/1/b.c")
		m := &thread.Messages[0]
		err := newTestFollower(t, 200*time.Millisecond, fail).Follow(t.Context(), thread)
		if !errors.Is(err, ErrTemporary) || len(m.Unread) != 2 {
			t.Errorf("%s: got error %v and unread %q, expected ErrTemporary and 2 links", name, err, m.Unread)
		}
		err = newTestFollower(t, 0, serveTestSite).Follow(t.Context(), thread)
		if err != nil || len(m.Attachments) != 2 || len(m.Unread) != 0 {
			t.Errorf("%s, retry: got error %v and %+v, expected 2 attachments", name, err, m)
		}
	}
}

func TestPrivateAddressIsNeverDialled(t *testing.T) {
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	server.StartTLS()
	defer server.Close()
	thread := buildThread(server.URL + "/t.c")
	if err := NewFollower(Options{Hosts: []string{"127.0.0.1"}}).Follow(t.Context(), thread); err != nil {
		t.Fatal(err)
	}
	if actual := thread.Messages[0].Unread; connections.Load() > 0 || !strings.Contains(actual[0].Detail, errPrivateAddress.Error()) {
		t.Errorf("got %d connections and unread %q, expected 0 and errPrivateAddress", connections.Load(), actual)
	}
}

// The test above is also refused for its port, so this one checks the addresses without connecting.
func TestDialerRefusesPrivateAddresses(t *testing.T) {
	for _, address := range []string{"127.0.0.1:443", "10.1.2.3:443", "169.254.1.1:443", "[::1]:443", "[::ffff:10.1.2.3]:443",
		"[fd00::1]:443"} {
		if err := newPublicDialer().Control("tcp6", address, nil); !errors.Is(err, ssrf.ErrProhibitedIP) {
			t.Errorf("%s: got error %v, expected ErrProhibitedIP", address, err)
		}
	}
}
