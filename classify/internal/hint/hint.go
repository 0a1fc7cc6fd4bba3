// Package hint scans a thread for hints, which are terms that refer to a target, and for indicators, which belong to no
// target: a front-end stack dump, a sign-off, the word "miscompile". It records the type and context of each. Package
// score assigns the weights.
package hint

import (
	"slices"
	"strings"
)

// Source is a type of evidence. Its value is shown to users, and is a key in weights.toml.
type Source string

// The sources of evidence for a target.
const (
	DiffPath      Source = "diff path"
	DiffTest      Source = "diff's test path"
	DiffRuntime   Source = "diff's library or tool path"
	QuotedDiff    Source = "quoted diff path"
	ChangeLog     Source = "ChangeLog path"
	SourcePath    Source = "source path"
	TestPath      Source = "test path"
	TargetField   Source = "tracker field"
	TitleTag      Source = "title tag"
	TitleName     Source = "name in title"
	TitleTerm     Source = "term in title"
	TitleMnemonic Source = "mnemonic in title"
	CrashSite     Source = "crash site"
	TopFrame      Source = "top stack frame"
	Frame         Source = "stack frame"
	Pass          Source = "pass"
	Selector      Source = "instruction selector"
	Option        Source = "target option"
	Triple        Source = "triple"
	CPU           Source = "CPU"
	Name          Source = "name"
	NameInCode    Source = "name in code"
	Symbol        Source = "symbol"
	Intrinsic     Source = "intrinsic"
	Term          Source = "term"
	Extension     Source = "extension"
	Mnemonic      Source = "mnemonic"
	Register      Source = "register"
	Ambiguous     Source = "ambiguous word"
	Host          Source = "reporter's host"
	TestedOn      Source = "tested on"
	Compared      Source = "named for comparison"
)

// Indicator is a property of a thread that belongs to no target. indicators.toml lists the phrases for most of them.
type Indicator string

// The compiler stage that failed.
const (
	FrontEndCrash  Indicator = "front-end-crash"
	OptimizerCrash Indicator = "optimizer-crash"
	// SharedPass is a running pass of the backend that names no target.
	SharedPass Indicator = "shared-pass"
	// SharedFile is an assertion in the code that all backends share.
	SharedFile Indicator = "shared-file"
	// SelectionFailure is a BackendCrash caused by a missing instruction selection pattern.
	SelectionFailure Indicator = "unselected"
	BackendCrash     Indicator = "backend-crash"
)

// The topic of the text.
const (
	FrontEnd      Indicator = "front-end"
	Optimizer     Indicator = "optimizer"
	SharedBackend Indicator = "shared-backend"
	Backend       Indicator = "backend"
	Assembly      Indicator = "assembly"
	// Llc is a tool that runs nothing but a backend.
	Llc       Indicator = "llc"
	OtherTool Indicator = "other-tool"
	// Commit is a commit message trailer, or a phrase from a code review tool.
	Commit Indicator = "commit"
	// Tagged is any tag at the start of the title.
	Tagged Indicator = "tagged"
	// Fenced is a Markdown code block.
	Fenced Indicator = "fenced"
	// ListsFiles is a ChangeLog entry, HasDiff a path in a diff, and ChangesCode such a path that is not a test.
	ListsFiles  Indicator = "lists-files"
	HasDiff     Indicator = "has-diff"
	ChangesCode Indicator = "changes-code"
)

// The symptom. CrashLog and Failure are a compiler's own output. Misbehaviour and Inefficiency are weak indicators.
const (
	CrashLog           Indicator = "crash-log"
	Failure            Indicator = "failure"
	Crash              Indicator = "crash"
	Hang               Indicator = "hang"
	WrongCode          Indicator = "wrong-code"
	Misbehaviour       Indicator = "misbehaviour"
	RejectsValid       Indicator = "rejects"
	MissedOptimization Indicator = "missed"
	Inefficiency       Indicator = "inefficiency"
	// Diagnostic is an error message or a failing build or test, none of which a missed optimization causes.
	Diagnostic Indicator = "diagnostic"
)

// The role of a line, or of the next few words.
const (
	passIndicator       Indicator = "pass"
	signalIndicator     Indicator = "signal"
	defaultsIndicator   Indicator = "defaults"
	testedIndicator     Indicator = "tested"
	comparisonIndicator Indicator = "contrast"
)

// The compiler's source directories, which locate a crash only when they appear in its stack dump.
const (
	frontEndDirectory  Indicator = "front-end-directory"
	optimizerDirectory Indicator = "optimizer-directory"
)

// The type of thread, as given by its title.
const (
	trackerIndicator  Indicator = "tracker"
	proposalIndicator Indicator = "proposal"
)

// TargetHint is the evidence from one source for one target.
type TargetHint struct {
	// Target is a target ID.
	Target string
	Source Source
	// Texts holds the first distinct matches, up to maxTextsPerHint.
	Texts []string
}

// Feature is a mention of an extension, or of a component when Target is empty.
type Feature struct {
	Target, Name string
}

// Indicators maps each indicator to its first distinct matches, up to maxTextsPerHint.
type Indicators map[Indicator][]string

// Has reports whether indicator was found.
func (c Indicators) Has(indicator Indicator) bool { return len(c[indicator]) > 0 }

// ScanResult holds the hints and indicators of a thread, in the order in which they were found.
type ScanResult struct {
	Hints    []TargetHint
	Features []Feature
	// Title holds the indicators of the title and the tracker's fields, Tags those of the title's tags, Body those of
	// the first message, and Replies those of the other messages.
	Title, Tags, Body, Replies Indicators
}

// maxTextsPerHint limits the distinct matches that are stored for one hint or indicator. More would add no confidence.
const maxTextsPerHint = 4

func (s *ScanResult) addHint(target string, source Source, text string) {
	i := slices.IndexFunc(s.Hints, func(c TargetHint) bool { return c.Source == source && c.Target == target })
	if i < 0 {
		i, s.Hints = len(s.Hints), append(s.Hints, TargetHint{Target: target, Source: source})
	}
	s.Hints[i].Texts = appendDistinct(s.Hints[i].Texts, text)
}

func (s *ScanResult) addFeature(target, name string) {
	if feature := (Feature{target, name}); !slices.Contains(s.Features, feature) {
		s.Features = append(s.Features, feature)
	}
}

func (c Indicators) add(indicator Indicator, text string) {
	known := c[indicator]
	if texts := appendDistinct(known, text); len(texts) > len(known) {
		c[indicator] = texts
	}
}

func appendDistinct(texts []string, text string) []string {
	if len(texts) == maxTextsPerHint || slices.ContainsFunc(texts, func(known string) bool { return strings.EqualFold(known, text) }) {
		return texts
	}
	return append(texts, text)
}
