// Package score selects targets from hints.
//
// Each target that has a hint is a candidate. Its score is the weighted sum of its factors, in log odds. This is a
// logistic regression whose weights belong to types of evidence, never to a word or a target. A target added in the
// settings is therefore scored like the others, and the terms of the sum explain the result.
package score

import (
	"math"
	"slices"

	"github.com/backend-triage/triagebot/classify/internal/hint"
	"github.com/backend-triage/triagebot/classify/target"
)

// Factor is one term of a candidate's score.
type Factor struct {
	Name  string
	Value float64
	// Text is the thread's text that gave the factor. It is empty if no single match did.
	Text string
	// IsHint is true if the factor refers to this target, and false for context that applies to any target.
	IsHint bool
	// IsHost is true if the target is the usual host, whose code reporters also use to show generic bugs.
	IsHost bool
}

// hostSuffix is appended to a factor's name to form the key of its weight for the usual host.
const hostSuffix = ", for the usual host"

// Key returns the key of the factor's weight.
func (f Factor) Key(weights Weights) string {
	if f.IsHost {
		if _, ok := weights[f.Name+hostSuffix]; ok {
			return f.Name + hostSuffix
		}
	}
	return f.Name
}

// Candidate is a target that has at least one hint in the thread.
type Candidate struct {
	Target  string
	Factors []Factor
}

func (c Candidate) hasSource(sources ...hint.Source) bool {
	return slices.ContainsFunc(c.Factors, func(f Factor) bool { return slices.Contains(sources, hint.Source(f.Name)) })
}

func (c Candidate) isInTitle() bool {
	return c.hasSource(hint.TitleTag, hint.TitleName, hint.TitleTerm, hint.TargetField)
}

// BuildCandidates returns the candidates in the order of their first hints.
func BuildCandidates(scanResult *hint.ScanResult, catalogue *target.Catalogue) []Candidate {
	var candidates []Candidate
	for _, targetHint := range scanResult.Hints {
		i := slices.IndexFunc(candidates, func(c Candidate) bool { return c.Target == targetHint.Target })
		if i < 0 {
			i, candidates = len(candidates), append(candidates, Candidate{Target: targetHint.Target})
		}
		t, _ := catalogue.FindByID(targetHint.Target)
		factor := Factor{string(targetHint.Source), computeStrength(targetHint.Texts), targetHint.Texts[0], true, t.Host}
		candidates[i].Factors = append(candidates[i].Factors, factor)
	}
	if len(candidates) == 0 {
		return nil
	}
	contextFactors := computeContextFactors(scanResult)
	candidateFactors := make([][]Factor, len(candidates))
	for i, candidate := range candidates {
		candidateFactors[i] = append(computeCompetitionFactors(candidate, candidates), computeBackendFactors(candidate, scanResult)...)
	}
	for i := range candidates {
		dampCorrelatedFactors(candidates[i].Factors)
		candidates[i].Factors = slices.Concat(candidates[i].Factors, contextFactors, candidateFactors[i])
	}
	return candidates
}

// dampCorrelatedFactors scales down the factors that only describe the compile target. One command line gives a triple, a CPU and
// extensions, which are strongly correlated.
func dampCorrelatedFactors(factors []Factor) {
	correlatedSources := []hint.Source{hint.Option, hint.Triple, hint.CPU, hint.NameInCode, hint.Term, hint.Extension}
	total := 0.0
	for _, f := range factors {
		if slices.Contains(correlatedSources, hint.Source(f.Name)) {
			total += f.Value
		}
	}
	for i, f := range factors {
		if slices.Contains(correlatedSources, hint.Source(f.Name)) {
			factors[i].Value /= math.Sqrt(total)
		}
	}
}

// computeStrength grows logarithmically with len(texts), because each further match of one type adds less information.
func computeStrength(texts []string) float64 { return 1 + math.Log2(float64(len(texts)))/2 }

// computeBackendFactors returns the factors that show that the candidate's backend ran. A target option alone is weak evidence, because
// vectorizer bugs need one too.
func computeBackendFactors(candidate Candidate, scanResult *hint.ScanResult) []Factor {
	host := candidate.Factors[0].IsHost
	factors := []Factor{{Name: "start", Value: 1, IsHost: host}}
	if candidate.hasSource(hint.CrashSite, hint.TopFrame, hint.Pass) {
		// An assertions build prints all three, so their own weights are small. Any one of them locates the crash.
		factors = append(factors, Factor{Name: "crash in its own code", Value: 1, IsHost: host})
	}
	if candidate.hasSource(hint.Register) && candidate.hasSource(hint.Mnemonic, hint.Extension, hint.Term) {
		factors = append(factors, Factor{Name: "its assembly is shown", Value: 1, IsHost: host})
	}
	if !candidate.hasSource(hint.Option, hint.Triple, hint.Selector, hint.Pass) {
		return factors
	}
	assembly := scanResult.Body.Has(hint.Assembly) && (scanResult.DetectStage() == "" || scanResult.DetectStage() == hint.BackendCrash)
	switch {
	case scanResult.Body.Has(hint.SelectionFailure):
		factors = append(factors, Factor{"its backend lacks a rule", 1, scanResult.Body[hint.SelectionFailure][0], true, host})
	case assembly:
		factors = append(factors, Factor{"inline assembly for it", 1, scanResult.Body[hint.Assembly][0], true, host})
	case scanResult.DetectStage() == hint.BackendCrash:
		factors = append(factors, Factor{"its backend crashed", 1, scanResult.Body[hint.BackendCrash][0], true, host})
	case scanResult.Body.Has(hint.Llc):
		factors = append(factors, Factor{"its backend was run", 1, scanResult.Body[hint.Llc][0], true, host})
	case scanResult.DetectStage() == "" && !scanResult.Body.Has(hint.Optimizer):
		factors = append(factors, Factor{Name: "compiled for it", Value: 1, IsHost: host})
	}
	return factors
}

// computeContextFactors returns the factors that apply equally to every candidate.
func computeContextFactors(scanResult *hint.ScanResult) []Factor {
	var factors []Factor
	stage := hint.Indicators{scanResult.DetectStage(): scanResult.Body[scanResult.DetectStage()]}
	for _, c := range []struct {
		name       string
		indicators hint.Indicators
		indicator  hint.Indicator
	}{
		{"front end in title", scanResult.Title, hint.FrontEnd},
		{"generic pass in title", scanResult.Title, hint.Optimizer},
		{"shared backend code in title", scanResult.Title, hint.SharedBackend},
		{"library or tool in title", scanResult.Title, hint.OtherTool},
		{"generic pass in title tag", scanResult.Tags, hint.Optimizer},
		{"library or tool in title tag", scanResult.Tags, hint.OtherTool},
		{"backend in title", scanResult.Title, hint.Backend},
		{"crash in the front end", stage, hint.FrontEndCrash},
		{"crash in a generic pass", stage, hint.OptimizerCrash},
		{"crash in the backend", stage, hint.BackendCrash},
		{"crash in a shared backend pass", scanResult.Body, hint.SharedPass},
		{"assertion in shared backend code", scanResult.Body, hint.SharedFile},
		{"generic pass", scanResult.Body, hint.Optimizer},
		{"shared backend code", scanResult.Body, hint.SharedBackend},
		{"library or tool", scanResult.Body, hint.OtherTool},
		{"backend", scanResult.Body, hint.Backend},
	} {
		if texts := c.indicators[c.indicator]; len(texts) > 0 {
			factors = append(factors, Factor{Name: c.name, Value: computeStrength(texts), Text: texts[0]})
		}
	}
	tagged := slices.ContainsFunc(scanResult.Hints, func(c hint.TargetHint) bool { return c.Source == hint.TitleTag })
	if tags := scanResult.Title[hint.Tagged]; len(tags) > 0 && !tagged {
		factors = append(factors, Factor{Name: "title tag names no target", Value: 1, Text: tags[0]})
	}
	for _, list := range []struct {
		name      string
		indicator hint.Indicator
		source    hint.Source
	}{
		{"diff is outside the backends", hint.ChangesCode, hint.DiffPath},
		{"ChangeLog is outside the backends", hint.ListsFiles, hint.ChangeLog},
	} {
		inside := slices.ContainsFunc(scanResult.Hints, func(c hint.TargetHint) bool {
			return c.Source == list.source || list.source == hint.ChangeLog && c.Source == hint.SourcePath
		})
		if files := scanResult.Body[list.indicator]; len(files) > 0 && !inside {
			factors = append(factors, Factor{Name: list.name, Value: 1, Text: files[0]})
		}
	}
	return factors
}

// computeCompetitionFactors returns the negative factors that candidate gets from the other candidates.
func computeCompetitionFactors(candidate Candidate, candidates []Candidate) []Factor {
	var factors []Factor
	if !candidate.isInTitle() && slices.ContainsFunc(candidates, Candidate.isInTitle) {
		factors = append(factors, Factor{Name: "another target in title", Value: 1})
	}
	otherTargetCount := 0
	for _, other := range candidates {
		if other.Target != candidate.Target && (other.isInTitle() || other.hasSource(hint.Name, hint.Option, hint.Triple)) {
			otherTargetCount++
		}
	}
	if otherTargetCount > 0 {
		// A bug that occurs on several targets is usually in shared code.
		factors = append(factors, Factor{Name: "other targets named", Value: math.Log2(float64(1 + otherTargetCount))})
	}
	return factors
}
