package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/crash"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// This file resolves the configuration: what a command leaves out is taken from the rest of the report, and a note says from where.

// listConfigured returns r in each configuration that subject may mean, the most likely first. There is at least one.
func (p Planner) listConfigured(r BuildPlan, subject Subject) []BuildPlan {
	var configured []BuildPlan
	for _, side := range r.With(subject.AddedFlags...).withSymptomFlags(subject.Symptom).listOffloadSides() {
		var rounds [][]BuildPlan
		for _, targeted := range p.listTargeted(side, subject) {
			rounds = append(rounds, p.listImpliedVariants(targeted, subject))
		}
		configured = append(configured, interleave(rounds)...)
	}
	return configured
}

// interleave returns the first element of each list, then the second of each, and so on.
func interleave(lists [][]BuildPlan) []BuildPlan {
	var all []BuildPlan
	for index := range MaxCandidates {
		for _, list := range lists {
			if index < len(list) {
				all = append(all, list[index])
			}
		}
	}
	return all
}

// withSymptomFlags enables the checks that a development build runs without being asked.
func (b BuildPlan) withSymptomFlags(symptom repro.Symptom) BuildPlan {
	switch {
	case slices.ContainsFunc(symptom.Crashes, crash.Crash.IsMachineVerifierFailure):
		return b.WithMachineVerifier()
	case len(symptom.Crashes) > 0 && command.IsGCC(b.Commands[0].Tool) &&
		!slices.ContainsFunc(b.Flags(), func(flag string) bool { return text.HasPrefix(flag, "-fchecking", "-fno-checking") }):
		return b.With("-fchecking")
	}
	return b
}

// WithMachineVerifier returns the build plan in which LLVM verifies the machine code after each pass.
func (b BuildPlan) WithMachineVerifier() BuildPlan {
	const option = "-verify-machineinstrs"
	if slices.ContainsFunc(b.Flags(), func(flag string) bool { return strings.Contains(flag, option) }) {
		return b
	}
	for i, c := range b.Commands {
		if c.Tool == "llc" || command.IsClang(c.Tool) && command.ResolveOutputExtension(c) != ".ll" {
			b = b.WithLLVMOption(i, option)
		}
	}
	return b
}

// listTargeted returns r for each target that subject may mean. A native compiler's command does not name one.
func (p Planner) listTargeted(r BuildPlan, subject Subject) []BuildPlan {
	r.IsTargetCertain = true
	if r.Triple = cmp.Or(r.Triple, p.findExplicitTriple(r)); r.Triple != "" || !takesTriple(r) {
		return []BuildPlan{r}
	}
	if prefix := slices.IndexFunc(r.Commands, func(c repro.Command) bool { return c.Prefix != "" }); prefix >= 0 {
		return []BuildPlan{r.ForTriple(r.Commands[prefix].Prefix)}
	}
	if slices.Contains(r.Flags(), "-m32") && p.isHost(subject.Triple) && p.Inventory.GOARCH == "amd64" &&
		(subject.Target == "" || subject.Target == "x86") {
		return []BuildPlan{r.ForTriple("i686-linux-gnu")}
	}
	var targeted []BuildPlan
	for _, backend := range p.listBackends(r.Flags(), subject) {
		if backend.Device && r.IsOffloadHost {
			continue
		}
		triples, isCertain := p.listTriples(r, backend, subject)
		for _, triple := range triples {
			variant := r
			if !p.isHost(triple) || text.ContainsAny(triple, "windows", "apple") {
				variant = r.ForTriple(triple).withNote(repro.NewNote(repro.TargetInferred).WithQuote(triple))
			}
			variant.IsTargetCertain = isCertain
			targeted = append(targeted, variant)
		}
	}
	if len(targeted) == 0 {
		r.IsTargetCertain = false
		return []BuildPlan{r}
	}
	return targeted
}

func takesTriple(r BuildPlan) bool { return r.Language != repro.MLIR }

// listBackends returns the backend of the CPU in flags, or else those that the report names. If it may be about none of
// them, the reporter's own machine comes first.
func (p Planner) listBackends(flags []string, subject Subject) []*target.Target {
	if backend, isKnown := p.Catalogue.FindByCPU(findCPU(flags)); isKnown {
		return []*target.Target{backend}
	}
	var backends []*target.Target
	if subject.HasNoTarget || subject.Target == "" && len(subject.NamedTargets) == 0 {
		own, isKnown := p.Catalogue.FindByTriple(subject.Triple)
		if !isKnown {
			own, isKnown = p.FindTarget(BuildPlan{})
		}
		if isKnown {
			backends = append(backends, own)
		}
	}
	for _, id := range append([]string{subject.Target}, subject.NamedTargets...) {
		if backend, isKnown := p.Catalogue.FindByID(id); isKnown && !slices.Contains(backends, backend) {
			backends = append(backends, backend)
		}
	}
	return backends
}

func findCPU(flags []string) string {
	return cmp.Or(command.FindFlagValue(flags, "march"), command.FindFlagValue(flags, "mcpu"), command.FindFlagValue(flags, "mmcu"))
}

const systemNames = `(?:linux|none|elf|eabi|darwin|macosx?|ios|windows|unknown|freebsd|netbsd|openbsd|aix|amdhsa|amdpal|wasi|` +
	`emscripten|cuda|mingw32)`

var (
	systemPattern      = text.NewPattern(`-` + systemNames)
	proseTriplePattern = lazyregexp.New(`\b[a-z][\w.]+-(?:[a-z0-9]+-)?` + systemNames +
		`[\w.]*\w?(?:-(?:gnu|musl|android|msvc|eabi|elf)\w*)?`)
	globalISelPattern = text.NewPattern(`(?i)(?:^|[^\w/])(?:global[- ]?isel|gisel)(?:$|[^\w/])`)
)

// findProseTriples returns the first MaxCandidates triples in prose.
func findProseTriples(prose string) []string {
	var triples []string
	for line := range systemPattern.IterateCandidateLines(prose) {
		triples = append(triples, proseTriplePattern().FindAllString(line, MaxCandidates-len(triples))...)
		if len(triples) == MaxCandidates {
			break
		}
	}
	return triples
}

// listTriples returns the machines of backend that subject may mean. isCertain is false for the backend's default.
func (p Planner) listTriples(r BuildPlan, backend *target.Target, subject Subject) (triples []string, isCertain bool) {
	const maxCount = 2
	isOfBackend := func(triple string) bool {
		found, _ := p.Catalogue.FindByTriple(triple)
		return found == backend && strings.Contains(triple, "-")
	}
	isGCC, cpu := r.Family() != toolchain.LLVM, findCPU(r.Flags())
	fallback := backend.Triple
	if isGCC {
		fallback = cmp.Or(backend.GNU, backend.Triple)
	}
	switch {
	case isOfBackend(subject.Triple):
		return []string{subject.Triple}, true
	case strings.HasPrefix(cpu, "rv32") && !isGCC:
		return []string{strings.Replace(fallback, "64", "32", 1)}, true
	case fallback == "":
		return nil, false
	case strings.HasPrefix(cpu, "rv"), backend.Host && isGCC:
		return []string{fallback}, true
	}
	if !backend.Host {
		for _, triple := range findProseTriples(subject.Prose) {
			if triple = strings.TrimRight(triple, "."); isOfBackend(triple) {
				return []string{triple}, true
			}
		}
	}
	hints := subject.Hints
	if cpu != "" {
		hints.Text = cpu // Another machine may not have this CPU.
	}
	facts := hints.listFacts(impliedTriples, backend.ID, r.Files[0].Content)
	// Code is better evidence than a word.
	if i := slices.IndexFunc(facts, func(f fact) bool { return f.origin != repro.FlagsFromProse }); i >= 0 && !isBigEndian(facts[0].value) {
		return []string{facts[i].value}, true
	}
	for _, f := range facts[:min(len(facts), maxCount)] {
		triples = append(triples, f.value)
	}
	if len(triples) == 0 {
		return []string{fallback}, false
	}
	// Logs name the machine that the compiler was built on, and the reporter's command is for that one.
	if backend.Host && r.Origin != repro.Guessed && len(triples) > 1 {
		slices.Reverse(triples)
	}
	return triples, true
}

// isBigEndian reports whether triple differs from its backend's default in a way that a listing does not show.
func isBigEndian(triple string) bool { return strings.Contains(triple, "_be-") }

// listImpliedVariants returns r, and r with the instruction selector, the CPU and the features that subject implies and that
// r does not set. The reporter's own command comes first, and a guess is tried as the report implies before it is tried bare.
func (p Planner) listImpliedVariants(r BuildPlan, subject Subject) []BuildPlan {
	index := slices.IndexFunc(r.Commands, func(c repro.Command) bool { return c.Tool == "llc" || command.IsDriver(c.Tool) })
	if r.Language == repro.Assembly || r.Language == repro.Bytes {
		index = slices.IndexFunc(r.Commands, func(c repro.Command) bool { return c.Tool == "llvm-mc" && r.Origin == repro.Guessed })
	}
	backend, isKnown := p.FindTarget(r)
	// A command in a sentence may be abbreviated. Any other is complete.
	if index < 0 || !isKnown || r.Origin != repro.Guessed && r.Origin != repro.FromProse || r.IsOffloadHost {
		return []BuildPlan{r}
	}
	variants, c := []BuildPlan{r}, r.Commands[index]
	extend := func(facts []fact, flags []string) {
		var extended []BuildPlan
		for i, variant := range variants {
			variant = variant.edit(func(*repro.Command) {})
			variant.Commands[index].Flags = append(variant.Commands[index].Flags, flags...)
			extended = append(extended, variant.withNote(repro.NewNote(facts[0].origin).WithQuote(strings.Join(flags, " "))))
			variants[i].OmitsImpliedFlags = r.Origin == repro.Guessed && flags[0] != "-global-isel"
		}
		if r.Origin == repro.Guessed {
			variants, extended = extended, variants
		}
		variants = append(variants, extended...)
	}
	if c.Tool == "llc" && globalISelPattern.MatchesLine(subject.Prose) &&
		!strings.Contains(strings.Join(c.Flags, " "), "global-isel") {
		extend([]fact{{origin: repro.FlagsFromProse}}, []string{"-global-isel"})
	}
	if setsSubtarget(r, c) {
		return variants
	}
	cpus := Hints{Text: subject.Prose, proseValues: subject.Hints.proseValues}.listFacts(impliedCPUs, backend.ID, "")
	features := subject.Hints.listFacts(impliedFeatures, backend.ID, r.Files[0].Content)
	if flags := formatSubtarget(c.Tool, backend.ID, r.Triple, cpus[:min(len(cpus), 1)], listFeatures(features)); len(flags) > 0 {
		extend(slices.Concat(cpus, features), flags)
	}
	return variants
}

func setsSubtarget(r BuildPlan, c repro.Command) bool {
	return r.Contains(`"target-features"`, `"target-cpu"`) || slices.ContainsFunc(c.Flags, func(flag string) bool {
		name, _, _ := strings.Cut(strings.TrimLeft(flag, "-"), "=")
		return name == "mattr" || name == "mcpu" || command.IsDriver(c.Tool) && strings.HasPrefix(flag, "-m") && flag != "-mllvm"
	})
}

// formatSubtarget returns the flags with which tool selects features and the CPU in cpus, which has at most one element.
func formatSubtarget(tool, targetID, triple string, cpus []fact, features []string) []string {
	var flags []string
	if !command.IsDriver(tool) {
		for _, cpu := range cpus {
			flags = append(flags, "-mcpu="+cpu.value)
		}
		if len(features) > 0 {
			flags = append(flags, "-mattr=+"+strings.Join(features, ",+"))
		}
		return flags
	}
	for _, cpu := range cpus {
		option := map[string]string{"x86": "-march=", "systemz": "-march=", "mips": "-march=", "nvptx": "-march=",
			"avr": "-mmcu="}[targetID]
		flags = append(flags, cmp.Or(option, "-mcpu=")+strings.Replace(cpu.value, "pwr", "power", 1))
	}
	switch {
	case len(features) == 0:
	case targetID == "x86", targetID == "loongarch", targetID == "wasm", targetID == "mips":
		flags = append(flags, strings.Fields("-m"+strings.Join(features, " -m"))...)
	case len(cpus) > 0:
	case targetID == "aarch64":
		flags = append(flags, strings.Replace("-march=armv8.2-a+"+strings.Join(features, "+"), "fullfp16", "fp16", 1))
	case targetID == "riscv":
		flags = append(flags, "-march="+formatRISCVArchitecture(triple, features))
	case targetID == "arm" && features[0] == "neon":
		flags = append(flags, "-mfpu=neon")
	case targetID == "arm":
		flags = append(flags, "-march=armv8.1-m.main+mve.fp", "-mfloat-abi=hard")
	}
	return flags
}

func formatRISCVArchitecture(triple string, features []string) string {
	architecture := "rv64gc"
	if strings.HasPrefix(triple, "riscv32") {
		architecture = "rv32gc"
	}
	if slices.Contains(features, "v") {
		architecture += "v"
	}
	for _, feature := range features {
		if strings.HasPrefix(feature, "z") {
			architecture += "_" + feature
		}
	}
	return architecture
}
