package hint

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/text"
)

// The scan limits, in bytes. The start and end of a long text are scanned, because reports name their target early and
// end with the log.
const (
	maxTitleBytes        = 512
	maxFirstMessageBytes = 48 << 10
	maxReplyBytes        = 4 << 10
	maxThreadBytes       = 96 << 10
)

// ScanThread collects the hints of thread. It skips quoted mail and the content lines of diffs.
func (scanner *Scanner) ScanThread(thread ingest.Thread) *ScanResult {
	s := scanner.newScanState()
	for i := range thread.Messages {
		s.scanFields(thread.Messages[i].Fields)
		s.scanPatches(thread.Messages[i].Patches, i == 0)
	}
	// The description of a pull request, or of a commit that has a diffstat, may quote code and logs like a bug report.
	if s.result.Body.Has(HasDiff) && (strings.Contains(thread.URL, "/pull/") || hasDiffstat(thread.Messages[0].Text)) {
		s.result.Body.add(Commit, "diff")
	}
	if commits := findUntitledCommits(thread); commits != nil {
		// After a bad rebase, a pull request's title and description come from other people's commits.
		for _, patch := range commits {
			s.scanTitle(patch.Subject)
			s.scanText(patch.Description, s.result.Body, maxReplyBytes)
		}
		return s.result
	}
	s.scanTitle(thread.Title)
	for i := range thread.Messages {
		m := &thread.Messages[i]
		indicators, limit := s.result.Replies, maxReplyBytes
		if i == 0 {
			indicators, limit = s.result.Body, maxFirstMessageBytes
		}
		s.scanText(m.Text, indicators, limit)
		for _, attachment := range m.Attachments {
			s.scanText(attachment.Command, indicators, maxReplyBytes)
			s.scanText(text.Normalize(attachment.Content), Indicators{}, maxReplyBytes)
		}
	}
	return s.result
}

// ScanLog collects the hints of a compiler's output.
func (scanner *Scanner) ScanLog(log string) *ScanResult {
	s := scanner.newScanState()
	s.scanText(log, s.result.Body, maxFirstMessageBytes)
	return s.result
}

// hasDiffstat reports whether message has the summary that git format-patch writes below its "---" line.
func hasDiffstat(message string) bool {
	_, summary, _ := strings.Cut(message, "\n---\n ")
	return strings.Contains(summary, " file changed, ") || strings.Contains(summary, " files changed, ")
}

// findUntitledCommits returns the first message's only commit if the thread is a pull request whose title does not match that
// commit. Otherwise it returns nil.
func findUntitledCommits(thread ingest.Thread) []ingest.Patch {
	if len(thread.Messages) == 0 || !strings.Contains(thread.Title, "(PR #") {
		return nil
	}
	patches := thread.Messages[0].Patches
	if len(patches) != 1 || slices.ContainsFunc(patches, func(p ingest.Patch) bool {
		_, subject := splitTags(p.Subject)
		return strings.Contains(thread.Title, subject)
	}) {
		return nil
	}
	return patches
}

// scanState is the state of reading one thread.
type scanState struct {
	*Scanner
	result         *ScanResult
	remainingBytes int
	matches        []match
	isFenced       bool
	// frameDepth counts the stack frames after the last frame of the crash handler.
	frameDepth int
}

func (scanner *Scanner) newScanState() *scanState {
	result := &ScanResult{Title: Indicators{}, Tags: Indicators{}, Body: Indicators{}, Replies: Indicators{}}
	return &scanState{Scanner: scanner, result: result, remainingBytes: maxThreadBytes}
}

func (s *scanState) scanFields(fields ingest.Fields) {
	for _, field := range append([]string{fields.Target, fields.Component, fields.Product}, fields.Keywords...) {
		field = field[:min(len(field), maxTitleBytes)]
		for _, m := range s.findMatches(field) {
			switch t := m.Value.target; {
			case m.Value.indicator != "":
				s.result.Title.add(m.Value.indicator, field[m.Start:m.End])
			case t == nil || m.Value.source == Mnemonic:
			case t.Host && field == fields.Target && fields.Component != "target":
				// GCC's reporters often put their host in the Target field.
				s.result.addHint(t.ID, Host, field)
			default:
				s.result.addHint(t.ID, TargetField, field)
			}
		}
	}
	if fields.Component == "target" {
		s.result.Title.add(Backend, fields.Component)
	}
}

func (s *scanState) scanPatches(patches []ingest.Patch, isFirstMessage bool) {
	for _, patch := range patches {
		for _, change := range patch.Changes {
			t, role := s.findPathTarget(change.Path)
			if isFirstMessage && !patch.Quoted {
				s.result.Body.add(HasDiff, change.Path)
				if role != testCode {
					s.result.Body.add(ChangesCode, change.Path)
				}
			}
			switch {
			case t == nil:
			case patch.Quoted:
				s.result.addHint(t.ID, QuotedDiff, change.Path)
			default:
				sourceByRole := [...]Source{backendCode: DiffPath, testCode: DiffTest, runtimeCode: DiffRuntime}
				s.result.addHint(t.ID, sourceByRole[role], change.Path)
			}
		}
	}
}

func (s *scanState) scanTitle(title string) {
	title = title[:min(len(title), maxTitleBytes)]
	tags, _ := splitTags(title)
	if tag := findProjectTag(tags); tag != "" {
		s.result.Title.add(Tagged, tag)
	}
	// git joins the lines of an old ChangeLog-only commit into its subject.
	if start := strings.Index(title, "* "); start >= 0 && parseChangeLogEntry(title[start:]) != "" {
		s.scanLine(title[start:], s.result.Body)
	}
	line := lineContext{text: title}
	for _, m := range s.findMatches(title) {
		if s.recordIndicator(&line, m, s.result.Title) {
			if m.Start < len(tags) {
				s.result.Tags.add(m.Value.indicator, title[m.Start:m.End])
			}
			continue
		}
		if source, text := line.classifyTitleMatch(m, m.Start < len(tags)); source != "" {
			s.recordHint(&line, m, source, text)
		}
	}
}

// splitTags splits "[PATCH] [X86] isel: Fix it" into "[PATCH] [X86] isel:" and "Fix it".
func splitTags(title string) (tags, rest string) {
	const maxPrefixLength = 48
	rest = strings.TrimSpace(title)
	for {
		verb, quoted, found := strings.Cut(rest, ` "`)
		if found && slices.Contains([]string{"Revert", "Reland", "Reapply", "Recommit"}, verb) {
			rest = quoted
			continue
		}
		end := strings.IndexByte(rest, ']')
		if !strings.HasPrefix(rest, "[") {
			end = strings.Index(rest, ": ")
			if end > maxPrefixLength || end >= 0 && strings.Count(rest[:end], " ") > 1 {
				end = -1
			}
		}
		if end < 0 {
			return title[:strings.LastIndex(title, rest)], rest
		}
		rest = strings.TrimSpace(rest[end+1:])
	}
}

// findProjectTag returns the first tag that names a part of the project, rather than the type of mail.
func findProjectTag(tags string) string {
	genericTags := []string{"re", "patch", "rfc", "bug", "new", "nfc", "llvm", "gcc", "revert", "backport", "llvm-dev", "llvm-bugs"}
	for tag := range strings.FieldsFuncSeq(tags, func(char rune) bool { return char == '[' || char == ']' || char == ':' }) {
		tag = strings.TrimSpace(tag)
		first, _, _ := strings.Cut(strings.ToLower(tag), " ")
		if first != "" && !slices.Contains(genericTags, first) && (first[0] < '0' || first[0] > '9') {
			return tag
		}
	}
	return ""
}

// scanText reads the start and the end of a text, up to limit bytes in all.
func (s *scanState) scanText(text string, indicators Indicators, limit int) {
	limit = min(limit, s.remainingBytes)
	s.remainingBytes -= min(limit, len(text))
	parts := []string{text}
	if len(text) > limit {
		parts = []string{text[:limit/2], text[len(text)-limit/2:]}
	}
	for _, part := range parts {
		s.isFenced, s.frameDepth = false, 0
		for text := range strings.Lines(part) {
			s.scanLine(strings.TrimLeft(text, " \t>"), indicators)
		}
	}
}

func (s *scanState) scanLine(text string, indicators Indicators) {
	if strings.HasPrefix(text, "```") {
		s.isFenced = !s.isFenced
		indicators.add(Fenced, "```")
	}
	line := lineContext{text: text, isFenced: s.isFenced, changeLogFile: parseChangeLogEntry(text)}
	if line.changeLogFile != "" {
		indicators.add(ListsFiles, line.changeLogFile)
	}
	if isFrame(text) {
		s.frameDepth++
		line.frameDepth = s.frameDepth
	}
	matches, hasTargetMatch := s.findMatches(text), false
	line.setFlags(matches)
	for _, m := range matches {
		if !s.recordIndicator(&line, m, indicators) {
			s.scanWord(&line, m)
			hasTargetMatch = true
		}
	}
	if line.isPassLine && !hasTargetMatch && strings.Contains(text, "' on function") {
		indicators.add(SharedPass, parsePassName(text))
	}
}

// recordIndicator records m if it belongs to no target, and reports whether it did.
func (s *scanState) recordIndicator(line *lineContext, m match, indicators Indicators) bool {
	if m.Value.target != nil {
		return false
	}
	if m.Value.indicator == signalIndicator {
		s.frameDepth = 0
	}
	if m.Value.component != "" && line.frameDepth == 0 {
		s.result.addFeature("", m.Value.component)
	}
	indicator, text := line.resolveIndicator(m), line.text[m.Start:m.End]
	if indicator != "" {
		indicators.add(indicator, text)
	}
	if indicator == SelectionFailure {
		indicators.add(BackendCrash, text)
	}
	return true
}

func (s *scanState) scanWord(line *lineContext, m match) {
	start, end := line.findToken(m)
	token := line.text[start:end]
	if token == line.changeLogFile || isPath(token) {
		if t, role := s.findPathTarget(token); t != nil && role != runtimeCode && isInSourceTree(token) {
			source := line.classifyPath(role)
			if source == ChangeLog && s.result.Body.Has(HasDiff) {
				source = SourcePath // The diff has the full paths.
			}
			s.result.addHint(t.ID, source, shortenPath(token))
		}
	} else if source, text := line.classifyBodyMatch(m); source != "" {
		s.recordHint(line, m, source, text)
	}
}

func (s *scanState) recordHint(line *lineContext, m match, source Source, text string) {
	t := m.Value.target
	word := line.text[m.Start:m.End]
	feature := t.FindFeature(word)
	if feature != "" && (source == Term || source == Mnemonic) {
		source = Extension
	}
	s.result.addHint(t.ID, source, text)
	switch {
	case source == Host || source == Compared || source == TestedOn:
	case feature != "":
		s.result.addFeature(t.ID, feature)
	case m.Value.source == CPU && t.Device:
		// A GPU's generation determines its instruction set, so it is a feature.
		s.result.addFeature(t.ID, strings.ToLower(word))
	}
}

// findMatches returns the matches in text, with the highest-ranked entry of a term for each target. The next call overwrites
// the result.
func (s *scanState) findMatches(text string) []match {
	s.matches = s.lexicon.Find(text, s.matches[:0])
	kept := s.matches[:0]
	for _, m := range s.matches {
		if n := len(kept) - 1; n < 0 || kept[n].End != m.End || m.Value.target == nil || kept[n].Value.target != m.Value.target {
			kept = append(kept, m)
		} else if m.Value.rank > kept[n].Value.rank {
			kept[n] = m
		}
	}
	return kept
}

// shortenPath returns the last four components of path, which omits the reporter's own directories.
func shortenPath(path string) string {
	parts := strings.Split(path, "/")
	return strings.Join(parts[max(0, len(parts)-4):], "/")
}
