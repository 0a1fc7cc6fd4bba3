package diff

import (
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

const repairedAt = `restored "@" where the archive had written " at "`

// Pipermail rewrites any word@word as an address, and treats a diff's "+" as a word. This pattern matches only forms
// that cannot be English: an IR global's definition, an assembler type operand, and a relocation specifier.
var obfuscatedAtPattern = lazyregexp.New(`^ at ([-\w.$]+ = )` +
	`|(,) at ((?:function|object|progbits|nobits)\b)` +
	`|(\w) at ((?:PLT|GOT[A-Z]*|TLS[A-Z]+|[DN]?TPOFF|PAGE(?:OFF)?|toc at (?:ha|l)|(?:gotpc)?rel32 at (?:lo|hi)|abs32 at (?:lo|hi))\b)`)

// RepairText restores "@" in the text of a message from a pipermail archive, which may contain pasted code.
func RepairText(message *ingest.Message) {
	lines := strings.Split(message.Text, "\n")
	for i, line := range lines {
		if restored, changed := restoreAtSigns(line); changed {
			lines[i] = restored
			message.AddRepairs(repairedAt)
		}
	}
	message.Text = strings.Join(lines, "\n")
}

func restoreAtSigns(line string) (string, bool) {
	if !strings.Contains(line, " at ") {
		return line, false
	}
	restored := obfuscatedAtPattern().ReplaceAllStringFunc(line, func(match string) string {
		return strings.ReplaceAll(match, " at ", "@")
	})
	return restored, restored != line
}
