package board

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/repro"
)

func TestLoginScriptOutputIsNotAttributedToProgram(t *testing.T) {
	program := repro.File{Name: "a.out", Content: "#!/bin/sh\necho out; echo err >&2\n"}
	line := buildCommandLine(t.TempDir(), program, repro.Step{Tool: "./a.out", CPULimit: time.Minute}, nil, time.Minute)
	var stdout, stderr strings.Builder
	shell := exec.Command("sh", "-c", "echo welcome; echo warning >&2; "+line)
	shell.Stdin, shell.Stdout, shell.Stderr = strings.NewReader(program.Content), &stdout, &stderr
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // As under sshd, the script leads its own process group.
	_ = shell.Run()                                        // The script ends by killing that group.
	got, err := parseReport(stdout.String(), stderr.String())
	if expected := (repro.Exit{Stdout: "out\n", Stderr: "err\n"}); err != nil || got != expected {
		t.Errorf("got %+v, %v; expected %+v", got, err, expected)
	}
}
