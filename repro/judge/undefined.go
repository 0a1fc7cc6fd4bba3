package judge

import (
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
)

// ParseSanitizerReport returns a sanitizer's finding of undefined behaviour, or "".
// A bare SEGV is left out: a miscompilation can cause one.
func ParseSanitizerReport(exit repro.Exit) string {
	if exit.OK() || exit.Limit != "" {
		return ""
	}
	if line := findLine(exit.Stderr, ": runtime error: "); line != "" {
		return line
	}
	line := findLine(exit.Stderr, "SUMMARY: AddressSanitizer: ", "SUMMARY: MemorySanitizer: ", "SUMMARY: ThreadSanitizer: ")
	if !text.ContainsAny(line, "buffer-overflow", "buffer-underflow", "use-after-", "double-free",
		"use-of-uninitialized-value", "param-overlap", "data race") {
		return ""
	}
	// The location is an address, which changes from run to run.
	line, _, _ = strings.Cut(strings.TrimPrefix(line, "SUMMARY: "), " (")
	return line
}

// FindWarning returns the first warning that one of the flags, such as "-Wuninitialized", produced.
func FindWarning(log string, flags ...string) string {
	for _, warning := range parseDiagnostics(log, "warning: ") {
		for _, flag := range flags {
			if strings.HasSuffix(warning.Message, "["+flag+"]") {
				return warning.Location + ": " + warning.Message
			}
		}
	}
	return ""
}
