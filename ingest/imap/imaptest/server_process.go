// Package imaptest runs real IMAP servers on loopback for tests: Dovecot 2.3 and
// public-inbox. Both work as root and as an ordinary user, and stop with the test.
package imaptest

import (
	"bufio"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const startTimeout = time.Minute

func requireNoError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// createDirectory creates a directory that other users can enter, with a path short enough for Unix sockets.
func createDirectory(tb testing.TB) string {
	tb.Helper()
	dir, err := os.MkdirTemp("", "imap") //nolint:usetesting // TempDir is private, and its path is long
	requireNoError(tb, err)
	tb.Cleanup(func() { os.RemoveAll(dir) })
	requireNoError(tb, os.Chmod(dir, 0o755))
	return dir
}

func listenOnLoopback(tb testing.TB) *net.TCPListener {
	tb.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	requireNoError(tb, err)
	return listener
}

// startServer starts server and waits for an IMAP greeting at address. stop kills it with its children.
func startServer(tb testing.TB, server *exec.Cmd, dir, address string) (stop func()) {
	tb.Helper()
	log, err := os.Create(filepath.Join(dir, "output"))
	requireNoError(tb, err)
	defer log.Close()
	server.Stdout, server.Stderr = log, log
	server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	requireNoError(tb, server.Start())
	exited := make(chan struct{})
	go func() {
		_ = server.Wait() // it exits only on a signal or a failure
		close(exited)
	}()
	stop = sync.OnceFunc(func() {
		_ = syscall.Kill(-server.Process.Pid, syscall.SIGKILL) // it may have exited already
		<-exited
	})
	tb.Cleanup(stop)
	for deadline := time.After(startTimeout); !sendsGreeting(address); {
		select {
		case <-time.After(10 * time.Millisecond):
			continue
		case <-exited:
		case <-deadline:
		}
		output, _ := os.ReadFile(log.Name())
		tb.Fatalf("%s did not start:\n%s", server.Path, output)
	}
	return stop
}

func sendsGreeting(address string) bool {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(5 * time.Second)) // cannot fail on an open connection
	line, _ := bufio.NewReader(conn).ReadString('\n')
	return strings.HasPrefix(line, "* OK")
}
