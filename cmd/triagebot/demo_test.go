package main

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/internal/llvmtest"
)

func TestDemoNeedsNoSettingsAndLeavesNoFiles(t *testing.T) {
	t.Parallel()
	binary, err := buildBinary()
	if err != nil {
		t.Fatal(err)
	}
	demo := exec.CommandContext(t.Context(), binary, "demo", "--port", "0", "--toolchains", llvmtest.Expand("llvm-$OLD,llvm-$NEW"))
	demo.Dir, demo.Stderr = t.TempDir(), t.Output()
	demo.Env = append(os.Environ(), "TMPDIR="+demo.Dir)
	out, err := demo.StdoutPipe()
	if err == nil {
		err = demo.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	line, err := bufio.NewReader(out).ReadString('\n')
	link, found := strings.CutPrefix(strings.TrimSpace(line), "The dashboard is at ")
	if !found {
		t.Fatal(line, err)
	}
	client := logIn(t, link)
	address, _, _ := strings.Cut(link, "/login")
	var list string
	deadline := time.Now().Add(waitTimeout)
	for !strings.Contains(list, `"total":3`) && time.Now().Before(deadline) {
		time.Sleep(50 * time.Millisecond)
		_, list = getWithClient(t, client, address+"/api/cases")
	}
	expectContains(t, "the cases", list, `"total":3`, `"verdict":"fixed"`, `"verdict":"reproduced"`)
	if err := demo.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	err = demo.Wait()
	if left, _ := os.ReadDir(demo.Dir); err != nil || len(left) > 0 {
		t.Errorf("demo exited with error %v, and left the files %v", err, left)
	}
}
