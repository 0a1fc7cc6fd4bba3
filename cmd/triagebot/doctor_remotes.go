package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/config"
	"github.com/backend-triage/triagebot/internal/control"
	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/kernel"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/runner/board"
)

// remoteTimeout is the timeout for a response from another machine.
const remoteTimeout = 20 * time.Second

// checkRemotes checks the boards, runners, devices and Compiler Explorer. It runs no code from a report.
func (r *healthReport) checkRemotes(ctx context.Context, settings config.Settings, file settingsFile) {
	if len(settings.Boards)+len(settings.Runners)+len(settings.Devices) == 0 && settings.Explorer.URL == "" {
		return
	}
	fmt.Fprintln(r.out, "\nRunners")
	for _, b := range settings.Boards {
		r.printDiagnosis(b.Name, "board", checkBoard(ctx, b))
	}
	for _, remote := range settings.Runners {
		r.printDiagnosis(remote.Name, "runner", checkRunner(ctx, settings, file, remote.Name))
	}
	for _, d := range settings.Devices {
		r.printDiagnosis(d.Name, "device", checkDevice(ctx, settings, d))
	}
	if settings.Explorer.URL != "" {
		r.checkExplorer(ctx, settings.Explorer)
	}
}

func checkBoard(ctx context.Context, b config.Board) diagnosis {
	remote, err := newBoard(b, slog.New(slog.DiscardHandler))
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, remoteTimeout)
		defer cancel()
		err = remote.Check(ctx)
		if err == nil {
			return diagnosis{state: "healthy: " + remote.State().DescribeHardware()}
		}
	}
	return diagnosis{err: err, fixHint: suggestBoardFix(b, err)}
}

// suggestBoardFix returns the fix hint for err.
func suggestBoardFix(b config.Board, err error) string {
	host, port, _ := net.SplitHostPort(b.Address)
	login := command.Join([]string{"ssh", "-i", b.KeyFile, "-p", port, b.User + "@" + host})
	key := command.Join([]string{b.KeyFile})
	_, isUnreachable := errors.AsType[*net.OpError](err)
	switch {
	case isUnreachable || errors.Is(err, context.DeadlineExceeded):
		return "check the address and the board's sshd, until this logs in: " + login
	case errors.Is(err, board.ErrPrivateKey):
		return "give key_file a key without a passphrase: ssh-keygen -t ed25519 -N '' -f " + key
	case errors.Is(err, board.ErrInvalidHostKey) || errors.Is(err, board.ErrHostKeyMismatch):
		return "set host_key to what this prints on the board's own console: cat /etc/ssh/ssh_host_ed25519_key.pub"
	case errors.Is(err, board.ErrLoginRefused):
		return "add what this prints to the account's ~/.ssh/authorized_keys: ssh-keygen -y -f " + key
	case errors.Is(err, board.ErrArchMismatch):
		return "set arch to fit what this prints: " + login + " uname -m"
	}
	return "see why health fails, or why a program cannot run from the board's directory: " + login
}

func checkRunner(ctx context.Context, settings config.Settings, file settingsFile, name string) diagnosis {
	options, err := buildHubOptions(settings, nil)
	if err != nil {
		return diagnosis{err: err}
	}
	if _, err := options.Keys.ReadRunnerKey(name); err != nil {
		return diagnosis{err: err, fixHint: command.Join([]string{"triagebot", "--config", string(file), "runner", "enroll", name})}
	}
	states, err := fetchRunnerStates(ctx, settings.State)
	switch i := slices.IndexFunc(states, func(state runner.State) bool { return state.Name == name }); {
	case errors.Is(err, control.ErrNoDaemon):
		return diagnosis{state: "enrolled; only a running daemon can see it"}
	case err != nil:
		return diagnosis{err: err}
	case i < 0:
		return diagnosis{err: errors.New("the daemon started before it was in the settings"), fixHint: "restart the bot"}
	case !states[i].Up:
		return diagnosis{
			err:     errors.New("enrolled, but down: " + states[i].Problem),
			fixHint: "restart the bot if it was enrolled since, and run on the runner: triagebot runner --credentials " + name + ".runner",
		}
	default:
		return diagnosis{state: "up: " + states[i].DescribeHardware()}
	}
}

// fetchRunnerStates queries the running daemon. It does not fall back to the database, which has no runner state.
func fetchRunnerStates(ctx context.Context, stateDirectory string) ([]runner.State, error) {
	response, err := control.SendRequest(ctx, stateDirectory, control.Request{Action: control.ActionStatus})
	if err != nil {
		return nil, err
	}
	defer response.Close()
	var status daemon.Status
	err = json.NewDecoder(response).Decode(&status)
	return status.Runners, err
}

// checkDevice launches a kernel in the device's own sandbox.
func checkDevice(ctx context.Context, settings config.Settings, d config.Device) diagnosis {
	settings.Devices = []config.Device{d}
	host, _, err := newLocalRunner(ctx, settings)
	if err != nil {
		return diagnosis{err: err, fixHint: "check its target, and its files against: ls -l /dev/kfd /dev/dri /dev/nvidia*"}
	}
	description, err := kernel.ProbeDevice(ctx, host, repro.Device{Name: d.Name, API: repro.API(d.API), Match: d.Match})
	fixHint := "install its driver and ocl-icd-libopencl1, and set match to a part of a name from: clinfo -l"
	switch {
	case repro.API(d.API) == repro.ViaOpenCL:
	case errors.Is(err, kernel.ErrNoDriverLibrary):
		fixHint = "install the driver, and add its directory to /etc/ld.so.conf.d, until this lists libcuda.so.1: ldconfig -p"
	case errors.Is(err, kernel.ErrDriverStart):
		fixHint = "put the GPU's file, nvidiactl and nvidia-uvm in files, and let the runner's account open them: ls -l /dev/nvidia*"
	default:
		fixHint = "check the GPU's state and free memory: nvidia-smi"
	}
	return diagnosis{state: "runs a kernel: " + description, err: err, fixHint: fixHint}
}

// checkExplorer checks the configured compiler IDs against the site's list, with one request.
func (r *healthReport) checkExplorer(ctx context.Context, settings config.Explorer) {
	const kind = "Compiler Explorer"
	ctx, cancel := context.WithTimeout(ctx, remoteTimeout)
	defer cancel()
	list := command.Join([]string{"curl", strings.TrimSuffix(settings.URL, "/") + "/api/compilers"})
	known, err := newExplorer(settings, nil).FetchCompilerIDs(ctx)
	if err != nil {
		r.printDiagnosis("[explorer]", kind, diagnosis{err: err, fixHint: "correct its url, until this lists compilers: " + list})
		return
	}
	for _, t := range settings.Toolchains {
		d := diagnosis{state: "the site has its compilers", fixHint: "take an id from: " + list}
		for _, tool := range slices.Sorted(maps.Keys(t.Compilers)) {
			if id := t.Compilers[tool]; !slices.Contains(known, id) {
				d.err = cmp.Or(d.err, fmt.Errorf("the site has no compiler %q for %s", id, tool))
			}
		}
		if _, findErr := r.inventory.Find(t.Name); findErr == nil {
			d.state = "not used: this machine has a toolchain of that name"
		}
		r.printDiagnosis(t.Name, kind, d)
	}
}
