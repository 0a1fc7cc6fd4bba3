package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/classify/target"
)

const maxTargets = 3

// ErrInvalidReply means that the model refused, or that its reply was truncated or violated the schema.
var ErrInvalidReply = errors.New("the model gave no usable answer")

// Answer is a validated reply. It contains only catalogue IDs and text from the thread.
type Answer struct {
	// Targets is sorted, and Quote is the line that the model took them from.
	Targets []string
	Quote   string
	// Source and Command are empty when the model found none, or pointed outside the report.
	Source, Command Span
}

// Span is a range of whole lines in one message. Its text is untrusted.
type Span struct {
	// Message is an index into the thread's messages.
	Message int
	Text    string
}

// ApplyTargets returns result with the model's targets, marked as a guess, if the rules abstained. Otherwise it returns result
// unchanged.
func (a Answer) ApplyTargets(result classify.Result) classify.Result {
	if !result.HasAbstained() || len(a.Targets) == 0 {
		return result
	}
	var evidence []classify.Evidence
	for _, id := range a.Targets {
		evidence = append(evidence, classify.Evidence{Target: id, Source: "language model", Text: a.Quote})
	}
	result.Targets, result.Guess, result.Hints = a.Targets, true, append(evidence, result.Hints...)
	return result
}

type lineRange struct {
	First int `json:"first"`
	Last  int `json:"last"`
}

func (e excerpt) parseReply(reply string, catalogue *target.Catalogue) (Answer, error) {
	var decoded struct {
		Targets    []string  `json:"targets"`
		TargetLine int       `json:"target_line"`
		Source     lineRange `json:"source"`
		Command    lineRange `json:"command"`
	}
	decoder := json.NewDecoder(strings.NewReader(reply))
	decoder.DisallowUnknownFields()
	// The decoder's error is discarded, because it could quote the model's output.
	if decoder.Decode(&decoded) != nil || len(decoded.Targets) > maxTargets {
		return Answer{}, ErrInvalidReply
	}
	for _, id := range decoded.Targets {
		if _, known := catalogue.FindByID(id); !known {
			return Answer{}, fmt.Errorf("%w: it named an unknown target", ErrInvalidReply)
		}
	}
	answer := Answer{Source: e.extractSpan(decoded.Source), Command: e.extractSpan(decoded.Command)}
	if n := decoded.TargetLine; len(decoded.Targets) > 0 && n >= 1 && n <= len(e.lines) && strings.TrimSpace(e.lines[n-1].text) != "" {
		slices.Sort(decoded.Targets)
		answer.Targets = slices.Compact(decoded.Targets)
		answer.Quote = fmt.Sprintf("%.120s", strings.TrimSpace(e.lines[n-1].text))
	}
	return answer, nil
}

func (e excerpt) extractSpan(r lineRange) Span {
	// Line 1 is the title, and a span that ends at the truncation point is probably incomplete.
	if r.First < 2 || r.Last < r.First || r.Last > len(e.lines) || e.isTruncated && r.Last == len(e.lines) {
		return Span{}
	}
	message := e.lines[r.First-1].messageIndex
	var text strings.Builder
	for _, line := range e.lines[r.First-1 : r.Last] {
		if line.messageIndex != message {
			return Span{}
		}
		text.WriteString(line.text + "\n")
	}
	return Span{message, text.String()}
}
