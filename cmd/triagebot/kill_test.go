package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/internal/outbox"
)

var (
	killCount = flag.Int("kills", 12, "how often TestKilledAtRandom kills the daemon")
	killSeed  = flag.Uint64("kill-seed", 1, "the seed of its events, faults and kill times")
)

// killTestState records the events sent to the daemon, each of which must eventually be answered.
type killTestState struct {
	*daemonFixture
	random *rand.Rand
	// unsent holds GitHub's events until one is acknowledged. Some are then sent again.
	unsent            []githubtest.Delivery
	acknowledgedCount int
	issues            []string
	// hasHelpCommand holds the issues on which a maintainer sent the help command, which edits the comment.
	hasHelpCommand map[string]bool
	bugs, mails    []int
}

// TestKilledAtRandom kills the daemon amid repeated and reordered events, failing services and lost replies.
func TestKilledAtRandom(t *testing.T) {
	t.Parallel()
	o := killTestState{daemonFixture: newDaemonFixture(t), random: rand.New(rand.NewPCG(*killSeed, 0)), hasHelpCommand: map[string]bool{}}
	o.github.SetRole("example/compiler", "maintainer", "write")
	o.disableIssuePolling()
	o.startAndPoll()
	o.setFaultRate(0.05)
	busy := 0
	for round := range *killCount {
		o.generateEvents(round + 1)
		o.deliverRandomWebhooks()
		// The kill time is uniform over the interval in which a case is read, run and posted.
		time.Sleep(time.Duration(o.random.Float64() * float64(700*time.Millisecond)))
		if !o.isFullyAnswered() {
			busy++
		}
		if err := o.stopProcess(syscall.SIGKILL); err == nil || !strings.Contains(err.Error(), "killed") {
			t.Fatalf("the daemon ended by itself: %v", err)
		}
		o.startAndListen()
	}
	o.setFaultRate(0)
	for len(o.unsent) > 0 {
		o.deliverRandomWebhooks()
	}
	o.runCommand("retry")
	o.waitUntilIdle(len(o.issues) + len(o.bugs) + len(o.mails))
	held := o.verifyResponses(t)
	t.Logf("%d kills, %d during a job; %d webhooks acknowledged; "+
		"%d issues (%d edited), %d bugs and %d mails answered once; %d mails held",
		*killCount, busy, o.acknowledgedCount, len(o.issues), len(o.hasHelpCommand), len(o.bugs), len(o.mails)-held, held)
}

// disableIssuePolling makes every poll return no issues, since polling would hide a lost webhook.
func (o *killTestState) disableIssuePolling() {
	target, err := url.Parse(o.github.URL)
	if err != nil {
		o.Fatal(err)
	}
	github := httputil.NewSingleHostReverseProxy(target)
	github.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/issues") {
			fmt.Fprint(w, "[]")
		} else {
			github.ServeHTTP(w, r)
		}
	}))
	o.Cleanup(proxy.Close)
	settings, err := os.ReadFile(filepath.Join(o.directory, "bot.toml"))
	if err != nil {
		o.Fatal(err)
	}
	o.writeFile("bot.toml", strings.Replace(string(settings), strconv.Quote(o.github.URL), strconv.Quote(proxy.URL), 1))
}

func (o *killTestState) setFaultRate(rate float64) {
	o.github.InjectRandomFaults(*killSeed, rate)
	o.bugzilla.InjectRandomFaults(*killSeed, rate)
	o.smtp.InjectRandomFaults(*killSeed, 4*rate)
}

// isFullyAnswered reports whether every issue and bug has a comment.
func (o *killTestState) isFullyAnswered() bool {
	return !slices.ContainsFunc(o.issues, func(id string) bool { return len(o.listBotComments(id)) == 0 }) &&
		!slices.ContainsFunc(o.bugs, func(number int) bool { return len(o.bugzilla.Comments(number)) == 1 })
}

func (o *killTestState) generateEvents(number int) {
	id := o.openIssue(number, formatCrashReport(number%3))
	o.issues, o.unsent = append(o.issues, id), append(o.unsent, o.github.NewIssueEvent(id, "opened"))
	switch o.random.IntN(3) {
	case 0:
		id := o.issues[o.random.IntN(len(o.issues))]
		o.hasHelpCommand[id] = true
		o.unsent = append(o.unsent, o.github.NewCommentEvent(id, o.github.AddComment(id, "maintainer", "@triagebot help")))
	case 1:
		o.openBug(number)
		o.bugs = append(o.bugs, number)
	default:
		o.sendMail(number)
		o.sendMail(number)
		o.mails = append(o.mails, number)
	}
}

func (o *killTestState) deliverRandomWebhooks() {
	o.random.Shuffle(len(o.unsent), func(i, j int) { o.unsent[i], o.unsent[j] = o.unsent[j], o.unsent[i] })
	o.unsent = slices.DeleteFunc(o.unsent, func(event githubtest.Delivery) bool {
		isDelayed, isRepeated := o.random.IntN(4) == 0, o.random.IntN(3) == 0
		if isDelayed || o.deliverWebhook(event) != nil {
			return false
		}
		o.acknowledgedCount++
		return !isRepeated
	})
}

// verifyResponses checks that each report was answered once. It returns the number of held mails, whose delivery is unknown.
func (o *killTestState) verifyResponses(t *testing.T) int {
	for _, id := range o.issues {
		comments := o.listBotComments(id)
		if len(comments) != 1 || !strings.Contains(comments[0], "**Fixed.**") ||
			strings.Contains(comments[0], "unmute") != o.hasHelpCommand[id] {
			t.Errorf("%s (help: %v) has %d comments: %q", id, o.hasHelpCommand[id], len(comments), comments)
		}
	}
	for _, number := range o.bugs {
		if comments := len(o.bugzilla.Comments(number)) - 1; comments != 1 {
			t.Errorf("bug %d has %d comments", number, comments)
		}
	}
	var held []outbox.Draft
	if err := json.Unmarshal([]byte(o.runCommand("drafts", "--json")), &held); err != nil {
		t.Fatal(err)
	}
	for _, number := range o.mails {
		sent := 0
		for _, mail := range o.smtp.Mails() {
			if mail.To[0] == fmt.Sprintf("reporter%d@example.org", number) {
				sent++
			}
		}
		isHeld := slices.ContainsFunc(held, func(d outbox.Draft) bool {
			return d.Held && d.Case == fmt.Sprintf("report-%d@example.org", number)
		})
		if sent > 1 || sent == 0 && !isHeld {
			t.Errorf("mail %d was answered %d times (held: %v)", number, sent, isHeld)
		}
	}
	return len(held)
}
