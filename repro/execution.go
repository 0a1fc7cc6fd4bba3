package repro

import (
	"fmt"
	"strings"
)

// Execution is what a built program did. At most one of Status, Signal and Limit is set.
type Execution struct {
	Output string `json:"output,omitempty"`
	Status int    `json:"status,omitempty"`
	Signal string `json:"signal,omitempty"`
	// Limit is CPULimit for every program that does not terminate.
	Limit Limit `json:"limit,omitempty"`
}

// NewExecution normalizes the exit of a built program, so that equal behaviours compare equal.
func NewExecution(exit Exit) Execution {
	switch exit.Limit {
	case "":
	case CPULimit, WallLimit, OutputLimit:
		// The output of an endless program depends on timing.
		return Execution{Limit: CPULimit}
	default:
		return Execution{Limit: exit.Limit}
	}
	lines := strings.Split(strings.TrimSpace(exit.Stdout), "\n")
	for i, line := range lines {
		// The sign of a NaN is unspecified.
		lines[i] = strings.ReplaceAll(strings.TrimRight(line, " \t\r"), "-nan", "nan")
	}
	if exit.Signal != "" {
		return Execution{Output: strings.Join(lines, "\n"), Signal: exit.Signal}
	}
	return Execution{Output: strings.Join(lines, "\n"), Status: exit.Status}
}

// IsSuccess reports whether the program exited with status 0.
func (e Execution) IsSuccess() bool { return e.Status == 0 && !e.IsKilled() }

// IsKilled reports whether the program ended other than by returning from main or calling exit.
func (e Execution) IsKilled() bool { return e.Signal != "" || e.Limit != "" }

// HasSameExit reports whether two programs ended in the same way, whatever they printed.
func (e Execution) HasSameExit(other Execution) bool {
	e.Output = other.Output
	return e == other
}

// DescribeExit says how the program ended, as in "dies with SIGSEGV".
func (e Execution) DescribeExit() string {
	switch {
	case e.Limit == CPULimit:
		return "does not finish"
	case e.Limit != "":
		return fmt.Sprintf("exceeds the %s limit", e.Limit)
	case e.Signal != "":
		return "dies with " + e.Signal
	case e.Status != 0:
		return fmt.Sprintf("exits with status %d", e.Status)
	}
	return "exits normally"
}

// String describes the execution in one line, for Run.Detail.
func (e Execution) String() string {
	const maxOutputBytes = 80
	output := strings.Join(strings.Fields(e.Output), " ")
	if len(output) > maxOutputBytes {
		output = strings.ToValidUTF8(output[:maxOutputBytes], "") + "…"
	}
	switch {
	case output == "":
		return e.DescribeExit()
	case e.IsSuccess():
		return "prints " + output
	}
	return "prints " + output + ", then " + e.DescribeExit()
}
