package lit

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
)

// runBuiltin emulates a utility on the session's files. isBuiltin is false if words name another program.
func (s *session) runBuiltin(words []string, stdin string) (exit repro.Exit, isBuiltin bool, err error) {
	name, arguments := words[0], words[1:]
	operands := slices.DeleteFunc(slices.Clone(arguments), func(word string) bool { return len(word) > 1 && word[0] == '-' })
	hasFlags := len(operands) != len(arguments)
	switch {
	case name == "true", name == ":":
	case name == "echo" && !hasFlags:
		exit.Stdout = strings.Join(arguments, " ") + "\n"
	case name == "cat" && !hasFlags:
		exit.Stdout, err = s.concatenateFiles(operands, stdin)
	case name == "count" && len(arguments) == 1:
		if lineCount := strings.Count(stdin, "\n"); strconv.Itoa(lineCount) != arguments[0] {
			exit = repro.Exit{Status: 1, Stderr: fmt.Sprintf("Expected %s lines, got %d.", arguments[0], lineCount)}
		}
	case name == "rm":
		s.removeFiles(operands)
	case name == "mkdir" && len(operands) == 1:
		err = s.writeFile(path.Join(operands[0], directoryMarker), "")
	case (name == "diff" || name == "cmp") && !hasFlags && len(operands) == 2:
		exit, err = s.compareFiles(operands, stdin)
	case name == "split-file" && !hasFlags && len(operands) == 2:
		err = s.splitFile(operands[0], operands[1])
	case name == "sed":
		exit.Stdout, err = s.runSed(arguments, stdin)
	case name == "grep":
		exit, err = s.runGrep(arguments, stdin)
	default:
		return exit, false, nil
	}
	return exit, true, err
}

func (s *session) removeFiles(names []string) {
	for _, name := range names {
		name = path.Clean(name)
		maps.DeleteFunc(s.files, func(other, _ string) bool { return other == name || strings.HasPrefix(other, name+"/") })
	}
}

// concatenateFiles returns the content of the named files, or stdin if there are none.
func (s *session) concatenateFiles(names []string, stdin string) (string, error) {
	if len(names) == 0 {
		return stdin, nil
	}
	var all strings.Builder
	for _, name := range names {
		content, isFound := s.files[path.Clean(name)]
		switch {
		case name == "-":
			content = stdin
		case !isFound && name != nullDevice:
			return "", newRefusal("the missing file " + name)
		}
		if all.Len()+len(content) > maxFileBytes {
			return "", errTooLarge
		}
		all.WriteString(content)
	}
	return all.String(), nil
}

func (s *session) compareFiles(names []string, stdin string) (repro.Exit, error) {
	first, err := s.concatenateFiles(names[:1], stdin)
	if err != nil {
		return repro.Exit{}, err
	}
	second, err := s.concatenateFiles(names[1:], stdin)
	if first != second {
		return repro.Exit{Status: 1, Stderr: names[0] + " and " + names[1] + " differ"}, err
	}
	return repro.Exit{}, err
}

var separatorPattern = lazyregexp.New(`(?m)^(?:.|//)--- (.*)\n`)

func (s *session) splitFile(name, directory string) error {
	const maxPartCount = 256
	content, err := s.concatenateFiles([]string{name}, "")
	if err != nil {
		return err
	}
	separators := separatorPattern().FindAllStringSubmatchIndex(content, -1)
	if len(separators) > maxPartCount {
		return errTooLarge
	}
	for index, separator := range separators {
		end := len(content)
		if index+1 < len(separators) {
			end = separators[index+1][0]
		}
		partName := strings.TrimSpace(content[separator[2]:separator[3]])
		if err := s.writeFile(path.Join(directory, partName), content[separator[1]:end]); err != nil {
			return err
		}
	}
	return nil
}

// compileBasicPattern compiles a POSIX basic regular expression that has no backslash.
func compileBasicPattern(pattern string) (*regexp.Regexp, error) {
	escaper := strings.NewReplacer("+", `\+`, "?", `\?`, "(", `\(`, ")", `\)`, "{", `\{`, "}", `\}`, "|", `\|`)
	compiled, err := regexp.Compile(escaper.Replace(pattern))
	if err != nil || pattern == "" || strings.Contains(pattern, `\`) {
		return nil, newRefusal("the regular expression " + pattern)
	}
	compiled.Longest()
	return compiled, nil
}

// runSed supports the command "s" with a literal replacement.
func (s *session) runSed(arguments []string, stdin string) (string, error) {
	var scripts, names []string
	for index := 0; index < len(arguments); index++ {
		if arguments[index] == "-e" && index+1 < len(arguments) {
			index++
			scripts = append(scripts, arguments[index])
		} else {
			names = append(names, arguments[index])
		}
	}
	if len(scripts) == 0 && len(names) > 0 {
		scripts, names = names[:1], names[1:]
	}
	content, err := s.concatenateFiles(names, stdin)
	for _, script := range scripts {
		if err == nil {
			content, err = applySubstitution(script, content)
		}
	}
	return content, err
}

func applySubstitution(script, content string) (string, error) {
	const maxReplacementBytes = 256
	var fields []string
	if len(script) > 1 {
		fields = strings.Split(script, script[1:2])
	}
	if len(fields) != 4 || fields[0] != "s" || strings.ContainsAny(fields[2], `\&`) || len(fields[2]) > maxReplacementBytes ||
		fields[3] != "" && fields[3] != "g" {
		return "", newRefusal("sed " + script)
	}
	pattern, err := compileBasicPattern(fields[1])
	if err != nil {
		return "", err
	}
	matchLimit := 1
	if fields[3] == "g" {
		matchLimit = -1
	}
	var result strings.Builder
	for line := range strings.Lines(content) {
		offset := 0
		for _, match := range pattern.FindAllStringIndex(strings.TrimSuffix(line, "\n"), matchLimit) {
			if result.Len() > maxFileBytes {
				return "", errTooLarge
			}
			result.WriteString(line[offset:match[0]] + fields[2])
			offset = match[1]
		}
		result.WriteString(line[offset:])
	}
	return result.String(), nil
}

// runGrep supports no option but -v.
func (s *session) runGrep(arguments []string, stdin string) (repro.Exit, error) {
	isInverted := len(arguments) > 0 && arguments[0] == "-v"
	if isInverted {
		arguments = arguments[1:]
	}
	if len(arguments) == 0 || len(arguments) > 2 || strings.HasPrefix(arguments[0], "-") {
		return repro.Exit{}, newRefusal("grep " + strings.Join(arguments, " "))
	}
	pattern, err := compileBasicPattern(arguments[0])
	if err != nil {
		return repro.Exit{}, err
	}
	content, err := s.concatenateFiles(arguments[1:], stdin)
	var selected strings.Builder
	for line := range strings.Lines(content) {
		if line = strings.TrimSuffix(line, "\n"); pattern.MatchString(line) != isInverted {
			selected.WriteString(line + "\n")
		}
	}
	if selected.Len() == 0 {
		return repro.Exit{Status: 1, Stderr: "no line matches " + arguments[0]}, err
	}
	return repro.Exit{Stdout: selected.String()}, err
}
