package extract

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
)

// findFlagGroups finds flags that appear without a tool name, as in "prints 8 at -O0/1" or a table row.
func findFlagGroups(clauses []string, captioned []captionedOutput) []repro.FlagGroup {
	var groups []repro.FlagGroup
	for _, block := range captioned {
		last := addLevelHyphens(block.caption[strings.LastIndex(block.caption, ". ")+1:])
		behaviour := repro.StatedBehaviour{Output: block.output}
		if showsAbnormalExit(block.output) {
			behaviour = repro.StatedBehaviour{Dies: true}
		}
		groups = append(groups, parseFlagGroups(last, behaviour)...)
	}
	for _, clause := range clauses {
		clause = addLevelHyphens(clause)
		if strings.Contains(clause, "-") && slices.ContainsFunc(splitWords(strings.ReplaceAll(clause, "|", " ")), isFlag) {
			groups = append(groups, parseFlagGroups(clause, parseBehaviour(clause))...)
		}
	}
	return groups
}

var bareLevelPattern = lazyregexp.New("\\b(at|with|under) `?(O[0-3sz])\\b")

// addLevelHyphens rewrites "wrong at O2" as "wrong at -O2".
func addLevelHyphens(clause string) string {
	if !text.ContainsAny(clause, " O", " `O") {
		return clause
	}
	return bareLevelPattern().ReplaceAllString(clause, "$1 -$2")
}

func parseFlagGroups(clause string, behaviour repro.StatedBehaviour) []repro.FlagGroup {
	var flags []string
	words := splitWords(strings.ReplaceAll(clause, "|", " "))
	first := -1
	for i, word := range words {
		if isFlag(word) || len(flags) > 0 && isArgument(words[i-1], word) {
			if len(flags) == 0 {
				first = i
			}
			flags = append(flags, word)
		}
	}
	// Flags that follow a tool name are parsed as part of that command.
	if first < 0 || first > 0 && isSupportedTool(words[first-1]) && !command.IsOrdinaryWord(words[first-1]) &&
		behaviour == (repro.StatedBehaviour{}) {
		return nil
	}
	mark := classifyMark(clause)
	if slices.ContainsFunc(words[:first], func(word string) bool { return word == "without" || strings.HasPrefix(word, "remov") }) {
		mark, behaviour = -mark, repro.StatedBehaviour{}
	}
	if behaviour.Dies {
		mark = repro.Bad
	}

	var levels []string
	flags = slices.DeleteFunc(flags, func(flag string) bool {
		named := expandOptimisationLevels(flag)
		levels = append(levels, named...)
		return len(named) > 0
	})
	flags = command.FilterSafeFlags(flags)
	if len(levels) == 0 && len(flags) > 0 {
		return []repro.FlagGroup{{Flags: flags, Mark: mark, Behaviour: behaviour}}
	}
	var groups []repro.FlagGroup
	for _, level := range levels {
		groups = append(groups, repro.FlagGroup{Flags: append([]string{level}, flags...), Mark: mark, Behaviour: behaviour})
	}
	return groups
}

var levelPattern = lazyregexp.New(`fast|[0-3szg]`)

// expandOptimisationLevels expands "-O2/3", "-O[23]" and "-O{s,2}".
func expandOptimisationLevels(flag string) []string {
	rest, ok := strings.CutPrefix(flag, "-O")
	if !ok {
		return nil
	}
	levels := levelPattern().FindAllString(rest, -1)
	for i := range levels {
		levels[i] = "-O" + levels[i]
	}
	return levels
}
