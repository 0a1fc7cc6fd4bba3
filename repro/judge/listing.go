package judge

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// generatedNumberPattern matches what a compiler renumbers: labels, and PTX's and IR's virtual registers.
var generatedNumberPattern = lazyregexp.New(`(?:\$L__|\.?\bL)(?:BB|CPI|tmp|C)?[\d_]+\b|%(?:rd|rs|fd|[rfph])?\d+\b`)

// stripGeneratedNumber removes the number from name, unless it is a physical register, such as x86's %r9.
func stripGeneratedNumber(name string, isPTX bool) string {
	if !isPTX && name[0] == '%' && name[1] > '9' {
		return name
	}
	return strings.TrimRight(name, "0123456789_")
}

// DiffListings returns the first few instructions that differ between two listings, or "".
func DiffListings(older, newer string) string {
	const maxLines = 12
	// Context lines and the file labels are dropped.
	diff := udiff.Unified("", "", ListInstructions(older), ListInstructions(newer))
	var lines []string
	for line := range strings.Lines(diff) {
		if (line[0] == '+' || line[0] == '-') && !strings.HasPrefix(line, "+++") && !strings.HasPrefix(line, "---") {
			lines = append(lines, line)
		}
	}
	if len(lines) > maxLines {
		lines = append(lines[:maxLines], fmt.Sprintf("(%d more lines)", len(lines)-maxLines))
	}
	return strings.TrimSpace(strings.Join(lines, ""))
}

// HasCode reports whether listing contains an instruction.
func HasCode(listing string) bool { return ListInstructions(listing) != "" }

// ListInstructions returns one instruction per line. It drops directives, labels, comments and metadata, which change with every release.
func ListInstructions(listing string) string {
	const maxLines = 5000
	var kept []string
	isPTX := strings.Contains(listing, ".reg ")
	for line := range strings.Lines(listing) {
		if strings.Contains(line, ".amdgpu_metadata") || len(kept) == maxLines {
			break
		}
		code := strings.Join(strings.Fields(line), " ")
		for _, comment := range []string{" # ", " //", " ;", " @ ", ", !"} {
			code, _, _ = strings.Cut(code, comment)
		}
		if indented := line[0] == '\t' || line[0] == ' '; indented && code != "" && !strings.ContainsAny(code[:1], ".#;/!") {
			kept = append(kept, generatedNumberPattern().ReplaceAllStringFunc(code, func(name string) string {
				return stripGeneratedNumber(name, isPTX)
			})+"\n")
		}
	}
	return strings.Join(kept, "")
}
