package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/input"
	"github.com/backend-triage/triagebot/ingest/report"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/publish"
)

type evalCommand struct {
	Files []string `arg:"" name:"file" help:"Labelled reports, as JSON Lines or a JSON array, or - for standard input."`

	LabelPrefix string `default:"backend:" help:"What a label that names a target starts with."`
}

// Help follows the summary in "eval --help".
func (*evalCommand) Help() string {
	return `Each report has "title", "body", and either "labels" or "targets", a list of target ids. ` +
		`Only the title and the body are classified, as when the report was new. Targets that no report is labelled with are not counted.

Example:

	gh issue list --state all --limit 1000 --json number,title,body,labels | triagebot eval -`
}

// labelledReport is a report with the labels that its project assigned.
type labelledReport struct {
	ID      json.RawMessage `json:"id"`
	Number  json.Number     `json:"number"`
	Title   string          `json:"title"`
	Body    string          `json:"body"`
	Labels  []label         `json:"labels"`
	Targets []string        `json:"targets"`
}

// label is a string, or GitHub's object with a name.
type label struct{ Name string }

func (l *label) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("{")) {
		type object label
		return json.Unmarshal(data, (*object)(l))
	}
	return json.Unmarshal(data, &l.Name)
}

// comparison holds the classifier's result for one report, and the expected targets.
type comparison struct {
	name            string
	result          classify.Result
	expectedTargets []string
}

// Run prints each miss, then precision and recall.
func (e *evalCommand) Run(ctx context.Context, file settingsFile) error {
	settings, err := file.loadSettings()
	if err != nil {
		return err
	}
	catalogue, err := newCatalogue(settings)
	if err != nil {
		return err
	}
	classifier, unknown := classify.New(catalogue), map[string]bool{}
	var comparisons []comparison
	for _, name := range e.Files {
		err := readLabelledReports(ctx, name, func(r labelledReport) {
			c := comparison{name: cmp.Or(r.Number.String(), strings.Trim(string(r.ID), `"`)) + " " + r.Title}
			c.result = classifier.Classify(ingest.Thread{
				Title: r.Title, Messages: []ingest.Message{report.ParseMessage(r.Title, r.Body)},
			})
			for _, name := range e.extractTargetNames(r) {
				if t, ok := catalogue.FindByName(name); !ok {
					unknown[name] = true
				} else if !slices.Contains(c.expectedTargets, t.ID) {
					c.expectedTargets = append(c.expectedTargets, t.ID)
				}
			}
			comparisons = append(comparisons, c)
		})
		if err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unknown)) {
		fmt.Fprintf(os.Stderr, "triagebot: no target is called %q, so that label is not counted\n", name)
	}
	return e.printResults(comparisons)
}

func (e *evalCommand) extractTargetNames(r labelledReport) []string {
	if r.Targets != nil {
		return r.Targets
	}
	var names []string
	for _, l := range r.Labels {
		if text.HasPrefixFold(l.Name, e.LabelPrefix) {
			names = append(names, strings.TrimSpace(l.Name[len(e.LabelPrefix):]))
		}
	}
	return names
}

func readLabelledReports(ctx context.Context, name string, handleReport func(labelledReport)) error {
	decodeRecord := func(data []byte) error {
		var r labelledReport
		err := json.Unmarshal(data, &r)
		if err == nil {
			handleReport(r)
		}
		return cmp.Or(err, ctx.Err())
	}
	for _, err := range input.Read(ctx, name, input.Options{Stdin: os.Stdin, Offline: true, Record: decodeRecord}) {
		return cmp.Or(err, fmt.Errorf("%s: not JSON Lines or a JSON array", publish.SanitizeLine(name)))
	}
	return nil
}

func (e *evalCommand) printResults(comparisons []comparison) error {
	byTarget := map[string]*classify.Counts{}
	for _, c := range comparisons {
		for _, id := range c.expectedTargets {
			byTarget[id] = &classify.Counts{}
		}
	}
	if len(byTarget) == 0 {
		return fmt.Errorf(`none of the %d reports has "targets" or a target's label that starts with %q (see --label-prefix)`,
			len(comparisons), e.LabelPrefix)
	}
	out := bufio.NewWriter(os.Stdout)
	var total, confident classify.Counts
	for _, c := range comparisons {
		predicted := slices.DeleteFunc(slices.Clone(c.result.Targets), func(id string) bool { return byTarget[id] == nil })
		total.Add(predicted, c.expectedTargets)
		if c.result.Guess {
			confident.Add(nil, c.expectedTargets)
		} else {
			confident.Add(predicted, c.expectedTargets)
		}
		for id, counts := range byTarget {
			counts.Add(filterTarget(id, predicted), filterTarget(id, c.expectedTargets))
		}
		slices.Sort(c.expectedTargets)
		if !slices.Equal(predicted, c.expectedTargets) {
			printMiss(out, c, predicted)
		}
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%d reports\tright\textra\tmissed\tprecision\trecall\tF1\n", len(comparisons))
	printRow := func(name string, t *classify.Counts) {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%.2f\t%.2f\t%.2f\n", name, t.TruePositives,
			t.FalsePositives, t.FalseNegatives, t.Precision(), t.Recall(), t.F1())
	}
	for _, id := range slices.Sorted(maps.Keys(byTarget)) {
		printRow(id, byTarget[id])
	}
	printRow("all", &total)
	printRow("without guesses", &confident)
	return cmp.Or(table.Flush(), out.Flush())
}

func filterTarget(id string, ids []string) []string {
	if slices.Contains(ids, id) {
		return []string{id}
	}
	return nil
}

func printMiss(out io.Writer, c comparison, predicted []string) {
	const maxEvidenceLines = 3
	verb := "named"
	if c.result.Guess {
		verb = "guessed"
	}
	fmt.Fprintf(out, "%s\n  %s %s, labelled %s\n", publish.SanitizeLine(c.name), verb,
		cmp.Or(strings.Join(predicted, ", "), "none"), cmp.Or(strings.Join(c.expectedTargets, ", "), "none"))
	for i, e := range c.result.Hints {
		if i < maxEvidenceLines || e.Weight < 0 {
			fmt.Fprintf(out, "  %+5.1f %s, %s: %s\n", e.Weight, e.Target, e.Source, publish.SanitizeLine(e.Text))
		}
	}
	fmt.Fprintln(out)
}
