package main

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/ingest/input"
	"github.com/backend-triage/triagebot/ingest/link"
	"github.com/backend-triage/triagebot/ingest/mail"
)

var (
	soakRounds  = flag.Int("soak-rounds", 0, "run TestSoak with this many rounds of the two files below")
	soakReports = flag.String("soak-reports", "", "reports for TestSoak's webhooks, as JSON Lines")
	soakMail    = flag.String("soak-mail", "", "an mbox for TestSoak's IMAP server")
)

func TestServeRecoversFromAFullDisk(t *testing.T) {
	t.Parallel()
	r := newDaemonFixture(t)
	r.startAndPoll()
	setFileSizeLimit := func(size uint64) {
		limit := unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}
		if err := unix.Prlimit(r.process.Process.Pid, unix.RLIMIT_FSIZE, &limit, nil); err != nil {
			t.Fatal(err)
		}
	}
	// With a file size limit of 0, every write to the database fails.
	setFileSizeLimit(0)
	id := r.openIssue(1, formatCrashReport(1))
	event := r.github.NewIssueEvent(id, "opened")
	if r.deliverWebhook(event) == nil {
		t.Fatal("an event that could not be stored was acknowledged")
	}
	r.openBug(1)
	r.sendMail(1)
	r.waitUntil("both sources to name the cause", func() bool { return strings.Count(r.runCommand("status"), "file too large") >= 2 })

	setFileSizeLimit(unix.RLIM_INFINITY)
	if err := r.deliverWebhook(event); err != nil {
		t.Fatal(err)
	}
	r.waitUntilIdle(3)
	issue, bug, mail := len(r.listBotComments(id)), len(r.bugzilla.Comments(1))-1, len(r.smtp.Mails())
	if issue != 1 || bug != 1 || mail != 1 {
		t.Errorf("%d comments on the issue, %d on the bug and %d mails; expected one of each", issue, bug, mail)
	}
}

// TestSoak sends webhooks and mail concurrently, and interrupts IMAP, GitHub and SMTP in each round. It compares each
// round's memory and goroutine count with the first's. Without flags it runs two small rounds.
func TestSoak(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "200MiB")
	r := newDaemonFixture(t, slices.Concat(disableRootCauseSearch,
		[]string{"posts_per_hour = 10000", "posts_per_hour = 100000\nposts_per_thread = 10000"})...)
	reports, mails, rounds := loadSoakInputs(t)
	github, smtp := r.addFaultProxy(r.github.URL), r.addFaultProxy(r.smtp.Account.Address)
	r.startAndPoll()
	var ids []string
	var firstMemory, firstGoroutines float64
	for round := range rounds {
		var mailDelivery sync.WaitGroup
		mode := []outageMode{refusing, returningErrors, hanging}[round%3]
		github.setTrigger(`^POST \S+/comments`, mode)
		smtp.setTrigger(`^RCPT`, mode)
		mailDelivery.Go(func() {
			r.imap.Stop()
			r.imap.Start()
			for _, raw := range mails {
				r.imap.Deliver(messageIDPattern.ReplaceAllString(raw, fmt.Sprintf("<r%d.$1>", round)))
			}
		})
		for _, issue := range reports {
			issue.Owner, issue.Repo, issue.Number, issue.Author = "example", "compiler", len(ids)+1, fmt.Sprint("reporter", len(ids)%50)
			r.github.AddIssue(issue)
			ids = append(ids, issue.ID())
			if err := r.deliverWebhook(r.github.NewIssueEvent(issue.ID(), "opened")); err != nil {
				t.Fatal(err)
			}
		}
		mailDelivery.Wait()
		// The mailbox is read in order, so the last mail's case shows that all have been.
		r.sendMail(round)
		for _, proxy := range []*faultProxy{github, smtp} {
			r.waitUntil("a post", func() bool { return proxy.currentMode() == mode })
			time.Sleep(time.Second)
			proxy.setMode(serving)
		}
		r.drainQueue()
		r.waitUntil("the last mail", func() bool { return r.newCommand("show", fmt.Sprintf("report-%d@example.org", round)).Run() == nil })
		r.drainQueue()
		if status, _ := r.getDashboardPage("/cases?q=crash"); status != http.StatusOK {
			t.Errorf("a search answers %d", status)
		}
		memory, goroutines := r.readMemoryMegabytes("RssAnon"), r.fetchGauge("go_goroutines")
		t.Logf("round %d: %d cases, heap %.0f MB, anonymous memory %.0f MB, %.0f goroutines",
			round+1, r.fetchStatus().Cases, r.fetchGauge("go_memstats_heap_inuse_bytes")/1e6, memory, goroutines)
		if round == 0 {
			firstMemory, firstGoroutines = memory, goroutines
		} else if memory > firstMemory+20 || goroutines > firstGoroutines+15 {
			t.Errorf("memory or goroutine count grew in round %d", round+1)
		}
	}
	answered := 0
	for _, id := range ids {
		comments := len(r.listBotComments(id))
		answered += comments
		if comments > 1 {
			t.Errorf("%s has %d comments", id, comments)
		}
	}
	// Every round has the same reports, so one lost event would leave a remainder.
	t.Logf("%d of %d issues answered", answered, len(ids))
	if answered == 0 || answered%rounds != 0 {
		t.Errorf("%d answers in %d equal rounds", answered, rounds)
	}
}

var (
	messageIDPattern     = regexp.MustCompile(`<([^<>@\s]*\d[^<>@\s]*@[^<>\s]+)>`)
	mboxSeparatorPattern = regexp.MustCompile(`(?m)^From \S+ +\w{3} \w{3} .*\d{4}\n`)
	// The daemon would follow real reports' links.
	linkDisabler = strings.NewReplacer("://", ":__")
)

func loadSoakInputs(t *testing.T) (reports []githubtest.Issue, mails []string, rounds int) {
	t.Helper()
	if *soakRounds == 0 {
		for i := range 10 {
			reports = append(reports, githubtest.Issue{Title: crashTitle, Body: formatCrashReport(i)})
			mails = append(mails, fmt.Sprintf("From: reporter@example.org\nSubject: A question\n"+
				"Message-ID: <%d@example.org>\n\nHello.\n", i))
		}
		return reports, mails, 2
	}
	for thread, err := range input.Read(t.Context(), *soakReports, input.Options{Offline: true}) {
		if err != nil {
			t.Fatal(err)
		}
		reports = append(reports, githubtest.Issue{Title: thread.Title, Body: linkDisabler.Replace(thread.Messages[0].Text)})
	}
	archive, err := os.ReadFile(*soakMail)
	if err != nil {
		t.Fatal(err)
	}
	all := mboxSeparatorPattern.Split(linkDisabler.Replace(string(archive)), -1)[1:]
	mails = slices.DeleteFunc(slices.Clone(all), func(raw string) bool {
		// Base64 and soft line breaks hide a link from the replacer.
		parsed, _ := mail.Parse([]byte(raw)) // the daemon gets a malformed mail too
		link.Scan(&parsed.Message, parsed.Quoted)
		return len(parsed.Unread) > 0
	})
	t.Logf("%d reports and %d mails a round; %d mails with links are left out", len(reports), len(mails), len(all)-len(mails))
	return reports, mails, *soakRounds
}

func (r *daemonFixture) fetchGauge(name string) float64 {
	status, metrics := r.getDashboardPage("/metrics")
	_, rest, _ := strings.Cut(metrics, "\n"+name+" ")
	value, err := strconv.ParseFloat(strings.Fields(rest + " ?")[0], 64)
	if status != http.StatusOK || err != nil {
		r.Fatalf("no metric %s: status %d, %v", name, status, err)
	}
	return value
}

// readMemoryMegabytes returns the field name of the daemon's /proc/PID/status, in MB.
func (r *daemonFixture) readMemoryMegabytes(name string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.process.Process.Pid))
	_, rest, _ := strings.Cut(string(status), name+":")
	var kilobytes float64
	if _, scanErr := fmt.Sscan(rest, &kilobytes); err != nil || scanErr != nil {
		r.Fatal(err, scanErr)
	}
	return kilobytes * 1024 / 1e6
}
