package extract

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
)

// readInlineCommands finds commands within a sentence, in code spans or bare.
func (r *messageReader) readInlineCommands(line string) {
	if !text.ContainsAny(line, " -", " –", " —", "`") || !text.ContainsAny(line, "cc", "lang", "ll", "opt", "++", "mlir-") {
		return
	}
	for _, clause := range splitClauses(line) {
		mark := classifyMark(stripCodeSpans(clause))
		for i, part := range strings.Split(clause, "`") {
			part, _ = stripPrompt(strings.TrimSpace(part))
			if _, ok := parseShellLine(part, true); !ok || i%2 == 0 {
				part = findCommand(part)
			}
			if part != "" {
				r.session.addCalls(command.Split(part), repro.FromProse, mark)
			}
		}
	}
}

// findCommand returns a tool's name with the flags and files that directly follow it.
func findCommand(sentence string) string {
	words := splitWords(sentence)
	for i, word := range words {
		end := i + 1
		for end < len(words) && isArgument(words[end-1], words[end]) {
			end++
		}
		if end > i+1 && isSupportedTool(word) && !command.IsOrdinaryWord(word) {
			return strings.Join(words[i:end], " ")
		}
	}
	return ""
}

func splitWords(sentence string) []string {
	words := strings.Fields(sentence)
	for i, word := range words {
		words[i] = strings.TrimRight(strings.TrimLeft(word, "`\"'“‘(*"), "`\"'”’).,;:?!*")
		if rest, ok := strings.CutPrefix(words[i], "–"); ok {
			words[i] = "-" + rest
		}
	}
	return words
}

func isArgument(previous, word string) bool {
	return isFlag(word) || repro.DetectLanguage(word) != "" ||
		slices.Contains([]string{"-o", "-x", "-target", "-mllvm", "-mtriple", "-mcpu", "-march", "--param"}, previous)
}

func isFlag(word string) bool {
	name := strings.TrimPrefix(strings.TrimPrefix(word, "-"), "-")
	return name != word && name != "" && (name[0] >= 'a' && name[0] <= 'z' || name[0] >= 'A' && name[0] <= 'Z')
}

func startsWithClauseSeparator(content string) bool {
	switch rest := content[1:]; content[0] {
	case '.', ';', ',':
		return strings.HasPrefix(rest, " ")
	case ' ':
		return strings.HasPrefix(rest, "and ") || strings.HasPrefix(rest, "but ") || strings.HasPrefix(rest, "while ") ||
			strings.HasPrefix(rest, "whereas ")
	}
	return false
}

// splitClauses splits text at punctuation and conjunctions outside code spans.
func splitClauses(content string) []string {
	var all []string
	start, inSpan := 0, false
	for i := range len(content) {
		if content[i] == '`' {
			inSpan = !inSpan
		} else if !inSpan && startsWithClauseSeparator(content[i:]) {
			all = append(all, content[start:i])
			start = i + 1
		}
	}
	return append(all, content[start:])
}

func stripCodeSpans(content string) string {
	var outside strings.Builder
	for i, part := range strings.Split(content, "`") {
		if i%2 == 0 {
			outside.WriteString(part + " ")
		}
	}
	return outside.String()
}

// joinParagraphs joins wrapped lines. Table rows, list items and "label: value" lines stand alone.
func joinParagraphs(lines []string) []string {
	var all []string
	var current []string
	for _, line := range append(lines, "") {
		first, _, _ := strings.Cut(line, " ")
		if line == "" || text.HasPrefix(line, "|", "- ", "* ", "#", "**") || strings.HasSuffix(first, ":") ||
			strings.Contains(line, "utput:") {
			if len(current) > 0 {
				all = append(all, strings.Join(current, " "))
			}
			current = current[:0]
		}
		if line != "" {
			current = append(current, line)
		}
	}
	return all
}

const (
	// maxProseLines bounds the sentences and log lines of one message that are searched for symptoms.
	maxProseLines = 2000
	maxFlagGroups = 32
)

// readProse adds the flags, symptom, version and triple that the thread's prose and logs state.
func readProse(found *repro.Reproducer, thread ingest.Thread, readers []*messageReader) {
	found.Family, found.IsFamilyGuessed = detectFamily(thread, readers[0].session.listFinalScripts(), found)
	messageTexts := make([]string, len(readers))
	for i, r := range readers {
		content := joinParagraphs(r.prose[:min(len(r.prose), maxProseLines)])
		logs := r.logs[:min(len(r.logs), maxProseLines)]
		if i == 0 {
			content = append(content, thread.Title)
		}
		messageTexts[i] = strings.Join(content, "\n")
		var clauses []string
		for _, paragraph := range content {
			clauses = append(clauses, splitClauses(paragraph)...)
		}
		// Corrected flags come later in a thread.
		groups := findFlagGroups(clauses, r.captioned)
		for j := range groups {
			groups[j].ByThirdParty = r.byThirdParty
		}
		found.Flags = append(groups, found.Flags...)
		found.Flags = found.Flags[:min(len(found.Flags), maxFlagGroups)]
		readSymptom(&found.Symptom, clauses, logs, r.captioned)
		message := thread.Messages[i]
		if found.Family != "gcc" && strings.EqualFold(message.Fields.Product, "gcc") {
			message.Fields = ingest.Fields{} // The versions in these fields are GCC's.
		}
		found.Version = maxVersion(found.Version, findReportedVersion(found.Family, &message, clauses, logs))
		if found.Triple == "" {
			found.Triple = findStatedTriple(thread.Messages[i].Fields, slices.Concat(logs, r.prose))
		}
	}
	found.Prose = strings.Join(messageTexts, "\n") + "\n"
}

var triplePattern = lazyregexp.New(`\b[a-z]\w[\w.]*(?:-[\w.*]+){1,3}`)

// findStatedTriple reads Bugzilla's Target field, or else the line that a compiler's -v prints.
func findStatedTriple(fields ingest.Fields, lines []string) string {
	stated := fields.Target
	for _, line := range lines {
		if rest, ok := strings.CutPrefix(line, "Target: "); ok && stated == "" {
			stated = rest
		}
	}
	if stated == "" {
		return ""
	}
	triple := triplePattern().FindString(stated)
	if triple == "" || strings.Contains(triple, "*") {
		return parseLeadingIdentifier(strings.TrimSpace(stated))
	}
	return triple
}
