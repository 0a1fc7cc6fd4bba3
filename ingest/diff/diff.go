// Package diff separates the diffs in a message from its prose.
//
// It is more lenient than a tool that applies patches. Archives strip leading white space and rewrite "@", and mail
// clients wrap lines. Such a diff still names its files, and a new file can often be recovered completely, which the
// hunk's line counts verify.
package diff

import (
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/text"
)

// Extract moves the diffs in body to m.Patches, lists its repairs in m.Repairs, and returns the remaining text. Inside
// a code fence only git's format is extracted, because reporters also use diffs to compare two listings.
func Extract(m *ingest.Message, body string) (prose string) {
	if !strings.Contains(body, "@@ -") && !strings.Contains(body, "--git") && !strings.Contains(body, contextHunk) {
		return body
	}
	s := scanner{message: m, rest: body, pending: body}
	for s.rest != "" {
		above := s.pendingProse()
		if change, ok := s.readFileDiff(); ok {
			s.prose.WriteString(above)
			s.pending = s.rest
			s.addChange(change)
		} else {
			s.readProseLine()
		}
	}
	return s.prose.String() + s.pending
}

type scanner struct {
	message *ingest.Message
	rest    string
	// prose is the text above the latest diff, and pending is the body from that diff's end.
	prose   strings.Builder
	pending string
	fenced  bool
	// inPatch is true once the current commit has its entry in message.Patches.
	inPatch bool
	// commitStart is the offset in prose of the current commit's header, or 0.
	commitStart int
}

func (s *scanner) peekLine() string {
	line, _ := text.CutLine(s.rest)
	return line
}

func (s *scanner) readLine() string {
	line, rest := text.CutLine(s.rest)
	s.rest = rest
	return line
}

func (s *scanner) pendingProse() string {
	return s.pending[:len(s.pending)-len(s.rest)]
}

func (s *scanner) readProseLine() {
	switch line := s.readLine(); {
	case text.IsFence(line):
		s.fenced = !s.fenced
	case StartsCommit(strings.TrimPrefix(line, ">")) || isScissors(line):
		s.inPatch, s.commitStart = false, s.prose.Len()+len(s.pendingProse())
	}
}

func (s *scanner) addChange(change ingest.Change) {
	if !s.inPatch {
		var patch ingest.Patch
		// A message may also open with the commit's own header, in its body.
		if subject, description := parseCommitMessage(s.prose.String()[s.commitStart:]); s.commitStart > 0 || subject != "" {
			patch.Subject, patch.Description = subject, description
		}
		s.message.Patches = append(s.message.Patches, patch)
		s.inPatch = true
	}
	patch := &s.message.Patches[len(s.message.Patches)-1]
	patch.Changes = append(patch.Changes, change)
}

// StartsCommit reports whether line is the one that git format-patch puts above each commit.
func StartsCommit(line string) bool {
	const hashLength = 40
	rest, ok := strings.CutPrefix(line, "From ")
	return ok && strings.Index(rest, " Mon Sep 17 00:00:00 2001") >= hashLength
}

// isScissors reports whether line is a "-- >8 --" mark, below which the commit begins.
func isScissors(line string) bool {
	if !text.HasPrefix(strings.TrimLeft(line, " "), "-", "8<", ">8") || !strings.Contains(line, "8") {
		return false
	}
	compact := strings.ReplaceAll(line, " ", "")
	return strings.Contains(compact, "->8-") || strings.Contains(compact, "-8<-") || text.HasPrefix(compact, "8<--", ">8--")
}

// parseCommitMessage reads a commit's subject and description from the text above its diff.
func parseCommitMessage(commit string) (subject, description string) {
	rest := strings.TrimLeft(commit, "\n")
	for text.HasPrefix(rest, "From: ", "Date: ", "Subject: ", "MIME-Version: ", "Content-", "Message-I") {
		var line string
		line, rest = text.CutLine(rest)
		end := 0
		for text.HasPrefix(rest[end:], " ", "\t") {
			_, after := text.CutLine(rest[end:])
			end = len(rest) - len(after)
		}
		if value, ok := strings.CutPrefix(line, "Subject: "); ok {
			subject = text.CollapseSpace(value + rest[:end])
		}
		rest = rest[end:]
	}
	description, _, _ = strings.Cut("\n"+rest, "\n---\n")
	return subject, text.TrimBlankLines(description)
}
