package rest_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/bugzilla/rest"
	"github.com/backend-triage/triagebot/ingest/bugzilla/rest/resttest"
	"github.com/backend-triage/triagebot/ingest/mail"
	"github.com/backend-triage/triagebot/ingest/remote"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newClient(t *testing.T, server *resttest.Server, key string) *rest.Client {
	t.Helper()
	c, err := rest.New(rest.Options{URL: server.URL + "/rest.cgi/", Key: key, Login: resttest.Login, Product: "gcc"})
	requireNoError(t, err)
	return c
}

// startServer starts a site with bug 7.
func startServer(t *testing.T, comments ...resttest.Comment) (*resttest.Server, *rest.Client) {
	t.Helper()
	server := resttest.New(t)
	server.AddBug(resttest.Bug{
		ID: 7, Summary: "ICE in expand", Product: "gcc", Component: "target", Target: "riscv64-*-*", KnownToFail: "13.2.0, 14.1.0 15.0",
		Created: time.Now().Add(-time.Hour), Comments: comments,
	})
	return server, newClient(t, server, resttest.Key)
}

func TestBug(t *testing.T) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	fmt.Fprint(writer, "int x;\n")
	requireNoError(t, writer.Close())
	_, c := startServer(t,
		resttest.Comment{Author: "reporter@example.org", Text: "It crashes."},
		resttest.Comment{Attachment: &resttest.Attachment{Name: "old.i", Data: []byte("int y;"), Obsolete: true}},
		resttest.Comment{Text: "Reduced.", Attachment: &resttest.Attachment{Name: "t.i.gz", Data: packed.Bytes()}},
		resttest.Comment{Text: "> verdict\n> " + rest.Signature})
	_, err := c.PostComment(t.Context(), 7, "verdict")
	requireNoError(t, err)
	bug, err := c.FetchBug(t.Context(), 7)
	requireNoError(t, err)
	m := bug.Thread.Messages
	if len(m) != 4 || len(bug.Posts) != 4 || !bug.IsOpen || !bug.Thread.IsPublic() || bug.Thread.Title != "ICE in expand" {
		t.Fatalf("got %+v", bug)
	}
	if m[0].Text != "It crashes.\n" || m[0].Fields.Target != "riscv64-*-*" ||
		m[0].Author.Address != "reporter@example.org" || m[2].Comment != "2" {
		t.Errorf("messages are %+v", m)
	}
	if got := m[0].Fields.KnownToFail; !slices.Equal(got, []string{"13.2.0", "14.1.0", "15.0"}) {
		t.Errorf("known to fail on %q", got)
	}
	if len(m[1].Attachments) > 0 || !slices.Equal(m[2].Attachments, []ingest.Attachment{{Name: "t.i", Content: "int x;\n"}}) {
		t.Errorf("attachments are %+v and %+v", m[1].Attachments, m[2].Attachments)
	}

	relayed, err := mail.Parse([]byte("Subject: [Bug target/7] ICE in expand\n\n" + c.URL(7) +
		"\n\n--- Comment #1 from R <r@example.org> ---\nMore.\n"))
	requireNoError(t, err)
	id := mail.Assemble([]mail.Mail{relayed}).ID
	if number, ok := c.ParseCaseID(id); id != bug.Thread.ID || !ok || number != 7 {
		t.Errorf("the relay has the id %q, and the bug %q", id, bug.Thread.ID)
	}
	if _, ok := c.ParseCaseID("bugs.example.org#7"); ok {
		t.Error("another site's case ID was accepted")
	}
}

func TestAttachmentsOverLimitAreListedAsUnread(t *testing.T) {
	comment := resttest.Comment{Attachment: &resttest.Attachment{Name: "t.c", Data: []byte("int x;")}}
	_, c := startServer(t, slices.Repeat([]resttest.Comment{comment}, 51)...)
	bug, err := c.FetchBug(t.Context(), 7)
	requireNoError(t, err)
	if m := bug.Thread.Messages; len(m[49].Attachments) != 1 || len(m[50].Attachments) != 0 || len(m[50].Unread) != 1 {
		t.Errorf("the last messages are %+v", m[49:])
	}
}

func TestPrivateContentIsOmitted(t *testing.T) {
	server, _ := startServer(t,
		resttest.Comment{Text: "secret description", Private: true},
		resttest.Comment{Text: "secret", Private: true, Attachment: &resttest.Attachment{Name: "a.c", Data: []byte("int secret;")}},
		resttest.Comment{Attachment: &resttest.Attachment{Name: "secret.c", Data: []byte("int secret;"), Private: true}},
		resttest.Comment{Text: "In the open."})
	bug, err := newClient(t, server, resttest.Key).FetchBug(t.Context(), 7)
	all := fmt.Sprintf("%+v", bug)
	if err != nil || strings.Contains(all, "secret") || !bug.Thread.IsPublic() || bug.Thread.Messages[1].Comment != "3" {
		t.Errorf("got %s, %v", all, err)
	}
}

func TestRestrictedBugsAreNotPublic(t *testing.T) {
	server, c := startServer(t)
	server.AddBug(resttest.Bug{ID: 8, Groups: []string{"security"}})
	if bug, err := c.FetchBug(t.Context(), 8); err != nil || bug.Thread.IsPublic() {
		t.Errorf("bug in a group: got error %v, expected a private thread", err)
	}
	for _, number := range []int{8, 9} {
		if _, err := newClient(t, server, "").FetchBug(t.Context(), number); !errors.Is(err, remote.ErrGone) {
			t.Errorf("bug %d without a key: %v", number, err)
		}
	}
	server.Configure(resttest.Site{RequireLogin: true})
	if bug, err := c.FetchBug(t.Context(), 7); err != nil || bug.Thread.IsPublic() {
		t.Errorf("site that requires a login: got error %v, expected a private thread", err)
	}
}

func TestChanged(t *testing.T) {
	server, c := startServer(t)
	server.Configure(resttest.Site{MaxResults: 4, ClockSkew: -10 * time.Minute})
	changes, cursor, err := c.ListChanged(t.Context(), remote.Cursor{})
	if err != nil || len(changes) > 0 {
		t.Fatalf("a first poll gave %v, %v", changes, err)
	}
	for id := 10; id < 20; id++ { // A bulk edit in the same second as cursor.Since.
		server.AddBug(resttest.Bug{ID: id, Product: "gcc", Updated: cursor.Since})
	}
	server.AddBug(resttest.Bug{ID: 20, Product: "classpath"})
	server.AddComment(7, resttest.Comment{Text: "More."})
	server.Configure(resttest.Site{MaxResults: 4, ClockSkew: -9 * time.Minute})
	for _, expected := range []int{11, 0} {
		changes, cursor, err = c.ListChanged(t.Context(), cursor)
		if err != nil || len(changes) != expected {
			t.Errorf("got %v, %v; expected %d changes", changes, err, expected)
		}
	}
}

func TestFindComment(t *testing.T) {
	const body = "Reproduced:  \r\n\tchar *s = \"\U0001F41B\"; \n"
	server, c := startServer(t, resttest.Comment{Text: "It crashes."})
	id, err := c.PostComment(t.Context(), 7, body)
	requireNoError(t, err)
	server.AddComment(7, resttest.Comment{Author: "third-party@example.org", Text: server.Comments(7)[1].Text})
	if got, found, err := c.FindComment(t.Context(), 7, body, 0); err != nil || !found || got != id {
		t.Errorf("got %d, %v; expected %d", got, err, id)
	}
	for text, after := range map[string]int64{body: id, "Fixed.": 0} {
		if _, found, err := c.FindComment(t.Context(), 7, text, after); err != nil || found {
			t.Errorf("text %q after comment %d: got found = %v and error %v, expected no comment", text, after, found, err)
		}
	}
}

func TestErrorsAreClassifiedAndRedacted(t *testing.T) {
	for name, test := range map[string]struct {
		fault       resttest.Fault
		read, write remote.Class
		wait        time.Duration
	}{
		"lost reply": {
			resttest.Fault{Applied: true, Status: 200, Header: http.Header{"Content-Length": {"999"}}},
			remote.Retry, remote.Uncertain, 0,
		},
		"internal error": {resttest.NewInternalErrorFault("", true), remote.Retry, remote.Uncertain, 0},
		"maintenance":    {resttest.Fault{Status: 503, Body: "<html>"}, remote.Retry, remote.Uncertain, 0},
		"challenge page": {resttest.Fault{Status: 200, Body: "<html>" + resttest.Key}, remote.Retry, remote.Uncertain, 0},
		"429": {
			resttest.Fault{Status: 429, Header: http.Header{"Retry-After": {"30"}}},
			remote.Retry, remote.Retry, 30 * time.Second,
		},
		"redirect": {
			resttest.Fault{Status: 301, Header: http.Header{"Location": {"?api_key=" + resttest.Key}}},
			remote.Retry, remote.Retry, 0,
		},
		"bad redirect": {
			resttest.Fault{Status: 301, Header: http.Header{"Location": {"%zz" + resttest.Key}}},
			remote.Retry, remote.Uncertain, 0,
		},
		"bad key": {
			resttest.Fault{Status: 400, Body: `{"error":true,"code":306,"message":"` + resttest.Key + `"}`},
			remote.Retry, remote.Retry, 0,
		},
		"not allowed": {resttest.Fault{Status: 401, Body: `{"error":true,"code":109}`}, remote.Permanent, remote.Permanent, 0},
	} {
		server, c := startServer(t)
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			test.fault.Method = method
			server.InjectFault(test.fault)
		}
		_, readErr := c.FetchBug(t.Context(), 7)
		_, writeErr := c.PostComment(t.Context(), 7, "verdict")
		read, _ := remote.Classify(readErr)
		write, wait := remote.Classify(writeErr)
		if readErr == nil || writeErr == nil || read != test.read || write != test.write || wait != test.wait ||
			strings.Contains(fmt.Sprint(readErr, writeErr), resttest.Key) {
			t.Errorf("%s: reading %v (%d), writing %v (%d, %v)", name, readErr, read, writeErr, write, wait)
		}
	}
}

func TestValidationErrorsSendNoRequest(t *testing.T) {
	server, c := startServer(t)
	_, lengthErr := c.PostComment(t.Context(), 7, strings.Repeat("é", 65_500))
	_, missingKeyErr := newClient(t, server, "").PostComment(t.Context(), 7, "verdict")
	_, insecureURLErr := rest.New(rest.Options{URL: "http://bugs.example.org", Key: "k"})
	_, pageURLErr := rest.New(rest.Options{URL: "https://bugs.example.org/show_bug.cgi?id=1"})
	for expected, err := range map[string]error{
		"takes 65535": lengthErr, "needs an API key": missingKeyErr, "needs https": insecureURLErr, "plain address": pageURLErr,
	} {
		if err == nil || !strings.Contains(err.Error(), expected) || server.RequestCount() > 0 {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func TestPostsOnceUnderRandomFaults(t *testing.T) {
	server, c := startServer(t, resttest.Comment{Text: "It crashes."})
	server.InjectRandomFaults(1, 0.5)
	const postCount = 50
	var previous int64
	for range postCount {
		for {
			id, found, err := c.FindComment(t.Context(), 7, "the same verdict", previous)
			if err == nil && !found {
				id, err = c.PostComment(t.Context(), 7, "the same verdict")
			}
			if err == nil {
				previous = id
				break
			} else if strings.Contains(err.Error(), resttest.Key) {
				t.Fatal(err)
			}
		}
	}
	if got := len(server.Comments(7)); got != 1+postCount {
		t.Errorf("got %d comments", got)
	}
}
