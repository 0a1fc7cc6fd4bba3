package llvmir

import (
	"encoding/hex"
	"fmt"
	"strings"
)

type tokenKind uint8

const (
	endToken  tokenKind = iota
	wordToken           // a keyword or a number
	stringToken
	localToken
	globalToken
	metadataToken
	groupToken // an attribute group such as #0, or a debug record such as #dbg_value
	punctuationToken
)

type token struct {
	kind tokenKind
	// text has no sigil or quotes, and its escapes are decoded.
	text       string
	span       Span
	startsLine bool
}

var sigils = map[byte]tokenKind{'%': localToken, '@': globalToken, '!': metadataToken, '#': groupToken}

func isNameByte(b byte) bool {
	return b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z' || b >= '0' && b <= '9' || b == '.' || b == '_' || b == '-' || b == '$' || b == '+'
}

// scanToken returns the first token of text at or after offset.
func scanToken(text string, offset int) token {
	start, startsLine := skipSpace(text, offset)
	next := token{span: Span{start, start}, startsLine: startsLine}
	if start == len(text) {
		next.startsLine = true
		return next
	}
	nameStart := start
	switch first := text[start]; {
	case isNameByte(first):
		next.kind = wordToken
	case first == '"':
		next.kind = stringToken
	case sigils[first] != endToken:
		next.kind = sigils[first]
		nameStart++
	default:
		next.kind, next.text, next.span.End = punctuationToken, text[start:start+1], start+1
		return next
	}
	if quoted, ok := strings.CutPrefix(text[nameStart:], `"`); ok {
		contents, _, _ := strings.Cut(quoted, `"`)
		next.text, next.span.End = decodeEscapes(contents), min(nameStart+len(contents)+2, len(text))
		return next
	}
	end := nameStart
	for end < len(text) && isNameByte(text[end]) {
		end++
	}
	next.text, next.span.End = text[nameStart:end], end
	return next
}

func skipSpace(text string, offset int) (end int, startsLine bool) {
	startsLine = offset == 0
	for inComment := false; offset < len(text); offset++ {
		switch b := text[offset]; {
		case b == '\n':
			startsLine, inComment = true, false
		case b == ';':
			inComment = true
		case !inComment && b != ' ' && b != '\t' && b != '\r':
			return offset, startsLine
		}
	}
	return offset, startsLine
}

func decodeEscapes(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var decoded []byte
	for index := 0; index < len(text); index++ {
		if text[index] != '\\' {
			decoded = append(decoded, text[index])
		} else if value, err := hex.DecodeString(text[index+1 : min(index+3, len(text))]); err == nil && len(value) == 1 {
			decoded = append(decoded, value[0])
			index += 2
		} else {
			decoded = append(decoded, '\\')
			index++
		}
	}
	return string(decoded)
}

// QuoteName returns name as it is spelled after a sigil, in quotes if it needs them.
func QuoteName(name string) string {
	var escaped strings.Builder
	needsQuotes := name == "" || name[0] >= '0' && name[0] <= '9' && strings.Trim(name, "0123456789") != ""
	for _, b := range []byte(name) {
		needsQuotes = needsQuotes || !isNameByte(b) || b == '+'
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			fmt.Fprintf(&escaped, `\%02X`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	if needsQuotes {
		return `"` + escaped.String() + `"`
	}
	return name
}

// ListGlobalNames returns the name of each global that text defines or uses, outside strings and comments.
func ListGlobalNames(text string) []string {
	var names []string
	for next := scanToken(text, 0); next.kind != endToken; next = scanToken(text, next.span.End) {
		if next.kind == globalToken {
			names = append(names, next.text)
		}
	}
	return names
}

// RenameGlobals returns text with each global's name replaced by rename's result. It does not
// change strings or comments, and text need not be valid IR.
func RenameGlobals(text string, rename func(name string) string) string {
	return replaceTokens(text, globalToken, func(name string) string { return "@" + QuoteName(rename(name)) })
}

// ReplaceLocals returns text with each local name, such as %x, replaced by replace's result for the bare name.
func ReplaceLocals(text string, replace func(name string) string) string {
	return replaceTokens(text, localToken, replace)
}

func replaceTokens(text string, kind tokenKind, replace func(name string) string) string {
	var replaced strings.Builder
	copied := 0
	for next := scanToken(text, 0); next.kind != endToken; next = scanToken(text, next.span.End) {
		if next.kind == kind {
			replaced.WriteString(text[copied:next.span.Start] + replace(next.text))
			copied = next.span.End
		}
	}
	return replaced.String() + text[copied:]
}
