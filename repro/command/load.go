package command

import (
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
)

// IsUnsafeArgument reports whether word makes a compiler load code, read a response file, crash deliberately, or name a path
// outside the job's directory. Unlike [Parse], it accepts relative paths, which a test suite's commands need.
func IsUnsafeArgument(word string) bool {
	if strings.HasPrefix(word, "--") {
		word = word[1:]
	}
	forwardsPlugin := text.HasPrefix(word, "-Wl,", "-Wp,", "-Wa,", "-Xclang=") && text.ContainsAny(word, "plugin", "-load")
	return forwardsPlugin || text.HasPrefix(word, unsafePrefixes...) || text.HasPrefix(word, "@", "/") ||
		text.ContainsAny(word, "..", "=/", ",/", ",@", "=@", "\x00", "trigger-crash", "trigger-verifier-error") ||
		len(word) > 2 && word[0] == '-' && word[2] == '/'
}
