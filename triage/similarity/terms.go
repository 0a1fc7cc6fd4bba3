package similarity

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro/crash"
)

// fieldSet is the set of the fields of a document in which a term occurs.
type fieldSet uint8

const (
	titleField fieldSet = 1 << iota
	// messageField holds normalized crash messages, and the name of the running pass.
	messageField
	// topFrameField holds the innermost stack frames, and frameField all of them.
	topFrameField
	frameField
	proseField
	codeField
	// referenceField holds the document's own id, and those of the reports that it cites.
	referenceField
	// searchField holds what can be searched for but says little about similarity, such as numbers and replies.
	searchField
)

// The limits bound the time and the space that one document takes.
const (
	maxTextBytes      = 256 << 10
	maxLineBytes      = 2000
	maxTermCount      = 2000
	maxCrashCount     = 4
	maxCrashLineCount = 32
	maxNameCount      = 200
	maxProseTermCount = 100
	maxCodeTermCount  = 80
	topFrameCount     = 4
)

// Terms is the sorted set of the terms of a document. Each is a posting with offset 0.
type Terms []posting

// Builder collects the terms of one document. Its zero value is empty.
type Builder struct {
	fields                                                      map[termHash]fieldSet
	byteCount, crashLineCount, nameCount, proseCount, codeCount int
}

// AddTerms adds the result of another Builder.
func (b *Builder) AddTerms(terms Terms) {
	for _, term := range terms {
		b.addTerm(term.hash(), term.fields())
	}
}

// Build returns the collected terms.
func (b *Builder) Build() Terms {
	terms := make(Terms, 0, len(b.fields))
	for hash, fields := range b.fields {
		terms = append(terms, newPosting(hash, 0, fields))
	}
	slices.Sort(terms)
	return terms
}

func (b *Builder) addTerm(hash termHash, fields fieldSet) {
	if b.fields == nil {
		b.fields = make(map[termHash]fieldSet, 256)
	}
	b.fields[hash] |= fields
}

// AddName adds an id or a URL that identifies the document.
func (b *Builder) AddName(name string) {
	if name != "" && b.nameCount < maxNameCount {
		b.nameCount++
		b.addTerm(hashText(nameNamespace, name), searchField)
	}
}

// AddReferences adds id, and the id of each report of the same tracker that report cites by its number.
func (b *Builder) AddReferences(id, report string) {
	tracker := strings.TrimRight(id, "0123456789")
	if tracker == id {
		return
	}
	b.addTerm(hashText(nameNamespace, id), referenceField)
	report = report[:min(len(report), maxTextBytes)]
	for _, marker := range []string{"#", "/issues/", "show_bug.cgi?id=", "PR", "PR ", "pr", "bug ", "Bug "} {
		_, rest, found := strings.Cut(report, marker)
		for ; found && b.nameCount < maxNameCount; _, rest, found = strings.Cut(rest, marker) {
			// A shorter number is usually a stack frame or an LLVM attribute group.
			const minDigitCount = 3
			afterNumber := strings.TrimLeft(rest, "0123456789")
			if number := rest[:len(rest)-len(afterNumber)]; len(number) >= minDigitCount && !strings.HasPrefix(afterNumber, " 0x") {
				b.nameCount++
				b.addTerm(hashText(nameNamespace, tracker+number), referenceField)
			}
		}
	}
}

// AddTitle adds the document's title.
func (b *Builder) AddTitle(title string) {
	b.addPhrase(title, titleField)
	b.addTerm(hashLine(truncateLine(title)), searchField)
}

// addPhrase adds the words of a short text, and the parts of its identifiers.
func (b *Builder) addPhrase(phrase string, field fieldSet) {
	for word := range splitWords(truncateLine(phrase)) {
		b.addWord(word, field)
		for part := range splitIdentifier(word) {
			b.addWord(part, field)
		}
	}
}

func (b *Builder) addWord(word string, field fieldSet) {
	hash := hashWord(word)
	if field != searchField && (len(word) == 1 || isVolatile(word) || loadStopWords()[hash]) {
		field = searchField
	}
	if field&(proseField|codeField) != 0 && b.fields[hash]&(proseField|codeField) == 0 {
		count, limit := &b.proseCount, maxProseTermCount
		if field == codeField {
			count, limit = &b.codeCount, maxCodeTermCount
		}
		if *count++; *count > limit {
			field = searchField
		}
	}
	b.addTerm(hash, field)
}

// AddReport adds the text that describes the bug, and the crashes that it quotes.
func (b *Builder) AddReport(report string) { b.addText(report, true) }

// AddDiscussion adds text that can be searched for, but that does not make two documents similar.
func (b *Builder) AddDiscussion(discussion string) { b.addText(discussion, false) }

func (b *Builder) addText(content string, isReport bool) {
	content = content[:min(len(content), maxTextBytes-b.byteCount)]
	b.byteCount += len(content)
	hasCrash, isInFence := false, false
	for line := range strings.Lines(content) {
		line = truncateLine(strings.Trim(line, " \t\r\n>"))
		if strings.HasPrefix(line, "```") {
			isInFence = !isInFence
		}
		switch {
		case isCrashLine(line):
			hasCrash = true
			b.addCrashLine(line)
		case isFrameLine(line):
			hasCrash = true
		case !isReport || isBoilerplate(line):
			b.addLine(line, searchField)
		case isInFence || strings.ContainsAny(line, "{};=%"):
			b.addLine(line, codeField)
		default:
			b.addLine(line, proseField)
		}
	}
	if hasCrash {
		b.addCrashes(content, isReport)
	}
}

func (b *Builder) addLine(line string, field fieldSet) {
	for word := range splitWords(line) {
		if len(b.fields) >= maxTermCount {
			return
		}
		b.addWord(word, field)
	}
}

// addCrashLine adds line verbatim, so that it ranks its own report above others with the same normalized message.
func (b *Builder) addCrashLine(line string) {
	if b.crashLineCount++; b.crashLineCount <= maxCrashLineCount {
		b.addTerm(hashLine(line), searchField)
		for word := range splitWords(line) {
			b.addWord(word, searchField)
		}
	}
}

// AddLog adds the crashes in the log of one of our own runs.
func (b *Builder) AddLog(log string) { b.addCrashes(log[:min(len(log), maxTextBytes)], true) }

func (b *Builder) addCrashes(log string, isReport bool) {
	selectField := func(field fieldSet) fieldSet {
		if isReport {
			return field
		}
		return searchField
	}
	// Outside a stack dump, Parse skips a debugger's frames unless they name an LLVM namespace.
	crashes := crash.Parse("Stack dump:\n" + log)
	for _, c := range crashes[:min(len(crashes), maxCrashCount)] {
		if c.Message != "" {
			b.addTerm(hashText(signatureNamespace, c.Signature()), selectField(messageField))
			b.addPhrase(c.Signature(), selectField(messageField))
		}
		b.addPhrase(c.Pass, selectField(proseField))
		// Inlining often hides the function of a failed assertion from the backtrace.
		for i, frame := range slices.Compact(append([]string{c.Function}, c.Frames...)) {
			fields := frameField
			if i <= topFrameCount {
				fields |= topFrameField
			}
			// Only some symbolizers print the class of a method.
			if function := frame[strings.LastIndexByte(frame, ':')+1:]; function != "" {
				b.addTerm(hashWord(function), selectField(fields))
			}
			b.addLine(frame, searchField)
		}
	}
}

func truncateLine(line string) string { return line[:min(len(line), maxLineBytes)] }

// hashLine hashes the words of line, so that white space, quotes and Markdown around it do not matter.
func hashLine(line string) termHash {
	return hashText(lineNamespace, strings.Join(slices.Collect(splitWords(line)), " "))
}

func isCrashLine(line string) bool {
	return text.ContainsAny(line, "Assertion ", "LLVM ERROR", "error in backend", "UNREACHABLE", "compiler error", "Bad machine code")
}

// isFrameLine reports whether line is a frame of a backtrace from LLVM, GCC or a debugger.
func isFrameLine(line string) bool {
	if strings.HasPrefix(line, "0x") {
		return strings.Contains(line, "(") && !strings.Contains(line, " = ")
	}
	line = strings.TrimPrefix(line, "frame ")
	if numbered, hasPrefix := strings.CutPrefix(line, "#"); hasPrefix {
		return numbered != "" && isDigit(numbered[0]) && strings.Contains(line, " 0x")
	}
	return line != "" && isDigit(line[0]) && strings.Contains(line, " 0x0")
}

// isBoilerplate reports whether a compiler prints line for every crash or for --version.
func isBoilerplate(line string) bool {
	return text.HasPrefix(line, "PLEASE ", "Please submit", "Please include", "Stack dump", "Preprocessed source", "Thread model",
		"InstalledDir", "Target:", "Build config", "Configured with", "Program terminated", "Compiler returned", "Aborted", "at /") ||
		text.ContainsAny(line, "Program arguments", "diagnostic msg", "command failed", "clang version", "gcc version")
}
