package command

import (
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
)

var cc1Actions = map[string][]string{
	"-emit-obj": {"-c"}, "-S": {"-S"}, "-E": {"-E"}, "-fsyntax-only": {"-fsyntax-only"},
	"-emit-codegen-only": {"-c"}, "-analyze": {"--analyze"},
	"-emit-llvm": {"-S", "-emit-llvm"}, "-emit-llvm-only": {"-S", "-emit-llvm"}, "-emit-llvm-bc": {"-c", "-emit-llvm"},
}

// cc1DriverPrefixes holds the prefixes of flags that the driver adds by itself.
var cc1DriverPrefixes = []string{
	"-disable-free", "-clear-ast", "-disable-llvm-verifier", "-discard-value-names", "-main-file-name", "-mrelax-",
	"-mconstructor-aliases", "-munwind-tables", "-funwind-tables", "-mframe-pointer", "-mdisable-fp-elim",
	"-masm-verbose", "-mthread-model", "-fuse-init-array", "-debugger-tuning", "-dwarf-", "-gkey-", "-gno-", "-fdebug-",
	"-fcoverage-", "-coverage-", "-fmath-errno", "-fno-rounding-math", "-ferror-limit", "-fgnuc-version", "-fskip-odr",
	"-faddrsig", "-fdeprecated-macro", "-fno-split-dwarf", "-fobjc-runtime", "-vectorize-", "-internal-",
	"-resource-dir", "-dumpdir", "-dependency-file", "-sys-header-deps", "-MT", "-D__GCC_HAVE", "-mincremental",
	"-target-linker", "-target-sdk", "-verify", "-fcxx-exceptions", "-fexceptions", "-tune-cpu",
	"-fno-implicit-modules", "-emit-llvm-uselists", "-nostdsysteminc", "-isysroot", "-I", "-isystem", "-stdlib",
	"--dependent-lib",
}

// convertCC1Arguments converts -cc1 arguments to driver arguments. The -cc1 interface changes with every release and names
// the reporter's include directories, so the original line is not portable.
func convertCC1Arguments(arguments []string) []string {
	action := []string{"-fsyntax-only"}
	var rewritten []string
	for i := 0; i < len(arguments); i++ {
		flag, values := arguments[i], []string(nil)
		if i+1 < len(arguments) && cc1TakesValue(flag, arguments[i+1]) {
			i++
			values = arguments[i : i+1]
		}
		switch {
		case cc1Actions[flag] != nil:
			action = cc1Actions[flag]
		case strings.HasPrefix(flag, "-triple"):
			rewritten = append(rewritten, "--target="+strings.TrimPrefix(flag[len("-triple"):], "=")+strings.Join(values, ""))
		case strings.HasPrefix(flag, "-debug-info-kind"):
			rewritten = append(rewritten, "-g")
		case text.HasPrefix(flag, cc1DriverPrefixes...), isCosmetic(Option{flag}):
		case !strings.HasPrefix(flag, "-"), flag == "-o", flag == "-w", flag == "-mllvm", flag == "-fopenmp",
			text.HasPrefix(flag, "-O", "-std=", "-cl-std=", "-x", "-D", "-U", "-W", "-fsanitize="):
			rewritten = append(append(rewritten, flag), values...)
		default:
			rewritten = append(rewritten, "-Xclang", flag)
			for _, value := range values {
				rewritten = append(rewritten, "-Xclang", value)
			}
		}
	}
	return append(action, rewritten...)
}

func cc1TakesValue(flag, next string) bool {
	switch flag {
	case "-mllvm", "-target-feature", "-o", "-main-file-name", "-dumpdir", "-include", "-MT":
		return true
	}
	return strings.HasPrefix(flag, "-") && cc1Actions[flag] == nil && !strings.Contains(flag, "=") &&
		!strings.HasPrefix(next, "-") && !strings.HasPrefix(next, "%") && !isInput(next)
}

// convertFC1Arguments converts the arguments of flang's front end to driver arguments, as convertCC1Arguments does for clang.
func convertFC1Arguments(arguments []string) []string {
	var rewritten []string
	for _, argument := range convertCC1Arguments(arguments) {
		rewritten = append(rewritten, strings.Replace(argument, "-Xclang", "-Xflang", 1))
	}
	return rewritten
}
