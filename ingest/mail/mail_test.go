package mail

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/backend-triage/triagebot/ingest"
)

const patchBody = "--- a/x.c\n+++ b/x.c\n@@ -1 +1 @@\n-a\n+b\n"

type testMail struct {
	id, parent, subject, body string
	minute                    int
}

func (m testMail) String() string {
	inReplyTo := ""
	if m.parent != "" {
		inReplyTo = "In-Reply-To: <" + m.parent + ">\n"
	}
	return fmt.Sprintf("From a@example.org Mon Mar  2 10:00:00 2026\nFrom: a@example.org\nMessage-ID: <%s>\n"+
		"%sSubject: %s\nDate: Mon, 2 Mar 2026 10:%02d:00 +0000\n\n%s\n",
		m.id, inReplyTo, m.subject, m.minute, cmp.Or(m.body, patchBody))
}

func formatMbox(mails []testMail) string {
	var out strings.Builder
	for _, m := range mails {
		out.WriteString(m.String())
	}
	return out.String()
}

func readArchive(tb testing.TB, content string) (threads []ingest.Thread, errs []string) {
	tb.Helper()
	var archive Archive
	if err := archive.Add("box", strings.NewReader(content), strings.NewReader(content)); err != nil {
		tb.Fatal(err)
	}
	for thread, err := range archive.Threads() {
		if err != nil {
			errs = append(errs, err.Error())
		} else {
			threads = append(threads, thread)
		}
	}
	return threads, errs
}

// summarizeThreads writes each thread as "id: members", with "*" after superseded messages.
func summarizeThreads(threads []ingest.Thread) []string {
	var lines []string
	for _, thread := range threads {
		line := thread.ID + ":"
		for _, m := range thread.Messages {
			line += " " + m.ID + map[bool]string{true: "*"}[m.Superseded]
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}

func TestThreadsInAnyOrder(t *testing.T) {
	mails := []testMail{
		{id: "orphan1", parent: "absent", subject: "Re: crash", minute: 1},
		{id: "orphan2", parent: "absent", subject: "Re: crash", minute: 2},
		{id: "orphan2", parent: "absent", subject: "Re: crash", minute: 2},
		{id: "root", subject: "hang", minute: 30},
		{id: "early", parent: "root", subject: "Re: hang", minute: 29},
		{id: "cover1", subject: "[PATCH 0/2] Vectors", body: "Cover.", minute: 1},
		{id: "kept1", parent: "cover1", subject: "[PATCH 1/2] Add", minute: 1},
		{id: "dropped", parent: "cover1", subject: "[PATCH 2/2] Subtract", minute: 1},
		{id: "cover2", parent: "cover1", subject: "[PATCH v2 0/1] Vectors", body: "Cover.", minute: 40},
		{id: "kept2", parent: "cover2", subject: "[PATCH v2 1/1] Add", minute: 40},
		{id: "loose1", subject: "[PATCH 1/3] One", minute: 5},
		{id: "loose2", subject: "[PATCH 2/3] Two", minute: 6},
		{id: "late3", subject: "[PATCH 3/3] Three", minute: 50},
		{id: "sent", subject: "[PATCH] Round", minute: 1},
		{id: "resent", parent: "sent", subject: "[PATCH] Round", minute: 2},
		{id: "pull", subject: "Shift (PR #5)", body: "A created https://example.org/acme/cc/pull/5\n" + patchBody, minute: 1},
		{id: "push", subject: "Rotate (PR #5)", body: "A updated https://example.org/acme/cc/pull/5\n" + patchBody, minute: 2},
		{id: "hint", subject: "Rotate (PR #5)", body: "B suggests:\n" + patchBody, minute: 3},
		{id: "old", subject: "[PATCH v2] Fix a typo", minute: 1},
		{id: "new", subject: "[PATCH] Fix a typo", minute: 59},
	}
	expected := []string{
		"absent: orphan1 orphan2", "acme/cc#5: pull* push hint", "cover1: cover1* kept1* dropped* cover2 kept2",
		"late3: late3", "loose1: loose1 loose2", "new: new", "old: old", "root: root early", "sent: sent* resent",
	}
	for seed := range 100 {
		threads, _ := readArchive(t, formatMbox(rapid.Permutation(mails).Example(seed)))
		if diff := gocmp.Diff(expected, summarizeThreads(threads)); diff != "" {
			t.Fatalf("seed %d (-expected +actual)\n%s", seed, diff)
		}
	}
}

func TestNewVersionInNewThreadJoinsCase(t *testing.T) {
	threads, _ := readArchive(t, formatMbox([]testMail{
		{id: "v3", subject: "[PATCH v3] Round", minute: 50},
		{id: "unrelated", subject: "[PATCH] Round", minute: 1},
		{id: "v1", subject: "[PATCH] Round", minute: 20},
		{id: "v2", subject: "[PATCH v2 0/1] Round", body: "Cover.", minute: 30},
		{id: "part", parent: "v2", subject: "[PATCH v2 1/1] Up", minute: 30},
	}))
	var actual []string
	for _, m := range threads[0].Messages {
		actual = append(actual, m.Thread)
	}
	if expected := []string{"unrelated: unrelated*", "v1: v1* v2* v3 part*"}; !slices.Equal(summarizeThreads(threads), expected) ||
		!slices.Equal(actual, []string{"", "v2", "v3", "v2"}) || !slices.Equal(threads[0].Aliases, []string{"v2", "v3"}) {
		t.Errorf("unexpected cases %q, threads %q or aliases %q", summarizeThreads(threads), actual, threads[0].Aliases)
	}
}

func TestGitHubRepositoriesShareNumbers(t *testing.T) {
	var mails []testMail
	for _, name := range []string{"cc", "ld"} {
		mails = append(mails, testMail{id: name, subject: "[acme/" + name + "] Crash (Issue #5)",
			body: "https://github.com/acme/" + name + "/issues/5"})
	}
	threads, _ := readArchive(t, strings.ReplaceAll(formatMbox(mails), "a@example.org", "notifications@github.com"))
	if actual := summarizeThreads(threads); !slices.Equal(actual, []string{"acme/cc#5: cc", "acme/ld#5: ld"}) {
		t.Errorf("got %q, expected one case per repository", actual)
	}
}

func TestAuthorOfRewrittenFrom(t *testing.T) {
	for fields, expected := range map[string]string{
		"From: Reporter via Dev <dev@example.org>\nReply-To: dev@example.org\nCc: Reporter <r@example.org>": "r@example.org",
		"From: r--- via Dev <dev@example.org>\nReply-To: other@example.org, r@example.org":                  "r@example.org",
		"From: Reporter via Dev <dev@example.org>\nCc: Reviewer <other@example.org>":                        "",
	} {
		if m, err := Parse([]byte(fields + "\n\nText.\n")); err != nil || m.Author.Address != expected {
			t.Errorf("%q: got %+v and error %v, expected %q", fields, m.Author, err, expected)
		}
	}
}

func TestRepeatedMessageID(t *testing.T) {
	first := testMail{id: "a", subject: "[one] [PATCH] Round"}
	for expected, second := range map[int]testMail{
		1: {id: "a", subject: "[two] [PATCH] Round"},
		2: {id: "a", subject: first.subject, body: strings.Replace(patchBody, "+b", "+c", 1)},
	} {
		if threads, _ := readArchive(t, formatMbox([]testMail{first, second})); len(threads[0].Messages) != expected {
			t.Errorf("%+v: got %d messages, expected %d", second, len(threads[0].Messages), expected)
		}
	}
}

func TestSeriesTags(t *testing.T) {
	for line, expected := range map[string]string{
		"[PATCH] x":                       "{1 1 1}",
		"[list] [RFC PATCH v3 02/10] x":   "{3 2 10}",
		"[Patchv2, rs6000, 0 of 4] x":     "{2 0 4}",
		"[PATCH][v2][1/2] x":              "{2 1 2}",
		"[net,v2,1/2] x":                  "{2 1 2}",
		"[13/14 Regression] x":            "{0 0 0}",
		"[PATCH] Re: crash":               "{1 1 1}",
		"[list] RE: [PATCH 1/2] x":        "{0 0 0}",
		"答复: [PATCH] x":                   "{0 0 0}",
		"[tree:branch 2/8] a build fails": "{0 0 0}",
		"[gcc-patches] a question":        "{0 0 0}",
	} {
		if actual := fmt.Sprint(parseSubject(line).series); actual != expected {
			t.Errorf("%s: got %s, expected %s", line, actual, expected)
		}
	}
}

func TestQuotesCountOnlyWithoutTheOriginal(t *testing.T) {
	original := testMail{id: "a", subject: "crash"}
	reply := testMail{id: "b", parent: "a", subject: "Re: crash",
		body: "Mine.\n> https://example.org/t.c\n\n-----Original Message-----\n" + patchBody}
	for _, mails := range [][]testMail{{reply}, {original, reply}} {
		threads, _ := readArchive(t, formatMbox(mails))
		m, isParentAbsent := threads[0].Messages[len(mails)-1], len(mails) == 1
		if m.Text != "Mine.\n" || (m.Quoted != "") != isParentAbsent || (len(m.Patches) == 1) != isParentAbsent ||
			(len(m.Unread) == 1) != isParentAbsent {
			t.Errorf("%d mails: got %+v, expected quoted content only if the parent is absent", len(mails), m)
		}
	}
}

func TestMboxEscapes(t *testing.T) {
	const pasted = "From 1111111111111111111111111111111111111111 Mon Sep 17 00:00:00 2001\n"
	const start = "From a at example.org  Mon Mar  2 10:00:00 2026\nSubject: no blank line follows\n"
	threads, _ := readArchive(t, start+">From here\nFrom there\n"+pasted+strings.Repeat("From ", 9000))
	if len(threads) != 1 || !strings.HasPrefix(threads[0].Messages[0].Text, "From here\nFrom there\n"+pasted+"From From") {
		t.Errorf("got %.300v, expected one message with unescaped From lines", threads)
	}
}

func TestInvalidMessageIsReportedAndReadingContinues(t *testing.T) {
	const multipartHeader = "Content-Type: multipart/mixed; boundary=b\n\n"
	const separator = "From a Mon Mar  2 10:00:00 2026\n"
	for expected, bad := range map[string]string{
		"box:1: MIME parts are nested more than 20 deep": strings.Repeat("Content-Type: message/rfc822\n\n", 30),
		"box:1: more than 1000 MIME parts":               multipartHeader + strings.Repeat("--b\n\nx\n", 1001),
		"box:1: the message is larger than 64 MiB":       "Subject: x\n\n" + strings.Repeat("x", ingest.MaxMessageSize) + "\n",
		"box:1: the message has no mail header":          "rubbish\n",
	} {
		threads, errs := readArchive(t, separator+bad+testMail{id: "good"}.String())
		if !slices.Equal(errs, []string{expected}) || !slices.Equal(summarizeThreads(threads), []string{"good: good"}) {
			t.Errorf("got %q and %q, expected %q", summarizeThreads(threads), errs, expected)
		}
	}
}

func TestLongThreadIsTruncated(t *testing.T) {
	mails := make([]testMail, maxThreadMessages+3)
	for i := range mails {
		mails[i] = testMail{id: fmt.Sprint(i), parent: "root"}
	}
	threads, errs := readArchive(t, formatMbox(mails))
	if len(threads[0].Messages) != maxThreadMessages || len(errs) != 1 || !strings.HasSuffix(errs[0], "3 were not read") {
		t.Errorf("got %d messages and errors %q, expected maxThreadMessages and one error", len(threads[0].Messages), errs)
	}
}

func TestUnpackedSizeCountsTowardsTheThread(t *testing.T) {
	// The numbers keep the compression ratio below its limit.
	var source, compressed bytes.Buffer
	for line := 0; source.Len() <= MaxThreadSize/3; line++ {
		fmt.Fprintf(&source, "%200d\n", line)
	}
	w, _ := gzip.NewWriterLevel(&compressed, gzip.BestSpeed)
	if _, err := source.WriteTo(w); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	one := "From a Mon Mar  2 10:00:00 2026\nReferences: <root>\nContent-Type: application/gzip; name=t.c.gz\n" +
		"Content-Transfer-Encoding: base64\n\n" + base64.StdEncoding.EncodeToString(compressed.Bytes()) + "\n"
	threads, errs := readArchive(t, strings.Repeat(one, 5))
	if len(errs) != 1 || !strings.HasSuffix(errs[0], "2 were not read") {
		t.Errorf("got errors %q, expected one for 2 messages", errs)
	}
	if unread := threads[0].Messages[0].Unread; len(unread) != 1 || unread[0].Reason != ingest.LimitExceeded {
		t.Errorf("got unread %v, expected the skipped messages", unread)
	}
}

func BenchmarkArchive(b *testing.B) {
	mails := make([]testMail, 1000)
	for i := range mails {
		body := strings.Repeat("> An earlier remark of ordinary length, quoted.\nAn answer to it.\n", 30) + strings.Repeat(patchBody, 20)
		mails[i] = testMail{id: fmt.Sprint(i), parent: fmt.Sprint("root", i/5), subject: "[PATCH 1/5] Change", body: body}
	}
	content := formatMbox(mails)
	b.SetBytes(int64(len(content)))
	for b.Loop() {
		readArchive(b, content)
	}
}
