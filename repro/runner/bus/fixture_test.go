package bus

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

const credentialsVariable = "BUS_TEST_CREDENTIALS"

// TestMain runs the test binary as a runner if credentialsVariable is set, so that tests can kill a runner process.
func TestMain(m *testing.M) {
	encoded := os.Getenv(credentialsVariable)
	if encoded == "" {
		os.Exit(m.Run())
	}
	var credentials Credentials
	worker, err := newShellWorker()
	if err == nil {
		err = json.Unmarshal([]byte(encoded), &credentials)
	}
	if err == nil {
		err = Serve(context.Background(), credentials, func() Worker { return worker }, newDiscardLogger())
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

func newDiscardLogger() *slog.Logger { return slog.New(slog.DiscardHandler) }

// newShellWorker returns a worker with a real sandbox whose only tool is the shell.
func newShellWorker() (Worker, error) {
	inventory := toolchain.Inventory{GOARCH: "any", Simulators: map[string]toolchain.Tool{"sh": {Path: "/bin/sh", Build: "1"}}}
	host, err := runner.NewHost(inventory)
	return Worker{Runner: host, Capabilities: runner.DetectCapabilities(inventory, nil)}, err
}

func newShellJob(line string) repro.Job {
	return repro.Job{Steps: []repro.Step{{Tool: "sh", Args: []string{"-c", line}, CPULimit: time.Minute}}}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func waitUntil(t testing.TB, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for", description)
		}
	}
}

func findFreeAddress() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

type fixture struct {
	testing.TB
	*Hub
	options     Options
	credentials map[string]Credentials
}

func newEnrolledFixture(t testing.TB, options Options) *fixture {
	options.Keys, options.Log = KeyDirectory(t.TempDir()), newDiscardLogger()
	r := &fixture{TB: t, options: options, credentials: map[string]Credentials{}}
	for _, name := range options.Runners {
		r.credentials[name] = must(Enroll(options, name))
	}
	return r
}

func newFixture(t testing.TB, heartbeatTimeout time.Duration, names ...string) *fixture {
	address := findFreeAddress()
	r := newEnrolledFixture(t, Options{Listen: address, URL: "tls://" + address, Runners: names, HeartbeatTimeout: heartbeatTimeout})
	r.openHub()
	return r
}

func (r *fixture) openHub() {
	r.Hub = must(Open(r.Context(), r.options))
	r.Cleanup(r.Close)
}

func (r *fixture) waitUntilUp(name string) runner.Remote {
	r.Helper()
	waitUntil(r, name, func() bool { return r.Remote(name).State().Up })
	return r.Remote(name)
}

// startRunner runs the first runner in this process.
func (r *fixture) startRunner(worker Worker) runner.Remote {
	name := r.options.Runners[0]
	done := make(chan error, 1)
	go func() {
		done <- Serve(r.Context(), r.credentials[name], func() Worker { return worker }, newDiscardLogger())
	}()
	r.Cleanup(func() {
		if err := <-done; err != nil {
			r.Error(err)
		}
	})
	return r.waitUntilUp(name)
}

// spawnRunner runs a runner in a child process.
func (r *fixture) spawnRunner(name string) (kill func()) {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env = append(os.Environ(), credentialsVariable+"="+string(must(json.Marshal(r.credentials[name]))))
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		r.Fatal(err)
	}
	kill = sync.OnceFunc(func() { _, _ = cmd.Process.Signal(syscall.SIGKILL), cmd.Wait() })
	r.Cleanup(kill)
	return kill
}

// A % is a TCP proxy for one runner's connections, which a test can stall or disconnect.
type faultProxy struct {
	stall       sync.RWMutex
	connections sync.Map
}

func (r *fixture) addFaultProxy(name string) *faultProxy {
	c, listener := &faultProxy{}, must(net.Listen("tcp", "127.0.0.1:0"))
	r.Cleanup(func() { listener.Close(); c.disconnect() })
	credentials := r.credentials[name]
	credentials.URL = "tls://" + listener.Addr().String()
	r.credentials[name] = credentials
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if upstream, err := net.Dial("tcp", r.options.Listen); err == nil {
				go c.forward(client, upstream)
				go c.forward(upstream, client)
			} else {
				client.Close()
			}
		}
	}()
	return c
}

func (c *faultProxy) forward(from, to net.Conn) {
	c.connections.Store(from, true)
	defer to.Close()
	_, _ = io.Copy(stallableWriter{c, to}, from)
}

type stallableWriter struct {
	*faultProxy
	to net.Conn
}

func (s stallableWriter) Write(data []byte) (int, error) {
	s.stall.RLock()
	defer s.stall.RUnlock()
	return s.to.Write(data)
}

func (c *faultProxy) disconnect() {
	for conn := range c.connections.Range {
		conn.(net.Conn).Close()
	}
}
