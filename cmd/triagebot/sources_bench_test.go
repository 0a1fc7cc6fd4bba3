package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest/bugzilla/rest/resttest"
)

// formatPaddedReport returns a crash report of at least size bytes, padded with functions after the one that crashes.
func formatPaddedReport(number, size int) string {
	var functions strings.Builder
	for i := 0; functions.Len() < size; i++ {
		fmt.Fprintf(&functions, "define i32 @g%d(i32 %%a) {\n  %%b = mul i32 %%a, %[1]d\n  ret i32 %%b\n}\n", i)
	}
	return strings.Replace(formatCrashReport(number), "}\n", "}\n"+functions.String(), 1)
}

// BenchmarkReportToAnswer times a new crash report, with no cached run, from its arrival at each source to its answer.
func BenchmarkReportToAnswer(b *testing.B) {
	// Each function sends a report, and returns a predicate for whether it was answered.
	github := func(r *daemonFixture, number int, text string) func() bool {
		id := r.openIssueWithWebhook(number, text)
		return func() bool { return len(r.listBotComments(id)) > 0 }
	}
	bugzilla := func(r *daemonFixture, number int, text string) func() bool {
		comments := []resttest.Comment{{Author: "reporter@example.org", Text: text}}
		r.bugzilla.AddBug(resttest.Bug{
			ID: number, Summary: crashTitle, Product: "compiler", Creator: comments[0].Author, Comments: comments,
		})
		return func() bool { return len(r.bugzilla.Comments(number)) > 1 }
	}
	mail := func(r *daemonFixture, number int, text string) func() bool {
		r.imap.Deliver(fmt.Sprintf("From: reporter%d@example.org\nSubject: %s\nMessage-ID: <report-%[1]d@example.org>\n\n%[3]s",
			number, crashTitle, text))
		return func() bool { return len(r.smtp.Mails()) == number }
	}
	for _, c := range []struct {
		name string
		size int
		send func(*daemonFixture, int, string) func() bool
	}{
		{"GitHub/small", 0, github}, {"GitHub/60KB", 60_000, github},
		{"Bugzilla/small", 0, bugzilla}, {"Bugzilla/60KB", 60_000, bugzilla},
		{"IMAP/small", 0, mail}, {"IMAP/60KB", 60_000, mail}, {"IMAP/2MB", 2_000_000, mail},
	} {
		b.Run(c.name, func(b *testing.B) {
			// Mail must come by IDLE, and not by a poll.
			r := newDaemonFixture(b, append([]string{`write_gap = "1ms"`, "", `poll = "1s"`, ""}, disableRootCauseSearch...)...)
			r.startAndPoll()
			var times []time.Duration
			for number := 1; b.Loop(); number++ {
				text := formatPaddedReport(number, c.size)
				startTime := time.Now()
				r.waitUntil("the answer", c.send(r, number, text))
				times = append(times, time.Since(startTime))
				time.Sleep(2 * time.Second) // Space the reports, so that the write rate limit is not measured.
			}
			reportLatency(b, times)
		})
	}
}

// BenchmarkMailBacklog measures the throughput on mail that arrived while the daemon was stopped: threads of five
// messages without reproducers.
func BenchmarkMailBacklog(b *testing.B) {
	const threads, replies = 400, 5
	r := newDaemonFixture(b)
	r.startAndPoll()
	var elapsed time.Duration
	rounds := 0
	for ; b.Loop(); rounds++ {
		if err := r.stopProcess(syscall.SIGTERM); err != nil {
			b.Fatal(err)
		}
		for i := range threads * replies {
			thread := rounds*threads + i/replies
			r.imap.Deliver(fmt.Sprintf("From: member%d@example.org\nSubject: Re: Scheduling model %d\n"+
				"Message-ID: <%d.%[2]d@example.org>\nReferences: <0.%[2]d@example.org>\n\n%[4]s",
				i%7, thread, i%replies, strings.Repeat("The latency of this load looks too high to me.\n", 80)))
		}
		startTime := time.Now()
		r.startAndListen()
		r.waitUntilIdle((rounds + 1) * threads)
		elapsed += time.Since(startTime)
	}
	b.ReportMetric(float64(rounds*threads*replies)/elapsed.Seconds(), "mails/s")
	b.ReportMetric(0, "ns/op")
}
