package input_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/ingest/input"
	"github.com/backend-triage/triagebot/ingest/link"
)

var update = flag.Bool("update", false, "rewrite the .expected files in testdata")

type result struct {
	Threads []ingest.Thread
	Errors  []string
}

func readWithOptions(ctx context.Context, name string, opts input.Options) result {
	var r result
	for thread, err := range input.Read(ctx, name, opts) {
		if err != nil {
			r.Errors = append(r.Errors, err.Error())
		} else {
			r.Threads = append(r.Threads, thread)
		}
	}
	return r
}

func readOffline(t *testing.T, name string) result {
	t.Helper()
	return readWithOptions(t.Context(), name, input.Options{Offline: true})
}

func readStdin(t *testing.T, data string) result {
	t.Helper()
	return readWithOptions(t.Context(), "-", input.Options{Stdin: strings.NewReader(data), Offline: true})
}

func createDirectory(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// loadSamples returns the content of each input in testdata, by path.
func loadSamples(tb testing.TB) map[string]string {
	tb.Helper()
	paths, _ := filepath.Glob("testdata/*")
	all := map[string]string{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			tb.Fatal(err)
		}
		if filepath.Ext(path) != ".expected" {
			all[path] = string(data)
		}
	}
	return all
}

// renderResult prints a result as indented JSON without its zero values.
func renderResult(t *testing.T, r result) string {
	t.Helper()
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	if err := encoder.Encode(r); err != nil {
		t.Fatal(err)
	}
	withoutZeros := regexp.MustCompile(`(?m)^ *"\w+": (null|""|0|false|\[\]|"0001-[^"]*"),?\n`).ReplaceAllString(out.String(), "")
	return regexp.MustCompile(`(?m)^ *"\w+": \{\s*\},?\n`).ReplaceAllString(withoutZeros, "")
}

func TestSamples(t *testing.T) {
	for path := range loadSamples(t) {
		actual := renderResult(t, readOffline(t, path))
		if *update {
			if err := os.WriteFile(path+".expected", []byte(actual), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		expected, err := os.ReadFile(path + ".expected")
		if diff := cmp.Diff(string(expected), actual); err != nil || diff != "" {
			t.Errorf("%s: %v (-expected +actual)\n%s", path, err, diff)
		}
	}
}

func compressGzip(s string) string {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, _ = io.WriteString(w, s)
	_ = w.Close()
	return compressed.String()
}

func encodeUTF16LE(s string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + s)) {
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

func TestEncodingsAndLineEndingsGiveEqualThreads(t *testing.T) {
	for name, save := range map[string]func(string) string{
		"CRLF":        func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"CR":          func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"mixed":       func(s string) string { return strings.ReplaceAll(s, "r\n", "r\r\n") },
		"BOM":         func(s string) string { return "\ufeff" + s },
		"UTF-16":      encodeUTF16LE,
		"gzip":        compressGzip,
		"blank lines": func(s string) string { return "\n \t\n" + s + "\n\n" },
	} {
		for path, content := range loadSamples(t) {
			if diff := cmp.Diff(readStdin(t, content).Threads, readStdin(t, save(content)).Threads); diff != "" {
				t.Errorf("%s with %s (-original +saved)\n%s", path, name, diff)
			}
		}
	}
}

// Text copied from a terminal or a web page has trailing spaces. They remain in the text and must not affect parsing.
func TestTrailingWhitespace(t *testing.T) {
	summarize := func(r result) (fields []string) {
		for _, thread := range r.Threads {
			for _, m := range thread.Messages {
				fields = append(fields, fmt.Sprint(m.Subject, m.Author, m.Fields, m.Series))
				for _, patch := range m.Patches {
					for _, change := range patch.Changes {
						fields = append(fields, change.Path)
					}
				}
			}
		}
		return fields
	}
	all := loadSamples(t)
	for _, name := range []string{"bugzilla.mbox", "series.patch", "pipermail.txt", "relay-page.txt", "bare.diff"} {
		content := all["testdata/"+name]
		diff := cmp.Diff(summarize(readStdin(t, content)),
			summarize(readStdin(t, regexp.MustCompile(`(?m)(.)$`).ReplaceAllString(content, "$1 "))))
		if diff != "" {
			t.Errorf("%s (-original +padded)\n%s", name, diff)
		}
	}
}

func TestTitleAboveSavedMailOrRecords(t *testing.T) {
	all := loadSamples(t)
	for _, name := range []string{"bugzilla.mbox", "flowed.eml", "records.jsonl", "gh-list.json"} {
		content := all["testdata/"+name]
		if diff := cmp.Diff(readStdin(t, "\n\n"+content), readStdin(t, "# Saved on Monday\n\n"+content)); diff != "" {
			t.Errorf("%s (-original +titled)\n%s", name, diff)
		}
	}
}

func TestLinksAreFollowedUnlessOffline(t *testing.T) {
	var status atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(int(status.Load()))
		_, _ = io.WriteString(w, "int a;\n")
	}))
	defer server.Close()
	links := link.NewFollower(link.Options{Hosts: []string{"127.0.0.1"}, Transport: server.Client().Transport})
	run := func(offline bool, statusCode int32) result {
		status.Store(statusCode)
		return readWithOptions(t.Context(), "-", input.Options{Stdin: strings.NewReader("# Crash\n" + server.URL + "/t.c"),
			Offline: offline, Links: links})
	}
	if m := run(false, http.StatusOK).Threads[0].Messages[0]; len(m.Attachments) != 1 || len(m.Unread) != 0 {
		t.Errorf("online: got %+v, expected one attachment", m)
	}
	if m := run(true, http.StatusOK).Threads[0].Messages[0]; len(m.Attachments) != 0 || len(m.Unread) != 1 {
		t.Errorf("offline: got %+v, expected one unread link", m)
	}
	actual := run(false, http.StatusBadGateway)
	if len(actual.Threads) != 0 || !strings.Contains(actual.Errors[0], link.ErrTemporary.Error()) {
		t.Errorf("HTTP 502: got %+v, expected ErrTemporary", actual)
	}
}

func TestPastedText(t *testing.T) {
	actual := readStdin(t, "# Crash\n\n\x1b[1;31merror:\x1b[0m\tllc\u00a0-O2\n").Threads[0].Messages[0].Text
	if expected := "error:\tllc -O2\n"; actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

func TestInvalidInputIsReportedAndReadingContinues(t *testing.T) {
	dir := createDirectory(t, map[string]string{
		"a-empty.md": " \n", "b-binary": "\x7fELF\x00\x00", "c-cut.gz": compressGzip("a report")[:15],
		"d\nname": "", "e-cut.json": `[{"title": "read"}`, "f-good.md": "# Good\n", ".git/config": "",
	})
	actual := readOffline(t, dir)
	expected := []string{
		dir + "/a-empty.md: the input is empty",
		dir + "/b-binary: binary data, not a report",
		dir + "/c-cut.gz: unexpected EOF",
		`"` + dir + `/d\nname": the input is empty`,
		dir + "/e-cut.json: after record 1: unexpected end of JSON input",
	}
	if diff := cmp.Diff(expected, actual.Errors); diff != "" || len(actual.Threads) != 2 {
		t.Errorf("%d threads, errors (-expected +actual)\n%s", len(actual.Threads), diff)
	}
	for name, expected := range map[string]string{
		dir + "/absent":                        "no such file or directory",
		t.TempDir():                            "the directory contains no files",
		"https://example.org/acme/cc/issues/7": "not on github.com: set GITHUB_API_URL to its server's API",
		"https://example.org/other":            "not the URL of a GitHub issue, a pull request or a Bugzilla bug",
	} {
		if diff := cmp.Diff(result{Errors: []string{name + ": " + expected}}, readOffline(t, name)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestOversizedReport(t *testing.T) {
	actual := readStdin(t, strings.Repeat("x", ingest.MaxMessageSize+1))
	if diff := cmp.Diff(result{Errors: []string{"stdin: the report is larger than 64 MiB"}}, actual); diff != "" {
		t.Error(diff)
	}
}

func TestEqualFileNamesGetDistinctIDs(t *testing.T) {
	actual := readOffline(t, createDirectory(t, map[string]string{"a/report.md": "# One\n", "b/report.md": "# Two\n",
		"c/report.md": "# One\r\n"})).Threads
	if actual[0].ID == actual[1].ID || actual[0].ID != actual[2].ID {
		t.Errorf("got IDs %s, %s and %s, expected only the first and third to be equal", actual[0].ID, actual[1].ID, actual[2].ID)
	}
}

func TestMaildirIsThreaded(t *testing.T) {
	actual := readOffline(t, createDirectory(t, map[string]string{
		"cur/1:2,S":       "Subject: Re: crash\nMessage-ID: <b@example.org>\nIn-Reply-To: <a@example.org>\n\nSame here.\n",
		".Old/new/2":      "Subject: crash\nMessage-ID: <a@example.org>\n\nFrom now on Mon Mar  2 10:00:00 2026\n",
		"new/3":           compressGzip("Subject: Re: crash\nMessage-ID: <c@example.org>\nReferences: <b@example.org>\n\nMe too.\n"),
		"tmp/4":           "Subject: half deliv",
		"dovecot-uidlist": "3 V1 N4\n",
	}))
	if len(actual.Errors) > 0 || len(actual.Threads) != 1 || actual.Threads[0].ID != "a@example.org" ||
		len(actual.Threads[0].Messages) != 3 {
		t.Errorf("got %+v, expected one thread of 3 messages", actual)
	}
}

func TestGitHubURL(t *testing.T) {
	server := githubtest.New(t)
	url := server.AddIssue(githubtest.Issue{Owner: "acme", Repo: "cc", Number: 7, Title: "Crash", Private: true})
	actual := readWithOptions(t.Context(), url, input.Options{Offline: true, GitHubAPIURL: server.URL, GitHubToken: githubtest.Token})
	if len(actual.Threads) != 1 || actual.Threads[0].ID != "acme/cc#7" || actual.Threads[0].URL != url {
		t.Errorf("got %+v, expected the thread acme/cc#7", actual)
	}
	actual = readWithOptions(t.Context(), "https://git.example.org/acme/cc/issues/7",
		input.Options{Offline: true, GitHubAPIURL: server.URL, GitHubToken: githubtest.Token})
	if len(actual.Threads) != 0 || !strings.HasSuffix(actual.Errors[0], "for a different server, where this path is "+url) {
		t.Errorf("the same path on another server: got %+v, expected an error", actual)
	}
}

func TestEarlyExitAndCancellation(t *testing.T) {
	for _, err := range input.Read(t.Context(), "testdata", input.Options{Offline: true}) {
		if err != nil {
			t.Error(err)
		}
		break // the runtime panics if Read yields again
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	diff := cmp.Diff(result{Errors: []string{"testdata: context canceled"}}, readWithOptions(ctx, "testdata", input.Options{Offline: true}))
	if diff != "" {
		t.Error(diff)
	}
}

func FuzzRead(f *testing.F) {
	for _, content := range loadSamples(f) {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, data string) {
		actual := readStdin(t, data)
		if len(actual.Threads)+len(actual.Errors) == 0 {
			t.Error("the input was dropped silently")
		}
		for _, thread := range actual.Threads {
			if thread.ID == "" || len(thread.Messages) == 0 {
				t.Errorf("got thread %+v, expected an ID and a message", thread)
			}
			for _, m := range thread.Messages {
				if all := m.Subject + m.Text + m.Quoted; !utf8.ValidString(all) || strings.ContainsAny(all, "\r\x1b") {
					t.Errorf("got text %q, expected valid UTF-8 without CR or ESC", all)
				}
			}
		}
		for _, message := range actual.Errors {
			if strings.Contains(message, "\n") {
				t.Errorf("the error %q is not one line", message)
			}
		}
	})
}
