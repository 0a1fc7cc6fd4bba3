package extract

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/crash"
)

// messageReader collects the sources, commands, logs and prose of one message.
type messageReader struct {
	// foreignLanguage is the tag of a test in a language that we do not compile.
	foreignLanguage string
	messageIndex    int
	// hasInvalidText is true if the message's text is not valid in its encoding.
	hasInvalidText bool
	byThirdParty   bool
	// firstSkippedSource names the first source past maxSources.
	firstSkippedSource string
	sources            []repro.Source
	session            shellSession
	crashes            []crash.Crash
	scans              []repro.Scan
	// prose holds the lines outside fences that are not code, with "" between paragraphs.
	prose []string
	// logs holds the lines that tools printed.
	logs []string
	// captioned holds the short blocks that may be a program's output.
	captioned []captionedOutput
	// caption is the last line of prose, which often names the block under it.
	caption string
}

type captionedOutput struct{ caption, output string }

func (r *messageReader) hasSource() bool { return len(r.sources) > 0 }

func (r *messageReader) readText(content string) {
	if content == "" {
		return
	}
	r.readCrashes(content)
	for _, segment := range splitSegments(content) {
		if segment.fenced {
			r.readBlock(segment)
		} else {
			r.readLines(stripQuoteMarkers(segment.lines), false)
		}
	}
}

// Every crash log contains one of crashMarkers, none of which has a metacharacter.
var (
	crashMarkers = []string{"Stack dump", "LLVM ERROR", "in backend", "compiler error", "internal error", "Assertion ", "UNREACHABLE ",
		"Cannot select", "ICE in", "ICE: ", "Running pass", "parser token", "Bad machine code", "llvm::", "clang::"}
	crashMarkerPattern = text.NewPattern(strings.Join(crashMarkers, "|"))
)

func (r *messageReader) readCrashes(content string) (found bool) {
	for line := range crashMarkerPattern.IterateCandidateLines(content) {
		if text.ContainsAny(line, crashMarkers...) {
			crashes := crash.Parse(content)
			r.crashes = append(r.crashes, crashes...)
			return len(crashes) > 0
		}
	}
	return false
}

func (r *messageReader) readAttachment(attachment ingest.Attachment) {
	// GitHub rejects most extensions, so reporters append ".txt".
	name := strings.TrimSuffix(attachment.Name, ".txt")
	language := repro.DetectLanguage(name)
	if language == "" {
		const sampleSize = 16 << 10
		sample := text.Normalize(attachment.Content[:min(len(attachment.Content), sampleSize)])
		name, language = "", detectLanguage(strings.Split(sample, "\n"), "")
	}
	if language == "" {
		// Of logs and configurations, only a crash's log and clang's crash script matter.
		log := text.Normalize(attachment.Content)
		if r.readCrashes(log) || text.ContainsAny(log, `"-cc1"`, "llc ") {
			r.readLines(strings.Split(log, "\n"), true)
		}
		return
	}
	name = r.addSource(name, language, attachment.Content)
	if name != "" && attachment.Command != "" {
		r.session.addSourceCalls(command.Split(attachment.Command), repro.FromTranscript, name)
	}
}

func (r *messageReader) readBlock(block segment) {
	lines := stripLineNumbers(block.lines)
	// Code is often followed by the compiler's output in the same block.
	end := slices.IndexFunc(lines, func(line string) bool {
		line = strings.TrimSpace(line)
		_, isCommand := parseShellLine(line, true)
		return isCommand || isLogLine(line)
	})
	if end < 0 {
		end = len(lines)
	}
	tagged := lookupFenceLanguage(block.tag)
	language := detectLanguage(lines[:end], tagged)
	if language == repro.Assembly && r.session.expectsListing() && r.hasSource() && r.hasOutputCaption() {
		language = ""
	}
	if language != "" {
		if language == repro.Foreign && isForeignCompiledLanguage(block.tag) {
			r.foreignLanguage = strings.ToLower(block.tag)
		}
		name := block.tag
		if repro.DetectLanguage(name) == "" {
			name = findFileName(r.caption, lines[0])
		}
		r.addInlineSource(name, language, strings.Join(stripIRHeading(lines[:end], language), "\n"))
		lines = lines[end:]
	} else if output := formatProgramOutput(lines); end == len(lines) && output != "" {
		r.captioned = append(r.captioned, captionedOutput{r.caption, output})
		if !r.session.expectsListing() || classifyCaption(r.caption) != repro.Good {
			r.session.recordOutput(lines)
		}
	}
	r.readLines(lines, true)
	r.caption = ""
}

func (r *messageReader) readLines(lines []string, fenced bool) {
	for i := 0; i < len(lines); {
		line := strings.TrimSpace(lines[i])
		if strings.Contains(line, "Program arguments: ") {
			line, i = joinDumpArguments(lines, i)
			_, arguments, _ := strings.Cut(line, "Program arguments: ")
			r.session.addSourceCalls(command.SplitUnquoted(arguments), repro.FromStackDump, "")
			r.logs = append(r.logs, line)
		} else if content, ok := parseShellLine(line, fenced); ok {
			i = r.readCommand(content, lines, i, fenced)
		} else {
			i = r.readCodeOrText(lines, i, fenced)
		}
	}
}

func (r *messageReader) readCodeOrText(lines []string, i int, fenced bool) (next int) {
	end, hasFunction := scanCode(lines, i)
	if hasFunction {
		code := lines[i:end]
		r.addInlineSource(findFileName(r.caption, code[0]), detectLanguage(code, repro.C), strings.Join(code, "\n"))
		r.prose, r.caption = append(r.prose, ""), ""
		return end
	}
	end = max(end, i+1)
	for _, line := range lines[i:end] {
		line = strings.TrimSpace(line)
		if fenced || isLogLine(line) {
			r.logs = append(r.logs, line)
			continue
		}
		r.prose = append(r.prose, line)
		if line != "" {
			r.caption = line
			r.readInlineCommands(line)
		}
	}
	return end
}

// addInlineSource adds code from a message's text, unless decoding that text corrupted it. It returns what addSource does.
func (r *messageReader) addInlineSource(name string, language repro.Language, code string) string {
	if r.hasInvalidText && strings.ContainsRune(code, utf8.RuneError) {
		return ""
	}
	return r.addSource(name, language, dedent(repairCode(code, language)))
}

// zeroWidthSpaceRemover removes what the import of LLVM's Bugzilla put after each "@" and "#", to prevent mentions.
var zeroWidthSpaceRemover = strings.NewReplacer("@&#8203;", "@", "#&#8203;", "#", "@\u200b", "@", "#\u200b", "#")

var arrowPattern = lazyregexp.New(`(?m)^([^"/\n]*(?:"[^"\n]*"[^"/\n]*)*[;{}][ \t]+)(<-+|<=+|←) `)

// repairCode removes the marks that a tracker added to code, and turns a note such as "f(); <-- wrong" into a comment.
func repairCode(code string, language repro.Language) string {
	code = zeroWidthSpaceRemover.Replace(code)
	if language.IsCLike() && text.ContainsAny(code, " <-", " <=", "←") {
		code = arrowPattern().ReplaceAllString(code, "$1// $2 ")
	}
	return code
}

// addSource adds content byte for byte, and returns the source's name, or "" if it was not added.
func (r *messageReader) addSource(name string, language repro.Language, content string) string {
	if language == "" {
		return ""
	}
	if len(r.sources) == maxSources {
		r.firstSkippedSource = cmp.Or(r.firstSkippedSource, name, "code block")
		return ""
	}
	source := repro.Source{Language: language, Message: r.messageIndex, Product: r.isCompilerOutput(language),
		Named: isSafeFileName(name) && isCompatibleLanguage(repro.DetectLanguage(name), language)}
	source.ByThirdParty = r.byThirdParty
	source.Name, source.Content = name, content
	if source.Named {
		source.Language = repro.DetectLanguage(name)
	} else {
		source.Name = generateFileName(r.messageIndex, len(r.sources), language)
	}
	r.sources = append(r.sources, source)
	if source.Named {
		if r.session.files == nil {
			r.session.files = map[string]string{}
		}
		r.session.files[source.Name] = content
	}
	r.readDirectives(source)
	return source.Name
}

// stripIRHeading removes a file name or other text above IR, where it would be a syntax error.
func stripIRHeading(lines []string, language repro.Language) []string {
	if language != repro.IR {
		return lines
	}
	return lines[max(0, slices.IndexFunc(lines, func(line string) bool {
		line = strings.TrimSpace(line)
		return line != "" && isIRTopLevel(line)
	})):]
}

var outputWords = text.NewSet("output", "outputs", "produces", "produced", "generates", "generated", "emits", "becomes",
	"into", "after", "result", "resulting", "gives", "prints", "shows", "get")

// isCompilerOutput reports whether the caption presents a block as the compiler's output for an earlier block.
func (r *messageReader) isCompilerOutput(language repro.Language) bool {
	return (language == repro.IR || language == repro.MIR || language == repro.MLIR) &&
		slices.ContainsFunc(r.sources, func(s repro.Source) bool { return s.Language == language }) && r.hasOutputCaption()
}

func (r *messageReader) hasOutputCaption() bool {
	words := splitWords(strings.ToLower(r.caption[strings.LastIndex(r.caption, ". ")+1:]))
	return slices.ContainsFunc(words, func(word string) bool { return outputWords[word] })
}

// formatProgramOutput returns a block's text if it is short enough to be what a test program printed.
func formatProgramOutput(lines []string) string {
	const maxLines = 40
	if len(lines) > maxLines {
		return ""
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

// dedent removes the indentation of a block, because MIR is indentation-sensitive.
func dedent(code string) string {
	lines := strings.Split(strings.TrimRight(strings.TrimLeft(code, "\n"), " \t\n"), "\n")
	indentation := lines[0][:len(lines[0])-len(strings.TrimLeft(lines[0], " \t"))]
	for i := range lines {
		lines[i] = strings.TrimPrefix(lines[i], indentation)
	}
	return strings.Join(lines, "\n") + "\n"
}
