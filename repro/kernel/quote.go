package kernel

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
)

// Quote is a run of PTX or AMDGPU instructions in a report's text.
type Quote struct {
	// Mark is Good or Bad if the quote's label or caption calls it that, and nothing else.
	Mark         repro.Mark
	instructions []instruction
}

// ListInstructions returns the instructions as they were written.
func (q Quote) ListInstructions() []string {
	texts := make([]string, len(q.instructions))
	for index, quoted := range q.instructions {
		texts[index] = quoted.text
	}
	return texts
}

var (
	quoteLabelPattern   = lazyregexp.New(`^([A-Za-z][\w ()-]{0,30}):\s+(\S.*)`)
	quoteElisionPattern = lazyregexp.New(`^[;/\s\[(<]*(?:\.{2,}|…|snip)`)
	quoteIgnoredPattern = lazyregexp.New(`^(?:$|[;.{}()]|//|[\w$.]+:(?:\s*(?:;|//).*)?$)`)
	quoteSpanPattern    = lazyregexp.New("`([^`]+)`")
	quoteGoodPattern    = lazyregexp.New(`(?i)\b(?:expected|correct|good|should be|ought to be)\b`)
	quoteBadPattern     = lazyregexp.New(`(?i)\b(?:actual|wrong|incorrect|bad|bug\w*|broken|miscompil\w*|invalid` +
		`|unexpected|instead|but|not)\b|n't`)
)

// maxCaptionCommentLength is the length in bytes up to which a comment or label that says "expected" or "wrong" starts a new quote.
// A longer one explains an instruction.
const maxCaptionCommentLength = 19

func classifyCaption(caption string) repro.Mark {
	switch isGood, isBad := quoteGoodPattern().MatchString(caption), quoteBadPattern().MatchString(caption); {
	case isGood && !isBad:
		return repro.Good
	case isBad && !isGood:
		return repro.Bad
	}
	return repro.Unmarked
}

// A quoteScanner collects quotes line by line. A listing that is a diff gives two: its old side and its new side.
type quoteScanner struct {
	quotes  []Quote
	sides   [2][]instruction
	isDiff  bool
	hasGap  bool
	caption string
}

// FindQuotes returns the first few quotes in text, which is untrusted.
func FindQuotes(text string) []Quote {
	const maxTextSize, maxQuoteCount = 256 << 10, 8
	var s quoteScanner
	for _, line := range joinStatements(strings.Split(text[:min(len(text), maxTextSize)], "\n")) {
		s.scanLine(strings.TrimSpace(line))
	}
	s.endQuote()
	return s.quotes[:min(len(s.quotes), maxQuoteCount)]
}

func (s *quoteScanner) scanLine(line string) {
	if s.addInstruction(line) {
		return
	}
	if match := quoteLabelPattern().FindStringSubmatch(line); match != nil {
		if _, isInstruction := parseQuotedInstruction(match[2]); isInstruction {
			s.endQuote()
			s.caption = match[1]
			s.addInstruction(match[2])
			return
		}
	}
	switch mark := classifyCaption(line); {
	case quoteElisionPattern().MatchString(line):
		s.hasGap = true
	case strings.HasPrefix(line, "```"):
		s.endQuote()
	case quoteIgnoredPattern().MatchString(line) && (mark == repro.Unmarked || len(line) > maxCaptionCommentLength):
	default:
		s.endQuote()
		for _, span := range quoteSpanPattern().FindAllStringSubmatch(line, -1) {
			s.caption = "" // A sentence often names both the wrong and the right instruction.
			s.addInstruction(span[1])
			s.endQuote()
		}
		s.caption = line[strings.LastIndex(line, ". ")+1:]
	}
}

// parseQuotedInstruction is parseInstruction for a line that may be prose or source code instead.
func parseQuotedInstruction(line string) (instruction, bool) {
	code := stripComment(line)
	parsed, isInstruction := parseInstruction(code)
	if !isInstruction || strings.ContainsAny(code, "=`\"") {
		return parsed, false
	}
	hasRegister := slices.ContainsFunc(parsed.tokens, registerPattern().MatchString)
	isUnlikeProse := strings.HasSuffix(code, ";") || !parsed.isPTX() && (len(parsed.tokens) < 2 || strings.ContainsAny(code, ",("))
	return parsed, hasRegister || isUnlikeProse
}

func (s *quoteScanner) addInstruction(line string) bool {
	const maxInstructionCount = 500
	unsigned := strings.TrimLeft(line, "+-")
	parsed, isInstruction := parseQuotedInstruction(unsigned)
	if !isInstruction {
		return false
	}
	parsed.followsGap, s.hasGap, s.isDiff = s.hasGap, false, s.isDiff || unsigned != line
	for side, otherSign := range []byte{'+', '-'} {
		if line[0] != otherSign && len(s.sides[side]) < maxInstructionCount {
			s.sides[side] = append(s.sides[side], parsed)
		}
	}
	return true
}

func (s *quoteScanner) endQuote() {
	if len(s.sides[0])+len(s.sides[1]) == 0 {
		return
	}
	quotes := []Quote{{Mark: classifyCaption(s.caption), instructions: s.sides[0]}}
	if s.isDiff {
		quotes = []Quote{{instructions: s.sides[0]}, {instructions: s.sides[1]}}
	}
	// An opcode alone, as prose mentions it, says too little.
	s.quotes = append(s.quotes, slices.DeleteFunc(quotes, func(q Quote) bool {
		return !slices.ContainsFunc(q.instructions, func(quoted instruction) bool { return len(quoted.tokens) > 1 })
	})...)
	*s = quoteScanner{quotes: s.quotes}
}
