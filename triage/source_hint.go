package triage

import (
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

var (
	sourceHintPattern = lazyregexp.New(strings.Join([]string{
		`https?://[^\s)>]+`,
		// The path of a test in the compiler's repository.
		`\btest(?:suite)?/[\w/.+-]+\.\w+`,
		// A code fence for a programming language, or a line that only source code has.
		"^\\s*(?:```|~~~)\\s*(?i:c|cc|cpp|cxx|c\\+\\+|cuda|hip|opencl|llvm|llvm-ir|ll|ir|mir|mlir|hlsl|asm|rust|rs|" +
			"zig|fortran|swift|objc)\\s*$",
		`^\s*(?:define |#\s*include\b).*`,
		`^.*\).*\{\s*$`,
	}, "|"))
	// Compilers print these links in every crash and in their version, and lists and trackers add them to every mail.
	sourceBoilerplatePattern = lazyregexp.New(`submit a (?:full )?bug report|gcc\.gnu\.org/bugs|(?:clang|LLVM) version \d|` +
		`listinfo|show_bug\.cgi|with-bugurl`)
)

// findSourceHint returns text in thread that may be a source or lead to one, or "" if there is none.
// It is for a thread from which no source was extracted: a request for one is posted only if it finds nothing.
func findSourceHint(thread ingest.Thread) string {
	for i := range thread.Messages {
		message := &thread.Messages[i]
		if len(message.Attachments) > 0 {
			return "attachment " + message.Attachments[0].Name
		}
		for line := range strings.SplitSeq(message.Text, "\n") {
			if hint := sourceHintPattern().FindString(line); hint != "" && !sourceBoilerplatePattern().MatchString(line) {
				return strings.TrimSpace(hint)
			}
		}
	}
	return ""
}
