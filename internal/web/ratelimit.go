package web

import (
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// After failureBurst wrong passwords, a client gets one attempt per failureInterval.
	failureBurst    = 10
	failureInterval = 5 * time.Second
	// proxyLimitFactor multiplies that limit for all clients that share one peer address. It bounds a peer that
	// varies X-Forwarded-For, which cannot be verified.
	proxyLimitFactor = 10
	// maxTrackedClients bounds the memory of a limiterTable.
	maxTrackedClients = 4096
	// ipv6ClientBits is the length of the IPv6 prefix that one subscriber normally controls.
	ipv6ClientBits = 64
)

// clientKey identifies a client by its peer address and, behind a reverse proxy, the address that the proxy reports.
type clientKey struct {
	peer, forwardedFor netip.Prefix
}

func identifyClient(r *http.Request) clientKey {
	// A proxy appends the address that it saw. Earlier entries come from the client.
	chain := strings.Join(r.Header.Values("X-Forwarded-For"), ",")
	lastEntry := chain[strings.LastIndex(chain, ",")+1:]
	return clientKey{peer: parseClientNetwork(r.RemoteAddr), forwardedFor: parseClientNetwork(strings.TrimSpace(lastEntry))}
}

// parseClientNetwork returns the IPv4 address or IPv6 network in text, which may have a port. Invalid text gives the zero Prefix.
func parseClientNetwork(text string) netip.Prefix {
	address, err := netip.ParseAddr(text)
	if err != nil {
		addressAndPort, _ := netip.ParseAddrPort(text)
		address = addressAndPort.Addr()
	}
	address = address.Unmap()
	network, _ := address.Prefix(min(address.BitLen(), ipv6ClientBits)) // the length is always in range
	return network
}

// failureLimiter rate-limits wrong passwords per client. It is safe for concurrent use.
type failureLimiter struct {
	mutex          sync.Mutex
	clients, peers limiterTable
}

func newFailureLimiter() *failureLimiter {
	return &failureLimiter{clients: newLimiterTable(1), peers: newLimiterTable(proxyLimitFactor)}
}

// recordAttempt reports whether client is within its limit, and counts a wrong attempt if it is.
// A limited client's correct password is refused too, or the response would reveal that it is correct.
func (l *failureLimiter) recordAttempt(client clientKey, isCorrect bool) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	peer := clientKey{peer: client.peer}
	if l.clients.isExhausted(client) || l.peers.isExhausted(peer) {
		return false
	}
	if !isCorrect {
		l.clients.recordFailure(client)
		l.peers.recordFailure(peer)
	}
	return true
}

// limiterTable holds a token bucket for each of at most maxTrackedClients keys.
type limiterTable struct {
	limitFactor int
	limiters    map[clientKey]*rate.Limiter
}

func newLimiterTable(limitFactor int) limiterTable {
	return limiterTable{limitFactor: limitFactor, limiters: map[clientKey]*rate.Limiter{}}
}

func (t limiterTable) isExhausted(key clientKey) bool {
	limiter := t.limiters[key]
	return limiter != nil && limiter.Tokens() < 1
}

func (t limiterTable) recordFailure(key clientKey) {
	if t.limiters[key] == nil {
		// A full table evicts a random entry. Refusing new clients instead would let one client lock out the others.
		for evicted := range t.limiters {
			if len(t.limiters) < maxTrackedClients {
				break
			}
			delete(t.limiters, evicted)
		}
		t.limiters[key] = rate.NewLimiter(rate.Every(failureInterval/time.Duration(t.limitFactor)), failureBurst*t.limitFactor)
	}
	t.limiters[key].Allow()
}
