package imap

import (
	"net"
	"sync"
	"time"
)

// watchdog closes a connection that receives no data for timeout while it is armed. go-imap sets no deadline while it
// waits for a response, so a half-open connection would block indefinitely.
type watchdog struct {
	net.Conn
	timeout time.Duration

	mu           sync.Mutex
	timer        *time.Timer
	armed, fired bool
}

func newWatchdog(conn net.Conn, timeout time.Duration) *watchdog {
	w := &watchdog{Conn: conn, timeout: timeout, armed: true}
	w.timer = time.AfterFunc(timeout, func() {
		w.mu.Lock()
		w.fired = true
		w.mu.Unlock()
		conn.Close()
	})
	return w
}

// Read resets the timer whenever data arrives, so that a large mail on a slow connection does not time out.
func (w *watchdog) Read(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.armed && n > 0 {
		w.timer.Reset(w.timeout)
	}
	return n, err
}

func (w *watchdog) setArmed(armed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.armed = armed
	if armed {
		w.timer.Reset(w.timeout)
	} else {
		w.timer.Stop()
	}
}

func (w *watchdog) hasFired() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.fired
}
