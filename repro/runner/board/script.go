package board

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
)

const (
	maxStdoutBytes = 2 << 20
	// The markers separate the report from a login script's output, and show that it is complete.
	startMarker = "triagebot-report "
	endMarker   = "\ntriagebot-end\n"
)

// script reads the program from standard input. It enforces the timeout and removes its directory itself, so a lost
// connection leaks nothing. Killing its process group ends the program's children.
//
// A shell gives "exit(139)" and SIGSEGV the same status, but prints a diagnostic only for the signal. SSH's exit-signal
// message is insufficient: it has no name for SIGBUS or SIGTRAP.
const script = `
directory=$1 name=$2 size=$3 cpu=$4 wall=$5 stdout_limit=$6; shift 6
job=$(mktemp -d "$directory/triagebot.XXXXXX") && cd "$job" && job=$PWD || exit
clean_up() { cd /; chmod -R u+rwx "$job"; rm -rf "$job"; kill -9 -$$; }
send_report() {
	mkdir "$job/finished" 2>/dev/null || return
	trap '' PIPE
	echo "triagebot-report $1"; printf 'triagebot-report ' >&2
	head -c "$stdout_limit" "$job/out" && head -c 131072 "$job/err" >&2 && printf '\ntriagebot-end\n'
	clean_up
}
mkdir run && cat >"run/$name" && chmod +x "run/$name" && [ $(wc -c <"run/$name") -eq "$size" ] || clean_up
(sleep "$wall"; send_report wall) &
{
	(cd run && ulimit -c 0 && ulimit -S -t "$cpu" && ulimit -f 131072 && exec env -i PATH="$PATH" LC_ALL=C "$@" >../out 2>../err)
	status=$?
} </dev/null 2>diagnostics
if [ $status -gt 128 ] && [ -s diagnostics ]; then send_report "SIG$(kill -l $status)"
elif [ ! -s diagnostics ]; then send_report $status
else cat diagnostics >&2; clean_up; fi
wait
`

func buildCommandLine(directory string, program repro.File, step repro.Step, wrapper []string, wallLimit time.Duration) string {
	seconds := func(d time.Duration) string { return strconv.Itoa(max(1, int(d.Seconds()))) }
	words := slices.Concat(
		[]string{"sh", "-c", script, "sh", directory, program.Name, strconv.Itoa(len(program.Content))},
		[]string{seconds(step.CPULimit), seconds(wallLimit), strconv.Itoa(maxStdoutBytes)},
		step.Env, wrapper, []string{step.Tool}, step.Args)
	for i, word := range words {
		words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return "exec " + strings.Join(words, " ")
}

func parseReport(stdout, stderr string) (repro.Exit, error) {
	_, report, hasStart := strings.Cut(stdout, startMarker)
	report, isComplete := strings.CutSuffix(report, endMarker)
	if !hasStart || !isComplete {
		return repro.Exit{}, fmt.Errorf("the board's report is missing or incomplete; last line of stderr: %q", text.LastLine(stderr))
	}
	status, output, _ := strings.Cut(report, "\n")
	_, stderr, _ = strings.Cut(stderr, startMarker)
	exit := repro.Exit{Stdout: output, Stderr: stderr}
	var err error
	switch {
	case status == "wall":
		exit.Limit = repro.WallLimit
	case status == "SIGXCPU":
		exit.Limit = repro.CPULimit
	case status == "SIGXFSZ":
		exit.Limit = repro.OutputLimit
	case status == "SIGKILL":
		err = errors.New("the program received SIGKILL; the board may be out of memory")
	case strings.HasPrefix(status, "SIG"):
		exit.Signal = status
	case (status == "126" || status == "127") && strings.HasPrefix(stderr, "env: "):
		exit.NotStarted, exit.Status = true, 127
	default:
		exit.Status, err = strconv.Atoi(status)
	}
	return exit, err
}
