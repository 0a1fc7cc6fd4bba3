package diff

import (
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/text"
)

const (
	gitHeader   = "diff --git "
	devNull     = "/dev/null"
	binaryPatch = "GIT binary patch"
	// contextHunk opens a hunk of "diff -c", and mergeHunk one of a merge's diff.
	contextHunk = "***************"
	mergeHunk   = "@@@ -"
)

// header holds the parsed lines above a file's first hunk.
type header struct {
	git string
	// index is Subversion's and CVS's name for the file.
	index    string
	old, new string
	renamed  string
	// extended is true once a line shows a change that needs no hunk.
	extended bool
}

// readFileDiff reads one file's diff, or consumes nothing if none starts here.
func (s *scanner) readFileDiff() (ingest.Change, bool) {
	if !startsFile(s.rest) || s.fenced && !strings.HasPrefix(s.rest, gitHeader) {
		return ingest.Change{}, false
	}
	start := s.rest
	h := s.readHeader()
	change := ingest.Change{Path: h.resolvePath()}
	hasHunk := h.new != "" && text.HasPrefix(s.rest, "@@ -", mergeHunk, contextHunk)
	if change.Path == "" || !hasHunk && !h.extended {
		s.rest = start
		return ingest.Change{}, false
	}
	if strings.HasPrefix(s.rest, binaryPatch) {
		s.skipBinary()
	}
	change.Content = s.readHunks()
	change.Diff = start[:len(start)-len(s.rest)]
	return change, true
}

func startsFile(s string) bool {
	return s != "" && (s[0] == 'd' || s[0] == 'I' || s[0] == '-' || s[0] == '*') && text.HasPrefix(s, "diff -", "Index: ", "--- ", "*** ")
}

// startsFileNames reports whether s starts with the old and the new name of a unified or context diff.
func startsFileNames(s string) bool {
	if !text.HasPrefix(s, "--- ", "*** ") {
		return false
	}
	_, second := text.CutLine(s)
	return s[0] == '-' && strings.HasPrefix(second, "+++ ") || s[0] == '*' && strings.HasPrefix(second, "--- ")
}

// maxHeaderLines exceeds the header length of git and CVS, and bounds the cost of a failed parse.
const maxHeaderLines = 12

func (s *scanner) readHeader() header {
	var h header
	for i := range maxHeaderLines {
		line := s.peekLine()
		switch {
		case h.git != "" && text.HasPrefix(line, "diff -", "Index: "):
			return h
		case strings.HasPrefix(line, gitHeader), line == strings.TrimSpace(gitHeader):
			h.git = strings.TrimSpace(line[len(gitHeader)-1:]) + " "
		case h.git != "" && i <= 2 && text.HasPrefix(line, "a/", "b/"):
			h.git += line + " " // a mailer wrapped the line above
		case strings.HasPrefix(line, "Index: "):
			h.index = strings.TrimSpace(line[len("Index: "):])
		case startsFileNames(s.rest):
			h.old, h.new = parseFileName(s.readLine()[len("--- "):]), parseFileName(s.readLine()[len("+++ "):])
			return h
		case h.git != "" && text.HasPrefix(line, "rename to ", "copy to "):
			_, name, _ := strings.Cut(line, " to ")
			h.renamed, h.extended = unquotePath(strings.TrimSpace(name)), true
		case h.git != "" && text.HasPrefix(line, "new file mode ", "deleted file mode ", "new mode ", "Binary files "):
			h.extended = true
		case h.git != "" && strings.HasPrefix(line, binaryPatch):
			h.extended = true
			return h
		case !text.HasPrefix(line, "index ", "diff -", "====", "old mode ", "similarity ", "dissimilarity ",
			"rename from ", "copy from ", "RCS file: ", "retrieving revision "):
			return h
		}
		s.readLine()
	}
	return h
}

// skipBinary skips git's base85 blocks, each of which ends at an empty line.
func (s *scanner) skipBinary() {
	s.readLine()
	for text.HasPrefix(s.rest, "literal ", "delta ") {
		for line := s.readLine(); strings.TrimSpace(line) != ""; {
			line = s.readLine()
		}
	}
}

func (h header) resolvePath() string {
	switch {
	case h.renamed != "":
		return h.renamed
	case h.new == "":
		return parseGitPath(strings.TrimSpace(h.git))
	case h.new == devNull:
		return strings.TrimPrefix(h.old, "a/")
	case h.old == devNull:
		return strings.TrimPrefix(h.new, "b/")
	}
	// "diff -ru gcc.orig/x gcc/x" compares two trees, whose names are not part of the path.
	oldTree, oldPath, _ := strings.Cut(h.old, "/")
	newTree, newPath, _ := strings.Cut(h.new, "/")
	if newPath != "" && (oldTree != newTree && oldPath == newPath || newTree == "a" || newTree == "b") {
		return newPath
	}
	if h.index != "" {
		return h.index
	}
	return strings.TrimLeft(strings.TrimPrefix(h.new, "./"), "/")
}

// parseGitPath returns the new path in "a/x b/x", where paths may contain spaces.
func parseGitPath(names string) string {
	if i := strings.LastIndex(names, ` "`); i >= 0 {
		return strings.TrimPrefix(unquotePath(names[i+1:]), "b/")
	}
	if _, name, ok := strings.Cut(names, " b/"); ok {
		return name
	}
	return names[strings.LastIndexByte(names, ' ')+1:]
}

// parseFileName removes the date or revision that follows a file name after a tab, which archives convert to spaces.
func parseFileName(s string) string {
	for _, end := range [...]string{"\t", "  ", " (revision ", " (working copy)", " (nonexistent)"} {
		s, _, _ = strings.Cut(s, end)
	}
	if name, after, ok := strings.Cut(s, " "); ok {
		if year, rest := text.CutDigits(after); len(year) == 4 && strings.HasPrefix(rest, "-") {
			s = name
		}
	}
	return unquotePath(strings.TrimSpace(s))
}

func unquotePath(name string) string {
	if plain, err := strconv.Unquote(name); err == nil {
		return text.Normalize(plain)
	}
	return name
}
