package command

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// unquotedCharacters have no special meaning in an argument.
const unquotedCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-+=_.,/:@%"

// Join quotes words as a command that any POSIX shell splits back into words. The result contains only printable
// characters, except where a word ends in newlines, so comments and terminals show it unchanged.
// NUL bytes are omitted, since no program argument can contain one.
//
// syntax.Quote is not used: its POSIX mode rejects control characters, and dash lacks the $'...' of its Bash mode.
func Join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		word = strings.ReplaceAll(word, "\x00", "")
		quoted[i] = word
		if word == "" || strings.Trim(word, unquotedCharacters) != "" || i == 0 && isSpecialFirstWord(word) {
			quoted[i] = quoteWord(word)
		}
	}
	return strings.Join(quoted, " ")
}

// isSpecialFirstWord reports whether a shell would parse word as a keyword or an assignment, not as a program name.
func isSpecialFirstWord(word string) bool {
	name, _, hasValue := strings.Cut(word, "=")
	// IsKeyword omits "elif".
	return syntax.IsKeyword(word) || word == "elif" || hasValue && syntax.ValidName(strings.TrimSuffix(name, "+"))
}

func quoteWord(word string) string {
	// Command substitution strips trailing newlines, so those are quoted literally.
	body := strings.TrimRight(word, "\n")
	if utf8.ValidString(body) && !strings.ContainsFunc(body, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	quoted := `"$(printf '` + escapeForPrintf(body) + `')"`
	if newlines := word[len(body):]; newlines != "" {
		quoted += "'" + newlines + "'"
	}
	return quoted
}

// escapeForPrintf returns a printf format that prints text and is safe between single quotes.
func escapeForPrintf(text string) string {
	var format strings.Builder
	for i, character := range []byte(text) {
		isOptionPrefix := i == 0 && character == '-'
		if character < ' ' || character > '~' || isOptionPrefix || strings.IndexByte(`'\%!`, character) >= 0 {
			fmt.Fprintf(&format, `\%03o`, character)
		} else {
			format.WriteByte(character)
		}
	}
	return format.String()
}
