package publish

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const truncationNotice = "Some details were left out for length."

// buffer collects the blocks of a page, up to maxBytes. It takes a block whole
// or not at all, so that no cut can leave untrusted text outside its quotes.
type buffer struct {
	out         strings.Builder
	inList      bool
	isTruncated bool
}

// add appends a block after a blank line, or records that it did not fit.
func (s *buffer) add(block string) { s.isTruncated = !s.tryAdd(block, false) || s.isTruncated }

// addItem is add for an item of a list, which follows the item before it directly.
func (s *buffer) addItem(block string) { s.isTruncated = !s.tryAdd(block, true) || s.isTruncated }

func (s *buffer) tryAdd(block string, item bool) bool {
	if s.out.Len()+len(block)+len(truncationNotice)+len("\n\n\n\n") > maxBytes {
		return false
	}
	if s.out.Len() > 0 && (!item || !s.inList) {
		s.out.WriteByte('\n')
	}
	s.out.WriteString(block)
	s.out.WriteByte('\n')
	s.inList = item
	return true
}

func (s *buffer) String() string {
	if s.isTruncated {
		return s.out.String() + "\n" + truncationNotice + "\n"
	}
	return s.out.String()
}

// alignCells renders a table's cells, header first, and pads all but the last of each row to line up.
func alignCells(header []string, rows [][]cell, render func(...span) string) [][]string {
	titles := make([]cell, len(header))
	for i, title := range header {
		titles[i] = cell{newText(title).withStyle(faint)}
	}
	var texts [][]string
	widths := make([]int, len(header))
	for _, row := range append([][]cell{titles}, rows...) {
		line := make([]string, len(header))
		for i := range line {
			line[i] = render(row[i]...)
			widths[i] = max(widths[i], ansi.StringWidth(line[i]))
		}
		texts = append(texts, line)
	}
	for _, line := range texts {
		for i, text := range line[:len(line)-1] {
			line[i] += strings.Repeat(" ", widths[i]-ansi.StringWidth(text))
		}
	}
	return texts
}
