package hint

import (
	"cmp"
	"slices"
	"strings"
)

// lineContext holds the context that determines the Source of each match on one line.
type lineContext struct {
	text     string
	isFenced bool
	// changeLogFile is the file name at the start of a ChangeLog line.
	changeLogFile string
	// frameDepth is the position of a stack frame, from 1. It is 0 on other lines.
	frameDepth                                       int
	isFailure, isPassLine, listsDefaults, isFrontEnd bool
	// A target that is named before these offsets is only a test platform, or a comparison.
	testedUntil, comparedUntil int
}

const (
	topFrameCount = 5
	// maxTokenLength limits the search for the start and end of a path or a triple.
	maxTokenLength = 160
)

// setFlags sets the line's flags from all matches in advance, because an assertion prints its file before the word
// "Assertion".
func (l *lineContext) setFlags(matches []match) {
	for _, m := range matches {
		switch m.Value.indicator {
		case Failure, SelectionFailure:
			l.isFailure = true
		case CrashLog:
			l.isFailure = l.isFailure || strings.HasPrefix(l.text[m.Start:], "internal")
		case FrontEndCrash:
			l.isFrontEnd = true
		case passIndicator:
			l.isPassLine = true
		case OptimizerCrash:
			// Backends add passes to the optimizer. A name with brackets is a whole pipeline.
			l.isPassLine = l.isPassLine || l.text[m.End-1] == '"' && !strings.Contains(l.text, "(")
		case defaultsIndicator:
			l.listsDefaults = true
		default:
		}
	}
}

// resolveIndicator returns the indicator that m gives on this line, or "".
func (l *lineContext) resolveIndicator(m match) Indicator {
	indicator, inDump := m.Value.indicator, l.isFailure || l.frameDepth > 0
	switch {
	case indicator == frontEndDirectory && inDump:
		return FrontEndCrash
	case indicator == frontEndDirectory:
		return FrontEnd
	case indicator == optimizerDirectory && inDump:
		return OptimizerCrash
	case indicator == optimizerDirectory:
		return Optimizer
	case indicator == SharedFile && !l.isFailure:
		return ""
	case l.frameDepth > 0 && indicator != FrontEndCrash && indicator != OptimizerCrash && indicator != BackendCrash:
		return "" // Every stack trace contains "clang", "abort" and "backend".
	case indicator == testedIndicator:
		l.testedUntil = m.End + 100
	case indicator == comparisonIndicator:
		l.comparedUntil = m.End + 16
	}
	return indicator
}

// classifyTitleMatch returns the source and text of a match in the title. The source is empty if the match is not a hint.
func (l *lineContext) classifyTitleMatch(m match, isInTag bool) (Source, string) {
	word, source := l.text[m.Start:m.End], m.Value.source
	triple := l.findTriple(m)
	switch {
	case source == Triple && triple == "":
		return "", ""
	case m.Start < l.comparedUntil:
		return Compared, word
	case triple != "" && m.Value.target.Host:
		// Fuzzers' titles end in "on x86_64-linux-gnu", whatever is at fault.
		return Host, triple
	case source == Mnemonic || source == Register:
		return TitleMnemonic, word
	case isInTag && source != Term && (source != Ambiguous || l.isWholeWord(m)):
		return TitleTag, word
	case source == Name || source == Triple || source == Symbol && !isMacro(word) && word[0] < 'a' ||
		source == Ambiguous && isProperName(word):
		return TitleName, word
	case source == Ambiguous:
		return l.classifyAmbiguousMatch(m)
	}
	return TitleTerm, word
}

// classifyBodyMatch returns the source and text of a match in a message's body. The source is empty if the match is not a hint.
func (l *lineContext) classifyBodyMatch(m match) (Source, string) {
	word, source := l.text[m.Start:m.End], m.Value.source
	triple, host := l.findTriple(m), m.Value.target.Host
	switch {
	case l.isInLink(m):
		return "", ""
	case l.frameDepth > 0 || l.isPassLine:
		return l.classifyDumpMatch(m)
	case source == Ambiguous && !isProperName(word) && triple == "" && l.findOption(m) == "":
		return l.classifyAmbiguousMatch(m)
	case m.Start < l.testedUntil:
		return TestedOn, word
	case m.Start < l.comparedUntil:
		return Compared, word
	case l.listsDefaults && host || triple != "" && isMacOSTriple(triple):
		return Host, cmp.Or(triple, word)
	case l.listsDefaults && source != Name && source != Triple && source != Ambiguous && source != CPU:
		return "", "" // The driver lists hundreds of default features.
	case source != Mnemonic && source != Register && l.findOption(m) != "":
		return Option, l.findOption(m)
	case triple != "" && host:
		return Host, triple
	case triple != "":
		return Triple, triple
	case source == Triple:
		return "", ""
	case source == Symbol && isMacro(word):
		return Term, word
	case l.isFailure && (source == Symbol || source == Intrinsic):
		return CrashSite, word
	case source == Name || source == Ambiguous:
		if l.isFenced {
			return NameInCode, word
		}
		return Name, word
	}
	return source, word
}

// classifyDumpMatch returns the source and text of a match in a stack frame, or in the line that names the running pass.
func (l *lineContext) classifyDumpMatch(m match) (Source, string) {
	word, source := l.text[m.Start:m.End], m.Value.source
	if l.isPassLine {
		pass := parsePassName(l.text)
		switch {
		case !strings.Contains(pass, word) || source == Mnemonic || source == Triple:
			return "", "" // The match is in the function's or the module's name.
		case strings.Contains(pass, "Instruction Selection") || strings.Contains(pass, "Assembly Printer"):
			// These passes carry a target's name, but are mostly shared code.
			return Selector, pass
		}
		return Pass, pass
	}
	switch {
	case source != Symbol || l.isFrontEnd:
		return "", ""
	case l.frameDepth <= topFrameCount && !strings.Contains(l.text, "runOnMachineFunction"):
		return TopFrame, word
	}
	return Frame, word
}

// parsePassName returns X from "2. Running pass 'X' on function '@f'".
func parsePassName(text string) string {
	text = text[:min(len(text), maxTokenLength)]
	pass := text[strings.IndexAny(text, `'"`)+1:]
	return pass[:strings.IndexAny(pass+"'", `'"`)]
}

func (l *lineContext) classifyPath(role fileRole) Source {
	switch {
	case role == testCode:
		return TestPath
	case l.changeLogFile != "":
		return ChangeLog
	case l.isFailure:
		return CrashSite
	case l.frameDepth > topFrameCount:
		return Frame
	case l.frameDepth > 0:
		return TopFrame
	}
	return SourcePath
}

// classifyAmbiguousMatch accepts a common word only if it equals the target's ID and is used as a name. Outside a tag, "Intel" and
// "AMD" usually mean a CPU, and "SI" a machine mode.
func (l *lineContext) classifyAmbiguousMatch(m match) (Source, string) {
	word := l.text[m.Start:m.End]
	isUsedAsName := word[0] < 'a' || slices.ContainsFunc([]string{" on ", " for ", "-bit ", "/"}, func(prefix string) bool {
		return strings.HasSuffix(l.text[:m.Start], prefix)
	})
	if isUsedAsName && !l.isFenced && l.isWholeWord(m) && strings.EqualFold(word, m.Value.target.ID) {
		return Ambiguous, word
	}
	return "", ""
}

func (l *lineContext) isWholeWord(m match) bool {
	before := l.text[:m.Start] // Excludes file extensions, as in "configure.ac".
	return !strings.HasSuffix(before, "_") && !strings.HasSuffix(before, ".") && !strings.HasPrefix(l.text[m.End:], "_")
}

// isMacro distinguishes a macro such as CONFIG_X86_64, which any build log may show, from a backend's class or DAG
// node.
func isMacro(word string) bool { return strings.Contains(word, "_") && word == strings.ToUpper(word) }

// isProperName reports whether word has the capitalization that is used only for the architecture.
func isProperName(word string) bool {
	return word == "ARM" || word == "Arm" || word == "Thumb" || word == "POWER"
}

// findToken returns the bounds of the path, triple or name around a match.
func (l *lineContext) findToken(m match) (start, end int) {
	isTokenByte := func(b byte) bool {
		return (b|0x20)-'a' < 26 || b-'0' < 10 || strings.IndexByte("/._-+~", b) >= 0
	}
	for start = m.Start; start > max(0, m.Start-maxTokenLength) && isTokenByte(l.text[start-1]); {
		start--
	}
	for end = m.End; end < min(len(l.text), m.End+maxTokenLength) && isTokenByte(l.text[end]); {
		end++
	}
	for end > m.End && l.text[end-1] == '.' {
		end--
	}
	return start, end
}

// isInLink reports whether a match is part of a URL, a mail address or encoded data.
func (l *lineContext) isInLink(m match) bool {
	start, end := l.findToken(m)
	domain := start > 1 && l.text[start-1] == '@' && l.text[start-2] >= 'a'
	return domain || strings.HasPrefix(l.text[start:], "//") ||
		strings.HasPrefix(l.text[end:], "@") || end-start > maxTokenLength && l.frameDepth == 0
}

// findTriple returns the triple that starts at a match, or "".
func (l *lineContext) findTriple(m match) string {
	if !strings.HasPrefix(l.text[m.End:], "-") && !strings.HasPrefix(l.text[m.End:], ".") {
		return ""
	}
	_, end := l.findToken(m)
	_, rest, found := strings.Cut(l.text[m.End:end], "-")
	startsRest := func(part string) bool { return strings.HasPrefix(rest, part) }
	if found && (rest == "" || slices.ContainsFunc(listTriplePrefixes(), startsRest)) {
		return l.text[m.Start:end]
	}
	return ""
}

// listTriplePrefixes returns the prefixes of the vendor and system components of triples.
func listTriplePrefixes() []string {
	return []string{
		"-", "unknown", "linux", "pc-", "none", "elf", "eabi", "apple", "amd-", "nvidia", "ibm", "w64", "wasi",
		"redhat", "suse", "alpine", "sun", "windows", "darwin", "freebsd", "netbsd", "openbsd", "mingw",
		"vulkan", "mesa", "unk", "fuchsia", "emscripten", "sie", "scei",
	}
}

// isMacOSTriple reports whether triple is a macOS triple, which usually describes the reporter's host.
func isMacOSTriple(triple string) bool {
	return strings.Contains(triple, "-apple-darwin") || strings.Contains(triple, "-apple-macos")
}

// findOption returns the target or CPU option that contains m, with its value, or "".
func (l *lineContext) findOption(m match) string {
	start, end := l.findToken(m)
	before := l.text[max(0, start-maxTokenLength):start]
	flag := strings.TrimRight(before, `= "'`)
	if strings.HasSuffix(before, ",") {
		flag = before[:max(0, strings.LastIndexByte(before, '='))]
	}
	dash := strings.LastIndexAny(flag, " \t`\"'(") + 1
	switch strings.TrimLeft(flag[dash:], "-") {
	case "mtriple", "triple", "target", "march", "mcpu", "mattr", "mtune", "arch",
		"offload-arch", "cuda-gpu-arch", "target-cpu", "target-feature":
		if flag[dash] == '-' {
			return l.text[start-len(before)+dash : end]
		}
	}
	return ""
}

// isFrame recognises "#3 0x…" from LLVM and gdb, "3  clang  0x…" without symbols,
// "lib.so(_Z…)[0x…]" from glibc, and "0x… name" from GCC.
func isFrame(text string) bool {
	if strings.HasSuffix(text, "]\n") && strings.Contains(text, ")[0x") {
		return true
	}
	if text == "" || text[0] != '#' && text[0]-'0' >= 10 {
		return false
	}
	if strings.HasPrefix(text, "0x") {
		address, _, _ := strings.Cut(text, " ")
		return !strings.HasSuffix(address, ":") // "0x…:" is a SelectionDAG node.
	}
	rest := strings.TrimLeft(text, "#0123456789")
	return len(rest) < len(text) && strings.HasPrefix(rest, " ") && strings.Contains(rest[:min(len(rest), 64)], " 0x")
}

// parseChangeLogEntry returns the file of a line such as "* config/arm/arm.cc (f): Fix.", or "".
func parseChangeLogEntry(text string) string {
	rest, found := strings.CutPrefix(text, "* ")
	if end := strings.IndexAny(rest, " :,(\n"); found && end > 0 && isFileName(rest[:end]) {
		return rest[:end]
	}
	return ""
}
