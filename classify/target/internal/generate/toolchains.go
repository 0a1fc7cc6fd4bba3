package main

import (
	"context"
	_ "embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/classify/target"
)

//go:embed mnemonics.cpp.txt
var mnemonicsSource string

func runTool(input, tool string, args ...string) (string, error) {
	cmd := exec.CommandContext(context.Background(), tool, args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %.500s", cmd, err, out)
	}
	return string(out), nil
}

// findSubmatches returns the first group of each match of pattern.
func findSubmatches(pattern, text string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func (index termIndex) addLLVMTerms(release string) error {
	dir, err := os.MkdirTemp("", "generate")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	flags, err := runTool("", "llvm-config-"+release, "--cxxflags", "--ldflags", "--libs")
	if err != nil {
		return err
	}
	lister := filepath.Join(dir, "mnemonics")
	args := append([]string{"-xc++", "-", "-o", lister}, strings.Fields(flags)...)
	if _, err := runTool(mnemonicsSource, "clang++-"+release, args...); err != nil {
		return err
	}
	for _, t := range target.Builtin().All() {
		if t.Triple == "" {
			continue
		}
		syntax, err := runTool("", lister, t.Triple)
		if err != nil {
			// Distributions leave out the experimental backends.
			fmt.Fprintf(os.Stderr, "LLVM %s lacks %s\n", release, t.ID)
			continue
		}
		index.addTerms(t.ID, "mnemonics", extractMnemonics(syntax)...)
		if err := index.addLLCTerms("llc-"+release, t); err != nil {
			return err
		}
	}
	return index.addHeaderTerms(release)
}

// extractMnemonics reduces each instruction to its stem, which keeps the list short:
// "vadd.vv" gives "vadd", and "v_add_f32_e32" gives "v_add_*".
func extractMnemonics(syntax string) []string {
	stems := findSubmatches(`(?m)^\s*([a-z][a-z0-9]*|Op[A-Z]\w+)(?:[.\s]|$)`, syntax)
	for _, stem := range findSubmatches(`(?m)^\s*((?:[sv]|ds|flat|scratch)_[a-z0-9]+)`, syntax) {
		stems = append(stems, stem+"*")
	}
	return stems
}

func (index termIndex) addLLCTerms(llc string, t target.Target) error {
	help, err := runTool("", llc, "-mtriple="+t.Triple, "-mcpu=help", "-o", os.DevNull)
	if err != nil {
		return err
	}
	const listed = `(?m)^  (\S+) +- `
	cpus, features, _ := strings.Cut(help, "Available features")
	features, _, _ = strings.Cut(features, "Use +feature")
	index.addTerms(t.ID, "cpus", findSubmatches(listed, cpus)...)
	for _, feature := range findSubmatches(listed, features) {
		// Features with hyphens are tuning options, which reports rarely mention.
		if !strings.Contains(feature, "-") && !slices.Contains(findSubmatches(listed, cpus), feature) {
			index.addTerms(t.ID, "extensions", feature)
		}
	}
	passes, err := runTool("define void @f() { ret void }", llc, "-mtriple="+t.Triple, "-O3", "-debug-pass=Structure", "-o", os.DevNull)
	if err != nil {
		return err
	}
	// A pass that starts with the target's name is already matched by that name.
	for _, pass := range slices.Concat(
		findSubmatches(` -([a-z0-9]+-[a-z0-9-]+)`, passes), findSubmatches(`(?m)^ +([A-Z][\w/-]+ [\w /-]+\w)$`, passes),
	) {
		first := strings.ToLower(pass[:strings.IndexAny(pass+" ", " -")])
		if !slices.Contains(t.Names, first) {
			index.addTerms(t.ID, "passes", pass)
		}
	}
	return nil
}

// addHeaderTerms reads the intrinsics that share no prefix.
func (index termIndex) addHeaderTerms(release string) error {
	dir, err := runTool("", "clang-"+release, "-print-resource-dir")
	if err != nil {
		return err
	}
	for _, header := range []struct{ id, name, pattern, suffix string }{
		{"aarch64", "arm_neon.h", `\b(v[a-z0-9]+_)(?:[a-z]+_)?[fsup]\d+\(`, "*"},
		{"aarch64", "arm_sve.h", `\b(sv[a-z0-9]+_)\w+\(`, "*"},
		{"powerpc", "altivec.h", `\b(vec_[a-z]+)\(`, ""},
	} {
		text, err := os.ReadFile(filepath.Join(strings.TrimSpace(dir), "include", header.name))
		if err != nil {
			return err
		}
		for _, name := range findSubmatches(header.pattern, string(text)) {
			index.addTerms(header.id, "mnemonics", name+header.suffix)
		}
	}
	return nil
}

func (index termIndex) addGCCTerms() error {
	for _, id := range []string{"aarch64", "arm", "powerpc", "riscv", "systemz", "x86"} {
		t, _ := target.Builtin().FindByID(id)
		help, err := runTool("", t.GNU+"-gcc", "--help=target")
		if err != nil {
			return err
		}
		index.addTerms(id, "options", findSubmatches(`(?m)^  (-m[a-z][\w.-]+)`, help)...)
		path, err := runTool("", t.GNU+"-gcc", "-print-prog-name=cc1")
		if err != nil {
			return err
		}
		// The compiler holds the names of its RTL nodes for its dumps.
		compiler, err := os.ReadFile(strings.TrimSpace(path))
		if err != nil {
			return err
		}
		index.addTerms(id, "nodes", findSubmatches(`\x00(UNSPECV?_[A-Z0-9]+)`, string(compiler))...)
	}
	return nil
}

// loadCommonWords returns the English words, and the words that appear in at least three target-independent headers.
func loadCommonWords(release string) (map[string]bool, error) {
	english, err := os.ReadFile("/usr/share/dict/words")
	if err != nil {
		return nil, err
	}
	common := map[string]bool{}
	for word := range strings.FieldsSeq(strings.ToLower(string(english))) {
		common[word] = true
	}
	llvm := "/usr/include/llvm-" + release + "/llvm/"
	fileCounts := map[string]int{}
	for _, root := range []string{
		"/usr/include/c++/12", llvm + "ADT", llvm + "Analysis", llvm + "CodeGen", llvm + "IR", llvm + "Support", llvm + "Transforms",
	} {
		if err := countWords(os.DirFS(root), fileCounts); err != nil {
			return nil, fmt.Errorf("%s: %w", root, err)
		}
	}
	for word, count := range fileCounts {
		common[word] = common[word] || count >= 3
	}
	// An LLVM target's ambiguous name is not a common word, so that the pass "ARM block placement" is kept.
	for _, t := range target.Builtin().All() {
		for _, name := range t.Ambiguous {
			common[name] = common[name] && t.Triple == ""
		}
	}
	return common, nil
}

// countWords increments fileCounts[word] for each file under root that contains word.
func countWords(root fs.FS, fileCounts map[string]int) error {
	return fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), "Intrinsic") {
			return err
		}
		text, err := fs.ReadFile(root, path)
		words := findSubmatches(`([a-z0-9]+)`, strings.ToLower(string(text)))
		slices.Sort(words)
		for _, word := range slices.Compact(words) {
			fileCounts[word]++
		}
		return err
	})
}
