package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/internal/control"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/storage"
)

const maxSearchLimit = 100_000

type searchCommand struct {
	Text []string `arg:"" help:"A crash message, words, an id or a URL, or - to read a log from standard input."`

	State string `placeholder:"DIR" help:"The state directory. The default is the one in the settings."`
	Limit int    `default:"20" help:"List at most this many cases."`
	JSON  bool   `help:"Print one line of JSON for each case."`
}

// Help returns the text that follows the summary in "search --help".
func (*searchCommand) Help() string {
	return `It also works while the daemon runs, and lists private cases too.

Examples:

	triagebot search --state state 'LLVM ERROR: Cannot select: t5: f64 = fsin t2'
	triagebot search --config triagebot.toml riscv fminimum
	llc a.ll 2>&1 | triagebot search --state state -`
}

// Validate rejects a limit that is out of range.
func (s *searchCommand) Validate() error {
	if s.Limit < 1 || s.Limit > maxSearchLimit {
		return fmt.Errorf("--limit is %d, and must be between 1 and %d", s.Limit, maxSearchLimit)
	}
	return nil
}

// Run lists the matching cases, best first.
func (s *searchCommand) Run(ctx context.Context, file settingsFile) error {
	settings, err := file.loadSettings()
	if err != nil {
		return err
	}
	directory := cmp.Or(s.State, settings.State)
	if directory == "" {
		return errors.New("this command needs --state DIR, or --config FILE with a state setting")
	}
	if !storage.Exists(directory) {
		return fmt.Errorf(`%s holds no state: store cases with "triagebot triage --state" or "triagebot serve" first`, directory)
	}
	text, err := s.readText()
	if err != nil {
		return err
	}
	results, err := findCases(ctx, directory, storage.CaseQuery{Text: text, Limit: s.Limit})
	if err != nil {
		return err
	}
	if s.JSON {
		return printSummariesAsJSON(results.Cases)
	}
	return printSearchResults(results)
}

func (s *searchCommand) readText() (string, error) {
	text := strings.Join(s.Text, " ")
	if text == "-" {
		input, err := io.ReadAll(io.LimitReader(os.Stdin, ingest.MaxMessageSize))
		if err != nil {
			return "", fmt.Errorf("reading standard input: %w", err)
		}
		text = string(input)
	}
	if strings.TrimSpace(text) == "" {
		return "", errors.New("the search text is empty")
	}
	return text, nil
}

// findCases asks the daemon that holds the store in directory or, if none is running, opens the store.
func findCases(ctx context.Context, directory string, query storage.CaseQuery) (results storage.CaseResults, err error) {
	response, err := control.SendRequest(ctx, directory, control.Request{Action: control.ActionSearch, Search: query})
	if errors.Is(err, control.ErrNoDaemon) {
		store, err := storage.Open(directory)
		if err != nil {
			return results, err
		}
		defer store.Close()
		return store.FindCases(query)
	}
	if err != nil {
		return results, err
	}
	defer response.Close()
	err = json.NewDecoder(response).Decode(&results)
	return results, err
}

func printSummariesAsJSON(summaries []*storage.Summary) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	for _, summary := range summaries {
		if err := encoder.Encode(summary); err != nil {
			return err
		}
	}
	return nil
}

func printSearchResults(results storage.CaseResults) error {
	out := newTable()
	for _, c := range results.Cases {
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\n", publish.SanitizeLine(c.ID), cmp.Or(string(c.Verdict), string(c.Kind)),
			cmp.Or(strings.Join(c.Targets, ","), "-"), publish.SanitizeLine(c.Title))
	}
	if err := out.Flush(); err != nil {
		return err
	}
	if results.Total == 0 {
		fmt.Fprintln(os.Stderr, "triagebot: no case matches")
	} else if results.Total > len(results.Cases) {
		fmt.Fprintf(os.Stderr, "triagebot: listed %d of %d matching cases; --limit lists more\n", len(results.Cases), results.Total)
	}
	return nil
}
