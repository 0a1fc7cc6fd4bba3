package extract

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
)

// findFileName finds a block's file name in a comment on its first line, or else in the line of prose above it.
func findFileName(caption, firstLine string) string {
	if comment := strings.TrimSpace(firstLine); text.HasPrefix(comment, "//", "/*") && strings.Count(comment, " ") <= 3 {
		caption += " " + comment
	}
	words := strings.FieldsFunc(caption, func(r rune) bool { return strings.ContainsRune(" \t`*\"'<>()[]:,", r) })
	for _, word := range slices.Backward(words) {
		if name := path.Base(strings.TrimRight(word, ".")); repro.DetectLanguage(name) != "" && !strings.HasPrefix(word, "//") {
			return name
		}
	}
	return ""
}

// isSafeFileName reports whether name is safe as a file name: no tool or shell can parse it as an option, a path or
// syntax.
func isSafeFileName(name string) bool {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-."
	return name != "" && len(name) < 100 && strings.Trim(name, plain) == "" && name[0] != '-' && name[0] != '.'
}

// isCompatibleLanguage reports whether the language of a file's extension is compatible with the language detected from its content.
func isCompatibleLanguage(named, detected repro.Language) bool {
	return named == detected || detected.IsCLike() && (named.IsCLike() || named == repro.Header)
}

func generateFileName(message, index int, language repro.Language) string {
	name := "test"
	if message > 0 {
		name += fmt.Sprintf("-reply%d", message)
	}
	if index > 0 {
		name += fmt.Sprintf("-%d", index+1)
	}
	return name + language.Extension()
}
