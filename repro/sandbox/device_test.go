package sandbox

import (
	"testing"

	"github.com/backend-triage/triagebot/repro"
)

// /dev/zero represents the configured GPU, and /dev/full another GPU of the host.
func TestDeviceJobAccessesOnlyItsDevice(t *testing.T) {
	const probe = `#include <stdio.h>
#include <sys/socket.h>
int main(void) {
  printf("%d %d %d ", !!fopen("/proc/self/comm", "w"), !!fopen("/proc/1/mem", "r+"), !!fopen("/proc/sys/kernel/hostname", "w"));
  printf("%d %d %d %d", !!fopen("/dev/zero", "r+"), !!fopen("/dev/full", "r"),
         socket(AF_UNIX, SOCK_STREAM, 0) >= 0, socket(AF_INET, SOCK_STREAM, 0) >= 0);
}`
	job := repro.Job{
		Files: []repro.File{{Name: "probe.c", Content: probe}},
		Steps: []repro.Step{{Tool: "/usr/bin/cc", Args: []string{"probe.c"}}, {Tool: "./a.out"}},
	}
	for expected, files := range map[string][]string{"1 0 0 1 0 1 0": {"/dev/zero"}, "0 0 0 0 0 0 0": nil} {
		sandbox, err := NewForDevice(DefaultLimits(), files)
		if err != nil {
			t.Fatal(err)
		}
		if outcome, err := sandbox.Run(t.Context(), job, nil); err != nil || outcome.Last().Stdout != expected {
			t.Errorf("with %q: expected %s, got %v, %+v", files, expected, err, outcome)
		}
	}
}
