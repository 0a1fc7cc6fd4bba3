package reduce

import (
	"context"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

var (
	// A line of metadata, the module's name or a comment, or a metadata attachment.
	metadataPattern       = lazyregexp.New(`(?m)^(?:!|source_filename |;).*\n|,? ![\w.]+ !\d+`)
	attributeGroupPattern = lazyregexp.New(`(?m)^attributes #.*\n| #\d+\b`)
	blankLinesPattern     = lazyregexp.New(`\n{3,}`)
)

// stripModule removes in one test what few crashes need. llvm-reduce would compile the module again for each kind of entity.
func (s *shrinker) stripModule(ctx context.Context) error {
	stripped := removeUnusedSymbols(metadataPattern().ReplaceAllString(s.best, ""))
	_, err := s.tryCandidates(ctx, collapseBlankLines(attributeGroupPattern().ReplaceAllString(stripped, "")), collapseBlankLines(stripped))
	return err
}

func collapseBlankLines(text string) string {
	return strings.TrimSpace(blankLinesPattern().ReplaceAllString(text, "\n\n")) + "\n"
}

// removeUnusedSymbols removes each declaration and global variable whose name occurs once in module.
func removeUnusedSymbols(module string) string {
	counts := map[string]int{}
	for _, name := range globalPattern().FindAllString(module, -1) {
		counts[name]++
	}
	var kept strings.Builder
	for line := range strings.Lines(module) {
		isSymbol := strings.HasPrefix(line, "declare ") || strings.HasPrefix(line, "@")
		if !isSymbol || counts[globalPattern().FindString(line)] != 1 {
			kept.WriteString(line)
		}
	}
	return kept.String()
}
