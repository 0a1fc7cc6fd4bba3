package patchcheck

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/history"
	"github.com/backend-triage/triagebot/repro/patchcheck/dejagnu"
	"github.com/backend-triage/triagebot/repro/patchcheck/suite"
)

// A commit is a patch with what is known of its files.
type commit struct {
	history.Commit
	application history.Application
	tests       []test
}

// A test is a test file that a commit adds or changes. Its content is that with the commit.
type test struct {
	repro.File
	// previousContent is empty for an added test.
	previousContent string
	// problem is why the test cannot be run, or "".
	problem repro.Code
	// before has the results on the baseline, once they are known.
	before []suite.Result
}

func (s *session) applyCommits(ctx context.Context) (err error) {
	commits, code := s.series.Commits[:min(len(s.series.Commits), maxCommitCount)], repro.CheckoutMissing
	switch {
	case len(commits) == 0:
		commits, code = []history.Commit{{}}, repro.PatchHasNoDiff
	case len(commits) < len(s.series.Commits):
		code = repro.PatchTooLarge
	case !s.series.IsComplete:
		code = repro.PatchIncomplete
	}
	applications := slices.Repeat([]history.Application{{Code: code}}, len(commits))
	if s.Checkout != nil && code == repro.CheckoutMissing {
		if applications, err = s.Checkout.ApplyCommits(ctx, s.Base, commits); err != nil {
			return err
		}
	}
	testCount := 0
	for index, current := range commits {
		c := commit{Commit: current, application: applications[index]}
		for _, change := range c.Changes {
			t, isTest := c.findTest(change)
			if isTest && t.problem == "" {
				if testCount++; testCount > maxTestCount {
					t.problem = repro.TestLimitReached
				}
			}
			if isTest {
				c.tests = append(c.tests, t)
			}
		}
		s.commits = append(s.commits, c)
	}
	return nil
}

func isInTestSuite(name string) bool {
	return text.ContainsAny("/"+name, "/test/", "/tests/", "/testsuite/", "/unittests/")
}

// findTest returns the test that change adds or edits. isTest is false for any other file, and for a deleted one.
func (c commit) findTest(change ingest.Change) (t test, isTest bool) {
	t = test{File: repro.File{Name: change.Path, Content: change.Content}}
	header, _, hasHunks := strings.Cut(change.Diff, "\n@@ -")
	isAuxiliary := slices.Contains([]string{".py", ".cfg", ".in", ".exp", ".h"}, path.Ext(t.Name)) ||
		strings.Contains(t.Name, "/Inputs/") || text.HasPrefix(path.Base(t.Name), "ChangeLog", "CMakeLists")
	isDeleted := text.ContainsAny(header, "\ndeleted file mode", "+++ /dev/null")
	if c.application.IsApplied() {
		// A renamed test keeps the content of its first path.
		paths := history.Commit{Changes: []ingest.Change{change}}.ListPaths()
		for _, name := range paths {
			t.previousContent += c.application.Before[name]
		}
		t.Content = c.application.After[t.Name]
	}
	if t.Content == "" {
		t.problem = repro.TestNotRebuilt
		return t, isInTestSuite(t.Name) && !isAuxiliary && !isDeleted && hasHunks
	}
	hasDirectives := strings.Contains(t.Content, "RUN:") || dejagnu.IsTest(t.Name)
	if !hasDirectives {
		t.problem = repro.TestUnsupported
	}
	isNewSource := repro.DetectLanguage(t.Name) != "" && t.previousContent == ""
	return t, !isAuxiliary && hasHunks && (isInTestSuite(t.Name) || hasDirectives && isNewSource)
}

// changesCode reports whether c changes more than tests and documentation.
func (c commit) changesCode() bool {
	return slices.ContainsFunc(c.Changes, func(change ingest.Change) bool {
		// In GCC, a file named *.md is a machine description.
		isDocumentation := text.ContainsAny("/"+change.Path, "/docs/", "/doc/", "/ChangeLog", "/README")
		isTest := isInTestSuite(change.Path) || slices.ContainsFunc(c.tests, func(t test) bool { return t.Name == change.Path })
		return !isDocumentation && !isTest
	})
}

var nfcPattern = lazyregexp.New(`(?im)\A.*\bNFCI?\b|^NFCI?\.?$|\bno functional changes?\b`)

// isNFC reports whether c's message says that it makes no functional change.
func (c commit) isNFC() bool { return nfcPattern().MatchString(c.Subject + "\n" + c.Description) }

// checkApplies never reports a proven failure: the patch may be for another branch, or follow a series that is not merged yet.
func (c commit) checkApplies() repro.PatchCheck {
	state := repro.CheckSkipped
	switch c.application.Code {
	case repro.PatchApplies:
		state = repro.CheckPassed
	case repro.PatchConflicts:
		state = repro.CheckFailed
	default:
	}
	return repro.PatchCheck{Name: repro.Applies, State: state, Reason: repro.NewNote(c.application.Code).WithQuote(c.application.Log)}
}

// readFile returns a file of the tree with the whole series applied.
func (s *session) readFile(ctx context.Context, name string) (content string, isFound bool, err error) {
	for _, c := range slices.Backward(s.commits) {
		index := slices.IndexFunc(c.Changes, func(change ingest.Change) bool { return change.Path == name })
		switch {
		case index < 0:
		case c.application.IsApplied():
			content, isFound = c.application.After[name]
			return content, isFound, nil
		default:
			return c.Changes[index].Content, c.Changes[index].Content != "", nil
		}
	}
	if s.Checkout == nil {
		return "", false, nil
	}
	files, _, err := s.Checkout.ReadFiles(ctx, s.Base, []string{name})
	content, isFound = files[name]
	return content, isFound, err
}
