package main

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// newBenchmarkFixture starts a daemon with the default write rate and poll intervals.
func newBenchmarkFixture(b *testing.B) *daemonFixture {
	r := newDaemonFixture(b, `write_gap = "1ms"`, "", `poll = "300ms"`, "", `poll = "1s"`, "")
	r.startAndPoll()
	return r
}

func (r *daemonFixture) openIssueWithWebhook(number int, body string) string {
	id := r.openIssue(number, body)
	if err := r.deliverWebhook(r.github.NewIssueEvent(id, "opened")); err != nil {
		r.Fatal(err)
	}
	return id
}

// formatSlowReport returns a report that keeps a compiler busy until the sandbox terminates it.
func formatSlowReport(number int) string {
	return fmt.Sprintf("clang hangs on this.\n\n```cpp\n"+
		"constexpr long f() { long n = %d; for (long i = 0; i < 1L << 40; i++) n ^= i; return n; }\n"+
		"static_assert(f());\n```\n\n```\n$ clang++ -std=c++17 -fconstexpr-steps=4000000000 -c slow.cpp\n```\n", number)
}

func reportLatency(b *testing.B, times []time.Duration) {
	slices.Sort(times)
	for _, percent := range []int{50, 99, 100} {
		b.ReportMetric(times[(len(times)-1)*percent/100].Seconds()*1000, fmt.Sprintf("p%d-ms", percent))
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkWebhook sends 200 events a second, each timed from when it was due, while every core compiles.
func BenchmarkWebhook(b *testing.B) {
	const interval, issues = time.Second / 200, 50
	r := newBenchmarkFixture(b)
	var ids []string
	for number := 1; number <= issues; number++ {
		ids = append(ids, r.openIssueWithWebhook(number, formatSlowReport(number)))
	}
	var (
		sending sync.WaitGroup
		mu      sync.Mutex
		times   []time.Duration
	)
	for due, i := time.Now(), 0; b.Loop(); due, i = due.Add(interval), i+1 {
		event := r.github.NewIssueEvent(ids[i%issues], "edited")
		event.GUID = rand.Text()
		time.Sleep(time.Until(due))
		sending.Go(func() {
			if err := r.deliverWebhook(event); err != nil {
				b.Error(err)
			}
			mu.Lock()
			defer mu.Unlock()
			times = append(times, time.Since(due))
		})
	}
	sending.Wait()
	if strings.Count(r.readLog(), "msg=triaged") > issues/2 {
		b.Error("the compilers did not stay busy")
	}
	reportLatency(b, times)
}

// BenchmarkIdleMemory reads the daemon's resident memory after it has answered a report from each source.
func BenchmarkIdleMemory(b *testing.B) {
	r := newDaemonFixture(b)
	r.startAndPoll()
	cases := 0
	for b.Loop() {
		r.openIssueWithWebhook(cases+1, formatCrashReport(cases+1))
		r.openBug(cases + 2)
		r.sendMail(cases + 3)
		cases += 3
		r.waitUntilIdle(cases)
	}
	b.ReportMetric(r.readMemoryMegabytes("VmRSS"), "resident-MB")
	b.ReportMetric(0, "ns/op")
}
