// Package board runs built programs over SSH, on machines that cannot host a runner.
//
// A board has no sandbox. It needs a POSIX shell and the basic utilities, and runs one static program at a time.
// script.go contains the shell script that runs on it.
package board

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/semaphore"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
)

const (
	defaultGracePeriod = 30 * time.Second
	// healthCheckCPULimit is the CPU time of a health check.
	healthCheckCPULimit = 5 * time.Second
	// transferTimeout allows for connecting and for copying the program over a slow link.
	transferTimeout = time.Minute
)

// The errors of a misconfigured board.
var (
	ErrPrivateKey     = errors.New("unusable private key")
	ErrInvalidHostKey = errors.New("host_key must be the line in one of its /etc/ssh/ssh_host_*_key.pub")
	// ErrHostKeyMismatch means that the board did not present [Options.HostKey].
	ErrHostKeyMismatch = errors.New("host key mismatch")
	// ErrLoginRefused means that the board did not accept [Options.PrivateKey] for [Options.User].
	ErrLoginRefused = errors.New("login refused")
	// ErrArchMismatch means that the board cannot run programs for [Options.Arch].
	ErrArchMismatch = errors.New("arch mismatch")
)

// Options configures a board.
type Options struct {
	Name, Address, User string
	// PrivateKey is the client's key, in PEM form. HostKey is the board's key, in authorized_keys format.
	PrivateKey []byte
	HostKey    string
	// Arch is Go's name for the architecture.
	Arch string
	// Directory is the parent of each job's temporary directory. Empty means /tmp.
	Directory string
	// Wrapper is a command to put before each program, such as taskset.
	Wrapper []string
	// HealthCommand is a shell command that must succeed for the board to be up.
	HealthCommand string
	// GracePeriod is added to twice the CPU limit to give a program's wall time limit. Zero selects the default.
	GracePeriod time.Duration
	Log         *slog.Logger
}

// Board is a [runner.Remote]. It is down until a check has passed.
type Board struct {
	*runner.Health
	options      Options
	clientConfig *ssh.ClientConfig
	lock         *semaphore.Weighted
}

// New parses the keys. It does not connect.
func New(options Options) (*Board, error) {
	signer, err := ssh.ParsePrivateKey(options.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("board %s: %w: %w", options.Name, ErrPrivateKey, err)
	}
	hostKey, _, _, _, err := ssh.ParseAuthorizedKey([]byte(options.HostKey))
	if err != nil {
		return nil, fmt.Errorf("board %s: %w: %w", options.Name, ErrInvalidHostKey, err)
	}
	// Otherwise a server with several host keys may present another one.
	algorithms := []string{hostKey.Type()}
	if hostKey.Type() == ssh.KeyAlgoRSA {
		algorithms = []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
	}
	options.Directory, options.GracePeriod = cmp.Or(options.Directory, "/tmp"), cmp.Or(options.GracePeriod, defaultGracePeriod)
	return &Board{
		Health: runner.NewHealth(options.Name, options.Log), options: options, lock: semaphore.NewWeighted(1),
		clientConfig: &ssh.ClientConfig{
			User: options.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)},
			HostKeyCallback: ssh.FixedHostKey(hostKey), HostKeyAlgorithms: algorithms,
		},
	}, nil
}

// Run implements [runner.Remote]. A program's failure is an outcome only if the board passes a health check afterwards.
func (b *Board) Run(ctx context.Context, job repro.Job, _ runner.Builds) (repro.Outcome, error) {
	if len(job.Steps) != 1 || len(job.Files) != 1 ||
		job.Steps[0].Tool != "./"+job.Files[0].Name || strings.Contains(job.Files[0].Name, "/") {
		return repro.Outcome{}, errors.New("a board job must have exactly one file, and one step that runs it")
	}
	if err := b.lock.Acquire(ctx, 1); err != nil {
		return repro.Outcome{}, err
	}
	defer b.lock.Release(1)
	if state := b.State(); !state.Up {
		return repro.Outcome{}, errors.New(state.Problem)
	}
	// Canceling ctx does not stop the program, so the lock is held until it exits.
	exit, err := b.runProgram(context.WithoutCancel(ctx), job.Files[0], job.Steps[0], b.options.Wrapper)
	if err != nil {
		b.MarkDown(err)
	} else if !exit.OK() {
		err = b.checkHealth(ctx)
	}
	return repro.Outcome{Exits: []repro.Exit{exit}}, err
}

// Check runs the health check, and marks the board as up or down.
func (b *Board) Check(ctx context.Context) error {
	if err := b.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer b.lock.Release(1)
	return b.checkHealth(ctx)
}

// Watch checks the board now and at intervals, until ctx ends.
func (b *Board) Watch(ctx context.Context, interval time.Duration) {
	for {
		_ = b.Check(ctx) // The error is recorded in the board's state.
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
	}
}

// checkHealth runs the health check as a job, so that it also detects a directory that is full or mounted noexec.
func (b *Board) checkHealth(ctx context.Context) error {
	checkScript := "#!/bin/sh\n(\n" + cmp.Or(b.options.HealthCommand, ":") + "\n) >&2 || exit\nuname -m\ncat /proc/cpuinfo\nexit 0\n"
	probe := repro.File{Name: "check", Content: checkScript}
	exit, err := b.runProgram(ctx, probe, repro.Step{Tool: "./check", CPULimit: healthCheckCPULimit}, nil)
	kernelArch, cpuinfo, _ := strings.Cut(exit.Stdout, "\n")
	isNative := isCompatibleArch(kernelArch, b.options.Arch)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
	case !exit.OK():
		err = fmt.Errorf("the health check failed: %q", text.LastLine(exit.Stderr))
	case !isNative && len(b.options.Wrapper) == 0:
		err = fmt.Errorf("%w: the board's architecture is %q, not %s", ErrArchMismatch, kernelArch, b.options.Arch)
	}
	if err != nil {
		b.MarkDown(err)
		return err
	}
	machine := runner.ParseCPUInfo(b.options.Arch, cpuinfo)
	if !isNative {
		machine = repro.Machine{Arch: b.options.Arch, CPU: "through " + b.options.Wrapper[0]}
	}
	b.MarkUp(runner.Capabilities{Machine: machine, Slots: 1})
	return nil
}

// isCompatibleArch reports whether a kernel whose "uname -m" is kernelArch can run programs for the Go architecture arch.
func isCompatibleArch(kernelArch, arch string) bool {
	prefixes := map[string][]string{
		"amd64": {"x86_64"}, "386": {"i586", "i686", "x86_64"}, "arm64": {"aarch64"}, "arm": {"armv"},
		"loong64": {"loongarch64"}, "mipsle": {"mips"}, "mips64le": {"mips64"},
	}[arch]
	return kernelArch == arch || slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(kernelArch, prefix) })
}

func (b *Board) runProgram(ctx context.Context, program repro.File, step repro.Step, wrapper []string) (repro.Exit, error) {
	wallLimit := 2*step.CPULimit + b.options.GracePeriod
	ctx, cancel := context.WithTimeout(ctx, wallLimit+transferTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", b.options.Address)
	if err != nil {
		return repro.Exit{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	client, err := b.logIn(conn)
	if err != nil {
		return repro.Exit{}, cmp.Or(ctx.Err(), err)
	}
	session, err := client.NewSession()
	if err != nil {
		return repro.Exit{}, cmp.Or(ctx.Err(), err)
	}
	var stdout, stderr limitedBuffer
	session.Stdin, session.Stdout, session.Stderr = strings.NewReader(program.Content), &stdout, &stderr
	// The script ends by killing its process group, so only its report has the program's exit status.
	sessionErr := session.Run(buildCommandLine(b.options.Directory, program, step, wrapper, wallLimit))
	exit, err := parseReport(stdout.buffer.String(), stderr.buffer.String())
	if err != nil {
		return exit, errors.Join(err, cmp.Or(ctx.Err(), sessionErr))
	}
	return exit, nil
}

// logIn performs the SSH handshake on conn. The library's errors for a wrong key have no types, so logIn classifies
// an error by the stage that the handshake has reached.
func (b *Board) logIn(conn net.Conn) (*ssh.Client, error) {
	var isHostVerified atomic.Bool
	config := *b.clientConfig
	config.HostKeyCallback = func(host string, address net.Addr, key ssh.PublicKey) error {
		if b.clientConfig.HostKeyCallback(host, address, key) != nil {
			return ErrHostKeyMismatch
		}
		isHostVerified.Store(true)
		return nil
	}
	sshConn, channels, requests, err := ssh.NewClientConn(conn, b.options.Address, &config)
	negotiation, isNegotiationError := errors.AsType[*ssh.AlgorithmNegotiationError](err)
	_, isNetworkError := errors.AsType[net.Error](err)
	switch {
	case err == nil:
		return ssh.NewClient(sshConn, channels, requests), nil
	case isNegotiationError && negotiation.What == "host key":
		return nil, fmt.Errorf("%w: %w", ErrHostKeyMismatch, err)
	case isHostVerified.Load() && !isNetworkError && !errors.Is(err, io.EOF):
		return nil, fmt.Errorf("%w: %w", ErrLoginRefused, err)
	}
	return nil, err
}

// limitedBuffer limits the output that is buffered, so that a compromised board cannot exhaust the bot's memory.
type limitedBuffer struct{ buffer bytes.Buffer }

func (b *limitedBuffer) Write(data []byte) (int, error) {
	if b.buffer.Len() > 2*maxStdoutBytes {
		return 0, fmt.Errorf("the board's output exceeds %d bytes", 2*maxStdoutBytes)
	}
	return b.buffer.Write(data)
}
