package bus

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	mathrand "math/rand/v2"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
)

var chaosJobs = flag.Int("jobs", 60, "the number of jobs in TestEachJobEndsOnce")

func checkEcho(t *testing.T, remote runner.Remote, size int) {
	t.Helper()
	content := make([]byte, size)
	rand.Read(content)
	job := newShellJob("cp in out; printf '\\377'")
	job.Files, job.Collect = []repro.File{{Name: "in", Content: string(content)}}, []string{"out"}
	outcome, err := remote.Run(t.Context(), job, nil)
	if err != nil || outcome.Last().Stdout != "\xff" || len(outcome.Files) != 1 || outcome.Files[0].Content != string(content) {
		t.Fatalf("round trip of %d bytes failed: %v, %+v", size, err, outcome.Exits)
	}
}

func TestFilesOfAnySizeRoundTrip(t *testing.T) {
	t.Parallel()
	r := newFixture(t, time.Minute, "a")
	remote := r.startRunner(must(newShellWorker()))
	checkEcho(t, remote, 100)
	checkEcho(t, remote, 9<<20)
	bucket := must(r.clients["a"].js.ObjectStore(t.Context(), bucketName("a")))
	waitUntil(t, "the bucket to be emptied", func() bool { return must(bucket.Status(t.Context())).Size() < 10<<10 })
}

func TestRunnerFailureIsError(t *testing.T) {
	t.Parallel()
	remote := newFixture(t, time.Minute, "a").startRunner(must(newShellWorker()))
	_, err := remote.Run(t.Context(), newShellJob("true"), runner.Builds{"/sh": "2"})
	if err == nil || !strings.Contains(err.Error(), "tool builds differ") {
		t.Errorf("another build: %v", err)
	}
	_, err = remote.Run(t.Context(), repro.Job{Steps: []repro.Step{{Tool: "qemu-vax"}}}, nil)
	if err == nil || !strings.Contains(err.Error(), "no simulator") {
		t.Errorf("a missing tool: %v", err)
	}
}

func TestRunnerIsRestrictedToItsSubjects(t *testing.T) {
	t.Parallel()
	r := newFixture(t, time.Minute, "a", "b")
	rejections := make(chan error, 1)
	conn := must(r.credentials["a"].connect(nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { rejections <- err })))
	defer conn.Close()
	expectRejection := func(subject string, err error) {
		select {
		case rejection := <-rejections:
			if err != nil || !errors.Is(rejection, nats.ErrPermissionViolation) || !strings.Contains(rejection.Error(), subject) {
				t.Errorf("%s: %v, %v", subject, err, rejection)
			}
		case <-time.After(time.Minute):
			t.Fatalf("%s was allowed", subject)
		}
	}
	for _, subject := range []string{
		jobPrefix + "a", responsePrefix + "b", heartbeatPrefix + "b",
		"$JS.API.CONSUMER.MSG.NEXT.TRIAGEBOT.b", "$JS.API.STREAM.MSG.GET.TRIAGEBOT",
		"$JS.API.CONSUMER.CREATE.TRIAGEBOT.c", "$JS.API.DIRECT.GET.OBJ_triagebot-b.x",
		"$O.triagebot-b.M.x", "$JS.ACK.TRIAGEBOT.b.1.1.1.1.1",
	} {
		expectRejection(subject, conn.Publish(subject, nil))
	}
	for _, subject := range []string{jobPrefix + "b", responsePrefix + "b", inboxPrefix("b") + ".>", "_INBOX.>"} {
		_, err := conn.SubscribeSync(subject)
		expectRejection(subject, err)
	}
}

// blockingRunner is a runner that signals the start of each job, and blocks it until it is released.
type blockingRunner struct{ started, release chan bool }

func (h blockingRunner) Run(ctx context.Context, job repro.Job) (repro.Outcome, error) {
	h.started <- true
	select {
	case <-h.release:
	case <-ctx.Done():
	}
	return repro.Outcome{Exits: []repro.Exit{{Stdout: job.Steps[0].Args[1]}}}, nil
}

func newBlockingWorker() (blockingRunner, Worker) {
	h := blockingRunner{started: make(chan bool, 9), release: make(chan bool, 9)}
	return h, Worker{Runner: h, Capabilities: runner.Capabilities{Slots: 1}}
}

func startJob(ctx context.Context, remote runner.Remote, line string) <-chan string {
	done := make(chan string, 1)
	go func() {
		outcome, err := remote.Run(ctx, newShellJob(line), nil)
		if err != nil {
			outcome.Exits = []repro.Exit{{Stdout: "error: " + err.Error()}}
		}
		done <- outcome.Last().Stdout
	}()
	return done
}

func TestBusyRunnerPrefetchesJobs(t *testing.T) {
	t.Parallel()
	h, worker := newBlockingWorker()
	remote := newFixture(t, time.Minute, "a").startRunner(worker)
	for range 3 {
		startJob(t.Context(), remote, "held")
	}
	waitUntil(t, "three jobs on a runner with one slot", func() bool { return len(h.started) == 3 })
}

func TestOnlyAssignedRunnerCanRespond(t *testing.T) {
	t.Parallel()
	r := newFixture(t, time.Minute, "a", "b")
	h, worker := newBlockingWorker()
	done := startJob(t.Context(), r.startRunner(worker), "from a")
	<-h.started
	other := must(r.credentials["b"].connect(nats.CustomInboxPrefix(inboxPrefix("b"))))
	defer other.Close()
	r.clients["a"].mu.Lock()
	for id := range r.clients["a"].pendingJobs {
		otherEndpoint := endpoint{js: must(jetstream.New(other)), name: "b"}
		message := must(encodeMessage(t.Context(), otherEndpoint, responsePrefix, id, wireResponse{Fault: "from b"}))
		must(other.RequestMsg(message, time.Minute))
	}
	r.clients["a"].mu.Unlock()
	h.release <- true
	if got := <-done; got != "from a" {
		t.Error(got)
	}
}

func TestLateResponseIsDropped(t *testing.T) {
	t.Parallel()
	r := newFixture(t, 6*heartbeatInterval, "a")
	proxy := r.addFaultProxy("a")
	h, worker := newBlockingWorker()
	done := startJob(t.Context(), r.startRunner(worker), "first")
	<-h.started
	proxy.stall.Lock()
	h.release <- true
	got := <-done
	proxy.stall.Unlock()
	if !strings.Contains(got, "no heartbeat") {
		t.Errorf("during the partition: %s", got)
	}
	h.release <- true
	h.release <- true // The first job may be redelivered before the hub deletes it.
	if got := <-startJob(t.Context(), r.waitUntilUp("a"), "second"); got != "second" {
		t.Errorf("after the partition: %s", got)
	}
}

func TestJobIsRedeliveredAfterRunnerRestart(t *testing.T) {
	t.Parallel()
	r := newFixture(t, time.Minute, "a")
	kill := r.spawnRunner("a")
	done := startJob(t.Context(), r.waitUntilUp("a"), "sleep 2; printf done")
	consumer := must(r.clients["a"].js.Consumer(t.Context(), streamName, "a"))
	waitUntil(t, "the job to be taken", func() bool { return must(consumer.Info(t.Context())).NumAckPending == 1 })
	kill()
	r.spawnRunner("a")
	if got := <-done; got != "done" {
		t.Error(got)
	}
}

func TestRunnerReconnectsAfterHubRestart(t *testing.T) {
	t.Parallel()
	r := newFixture(t, time.Minute, "a")
	checkEcho(t, r.startRunner(must(newShellWorker())), 1)
	r.Close()
	r.openHub()
	checkEcho(t, r.waitUntilUp("a"), 9<<20)
}

func TestWrongCredentials(t *testing.T) {
	t.Parallel()
	r, other := newFixture(t, time.Minute, "a"), newFixture(t, time.Minute, "a")
	wrongAuthority := r.credentials["a"]
	wrongAuthority.Authority = other.credentials["a"].Authority
	if _, err := wrongAuthority.connect(); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("another server's certificate: %v", err)
	}
	r.Close()
	must(Enroll(r.options, "a"))
	r.openHub()
	_, worker := newBlockingWorker()
	err := Serve(t.Context(), r.credentials["a"], func() Worker { return worker }, newDiscardLogger())
	if err == nil || !strings.Contains(err.Error(), "rejected this runner's credentials") {
		t.Errorf("replaced credentials: %v", err)
	}
}

func TestExternalCluster(t *testing.T) {
	t.Parallel()
	// httptest has a certificate for the loopback address.
	tlsServer := httptest.NewTLSServer(nil)
	tlsServer.Close()
	directory, address := KeyDirectory(t.TempDir()), findFreeAddress()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: tlsServer.Certificate().Raw})
	r := newEnrolledFixture(t, Options{
		URL: "tls://" + address, Authority: string(certificate), Runners: []string{"a"}, HeartbeatTimeout: time.Minute,
	})
	settings := fmt.Sprintf("listen: %s\njetstream {store_dir: %q}\nauthorization {timeout: 30\n%s}\n",
		address, string(directory), must(FormatUsersConfig(r.options)))
	if err := os.WriteFile(directory.joinPath("nats.conf"), []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	launch := func() *server.Server {
		options := must(server.ProcessConfigFile(directory.joinPath("nats.conf")))
		options.NoSigs, options.TLSConfig, options.TLSTimeout = true, &tls.Config{Certificates: tlsServer.TLS.Certificates}, 30
		cluster := must(server.NewServer(options))
		cluster.Start()
		t.Cleanup(cluster.Shutdown)
		waitUntil(t, "the cluster", func() bool { return cluster.ReadyForConnections(time.Second) })
		return cluster
	}
	cluster := launch()
	r.openHub()
	remote := r.startRunner(must(newShellWorker()))
	checkEcho(t, remote, 1<<20)
	cluster.Shutdown()
	cluster.WaitForShutdown()
	launch()
	waitUntil(t, "a job after the cluster's restart", func() bool { return <-startJob(t.Context(), remote, "printf again") == "again" })
}

// retryJob returns the output of a job that prints n. After each error it retries on the next runner, as the daemon's
// queue does.
func (r *fixture) retryJob(n int, retries *atomic.Int64) string {
	for attempt := n; r.Context().Err() == nil; attempt++ {
		remote := r.Remote(r.options.Runners[attempt%len(r.options.Runners)])
		if !remote.State().Up {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		if outcome, err := remote.Run(r.Context(), newShellJob(fmt.Sprint("sleep 0.02; printf ", n)), nil); err == nil {
			return outcome.Last().Stdout
		}
		retries.Add(1)
	}
	return ""
}

// After every 15th response, a seeded random runner is killed, disconnected, or stalled past the heartbeat timeout.
func TestEachJobEndsOnce(t *testing.T) {
	t.Parallel()
	names := []string{"a", "b", "c"}
	r := newFixture(t, 4*heartbeatInterval, names...)
	proxies, kills := map[string]*faultProxy{}, map[string]func(){}
	for _, name := range names {
		proxies[name] = r.addFaultProxy(name)
		kills[name] = r.spawnRunner(name)
	}
	var (
		callers sync.WaitGroup
		next    atomic.Int64
		retries atomic.Int64
	)
	results := make(chan [2]string)
	for range 9 {
		callers.Go(func() {
			for n := int(next.Add(1)); n <= *chaosJobs; n = int(next.Add(1)) {
				results <- [2]string{fmt.Sprint(n), r.retryJob(n, &retries)}
			}
		})
	}
	go func() { callers.Wait(); close(results) }()
	random, completionCounts, faults := mathrand.New(mathrand.NewPCG(7, 7)), map[string]int{}, [3]int{}
	for result := range results {
		completionCounts[result[1]]++
		if result[0] != result[1] {
			t.Errorf("job %s got the output %q", result[0], result[1])
		}
		if len(completionCounts)%15 != 0 {
			continue
		}
		name, fault := names[random.IntN(len(names))], len(completionCounts)/15%len(faults)
		faults[fault]++
		switch fault {
		case 0:
			kills[name]()
			kills[name] = r.spawnRunner(name)
		case 1:
			proxies[name].disconnect()
		case 2:
			proxies[name].stall.Lock()
			time.AfterFunc(6*heartbeatInterval, proxies[name].stall.Unlock)
		}
	}
	for n := 1; n <= *chaosJobs; n++ {
		if count := completionCounts[fmt.Sprint(n)]; count != 1 {
			t.Errorf("job %d ended %d times", n, count)
		}
	}
	stream := must(r.clients["a"].js.Stream(t.Context(), streamName))
	waitUntil(t, "the queue to be empty", func() bool { return must(stream.Info(t.Context())).State.Msgs == 0 })
	t.Logf("%d jobs; %d kills, %d disconnects, %d stalls; %d retries",
		len(completionCounts), faults[0], faults[1], faults[2], retries.Load())
}

// BenchmarkJob times one sandboxed step locally and through a runner process on loopback, alternately so that both see
// the same load.
func BenchmarkJob(b *testing.B) {
	r := newFixture(b, time.Minute, "a")
	r.spawnRunner("a")
	remote, local := r.waitUntilUp("a"), must(newShellWorker()).Runner
	// A real executable, so that it is no more compressible than a real job's files.
	program := must(os.ReadFile(must(os.Executable())))
	for _, size := range []int{1 << 10, 800 << 10, 2 << 20, 5 << 20, 7 << 20, 12 << 20} {
		job := newShellJob("true")
		job.Files = []repro.File{{Name: "in", Content: string(program[:size])}}
		b.Run(fmt.Sprintf("%dKiB", size>>10), func(b *testing.B) {
			var localTimes, remoteTimes []time.Duration
			for b.Loop() {
				start := time.Now()
				must(local.Run(b.Context(), job))
				localEnd := time.Now()
				must(remote.Run(b.Context(), job, nil))
				localTimes, remoteTimes = append(localTimes, localEnd.Sub(start)), append(remoteTimes, time.Since(localEnd))
			}
			for name, times := range map[string][]time.Duration{"local": localTimes, "remote": remoteTimes} {
				slices.Sort(times)
				b.ReportMetric(times[0].Seconds()*1000, name+"-best-ms")
				b.ReportMetric(times[len(times)/2].Seconds()*1000, name+"-median-ms")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}
