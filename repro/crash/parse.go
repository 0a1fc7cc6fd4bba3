package crash

import (
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

const (
	maxFrames = 16
	// maxLineLength is the number of bytes parsed per line. Demangled template names can have megabytes.
	maxLineLength = 4000
)

// Parse returns the crashes in a log or in a report's text, in order.
func Parse(content string) []Crash {
	var p parser
	for line := range strings.Lines(content) {
		line = strings.Trim(line, " \t\r\n>")
		if line != "" {
			p.readLine(line[:min(len(line), maxLineLength)])
		}
	}
	// The machine verifier always aborts, but a report often omits the fatal error that follows its message.
	if p.current.Message == "" && strings.HasPrefix(p.verifierMessage, "Bad machine code") {
		p.current.Cause, p.current.Message, p.current.Phase = Fatal, p.verifierMessage, Passes
	}
	p.finishCrash()
	return p.crashes
}

// ParseLast returns the last crash in log. Any text that the input made the compiler print precedes it.
func ParseLast(log string) Crash {
	if crashes := Parse(log); len(crashes) > 0 {
		return crashes[len(crashes)-1]
	}
	return Crash{}
}

type parser struct {
	crashes []Crash
	current Crash
	inDump  bool
	// verifierMessage is the verifier's first message, which the following fatal error does not repeat.
	verifierMessage string
	previous        string
}

func (p *parser) finishCrash() {
	if !p.current.IsEmpty() {
		p.crashes = append(p.crashes, p.current)
	}
	p.current, p.inDump = Crash{}, false
}

func (p *parser) readLine(line string) {
	switch {
	case p.readFrame(line), p.readDumpEntry(line):
	case strings.HasPrefix(line, "Stack dump:"):
		if p.inDump {
			p.finishCrash()
		}
		p.inDump = true
	case strings.HasPrefix(line, "during ") && strings.Contains(line, " pass: "):
		if p.current.Message != "" {
			p.finishCrash()
		}
		_, p.current.Pass, _ = strings.Cut(line, " pass: ")
		p.current.Phase = Passes
	default:
		p.readMessage(line)
	}
	p.previous = line
}

func (p *parser) readMessage(line string) {
	found, ok := parseMessage(line, p.previous)
	if !ok {
		if p.verifierMessage == "" {
			p.verifierMessage = parseVerifierMessage(line)
		}
		return
	}
	if p.verifierMessage != "" && (strings.HasPrefix(found.Message, "Broken ") || strings.Contains(found.Message, "machine code error")) {
		found.Message = p.verifierMessage
	}
	p.verifierMessage = ""
	if p.current.Message != "" || p.inDump || len(p.current.Frames) > 0 {
		p.finishCrash()
	}
	found.Pass = p.current.Pass
	found.Phase = max(found.Phase, p.current.Phase)
	p.current = found
}

func parseVerifierMessage(line string) string {
	if rest, ok := strings.CutPrefix(line, "*** Bad machine code: "); ok {
		return "Bad machine code: " + strings.TrimRight(rest, " *")
	}
	isSentence := line[0] >= 'A' && line[0] <= 'Z' && strings.HasSuffix(line, "!") && strings.Count(line, " ") >= 3
	if isSentence && !strings.Contains(line, ". ") {
		return line
	}
	return ""
}

var (
	glibcAssertionPattern = lazyregexp.New("Assertion (?:failure )?[`'‘]+(.+?)['’`]+ failed")
	bsdAssertionPattern   = lazyregexp.New(`Assertion failed: \(?(.+?)\)?(?:, function (\w+),|, file |$)`)
	icePattern            = lazyregexp.New(`\bICE:? \(?(in \w+(?:_\w+|, at \S+))`)
	passPattern           = lazyregexp.New(`^Running pass (?:['"](.+)['"] on |(\S+) on )`)
	functionPattern       = lazyregexp.New(`([\w~]+)\(`)
	sourceFilePattern     = lazyregexp.New(`\w+\.(?:cpp|h|inc)\b`)
)

// parseMessage parses a line that contains an assertion failure or a fatal error, possibly within a sentence.
func parseMessage(line, previous string) (Crash, bool) {
	if before, _, ok := strings.Cut(line, "Assertion "); ok {
		if m := glibcAssertionPattern().FindStringSubmatch(line); m != nil {
			return Crash{Cause: Assertion, Message: m[1], Function: findAssertingFunction(before),
				File: findSourceFile(before), Phase: inferPhaseFromPath(before)}, true
		}
		if m := bsdAssertionPattern().FindStringSubmatch(line); m != nil {
			return Crash{Cause: Assertion, Message: m[1], Function: m[2], File: findSourceFile(line), Phase: inferPhaseFromPath(line)}, true
		}
	}
	if _, location, ok := strings.Cut(line, "UNREACHABLE executed"); ok {
		// llvm_unreachable prints its reason, if it has one, on the line before.
		if previous == "" || strings.ContainsAny(previous[:1], "`$^~|") || strings.Contains(previous, ": ") ||
			strings.HasSuffix(previous, ":") {
			previous = "unreachable in " + findSourceFile(location)
		}
		return Crash{Cause: Assertion, Message: previous, File: findSourceFile(location), Phase: inferPhaseFromPath(location)}, true
	}
	for _, marker := range []string{"LLVM ERROR: ", "error in backend: ", "internal compiler error: ", "fatal internal error: "} {
		if before, rest, ok := strings.Cut(line, marker); ok && !strings.HasPrefix(before, "#") {
			return Crash{Cause: Fatal, Message: truncateAtClosingQuote(before, rest)}, true
		}
	}
	if before, _, ok := strings.Cut(line, "Cannot select:"); ok {
		return Crash{Cause: Fatal, Message: truncateAtClosingQuote(before, line[len(before):])}, true
	}
	if strings.Contains(line, "ICE") {
		if m := icePattern().FindStringSubmatch(line); m != nil {
			return Crash{Cause: Fatal, Message: m[1]}, true
		}
	}
	return Crash{}, false
}

// truncateAtClosingQuote truncates message at the closing quote, if before contains an opening one.
func truncateAtClosingQuote(before, message string) string {
	for _, quote := range []string{"`", `"`} {
		if strings.Count(before, quote)%2 == 1 {
			message, _, _ = strings.Cut(message, quote)
		}
	}
	message, _, _ = strings.Cut(message, "PLEASE submit")
	return strings.TrimSpace(message)
}

func findAssertingFunction(before string) string {
	before = strings.ReplaceAll(before, "decltype(", "")
	if m := functionPattern().FindStringSubmatch(before); m != nil {
		return m[1]
	}
	return ""
}

func findSourceFile(location string) string { return sourceFilePattern().FindString(location) }

// inferPhaseFromPath infers the phase from an assertion's source path. Support code and clang's AST are used in every phase.
func inferPhaseFromPath(content string) Phase {
	content = strings.ReplaceAll(content, `\`, "/")
	has := func(directories ...string) bool { return text.ContainsAny(content, directories...) }
	switch {
	case has("clang/lib/CodeGen/"):
		return Lowering
	case has("clang/lib/Sema/", "clang/lib/Parse/", "clang/lib/Lex/"):
		return Parsing
	case has("clang/"):
		return UnknownPhase
	case has("lib/CodeGen/", "lib/Target/", "lib/Transforms/", "lib/Analysis/", "llvm/CodeGen/"):
		return Passes
	}
	return UnknownPhase
}

// readDumpEntry reads the numbered lines under "Stack dump:", which people also paste alone.
func (p *parser) readDumpEntry(line string) bool {
	entry := strings.TrimLeft(line, "0123456789")
	if len(entry) == len(line) || !strings.HasPrefix(entry, ".") {
		return false
	}
	entry = strings.TrimSpace(entry[1:])
	contains := func(content string) bool { return strings.Contains(entry, content) }
	switch {
	case strings.HasPrefix(entry, "Program arguments:"):
		if p.current.Context != "" || len(p.current.Frames) > 0 {
			p.finishCrash()
		}
	case strings.HasPrefix(entry, "Running pass "):
		p.current.Phase = Passes
		if m := passPattern().FindStringSubmatch(entry); m != nil {
			p.current.Pass = normalizePassName(m[1] + m[2])
		}
	case entry == "Code generation", entry == "Optimizer", strings.HasPrefix(entry, "Per-") && contains("optimization"):
		p.current.Phase = Passes
	case contains("LLVM IR generation"), contains("Generating code for"):
		p.current.Phase = Lowering
	case contains("current parser token"), contains("parser at "), contains("at annotation token"):
		p.current.Phase = Parsing
	case !p.inDump:
		return false
	}
	p.inDump = true
	if !strings.HasPrefix(entry, "Program arguments:") {
		if _, after, ok := strings.Cut(entry, ": "); ok {
			entry = after
		}
		p.current.Context = entry
	}
	return true
}

// normalizePassName removes template parameters from name. It returns "" for a pass manager or adaptor.
func normalizePassName(name string) string {
	if strings.Contains(name, "Pass Manager") || strings.Contains(name, "PassManager") ||
		strings.Contains(name, "PassAdaptor") || strings.HasSuffix(name, ")") && !strings.Contains(name, " ") {
		return ""
	}
	name, _, _ = strings.Cut(name, "<")
	return name
}

// Symbolized LLVM; unsymbolized since 16; glibc's backtrace_symbols; GCC.
var framePattern = lazyregexp.New(`^(?:#\d+ +0x[0-9a-fA-F]+ ?(?:in )?(.*)|\d+ +\S+ +0x[0-9a-f]{8,} ?(.*)|` +
	`/\S+?\((\w*)\+0x[0-9a-f]+\) ?\[0x.*|0x[0-9a-f]{5,} ([A-Za-z_].*))$`)

func (p *parser) readFrame(line string) bool {
	if !strings.ContainsAny(line[:1], "#/0123456789") || !strings.Contains(line, "0x") {
		return false
	}
	if len(p.current.Frames) >= maxFrames {
		return line[0] == '#'
	}
	if !p.inDump && p.current.Message == "" && !strings.Contains(line, "llvm::") && !strings.Contains(line, "clang::") {
		// Debuggers, sanitizers and kernels print frames too.
		return false
	}
	m := framePattern().FindStringSubmatch(line[:min(len(line), 400)])
	if m == nil {
		return false
	}
	if name := simplifySymbol(m[1] + m[2] + demangle.Filter(m[3]) + m[4]); name != "" && !isCrashHandler(name) {
		p.current.Frames = append(p.current.Frames, name)
	}
	return true
}

// simplifySymbol reduces a symbol to "Class::method", without types and template arguments.
func simplifySymbol(symbol string) string {
	symbol = strings.ReplaceAll(symbol, "(anonymous namespace)::", "")
	var name strings.Builder
	depth := 0
	for _, r := range symbol {
		if r == '(' && depth == 0 {
			break
		}
		switch {
		case r == '<':
			depth++
		case r == '>':
			depth--
		case depth == 0:
			name.WriteRune(r)
		}
	}
	words := strings.Fields(name.String())
	if len(words) == 0 {
		return ""
	}
	word := words[0]
	if strings.Contains(symbol, "(") {
		word = words[len(words)-1]
	}
	parts := strings.Split(word, "::")
	if len(parts) > 1 && (parts[0] == "llvm" || parts[0] == "clang") {
		parts = parts[1:]
	}
	return strings.Join(parts[max(0, len(parts)-2):], "::")
}

func isCrashHandler(function string) bool {
	switch function {
	case "abort", "raise", "gsignal", "pthread_kill", "crash_signal", "internal_error", "fancy_abort", "main", "decltype",
		"typeinfo", "vtable":
		return true
	}
	return text.HasPrefix(function, "_", "sys::", "/", "Process::", "diagnostic_") ||
		text.ContainsAny(function, "SignalHandler", "CrashRecovery", "report_fatal", "reportFatal", "unreachable_internal",
			"LLVMErrorHandler")
}
