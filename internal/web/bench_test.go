package web

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/internal/digest"
	"github.com/backend-triage/triagebot/storage"
)

func readCPUTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// measureLatency reports the median and the maximum duration of operation, excluding prepare. It also reports the mean CPU
// time, which depends less on the load of the machine.
func measureLatency(b *testing.B, prepare, operation func()) {
	var times []time.Duration
	var cpuTime time.Duration
	for b.Loop() {
		prepare()
		startTime, startCPUTime := time.Now(), readCPUTime(b)
		operation()
		times = append(times, time.Since(startTime))
		cpuTime += readCPUTime(b) - startCPUTime
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(cpuTime.Seconds()*1000/float64(len(times)), "cpu-ms")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(times[len(times)-1].Seconds()*1000, "slowest-ms")
}

// reportGenerator draws words, functions and assertions from Zipf distributions, as in real reports.
type reportGenerator struct {
	random *rand.Rand
	ranks  *rand.Zipf
}

func (g reportGenerator) generateWord() string {
	var word []byte
	for rank := g.ranks.Uint64() + 1; rank > 0; rank /= 60 {
		word = append(word, "bcfklmnprtvz"[rank%60/5], "aiouy"[rank%5])
	}
	return string(word)
}

func (g reportGenerator) generateWords(count int) string {
	words := make([]string, count)
	for i := range words {
		words[i] = g.generateWord()
	}
	return strings.Join(words, " ")
}

func (g reportGenerator) generateLog() string {
	var log strings.Builder
	fmt.Fprintf(&log, "llc: /src/llvm/lib/CodeGen/%s.cpp:%d: void llvm::%s(): Assertion `%s() && %q' failed.\nStack dump:\n",
		g.generateWord(), g.random.IntN(9000), g.generateWord(), g.generateWord(), g.generateWords(6))
	for i := range 20 {
		fmt.Fprintf(&log, " #%d 0x%016x llvm::%sPass::visit%s(llvm::Value*) (/usr/bin/llc+0x%x)\n",
			i, g.random.Uint32(), g.generateWord(), g.generateWord(), g.random.Uint32())
	}
	return log.String()
}

// addVariedCases stores count cases, each with its own prose, source and crash log. It returns the last log.
func (s *fixture) addVariedCases(count int) (log string) {
	const casesPerCommit = 1000
	random := rand.New(rand.NewPCG(1, 2))
	g := reportGenerator{random, rand.NewZipf(random, 1.2, 8, 1_000_000)}
	for start := 0; start < count; start += casesPerCommit {
		startTime := time.Now()
		s.requireNoError(s.admin.Store.Update(func(tx *storage.Tx) (err error) {
			for i := start; i < start+casesPerCommit; i++ {
				c := generateCase(i, random)
				c.Title += " " + g.generateWords(4)
				c.Opened, log = time.Now().Add(-time.Duration(random.IntN(3*365*24))*time.Hour), g.generateLog()
				report := g.generateWords(120) + "\n```\n" + g.generateWords(80) + "\n```\n" + log
				err = errors.Join(err, storeCase(tx, &c, report, i%3 == 2, i%200 == 0))
			}
			return err
		}))
		if start%(20*casesPerCommit) == 0 {
			s.Logf("storing cases %d to %d took %v", start, start+casesPerCommit-1, time.Since(startTime))
		}
	}
	return log
}

// BenchmarkLargeStore changes a case before each request, as a busy daemon would.
func BenchmarkLargeStore(b *testing.B) {
	s := newFixture(b, Options{})
	log := s.addVariedCases(100_000)
	crashLine, _, _ := strings.Cut(log, "\n")
	s.fetchPage("/", http.StatusOK)
	closed := false
	change := func() {
		closed = !closed
		s.requireNoError(s.admin.Store.Update(func(tx *storage.Tx) error {
			return tx.PutCaseState(&storage.CaseState{
				ID: "example/compiler#1", Source: source, IssueState: storage.IssueState{Closed: closed},
			})
		}))
	}
	for _, page := range [][2]string{
		{"overview", "/"}, {"list", "/cases"}, {"last-page", "/cases?page=2000"},
		{"filter", "/cases?target=riscv&verdict=fixed&state=open"},
		{"search", "/cases?q=cannot+select+bitcast+half"}, {"search-miss", "/cases?q=segmentation"}, {"api", "/api/cases"},
		{"search-crash-line", "/cases?q=" + url.QueryEscape(crashLine)}, {"search-log", "/cases?q=" + url.QueryEscape(log)},
		{"search-url", "/cases?q=https://example.org/issues/77777"},
		{"case", "/case?id=example/compiler%2377777"}, {"drafts", "/drafts"}, {"status", "/status"},
	} {
		b.Run(page[0], func(b *testing.B) { measureLatency(b, change, func() { s.fetchPage(page[1], http.StatusOK) }) })
	}
	mailer := s.admin.Mailer()
	preview := func() {
		_, err := mailer.RenderPreview(digest.Scope{}, false, time.Now())
		s.requireNoError(err)
	}
	b.Run("digest", func(b *testing.B) { measureLatency(b, change, preview) })
	b.Run("digest-after-opening", func(b *testing.B) {
		measureLatency(b, func() { s.requireNoError(mailer.Store.Close()) }, func() {
			var err error
			mailer.Store, err = storage.Open(s.stateDirectory)
			s.requireNoError(err)
			preview()
		})
	})
	s.requireNoError(mailer.Store.Close())
}
