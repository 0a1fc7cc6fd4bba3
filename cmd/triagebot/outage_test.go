package main

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var hangDuration = flag.Duration("hang", 0, "keep a service hanging for this long in TestOutages, to exceed the daemon's timeouts")

// outageMode is a failure mode of a service.
type outageMode string

const (
	serving         outageMode = ""
	refusing        outageMode = "refusing"
	returningErrors outageMode = "failing"
	hanging         outageMode = "hanging"
)

// faultProxy is a TCP proxy between the daemon and a service that simulates outages.
type faultProxy struct {
	testing.TB
	address, service string
	isHTTP           bool

	mu       sync.Mutex
	listener net.Listener
	clients  map[net.Conn]bool
	mode     outageMode
	// nextMode takes effect after a request that matches trigger is forwarded, and before its response.
	nextMode outageMode
	trigger  *regexp.Regexp
}

var faultProxyCount atomic.Int32

// addFaultProxy routes the daemon's connections to service, a URL or an address, through a proxy. Call it before the daemon
// starts.
func (r *daemonFixture) addFaultProxy(service string) *faultProxy {
	proxy := &faultProxy{TB: r.TB, clients: map[net.Conn]bool{}}
	service, proxy.isHTTP = strings.CutPrefix(service, "http://")
	proxy.service, _, _ = strings.Cut(service, "/")
	// With its own loopback address, no other listener can take the port while it is closed.
	proxy.address = fmt.Sprintf("127.0.0.%d:0", 2+faultProxyCount.Add(1)%250)
	proxy.setMode(serving)
	r.Cleanup(func() { proxy.setMode(refusing) })
	settings, err := os.ReadFile(filepath.Join(r.directory, "bot.toml"))
	if err != nil {
		r.Fatal(err)
	}
	r.writeFile("bot.toml", strings.Replace(string(settings), service+`"`, proxy.address+service[len(proxy.service):]+`"`, 1))
	return proxy
}

func (proxy *faultProxy) currentMode() outageMode {
	proxy.mu.Lock()
	defer proxy.mu.Unlock()
	return proxy.mode
}

func (proxy *faultProxy) setTrigger(trigger string, next outageMode) {
	proxy.mu.Lock()
	defer proxy.mu.Unlock()
	proxy.trigger, proxy.nextMode = regexp.MustCompile(trigger), next
}

// setMode changes the mode. It closes every connection, as a restart does, unless the new mode is a hang.
func (proxy *faultProxy) setMode(state outageMode) {
	proxy.mu.Lock()
	defer proxy.mu.Unlock()
	proxy.mode, proxy.trigger = state, nil
	if state != hanging {
		for client := range proxy.clients {
			client.Close()
		}
	}
	switch {
	case state == refusing && proxy.listener != nil:
		proxy.listener.Close()
		proxy.listener = nil
	case state != refusing && proxy.listener == nil:
		listener, err := net.Listen("tcp", proxy.address)
		if err != nil {
			proxy.Fatal(err)
		}
		proxy.listener, proxy.address = listener, listener.Addr().String()
		go func() {
			for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
				go proxy.handleConnection(client)
			}
		}()
	}
}

// handleConnection handles one connection. It ignores errors, each of which means that the connection ended.
func (proxy *faultProxy) handleConnection(client net.Conn) {
	proxy.mu.Lock()
	proxy.clients[client] = true
	proxy.mu.Unlock()
	defer func() {
		proxy.mu.Lock()
		defer proxy.mu.Unlock()
		client.Close()
		delete(proxy.clients, client)
	}()
	switch state := proxy.currentMode(); {
	case state == hanging:
		_, _ = io.Copy(io.Discard, client)
	case state == returningErrors && proxy.isHTTP:
		_, _ = http.ReadRequest(bufio.NewReader(client))
		fmt.Fprint(client, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n\r\n<html>Down for maintenance</html>")
	case state == returningErrors:
		fmt.Fprint(client, "554 Down for maintenance\r\n")
	case state == serving:
		proxy.relayConnection(client)
	}
}

func (proxy *faultProxy) relayConnection(client net.Conn) {
	service, err := net.Dial("tcp", proxy.service)
	if err != nil {
		return
	}
	defer service.Close()
	go func() {
		for reply := make([]byte, 1<<16); ; {
			n, err := service.Read(reply)
			if proxy.currentMode() != serving {
				return
			}
			_, _ = client.Write(reply[:n])
			if err != nil {
				client.Close()
				return
			}
		}
	}()
	for request := make([]byte, 1<<16); ; {
		n, err := client.Read(request)
		proxy.mu.Lock()
		isForwarded, next := proxy.mode == serving, proxy.nextMode
		triggered := proxy.trigger != nil && proxy.trigger.Match(request[:n])
		proxy.mu.Unlock()
		if triggered {
			proxy.setMode(next)
		}
		if isForwarded {
			_, _ = service.Write(request[:n])
		}
		if err != nil {
			return
		}
	}
}

// TestOutages simulates each outage of each service during a post, while new reports arrive.
func TestOutages(t *testing.T) {
	t.Parallel()
	for _, service := range []struct {
		name, trigger string
		address       func(*daemonFixture) string
	}{
		{"github", `^POST \S+/comments`, func(r *daemonFixture) string { return r.github.URL }},
		{"bugzilla", `^POST \S+/comment`, func(r *daemonFixture) string { return r.bugzilla.URL }},
		{"smtp", `^RCPT`, func(r *daemonFixture) string { return r.smtp.Account.Address }},
	} {
		t.Run(service.name, func(t *testing.T) {
			t.Parallel()
			// With two attempts, each outage exhausts the retries.
			r := newDaemonFixture(t, slices.Concat(disableRootCauseSearch,
				[]string{"attempts = 100", "attempts = 2", `poll = "1h"`, `poll = "300ms"`})...)
			proxy := r.addFaultProxy(service.address(r))
			r.startAndPoll()
			reports, goroutines := 0, r.fetchGauge("go_goroutines")
			for _, mode := range []outageMode{refusing, returningErrors, hanging} {
				proxy.setTrigger(service.trigger, mode)
				r.runOutage(proxy, service.name, mode, reports+1)
				reports += 2
			}
			for number := 1; number <= reports; number++ {
				for name, countResponses := range r.newResponseCounters(number) {
					if countResponses() != 1 {
						t.Errorf("%s: report %d has %d answers", name, number, countResponses())
					}
				}
			}
			r.waitUntil("as few goroutines as before", func() bool { return r.fetchGauge("go_goroutines") <= goroutines+10 })
			t.Logf("%.0f goroutines before, and %.0f after", goroutines, r.fetchGauge("go_goroutines"))
		})
	}
}

// runOutage sends report number to each source, which triggers the outage, and the next report during the outage.
func (r *daemonFixture) runOutage(proxy *faultProxy, serviceName string, mode outageMode, number int) {
	r.reportToAllSources(number)
	r.waitUntil("the post that triggers the outage", func() bool { return proxy.currentMode() == mode })
	r.reportToAllSources(number + 1)
	r.waitForFailingTask(serviceName, mode)
	counters := r.newResponseCounters(number + 1)
	for name, countResponses := range counters {
		r.waitUntil(name+" to respond during the outage", func() bool { return name == serviceName || countResponses() > 0 })
	}
	proxy.setMode(serving)
	r.waitUntil("recovery", func() bool { return len(r.listFailingTasks()) == 0 && counters[serviceName]() > 0 })
	r.waitUntilIdle(3 * (number + 1))
}

func (r *daemonFixture) reportToAllSources(number int) {
	r.openIssueWithWebhook(number, formatCrashReport(number))
	r.openBug(number)
	r.sendMail(number)
}

// newResponseCounters returns, for each service, a function that counts the responses to report number.
func (r *daemonFixture) newResponseCounters(number int) map[string]func() int {
	return map[string]func() int{
		"github":   func() int { return len(r.listBotComments(fmt.Sprint("example/compiler#", number))) },
		"bugzilla": func() int { return len(r.bugzilla.Comments(number)) - 1 },
		"smtp": func() (count int) {
			for _, mail := range r.smtp.Mails() {
				if mail.To[0] == fmt.Sprintf("reporter%d@example.org", number) {
					count++
				}
			}
			return count
		},
	}
}

var failingTaskPattern = regexp.MustCompile(`(?m)^  \S+ +(FAILING|NO ANSWER).*`)

func (r *daemonFixture) listFailingTasks() []string {
	return failingTaskPattern.FindAllString(r.runCommand("status"), -1)
}

// waitForFailingTask waits until "status" reports the service name, and no other, as failing with the expected cause.
func (r *daemonFixture) waitForFailingTask(name string, mode outageMode) {
	r.Helper()
	cause := map[outageMode]string{refusing: "connection refused", returningErrors: "503|554", hanging: "NO ANSWER"}[mode]
	if mode == hanging && *hangDuration > 0 {
		time.Sleep(*hangDuration)
		cause = "FAILING"
	}
	pattern := regexp.MustCompile("^  " + name + ".*(" + cause + ")")
	r.waitUntil(fmt.Sprint("status to match ", pattern), func() bool {
		tasks := r.listFailingTasks()
		return len(tasks) == 1 && pattern.MatchString(tasks[0])
	})
	if mode != hanging {
		r.waitUntil("a dead-lettered job", func() bool { return strings.Count(r.runCommand("status"), "set aside") > 1 })
	}
	r.Log(r.listFailingTasks())
}
