package extract

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/asmlisting"
)

const maxListings = 8

// proposalWords introduce code that the reporter would prefer, and that no compiler may have generated.
var proposalWords = text.NewSet("should", "could", "would", "ideal", "ideally", "instead", "expect", "better", "want", "patch", "fix")

// QuotedAssembly is a listing in a report's text.
type QuotedAssembly struct {
	asmlisting.Listing
	// Caption is the last sentence or command before the listing.
	Caption string
	// Mark is Good for a listing that the caption calls correct or proposes.
	Mark repro.Mark
}

// FindAssembly returns the first few assembly listings in content.
func FindAssembly(content string) []QuotedAssembly {
	var found []QuotedAssembly
	var lines []string
	caption := ""
	endListing := func() {
		if len(lines) == 0 || len(found) == maxListings {
			lines = nil
			return
		}
		if listing := asmlisting.Parse(strings.Join(lines, "\n")); listing.IsAssembly() {
			found, caption = append(found, QuotedAssembly{Listing: listing, Caption: caption, Mark: classifyCaption(caption)}), ""
		}
		lines = nil
	}
	for _, segment := range splitSegments(content) {
		if segment.fenced && isSourceBlock(segment.lines) {
			caption = ""
			continue
		}
		for _, line := range segment.lines {
			trimmed := strings.TrimSpace(line)
			_, isCommand := parseShellLine(trimmed, segment.fenced)
			switch {
			case !isCommand && (segment.fenced || continuesUnfencedListing(lines, line)):
				lines = append(lines, line)
			case trimmed != "":
				endListing()
				if isLabel(line) {
					lines = []string{line}
				}
				// A heading such as "Expected:" looks like a label.
				if !isLabel(line) || classifyCaption(trimmed) != repro.Unmarked {
					caption = trimmed[max(strings.LastIndex(trimmed, ". "), 0):]
				}
			}
		}
		endListing()
	}
	return found
}

// isSourceBlock reports whether lines are C or IR, without a transcript that may print assembly.
func isSourceBlock(lines []string) bool {
	language := detectLanguage(lines, "")
	return (language.IsCLike() || language == repro.IR) &&
		!slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, "$ ") })
}

// continuesUnfencedListing reports whether line is a local label or an indented line, after a listing's first label.
func continuesUnfencedListing(listing []string, line string) bool {
	isLocalLabel := isLabel(line) && text.HasPrefix(line, "L", "l", "$")
	return len(listing) > 0 && (isLocalLabel || text.HasPrefix(line, " ", "\t", ".", "#", ";", "//"))
}

func isLabel(line string) bool {
	if !strings.Contains(line, ":") {
		return false
	}
	words := strings.Fields(line)
	return len(words) > 0 && strings.HasSuffix(words[0], ":") && (len(words) == 1 || strings.ContainsAny(words[1][:1], "#;/@"))
}

func classifyCaption(caption string) repro.Mark {
	mark := classifyMark(caption)
	words := splitWords(strings.ToLower(caption))
	if mark == repro.Unmarked && slices.ContainsFunc(words, func(word string) bool { return proposalWords[word] }) {
		return repro.Good
	}
	return mark
}
