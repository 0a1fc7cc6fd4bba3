package llvmir

import "strings"

// A Definition locates a function definition in text that [Parse] may not accept.
type Definition struct {
	Name string
	// Span runs from "define" through the closing brace.
	Span Span
	// NameSpan includes the sigil and any quotes.
	NameSpan Span
	// BodyStart is the offset after the opening brace.
	BodyStart int
}

// FindDefinitions returns the function definitions of text, in order. It only tokenizes text, which may be handwritten, invalid,
// or in the syntax of any release. A definition without a closing brace is omitted.
func FindDefinitions(text string) []Definition {
	var definitions []Definition
	for next := scanToken(text, 0); next.kind != endToken; {
		if !startsDefinition(text, next) {
			next = scanToken(text, next.span.End)
			continue
		}
		var definition Definition
		if definition, next = scanDefinition(text, next); definition.Span.End > 0 {
			definitions = append(definitions, definition)
		}
	}
	return definitions
}

// startsDefinition reports whether t is the keyword "define", and not a label with that name.
func startsDefinition(text string, t token) bool {
	return t.startsLine && t.kind == wordToken && t.text == "define" && !strings.HasPrefix(text[t.span.End:], ":")
}

// scanDefinition returns the definition that starts at keyword, and the token after it. Its Span.End is 0 if it is not closed.
func scanDefinition(text string, keyword token) (Definition, token) {
	definition := Definition{Span: Span{Start: keyword.span.Start}}
	parenthesisDepth, braceDepth := 0, 0
	current := scanToken(text, keyword.span.End)
	for current.kind != endToken && !startsDefinition(text, current) {
		following := scanToken(text, current.span.End)
		switch hasName := definition.NameSpan.End > 0; {
		case !hasName && current.kind == globalToken:
			definition.Name, definition.NameSpan = current.text, current.span
		case !hasName || current.kind != punctuationToken:
		case braceDepth == 0 && current.text == "(":
			parenthesisDepth++
		case braceDepth == 0 && current.text == ")":
			parenthesisDepth--
		case parenthesisDepth > 0:
		case current.text == "{":
			if braceDepth++; braceDepth == 1 {
				definition.BodyStart = current.span.End
			}
		case current.text == "}":
			// The braces of prefix or prologue data close before the end of the header.
			if braceDepth--; braceDepth == 0 && following.startsLine {
				definition.Span.End = current.span.End
				return definition, following
			}
		}
		current = following
	}
	return definition, current
}
