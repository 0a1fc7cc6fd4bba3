package publish

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

// The limits on the items that a review shows. The rest are in --json.
const (
	maxItemsPerCheck = 6
	maxLinesPerItem  = 8
)

// writePatchCase writes the answer to a patch. It has none of the words of a bug's verdict.
func writePatchCase(p page, c *triage.Case) {
	writeReview(p, c, c.GetReview())
	if failing := c.Runs.FindNewest(repro.Fail); c.Verdict == repro.Fixed && c.Observed == repro.CompilerCrash {
		p.writeParagraph(newText("The added test last failed with "+c.Runs[failing].Toolchain+": "), newQuote(c.Runs[failing].Detail))
	}
	p.writeClassification(c)
	if c.Cause != nil && c.Cause.PatchTest != nil && c.Cause.PatchTest.Review == nil {
		writePatchTest(p, c, c.Cause.PatchTest)
	}
	writeReviewReplay(p, c.GetReview())
}

func newStateSpan(state repro.CheckState) span {
	return newText(string(state)).withStyle(map[repro.CheckState]style{
		repro.CheckPassed: good, repro.CheckFailed: bad, repro.CheckSkipped: faint,
	}[state])
}

// newReviewSpan returns the words that open a review whose decisive check is check.
func newReviewSpan(check repro.PatchCheck) span {
	switch {
	case check.IsProven:
		return newText("Patch check failed").withStyle(bad)
	case check.State == repro.CheckFailed:
		return newText("Patch check warning").withStyle(warning)
	case check.State == repro.CheckPassed:
		return newText("No patch check failed").withStyle(good)
	}
	return newText("Patch not checked").withStyle(faint)
}

func findDecisiveCheck(review *repro.Review) repro.PatchCheck {
	return repro.PatchReview{Checks: review.Summarize()}.FindDecisiveCheck()
}

// writeReview writes the decisive reason, a row for each patch of a series, and the checks' details.
func writeReview(p page, c *triage.Case, review *repro.Review) {
	decisive := findDecisiveCheck(review)
	headline := newReviewSpan(decisive)
	headline.text += "."
	p.writeHeadline(headline, []span{newText(dropQuoteIntroduction(decisive.Reason.Text))})
	if len(review.Patches) == 1 {
		writeChecks(p, c, review.Patches[0].Checks, decisive.Name)
		return
	}
	header := []string{"Patch"}
	for _, name := range repro.ListCheckNames() {
		header = append(header, string(name))
	}
	var rows [][]cell
	for index, patch := range review.Patches {
		row := []cell{{newText(fmt.Sprintf("%d/%d", index+1, len(review.Patches)))}}
		for _, check := range patch.Checks {
			row = append(row, cell{newStateSpan(check.State)})
		}
		rows = append(rows, row)
	}
	p.writeTable(header, rows)
	for index, patch := range review.Patches {
		// The table says all there is to say about a check that passed or was skipped without running anything.
		checks := slices.DeleteFunc(slices.Clone(patch.Checks), func(check repro.PatchCheck) bool {
			return check.State != repro.CheckFailed && len(check.Items) == 0
		})
		if len(checks) > 0 {
			p.writeParagraph(newText(rows[index][0][0].text).withStyle(strong), newText(" "), newQuote(patch.Subject))
		}
		writeChecks(p, c, checks, "")
	}
}

// writeChecks writes a line for each of checks, and then their items. The headline has given the reason of the check named explained.
func writeChecks(p page, c *triage.Case, checks []repro.PatchCheck, explained repro.CheckName) {
	for _, check := range checks {
		writeCheckState(p, check, check.Name != explained)
	}
	for _, check := range checks {
		writeCheckItems(p, c, check)
	}
}

func writeCheckState(p page, check repro.PatchCheck, showsReason bool) {
	spans, listing := []span{newText(string(check.Name) + ": "), newStateSpan(check.State), newText(".")}, ""
	if showsReason || check.Reason.Quote != "" {
		var reason []span
		reason, listing = splitNote(check.Reason)
		spans = append(append(spans, newText(" ")), reason...)
	}
	p.writeItem(spans...)
	if listing != "" {
		p.writeListing(outputLanguage, listing)
	}
}

var itemCaptions = map[repro.CheckName]string{
	repro.TestsFailBefore: "Without the patch:", repro.TestsPassAfter: "With the patch:", repro.ListingExecutes: "Expected assembly:",
}

func writeCheckItems(p page, c *triage.Case, check repro.PatchCheck) {
	groups := groupItems(check)
	if len(groups) > 0 {
		p.writeParagraph(newText(itemCaptions[check.Name]))
	}
	for _, group := range groups[:min(len(groups), maxItemsPerCheck)] {
		p.writeItem(append(describeLocation(group), describeItem(p, c, group[0])...)...)
	}
	if len(groups) > maxItemsPerCheck {
		p.writeItem(newText(strconv.Itoa(len(groups)-maxItemsPerCheck) + " more results are not shown."))
	}
}

// groupItems returns the items of check that a reviewer needs, failures first. A group has one reason, and either
// the lines of one file or several files that were not run.
func groupItems(check repro.PatchCheck) [][]repro.CheckItem {
	var groups [][]repro.CheckItem
	for _, state := range []repro.CheckState{repro.CheckFailed, repro.CheckPassed, repro.CheckSkipped} {
		for _, item := range check.Items {
			isSummarized := check.Name == repro.ListingExecutes && state != check.State || item.Reason.Code == repro.FunctionAgrees
			if item.State != state || isSummarized {
				continue
			}
			index := slices.IndexFunc(groups, func(group []repro.CheckItem) bool {
				isSameTest := group[0].Path == item.Path || item.Line == 0 && group[0].Line == 0 && item.State == repro.CheckSkipped &&
					item.Reason.Quote == group[0].Reason.Quote
				return isSameTest && group[0].Reason.Code == item.Reason.Code && item.Case == "" && item.Counterexample == nil
			})
			if index < 0 {
				groups = append(groups, []repro.CheckItem{item})
			} else {
				groups[index] = append(groups[index], item)
			}
		}
	}
	return groups
}

func describeLocation(group []repro.CheckItem) []span {
	if group[0].Path == "" {
		return nil
	}
	var lines []string
	for _, item := range group {
		if line := strconv.Itoa(item.Line); item.Line > 0 && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	location := group[0].Path
	if group[len(group)-1].Path != location {
		return []span{newQuote(location), newText(" and " + strconv.Itoa(len(group)-1) + " more: ")}
	}
	if len(lines) > maxLinesPerItem {
		lines = append(lines[:maxLinesPerItem], "...")
	}
	if len(lines) > 0 {
		location += ":" + strings.Join(lines, ",")
	}
	return []span{newQuote(location), newText(": ")}
}

func describeItem(p page, c *triage.Case, item repro.CheckItem) []span {
	spans := []span{newText(item.Reason.Text)}
	before, after, namesCase := strings.Cut(reviewSentences[item.Reason.Code], "{case}")
	if namesCase && item.Case != c.ID {
		reference := p.formatCaseReference(&triage.Case{ID: c.ID, DuplicateOf: item.Case, DuplicateURL: c.URL})
		spans = []span{newText(before), reference, newText(after)}
	}
	if item.Reason.Quote != "" {
		spans = append(spans, newText(" "), newQuote(item.Reason.Quote))
	}
	if item.Counterexample != nil {
		spans = append(spans, describeCounterexample(item.Counterexample)...)
	}
	return spans
}

// writeReviewReplay writes the commands and files that show the first counterexample.
func writeReviewReplay(p page, review *repro.Review) {
	for check := range review.IterateChecks() {
		for _, item := range check.Items {
			if item.Replay == nil {
				continue
			}
			writeCommand(p, &repro.Finding{Evidence: repro.Evidence{Files: item.Replay.Files, Commands: item.Replay.Commands}})
			for _, file := range item.Replay.Files {
				writeFile(p, "", file)
			}
			return
		}
	}
}
