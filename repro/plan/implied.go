package plan

import (
	"slices"
	"strings"
	"sync"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
)

// A setting is a triple, a CPU or a list of features that a report implies outside its commands.
type setting struct {
	// value may refer to the groups of prose, as in "pwr$1".
	targetID, value string
	// prose matches whole words, instruction the start of an instruction, and source any part of a source. Each may be empty.
	prose, instruction, source string
}

// impliedTriples has the machines of a backend.
var impliedTriples = []setting{
	{"x86", "i686-linux-gnu", `i[3-6]86|x86[-_]32|ia-?32|32-bit x86`, `.*(?:\(%|\[)esp\b|retl`, ``},
	{"x86", "x86_64-linux-gnu", `x86[-_]64|x64|amd64`, `.*\br(?:[abcd]x|[sd]i|[sb]p|ip|[89]|1[0-5])d?\b|.*\be[sd]i\b|.*[xyz]mm|retq`, ``},
	{"aarch64", "aarch64_be-linux-gnu", `aarch64_be|big[- ]endian`, ``, ``},
	{"aarch64", "aarch64-linux-gnu", `aarch64|arm64`, `ret`, ``},
	{"arm", "thumbv8.1m.main-none-eabihf", `mve|helium|cortex[- ]?m[58]5`, ``, `arm_mve\.h|llvm\.arm\.mve`},
	{"arm", "thumbv6m-none-eabi", `thumb-?1|(?:arm|thumb)v6-?m|cortex[- ]?m[01]`, ``, ``},
	{"arm", "thumbv7em-none-eabi", `(?:arm|thumb)v7e?-?m|cortex[- ]?m(?:[347]|33)`, ``, ``},
	{"arm", "thumbv7a-linux-gnueabihf", `thumb-?2?`, `it[te]* |\w+\.w `, ``},
	{"riscv", "riscv32-linux-gnu", `rv32\w*|risc-?v-?32|32-bit risc-?v`, ``, ``},
	{"riscv", "riscv64-linux-gnu", `rv64\w*|risc-?v-?64`,
		`(?:ld|sd|lwu|sext\.w|\w+\.uw|(?:addi?|sub|mul|neg|s[lr][la]i?|clz|ctz)w) `, ``},
	{"powerpc", "powerpc64le-linux-gnu", `(?:ppc|powerpc)64(?:le|el)`, ``, ``},
	{"powerpc", "powerpc-linux-gnu", `(?:ppc|powerpc)32|32-bit (?:ppc|powerpc)|(?:ppc|powerpc) ?[467]\d\d\d?|e500\w*`, ``, ``},
	{"powerpc", "powerpc64-ibm-aix", `aix`, ``, ``},
	{"powerpc", "powerpc64-linux-gnu", `big[- ]endian`, ``, ``},
	{"mips", "mips64el-linux-gnuabi64", `mips64el`, ``, ``},
	{"mips", "mips64-linux-gnuabi64", `mips64(?:r\d)?`, ``, ``},
	{"systemz", "s390x-linux-gnu", `systemz|s390x`, ``, ``},
	{"sparc", "sparc-linux-gnu", `sparc ?v8|sparc32|32-bit sparc|leon\d?`, ``, ``},
	{"wasm", "wasm64-unknown-unknown", `wasm64|memory64`, ``, ``},
	{"loongarch", "loongarch32-linux-gnu", `loongarch32|la32`, ``, ``},
	{"loongarch", "loongarch64-linux-gnu", `loongarch64|la64`, `\w+\.d `, ``},
}

// impliedCPUs has the processors that reports name in words. The first match wins.
var impliedCPUs = []setting{
	{targetID: "aarch64", value: "neoverse-$1", prose: `neoverse[- ]?([nve]\d)`},
	{targetID: "aarch64", value: "cortex-$1", prose: `cortex[- ]?([ax]\d+)`},
	{targetID: "aarch64", value: "apple-$1", prose: `apple[- ]([am]\d+)`},
	{targetID: "aarch64", value: "$1", prose: `(a64fx|ampere1)`},
	{targetID: "aarch64", value: "neoverse-v1", prose: `graviton ?3`},
	{targetID: "aarch64", value: "neoverse-v2", prose: `graviton ?4|nvidia grace`},
	{targetID: "arm", value: "cortex-$1", prose: `cortex[- ]?([amr]\d+)`},
	{targetID: "x86", value: "znver$1", prose: `(?:zen ?|znver)(\d)`},
	{targetID: "x86", value: "icelake-server", prose: `ice ?lake`},
	{targetID: "x86", value: "skylake-avx512", prose: `skylake-(?:avx512|x|sp)`},
	{targetID: "x86", value: "$1$2", prose: `(sky|cascade|cooper|alder|tiger|sapphire|granite|sandy|ivy) ?(lake|rapids|bridge)`},
	{targetID: "x86", value: "$1", prose: `(haswell|broadwell|nehalem|x86-64-v[234])`},
	{targetID: "powerpc", value: "pwr$1", prose: `(?:power ?|pwr)([7-9]|1[01])`},
	{targetID: "systemz", value: "$1", prose: `(z1[3-7])`},
	{targetID: "amdgpu", value: "$1", prose: `(gfx(?:[6-9]\d[\da-f]|1\d{3}))`},
	{targetID: "nvptx", value: "$1", prose: `(sm_\d+a?)`},
	{targetID: "riscv", value: "$1", prose: `(sifive-[a-z]\d+|spacemit-x60)`},
	{targetID: "mips", value: "$1", prose: `(mips(?:32|64)r[2356])`},
	{targetID: "avr", value: "$1", prose: `(at(?:x?mega|tiny)\d\w*)`},
	{targetID: "xtensa", value: "$1$2", prose: `(esp32|esp8266)-?(s[23])?`},
	{targetID: "hexagon", value: "hexagon$1", prose: `hexagon ?(v\d\d)`},
}

// impliedFeatures has the extensions that change instruction selection most.
var impliedFeatures = []setting{
	{"x86", "sse4.2", `sse4(?:\.[12])?|ssse3`,
		`(?:pshufb|palignr|pblend|blend|ptest|pmulld|pmov[sz]x|p(?:insr|extr)[bdq]|pcmp(?:eq|gt)q|round|insertps)`,
		`llvm\.x86\.(?:sse4|ssse3)|[snt]mmintrin\.h`},
	{"x86", "avx", `avx1?`, `v[a-z]\w+ `, `llvm\.x86\.avx\.`},
	{"x86", "avx2", `avx2`,
		`vp(?:blendd|broadcast|erm[dq]|erm2i|s[lr][la]v|gather|maskmov)|vp\w+ .*ymm|v(?:insert|extract)i128|vperm(?:ps|pd)`,
		`llvm\.x86\.avx2|\b_mm256_`},
	{"x86", "avx512f,avx512vl,avx512bw,avx512dq", `avx-?512\w*`, `kmov|vpternlog|.*zmm|.*\{%?k[1-7]\}`,
		`llvm\.x86\.avx512|\b_mm512_|\b__mmask`},
	{"x86", "avx512fp16", `avx-?512[-_]?fp16`, ``, `avx512fp16|\b__m\d+h\b`},
	{"x86", "bmi,bmi2,lzcnt", `bmi2?`, `(?:andn|bextr|blsi|blsr|blsmsk|bzhi|tzcnt|lzcnt|pdep|pext|mulx|rorx|sarx|shlx|shrx)[lqw]? `,
		`llvm\.x86\.bmi`},
	{"x86", "popcnt", ``, `popcnt`, ``},
	{"x86", "fma", ``, `vfn?m(?:add|sub)\d`, ``},
	{"x86", "f16c", `f16c`, `vcvtph2ps|vcvtps2ph`, ``},
	{"aarch64", "sve", `sve`, `ptrue |.*\bz\d+\.[bhsd]`, `<vscale x|arm_sve\.h`},
	{"aarch64", "sve2", `sve2`, ``, ``},
	{"aarch64", "sme", `sme2?`, `smstart`, `arm_sme\.h|llvm\.aarch64\.sme|aarch64_pstate_sm`},
	{"aarch64", "fullfp16", `fullfp16`, `f(?:add|sub|mul|div|cmp|mov|min|max)\w* h\d`, `arm_fp16\.h`},
	{"aarch64", "dotprod", `dotprod`, `[su]dot`, `neon\.[su]dot|\bvdotq?_`},
	{"aarch64", "lse", `lse`, `(?:cas|swp|ld(?:add|clr|set|eor))\w* `, ``},
	{"arm", "mve.fp", `mve|helium`, ``, `arm_mve\.h|llvm\.arm\.mve`},
	{"arm", "neon", `neon`, `v\w+\S* q\d`, `arm_neon\.h|llvm\.arm\.neon`},
	{"riscv", "m", `rv(?:32|64)(?:g|i?m)\w*`, `(?:mul|div|rem)\w* `, ``},
	{"riscv", "f,d", `rv(?:32|64)g\w*`, `f[a-z]+\.[sdwx]|f[ls][wd] `, ``},
	{"riscv", "zba,zbb,zbs", `zb[abs]|(?:rv|risc-?v-?)(?:32|64)?\w*\+b|b extension`,
		`(?:sh[123]add|\w+\.uw|andn|orn|xnor|c[lt]zw?|cpopw?|m(?:in|ax)u?|sext\.[bh]|zext\.h` +
			`|ro[lr]\w*|rev8|orc\.b|b(?:set|clr|inv|ext)i?) `, ``},
	{"riscv", "zbkb", `zbkb`, `(?:pack[hw]?|brev8) `, ``},
	{"riscv", "zicond", `zicond`, `czero\.`, ``},
	{"riscv", "zfh", `zfh`, `f[a-z]+\.h `, ``},
	{"riscv", "v", `rvv|rv(?:32|64)gcv\w*|(?:v|vector) extension`, `vseti?vli? `, `<vscale x|riscv_vector\.h`},
	{"loongarch", "lsx", `lsx`, `v\w+\S* \$vr`, `lsxintrin\.h|llvm\.loongarch\.lsx`},
	{"loongarch", "lasx", `lasx`, `xv\w+`, `lasxintrin\.h|llvm\.loongarch\.lasx`},
	{"mips", "msa,fp64,mips32r5", `msa`, `.*\$w\d`, `msa\.h`},
	{"wasm", "simd128", `simd(?:128)?`, `[if]\d+x\d+\.|v128\.`, `wasm_simd128\.h`},
}

// Hints is what a report says about its configuration outside its commands.
type Hints struct {
	Text string
	// Instructions are those of the assembly that the report quotes.
	Instructions []string
	// proseValues, if not nil, caches the results of findProseValue, which ListCandidates needs for every source and command.
	proseValues map[proseQuery]string
}

type proseQuery struct {
	setting *setting
	content string
}

// A fact is a value of the configuration with its provenance.
type fact struct {
	value string
	// origin is FlagsFromSource, FlagsFromListing or FlagsFromProse.
	origin repro.Code
}

// patternCache holds the compiled patterns of the tables. Most reports need only those of one backend.
var patternCache sync.Map

func compileTablePattern(pattern string) text.Pattern {
	cached, isCached := patternCache.Load(pattern)
	if !isCached {
		cached, _ = patternCache.LoadOrStore(pattern, text.NewPattern(pattern))
	}
	compiled, _ := cached.(text.Pattern)
	return compiled
}

// maxSearchedBytes bounds the text and the source that are searched. A preprocessed source starts with headers for every feature.
const maxSearchedBytes = 32 << 10

// listFacts returns the settings of targetID that hints or source imply, in the order of settings.
func (h Hints) listFacts(settings []setting, targetID, source string) []fact {
	var facts []fact
	for i := range settings {
		s := &settings[i]
		switch {
		case s.targetID != targetID:
		case s.source != "" && len(source) <= maxSearchedBytes && compileTablePattern(s.source).MatchesLine(source):
			facts = append(facts, fact{s.value, repro.FlagsFromSource})
		case s.instruction != "" && slices.ContainsFunc(h.Instructions, compileTablePattern(`(?i)^(?:`+s.instruction+`)`).MatchString):
			facts = append(facts, fact{s.value, repro.FlagsFromListing})
		case s.prose != "":
			if value := h.findProseValue(s); value != "" {
				facts = append(facts, fact{value, repro.FlagsFromProse})
			}
		}
	}
	return facts
}

// findProseValue returns the value of s if h.Text implies it, and otherwise "".
func (h Hints) findProseValue(s *setting) string {
	query := proseQuery{s, h.Text[:min(len(h.Text), maxSearchedBytes)]}
	value, isCached := h.proseValues[query]
	if !isCached {
		value, _ = compileTablePattern(`(?i)\b(?:`+s.prose+`)\b`).ExpandFirstMatch(s.value, query.content)
		value = strings.ToLower(value)
		if h.proseValues != nil {
			h.proseValues[query] = value
		}
	}
	return value
}

func listFeatures(facts []fact) []string {
	var features []string
	for _, f := range facts {
		features = append(features, strings.Split(f.value, ",")...)
	}
	return features
}

// ListImpliedFeatures returns the features of r's target that hints imply.
func (p Planner) ListImpliedFeatures(r BuildPlan, hints Hints) []string {
	backend, isKnown := p.FindTarget(r)
	if !isKnown {
		return nil
	}
	return listFeatures(hints.listFacts(impliedFeatures, backend.ID, ""))
}
