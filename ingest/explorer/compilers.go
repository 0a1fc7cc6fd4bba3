package explorer

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// CompilersPath is the API request whose response ParseCompilers reads.
const CompilersPath = "/api/compilers?fields=id,alias,exe,compilerType,semver,instructionSet,options"

// Compilers maps the IDs and aliases of a site's compilers to their descriptions.
type Compilers map[string]*compilerInfo

type compilerInfo struct {
	ID    string   `json:"id"`
	Alias []string `json:"alias"`
	// Executable is a path on the site. Only its name distinguishes GCC from Clang, and gives a cross GCC's triple.
	Executable string `json:"exe"`
	Type       string `json:"compilerType"`
	// Semver is free text, such as "13.2.0", "18.1.0 (assertions)" or "(trunk)".
	Semver         string `json:"semver"`
	InstructionSet string `json:"instructionSet"`
	// Options are passed before the pane's own.
	Options string `json:"options"`
}

// ParseCompilers decodes the response to CompilersPath.
func ParseCompilers(data []byte) (Compilers, error) {
	var list []compilerInfo
	if err := json.Unmarshal(data, &list); err != nil {
		return nil, fmt.Errorf("decoding the compiler list: %w", err)
	}
	if len(list) == 0 {
		return nil, errors.New("the compiler list is empty")
	}
	compilers := Compilers{}
	for i := range list {
		for _, alias := range list[i].Alias {
			compilers[alias] = &list[i]
		}
	}
	// An ID takes precedence over an equal alias.
	for i := range list {
		compilers[list[i].ID] = &list[i]
	}
	return compilers, nil
}

// ResolvePane sets the command, version and pane status of file from the description of its compiler.
func (c Compilers) ResolvePane(file *ingest.Attachment) {
	file.Command, file.Version = "", ""
	info := c[file.Pane.CompilerID]
	if info == nil {
		file.Pane.Status = ingest.PaneUnknown
		return
	}
	tool, options, isSupported := info.buildInvocation()
	if !isSupported {
		file.Pane.Status = ingest.PaneUnsupported
		return
	}
	file.Command, file.Version, file.Pane.Status = formatCommand(tool, options, file.Pane), info.parseVersion(), ingest.PaneResolved
	if file.Version == "" {
		file.Pane.Status = ingest.PaneFork
	}
	// The site lists HIP compilers under the language CUDA.
	if stem, isCUDA := strings.CutSuffix(file.Name, ".cu"); isCUDA && strings.Contains(options, "-x hip") {
		file.Name = stem + ".hip"
	}
}

var (
	gnuToolPattern = lazyregexp.New(`^(?:(.+-.+|avr|msp430)-)?(gcc|g\+\+|gfortran|as)$`)
	// otherTools need no target from the compiler's description. Extraction decides which of them can run.
	otherTools = []string{"llc", "opt", "llvm-mc", "mlir-opt", "mlir-translate", "flang", "flang-new", "rustc", "nvcc", "dxc"}
	// clangTriples has the instruction sets for which the site builds a Clang with another default target.
	clangTriples = map[string]string{"wasm32": "wasm32", "hexagon": "hexagon"}
)

// buildInvocation returns the compiler's program name and built-in options. isSupported is false for a compiler that is
// not GCC's or LLVM's, and for a cross compiler whose target is unknown.
func (info *compilerInfo) buildInvocation() (tool, options string, isSupported bool) {
	tool, options = path.Base(info.Executable), stripSitePaths(info.Options)
	isNative := info.InstructionSet == "" || info.InstructionSet == "amd64"
	if match := gnuToolPattern().FindStringSubmatch(tool); match != nil {
		if triple := match[1]; triple != "" {
			return normalizeTriple(triple) + "-" + match[2], options, true
		}
		return tool, options, isNative
	}
	if tool != "clang" && tool != "clang++" {
		return tool, options, slices.Contains(otherTools, tool)
	}
	switch triple := clangTriples[info.InstructionSet]; {
	case info.Type == "spirv" || info.Type == "clang-dxc":
		// These run cc1 with llvm-spirv, or the DXC driver mode.
		return tool, options, false
	case text.ContainsAny(options, "-target", "--cuda-device-only"):
		return tool, options, true
	case triple != "":
		return tool, "--target=" + triple + " " + options, true
	}
	return tool, options, isNative
}

// normalizeTriple removes the vendor from a Linux triple, as distributions do in the names of their cross compilers.
func normalizeTriple(triple string) string {
	architecture, _, _ := strings.Cut(triple, "-")
	if _, environment, isLinux := strings.Cut(triple, "-linux-"); isLinux {
		return architecture + "-linux-" + environment
	}
	if triple == "msp430" {
		return "msp430-elf"
	}
	return strings.Replace(triple, "--", "-unknown-", 1)
}

// stripSitePaths removes the options that locate headers, libraries and toolchains on the site's machines.
func stripSitePaths(options string) string {
	var kept []string
	for _, word := range strings.Fields(options) {
		switch {
		case strings.HasPrefix(word, "/"):
			// The previous word is the flag, as in "-isystem /usr/include".
			kept = kept[:max(0, len(kept)-1)]
		case !text.ContainsAny(word, "=/", "-I/", "-L/", "-B/", ",/") && !text.HasPrefix(word, "--gcc-triple=", "-nostdinc"):
			kept = append(kept, word)
		}
	}
	return strings.Join(kept, " ")
}

var (
	releasePattern = lazyregexp.New(`^\d+(?:\.\d+)*(?: |$)`)
	trunkPattern   = lazyregexp.New(`^\(?(?:assertions |GCC |.*, )?(?:trunk|snapshot|latest|master|nightly)\b`)
)

// parseVersion returns the upstream release, "trunk", or "" for a fork.
func (info *compilerInfo) parseVersion() string {
	switch {
	case info.Type == "wasi-clang" || strings.Contains(info.Executable, "-rocm-"):
		// Semver is that of the vendor's SDK.
		return ""
	case (info.Semver == "" || trunkPattern().MatchString(info.Semver)) &&
		text.ContainsAny(info.Executable, "trunk", "snapshot", "nightly"):
		return "trunk"
	}
	return strings.TrimSpace(releasePattern().FindString(info.Semver))
}

// formatCommand returns the command line of a pane, in the site's order: built-in options, menus, then the reporter's options.
func formatCommand(tool, builtinOptions string, pane ingest.Pane) string {
	isClang, isGCC := strings.HasPrefix(tool, "clang"), strings.HasSuffix(tool, "gcc") || strings.HasSuffix(tool, "g++")
	words := []string{tool, builtinOptions}
	if tool == "opt" || (isClang || isGCC) && !pane.Executes {
		words = append(words, "-S")
	}
	switch {
	case pane.Architecture == "":
	case isClang:
		words = append(words, "--target="+pane.Architecture)
	case isGCC:
		words = append(words, "-march="+pane.Architecture)
	}
	return text.CollapseSpace(text.Normalize(strings.Join(append(words, pane.Options), " ")))
}
