package plan

import (
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro/llvmir"
)

var (
	numberedDefinitionPattern = lazyregexp.New(`(?m)^[ \t]*(?:%(\d+) = |(\d+):)`)
	numberedUsePattern        = lazyregexp.New(`(?m)"[^"\n]*"|%\d+\b|^[ \t]*\d+:`)
)

// nameNumberedValues gives a name to each numbered value and block of module. Releases before 18 reject gaps in the numbering,
// which are common in IR that was reduced by hand.
func nameNumberedValues(module string) string {
	var renamed strings.Builder
	offset := 0
	for _, definition := range llvmir.FindDefinitions(module) {
		renamed.WriteString(module[offset:definition.Span.Start])
		header, body := module[definition.Span.Start:definition.BodyStart], module[definition.BodyStart:definition.Span.End]
		renamed.WriteString(nameFunctionValues(header, body))
		offset = definition.Span.End
	}
	return renamed.String() + module[offset:]
}

func nameFunctionValues(header, body string) string {
	isNamed, entryNumber := map[string]bool{}, -1
	for _, parameter := range numberedUsePattern().FindAllString(header, -1) {
		if number, err := strconv.Atoi(parameter[1:]); err == nil {
			isNamed[parameter[1:]], entryNumber = true, number+1
		}
	}
	for _, match := range numberedDefinitionPattern().FindAllStringSubmatch(body, -1) {
		isNamed[match[1]+match[2]] = true
	}
	// An entry block without a label takes the number after that of the last parameter.
	if entry := strconv.Itoa(entryNumber); entryNumber >= 0 && !isNamed[entry] && !startsWithLabel(body) {
		isNamed[entry], body = true, "\n"+entry+":"+body
	}
	return numberedUsePattern().ReplaceAllStringFunc(header+body, func(use string) string {
		if number := strings.Trim(use, "%: \t"); isNamed[number] {
			return strings.Replace(use, number, "n."+number, 1)
		}
		return use
	})
}

func startsWithLabel(body string) bool {
	for line := range strings.Lines(body) {
		if words := strings.Fields(line); len(words) > 0 && !strings.HasPrefix(words[0], ";") {
			return strings.Contains(words[0], ":")
		}
	}
	return false
}
