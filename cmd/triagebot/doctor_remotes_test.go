package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/repro/runner/board/boardtest"
	"github.com/backend-triage/triagebot/repro/runner/explorer/explorertest"
)

// runDoctor checks the exit status, and that each pattern matches the report.
func (r *daemonFixture) runDoctor(expectHealthy bool, patterns ...string) {
	r.Helper()
	output, err := r.newCommand("doctor").Output()
	if (err == nil) != expectHealthy {
		r.Errorf("doctor ended with %v:\n%s", err, output)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).Match(output) {
			r.Errorf("no match for %s:\n%s", pattern, output)
		}
	}
}

func TestDoctorChecksBoardsDevicesAndExplorer(t *testing.T) {
	t.Parallel()
	r, server, other := newFixtureWithLinker(t), boardtest.Start(t), boardtest.Start(t)
	site := explorertest.New(t, map[string]explorertest.Response{"llctrunk": {}})
	board := fmt.Sprintf("[[board]]\nname = \"good\"\narch = \"ppc64le\"\n"+
		"address = %q\nuser = %q\nkey_file = %q\nhost_key = %q\nwrapper = [\"qemu-ppc64le\"]\n",
		server.Address, server.User, server.KeyFile, server.HostKey)
	const (
		device  = "[[device]]\nname = %q\napi = \"opencl\"\ntarget = \"x86\"\nmatch = %q\n"
		release = "[[explorer.toolchain]]\nname = %q\nversion = \"99.0.0\"\ncompilers = { llc = %q }\n"
	)
	// The names of all pocl's devices have a dash.
	r.addSettings(board + fmt.Sprintf(device+"[explorer]\nurl = %q\n"+release, "pocl", "-", site.URL, "llvm-trunk", "llctrunk"))
	r.runDoctor(true, `good +board +healthy: ppc64le`, `pocl +device +runs a kernel`, `llvm-trunk +Compiler Explorer +the site has`)

	var expected []string
	for _, c := range []struct{ name, old, changed, pattern string }{
		{"unreachable", server.Address, "127.0.0.1:1", `refused\n.*logs in: ssh -i`},
		{"wrong-host-key", server.HostKey, other.HostKey, `host key.*\n.*cat /etc/ssh`},
		{"unauthorized", server.KeyFile, other.KeyFile, `authenticate.*\n.*authorized_keys`},
		{"keyless", server.KeyFile, server.KeyFile + ".gone", `no such file.*\n.*ssh-keygen -t`},
		{"wrong-arch", `wrapper = ["qemu-ppc64le"]`, "", `architecture.*\n.*uname -m`},
		{"health-mentions-key", "wrapper", "health = 'echo no private key; false'\nwrapper", `no private key.*\n.*why health fails`},
		{"invalid-host-key", server.HostKey, "not a key", `host_key must be.*\n.*cat /etc/ssh`},
		{"unhealthy", "wrapper", "health = 'echo too hot; false'\nwrapper", `too hot.*\n.*why health fails`},
	} {
		r.addSettings(strings.NewReplacer(`"good"`, `"`+c.name+`"`,
			strings.TrimSpace(c.old), strings.TrimSpace(c.changed)).Replace(board))
		expected = append(expected, c.name+` +board +BROKEN: .*`+c.pattern)
	}
	r.addSettings(fmt.Sprintf(device+release, "absent", "no such GPU", "llvm-typo", "llctrunc"))
	r.runDoctor(false, append(expected, `absent +device +BROKEN: .*no such GPU\n.*clinfo -l`,
		`llvm-typo .*BROKEN: .*llctrunc.*\n.*curl `)...)
	if requests := site.Requests(); len(requests) > 0 {
		t.Errorf("the site received compile requests: %+v", requests)
	}
}

func TestDoctorReportsRunnerState(t *testing.T) {
	t.Parallel()
	r := newFixtureWithLinker(t)
	start := r.addRunner("far")
	r.runDoctor(true, `far +runner +enrolled`)
	r.startAndPoll()
	r.runDoctor(false, `far +runner +BROKEN: enrolled, but down.*\n.*--credentials far.runner`)
	start()
	r.waitUntil("the runner", func() bool { return r.fetchStatus().Runners[0].Up })
	r.addSettings("[[runner]]\nname = \"new\"\njobs = [\"compile\"]\n")
	r.runDoctor(false, `far +runner +up`, `new +runner +BROKEN: .*\n.*runner enroll new`)
	r.runCommand("runner", "enroll", "new")
	r.runDoctor(false, `new +runner +BROKEN: .*\n.*restart the bot`)
}
