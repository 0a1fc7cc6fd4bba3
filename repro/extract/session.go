package extract

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/crash"
)

// maxScripts bounds the work on a pasted build log.
const maxScripts = 64

// shellSession tracks a shell transcript, to determine which commands consume the output of which.
type shellSession struct {
	// scripts has one entry for each command, holding it and those that it depends on.
	scripts []repro.Script
	// consumed marks the scripts that a later one continues.
	consumed map[int]bool
	// pendingScript is the 1-based index of the script whose output comes next, or 0.
	pendingScript     int
	expectsExitStatus bool
	foreignTool       string
	// files has the current content of each named source.
	files map[string]string
	// isPartial is true if the transcript has a command that cannot be replayed, and that may show or affect the symptom.
	isPartial bool
}

func (s *shellSession) listFinalScripts() []repro.Script {
	var scripts []repro.Script
	for i, script := range s.scripts {
		if !s.consumed[i] || script.Mark == repro.Bad {
			scripts = append(scripts, script)
		}
	}
	return scripts
}

// addSourceCalls adds calls whose position in the report associates them with source.
func (s *shellSession) addSourceCalls(calls []command.Call, origin repro.Origin, source string) {
	first, mark := len(s.scripts), repro.Unmarked
	if origin == repro.FromStackDump {
		mark = repro.Bad
	}
	s.addCalls(calls, origin, mark)
	for i := first; i < len(s.scripts); i++ {
		s.scripts[i].Source = source
	}
	if origin != repro.FromTranscript {
		s.pendingScript = 0
	}
}

func (s *shellSession) addCalls(calls []command.Call, origin repro.Origin, mark repro.Mark) {
	// piped is the index of the script that feeds the pipeline, and filters lists the unsupported commands since.
	piped, filters := -1, []string(nil)
	for _, call := range calls {
		if slices.Contains(call.Words, "$?") {
			s.expectsExitStatus = true
			continue
		}
		if !call.Piped {
			piped, filters = -1, nil
		}
		s.pendingScript, s.expectsExitStatus = piped+1, false
		parsed, isSupported := command.Parse(call)
		switch {
		case isVersionQuery(call):
		case isSupported && parsed.Tool == "FileCheck":
			s.addChecks(parsed, call, piped, filters)
		case isSupported && len(s.scripts) < maxScripts:
			parsed.Dropped = append(parsed.Dropped, filters...)
			piped, filters = s.addCommand(parsed, piped, origin, mark), nil
		case isProgramRun(call.Words[0]):
			s.addRun(call, mark)
		default:
			if piped >= 0 {
				filters = append(filters, "| "+strings.Join(call.Words, " "))
			}
			s.addUnsupportedCall(call, origin)
		}
	}
}

func isVersionQuery(call command.Call) bool {
	return len(call.Words) == 2 && slices.Contains([]string{"--version", "-version", "-v", "-V", "--help"}, call.Words[1])
}

// addChecks attaches a FileCheck command to the script whose stream it reads, through a pipe or a file.
func (s *shellSession) addChecks(checks repro.Command, call command.Call, piped int, filters []string) {
	if len(filters) > 0 {
		return // The CHECK lines describe the output of a filter that is not run.
	}
	if piped >= 0 {
		s.scripts[piped].Checks = &checks
		return
	}
	input := path.Base(cmp.Or(call.Stdin, findInputFileFlag(call.Words)))
	checks.Dropped = nil
	for i, script := range slices.Backward(s.scripts) {
		last := script.Commands[len(script.Commands)-1]
		if last.Stderr != input && last.Output != input {
			continue
		}
		checks.Inputs = []string{input}
		if script.Checks == nil {
			s.scripts[i].Checks = &checks
		} else if len(s.scripts) < maxScripts {
			script.Checks = &checks
			s.scripts = append(s.scripts, script)
		}
		return
	}
}

func findInputFileFlag(words []string) string {
	if i := slices.IndexFunc(words, func(word string) bool { return strings.TrimLeft(word, "-") == "input-file" }); i >= 0 {
		return words[min(i+1, len(words)-1)]
	}
	return command.FindFlagValue(words, "input-file")
}

// inertCommands neither change a file nor show a symptom.
var inertCommands = text.NewSet("cat", "cd", "ls", "pwd", "echo", "printf", "uname", "which", "git", "export", "lsb_release", "lscpu",
	"head", "tail", "grep", "egrep", "less", "mkdir", "rm", "c++filt")

func (s *shellSession) addUnsupportedCall(call command.Call, origin repro.Origin) {
	if name, ok := command.RecognizeUnsupportedTool(call.Words[0]); ok && (s.foreignTool == "" || origin == repro.FromStackDump) {
		s.foreignTool = name
	}
	if origin == repro.FromTranscript && !inertCommands[call.Words[0]] && !s.applySubstitution(call) {
		s.isPartial = true
	}
}

// applySubstitution applies "sed -i s/OLD/NEW/ FILE" to a source, if OLD and NEW are literal text.
func (s *shellSession) applySubstitution(call command.Call) bool {
	if len(call.Words) != 4 || call.Words[0] != "sed" || call.Words[1] != "-i" {
		return false
	}
	parts, name := strings.Split(call.Words[2], "/"), path.Base(call.Words[3])
	content, isKnown := s.files[name]
	if !isKnown || len(parts) != 4 || parts[0] != "s" || parts[1] == "" || strings.ContainsAny(parts[1]+parts[2], `\.*[^$&`) {
		return false
	}
	count, isSupported := map[string]int{"": 1, "g": -1}[parts[3]]
	var edited strings.Builder
	for line := range strings.Lines(content) {
		edited.WriteString(strings.Replace(line, parts[1], parts[2], count))
	}
	s.files[name] = edited.String()
	return isSupported
}

func (s *shellSession) addCommand(parsed repro.Command, piped int, origin repro.Origin, mark repro.Mark) int {
	if len(parsed.Flags)+len(parsed.Inputs) == 0 && piped < 0 && origin == repro.FromTranscript && command.IsDriver(parsed.Tool) {
		return -1
	}
	script := repro.Script{Origin: origin, Mark: mark, Executes: parsed.Tool == "lli"}
	parsed.Piped = piped >= 0
	producers := []int{piped}
	for _, input := range parsed.Inputs {
		producer := s.findProducer(input)
		if content, isKnown := s.files[input]; isKnown && producer < 0 {
			script.Files = append(script.Files, repro.File{Name: input, Content: content})
		}
		producers = append(producers, producer)
	}
	for _, i := range producers {
		const maxChainLength = 8
		if i >= 0 && len(script.Commands)+len(s.scripts[i].Commands) < maxChainLength {
			script.Commands = append(script.Commands, s.scripts[i].Commands...)
			script.Files = append(script.Files, s.scripts[i].Files...)
			if s.consumed == nil {
				s.consumed = map[int]bool{}
			}
			s.consumed[i] = true
		}
	}
	script.Commands = append(script.Commands, parsed)
	s.scripts = append(s.scripts, script)
	s.pendingScript = len(s.scripts)
	return len(s.scripts) - 1
}

// findProducer finds the latest script that wrote a file, or returns -1.
func (s *shellSession) findProducer(file string) int {
	for i, script := range slices.Backward(s.scripts) {
		if command.ResolveOutputName(script.Commands[len(script.Commands)-1]) == file {
			return i
		}
	}
	return -1
}

func (s *shellSession) addRun(call command.Call, mark repro.Mark) {
	if len(s.scripts) == 0 {
		return
	}
	built := len(s.scripts) - 1
	for wordIndex, word := range call.Words {
		if i := s.findProducer(path.Base(word)); i >= 0 {
			built = i
			s.scripts[i].ProgramArgs = call.Words[wordIndex+1:]
			break
		}
	}
	s.scripts[built].Executes = true
	s.scripts[built].SimulatorCPU = findSimulatorCPU(call)
	if mark != repro.Unmarked {
		s.scripts[built].Mark = mark
	}
	s.pendingScript = built + 1
}

func findSimulatorCPU(call command.Call) string {
	if i := slices.Index(call.Words, "-cpu"); i > 0 && i+1 < len(call.Words) {
		return call.Words[i+1]
	}
	return command.FindFlagValue(call.Environment, "QEMU_CPU")
}

// expectsListing reports whether the next output is that of a tool which prints assembly, or a part of an object file.
func (s *shellSession) expectsListing() bool {
	if s.pendingScript == 0 {
		return false
	}
	script := s.scripts[s.pendingScript-1]
	return script.Printed == "" && !command.IsCompiler(script.Commands[len(script.Commands)-1].Tool)
}

// recordOutput records lines as the output of the last command.
func (s *shellSession) recordOutput(lines []string) {
	output := formatProgramOutput(lines)
	if s.pendingScript == 0 || len(lines) == 0 {
		return
	}
	script := &s.scripts[s.pendingScript-1]
	switch {
	case s.expectsExitStatus:
		const timeoutStatus = 124
		status, _ := parseLeadingNumber(strings.TrimSpace(output[strings.LastIndex(output, "\n")+1:]))
		script.Behaviour.Dies = script.Behaviour.Dies || status != 0
		if status < timeoutStatus {
			script.Behaviour.Status = status
		}
	case !script.Executes:
		content := strings.Join(lines, "\n")
		script.Printed = cmp.Or(script.Printed, strings.TrimSpace(content))
		if len(crash.Parse(content)) > 0 || strings.Contains(content, "error:") || showsAbnormalExit(content) {
			script.Mark = repro.Bad
		}
	case script.Behaviour != (repro.StatedBehaviour{}):
	case showsAbnormalExit(output):
		script.Behaviour.Dies = true
	default:
		script.Behaviour.Output, script.Mark = stripAnnotation(output, script.Mark)
	}
}

func showsAbnormalExit(output string) bool {
	return text.ContainsAny(output, "Segmentation fault", "Aborted", "core dumped", "Illegal instruction",
		"Floating point exception", "Bus error", "Killed", "^C", "uncaught target signal", "SIGSEGV", "SIGABRT")
}

// stripAnnotation removes a reporter's annotation from output, as in "7 <- wrong".
func stripAnnotation(output string, mark repro.Mark) (string, repro.Mark) {
	for _, separator := range []string{" <-", " ←", " //", " #", " ("} {
		if offset := strings.LastIndex(output, separator); offset >= 0 && classifyMark(output[offset:]) != repro.Unmarked {
			if text.ContainsAny(output[offset:], "expected ", "should ") {
				return strings.TrimSpace(output[:offset]), repro.Bad
			}
			return strings.TrimSpace(output[:offset]), classifyMark(output[offset:])
		}
	}
	return output, mark
}
