// Fit writes the weight of each type of evidence, fitted to labelled threads.
//
//	go run ./classify/internal/fit -o classify/internal/score/weights.toml FILE.jsonl...
//
// A record has "id", "title", "body" and "targets". Where it also has "code_targets",
// the other targets are neither right nor wrong. The weights are fitted to all records.
// The accuracy that is printed for each file comes from 5-fold cross-validation.
//
// Fitting starts from priors.toml. The shipped weights are fitted to the data in docs/measurements.md, and to 58 reports
// of LLVM's old Bugzilla. The figures there count 19 targets: x86, aarch64, arm, riscv, powerpc, amdgpu, nvptx,
// intel-gpu, systemz, mips, wasm, spirv, loongarch, hexagon, avr, bpf, sparc, m68k and directx.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/classify/internal/hint"
	"github.com/backend-triage/triagebot/classify/internal/score"
	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/report"
)

type record struct {
	ID          string   `json:"id"`
	Title       string   `json:"title"`
	Body        string   `json:"body"`
	Targets     []string `json:"targets"`
	CodeTargets []string `json:"code_targets"`
}

func main() {
	output := flag.String("o", "weights.toml", "the file to write")
	flag.Parse()
	if err := writeWeights(*output, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

// sample is a record with the result of scanning it.
type sample struct {
	record
	fileName   string
	category   score.ThreadCategory
	candidates []score.Candidate
	// labelledTargets holds every target that is a label in any file. The labellers did not know the others.
	labelledTargets map[string]bool
}

// isScored reports whether the record says if targetID is right or wrong.
func (s sample) isScored(targetID string) bool {
	isOptional := s.CodeTargets != nil && slices.Contains(s.Targets, targetID) && !slices.Contains(s.CodeTargets, targetID)
	return s.labelledTargets[targetID] && !isOptional
}

func writeWeights(output string, files []string) error {
	samples, err := loadSamples(files)
	if err != nil {
		return err
	}
	prior, err := loadPriors()
	if err != nil {
		return err
	}
	byFile := crossValidate(samples, prior)
	for _, name := range slices.Sorted(maps.Keys(byFile)) {
		byFile[name].print(os.Stdout, name)
	}
	weights := fitCategories(samples, prior)
	text := "# Written by classify/internal/fit. Do not edit.\n"
	for _, category := range score.ListCategories() {
		text += formatWeights(category, weights[category])
	}
	return os.WriteFile(output, []byte(text), 0o600)
}

func loadSamples(files []string) ([]sample, error) {
	var samples []sample
	scanner, labelledTargets := hint.NewScanner(target.Builtin()), map[string]bool{}
	for _, name := range files {
		records, err := readRecords(name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for _, r := range records {
			for _, id := range r.Targets {
				labelledTargets[id] = true
			}
			thread := ingest.Thread{Title: r.Title, Messages: []ingest.Message{report.ParseMessage(r.Title, r.Body)}}
			scanResult := scanner.ScanThread(thread)
			candidates := score.BuildCandidates(scanResult, target.Builtin())
			samples = append(samples, sample{r, name, score.DetectCategory(scanResult), candidates, labelledTargets})
		}
	}
	return samples, nil
}

func readRecords(name string) ([]record, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var records []record
	for decoder := json.NewDecoder(file); decoder.More(); {
		var r record
		if err := decoder.Decode(&r); err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	return records, nil
}

func fitCategories(samples []sample, prior score.Weights) map[score.ThreadCategory]score.Weights {
	examples := map[score.ThreadCategory][]example{}
	for _, s := range samples {
		if slices.ContainsFunc(s.candidates, score.Candidate.IsChanged) {
			continue // The diff decides, regardless of the weights.
		}
		for _, candidate := range s.candidates {
			if s.isScored(candidate.Target) {
				examples[s.category] = append(examples[s.category], example{candidate, slices.Contains(s.Targets, candidate.Target)})
			}
		}
	}
	weights := map[score.ThreadCategory]score.Weights{}
	for _, category := range score.ListCategories() {
		weights[category] = fitWeights(examples[category], prior)
	}
	return weights
}

func formatWeights(category score.ThreadCategory, weights score.Weights) string {
	var text strings.Builder
	fmt.Fprintf(&text, "\n[%s]\n", category)
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		fmt.Fprintf(&text, "%q = %.2f\n", name, weights[name])
	}
	return text.String()
}
