package command

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
)

// Parse converts call into a command. It reports false if the program is not a supported tool.
func Parse(call Call) (repro.Command, bool) {
	tool, prefix, ok := RecognizeTool(call.Words[0])
	if !ok {
		return repro.Command{}, false
	}
	command := repro.Command{Tool: tool, Prefix: prefix, Piped: call.Piped, Negated: call.Negated, MergesStderr: call.MergesStderr}
	arguments := call.Words[1:]
	if i := slices.Index(arguments, "-cc1"); IsClang(tool) && (i >= 0 || call.Words[0] == "%clang_cc1") {
		arguments, command.Internal = convertCC1Arguments(arguments[i+1:]), true
	} else if i := slices.Index(arguments, "-fc1"); tool == "flang" && (i >= 0 || call.Words[0] == "%flang_fc1") {
		arguments, command.Internal = convertFC1Arguments(arguments[i+1:]), true
	}
	for _, option := range GroupOptions(tool, arguments) {
		addOption(&command, option)
	}
	command.Stderr = normalizeOutputName(call.Stderr)
	if isInput(call.Stdin) {
		command.Inputs = append(command.Inputs, stripDirectory(call.Stdin))
	}
	if call.Stdout != "" && command.Output == "" {
		command.Output = normalizeOutputName(call.Stdout)
	}
	return command, true
}

// FilterSafeFlags returns the safe flags among a compiler driver's arguments.
func FilterSafeFlags(arguments []string) []string {
	const maxArguments = 64
	arguments = arguments[:min(len(arguments), maxArguments)]
	command, _ := Parse(Call{Words: append([]string{"clang"}, arguments...)})
	return command.Flags
}

// An Option is a flag with its separate values, or one positional argument.
type Option []string

// GroupOptions groups a tool's arguments.
func GroupOptions(tool string, arguments []string) []Option {
	var options []Option
	for i := 0; i < len(arguments); i++ {
		length := 1
		if i+1 < len(arguments) && takesValue(tool, arguments[i], arguments[i+1]) {
			length = 2
		}
		// "-Xclang -load -Xclang plugin.so" is one option.
		isForwarded := length == 2 && (arguments[i] == "-Xclang" || arguments[i] == "-mllvm")
		if isForwarded && i+3 < len(arguments) && arguments[i+2] == arguments[i] && !strings.HasPrefix(arguments[i+3], "-") {
			length = 4
		}
		options = append(options, arguments[i:i+length])
		i += length - 1
	}
	return options
}

var driverValueFlags = text.NewSet(
	"-o", "-x", "-D", "-U", "-I", "-L", "-l", "-B", "-F", "-T", "-u", "-z", "-e", "-target", "--target", "-arch",
	"-Xclang", "-mllvm", "-Xlinker", "-Xassembler", "-Xpreprocessor", "-Xanalyzer", "-Xarch_device", "-Xarch_host",
	"-include", "-include-pch", "-imacros", "-isystem", "-isysroot", "-iquote", "-idirafter", "-iprefix", "-iframework",
	"-framework", "--sysroot", "-gcc-toolchain", "-resource-dir", "-MF", "-MT", "-MQ", "-MJ", "--param", "-wrapper",
	"-specs", "--config", "-dumpbase", "-dumpbase-ext", "-dumpdir", "-auxbase", "-auxbase-strip", "-imultiarch",
	"-imultilib", "--serialize-diagnostics", "-ivfsoverlay", "-working-directory", "--std", "-Xflang", "-mmlir", "-J",
)

func takesValue(tool, flag, next string) bool {
	if valueFlags := tools[tool].valueFlags; valueFlags != nil {
		return valueFlags[flag]
	}
	// LLVM's own tools take "-flag value" for any flag, and only one input.
	isSwitch := strings.HasPrefix(flag, "-O") || flag == "-S" || flag == "-" || strings.HasSuffix(flag, "-disassemble")
	return flag == "-o" || strings.HasPrefix(flag, "-") && !isSwitch && !strings.Contains(flag, "=") &&
		!strings.HasPrefix(next, "-") && !isInput(next) && !strings.HasPrefix(next, "%")
}

func addOption(command *repro.Command, option Option) {
	tool := tools[command.Tool]
	switch first := option[0]; {
	case first == "-o" && len(option) == 2:
		command.Output = normalizeOutputName(option[1])
	case strings.HasPrefix(first, "-o="),
		tool.Role == Driver && strings.HasPrefix(first, "-o") && !strings.HasPrefix(first, "-obj"):
		command.Output = normalizeOutputName(strings.TrimPrefix(first[2:], "="))
	case strings.HasPrefix(first, "@"):
		command.Dropped = append(command.Dropped, first)
	case !strings.HasPrefix(first, "-"):
		// A linked program may have any name.
		if isInput(first) || tool.Role == Inspector || tool.Role == Linker {
			command.Inputs = append(command.Inputs, stripDirectory(first))
		}
	case isCosmetic(option), len(option) == 1 && tool.valueFlags[first]:
	case isUnsafe(tool, option):
		command.Dropped = append(command.Dropped, strings.Join(option, " "))
	case len(option) == 2 && (tool.valueFlags == nil || first == "--std" || first == "--target"):
		command.Flags = append(command.Flags, first+"="+option[1])
	case len(option) == 2 && first == "-target":
		command.Flags = append(command.Flags, "--target="+option[1])
	case len(option) == 2 && first == "-x" && tool.Role == Driver:
		command.Flags = append(command.Flags, first+option[1])
	default:
		command.Flags = append(command.Flags, option...)
	}
}

func isInput(word string) bool {
	extension := path.Ext(word)
	return strings.HasPrefix(word, "%t") || repro.DetectLanguage(word) != "" ||
		slices.Contains([]string{".o", ".bc", ".obj", ".mlirbc"}, extension)
}

func normalizeOutputName(word string) string {
	if word == "-" || word == "/dev/null" || word == "/dev/stdout" {
		return ""
	}
	return stripDirectory(word)
}

var cosmeticFlags = text.NewSet(
	"-", "--", "-v", "-###", "--version", "-pipe", "-quiet", "-version", "-MD", "-MMD", "-MP", "-MF", "-MT", "-MQ",
	"-MJ", "-fcolor-diagnostics", "-fno-color-diagnostics", "-fansi-escape-codes", "-fno-crash-diagnostics",
	"-fno-caret-diagnostics", "-fno-verbose-asm", "-fno-integrated-cc1", "-fintegrated-cc1", "-freport-bug",
	"-pass-exit-codes", "-dumpbase", "-dumpbase-ext", "-dumpdir", "-auxbase",
	"-auxbase-strip", "-imultiarch", "-imultilib", "--serialize-diagnostics", "-debug", "--debug", "-stats", "--stats",
	"-print-after-all", "--print-after-all", "-print-before-all",
)

// isCosmetic reports whether option changes only diagnostics or output formatting. Compiler Explorer adds several to
// every command, including -x86-asm-syntax for other targets.
func isCosmetic(option Option) bool {
	last := option[len(option)-1]
	return cosmeticFlags[option[0]] || strings.Contains(last, "x86-asm-syntax") ||
		text.HasPrefix(option[0], "-fdiagnostics-", "-fno-diagnostics-", "-fmessage-length", "-debug-only",
			"--debug-only", "-fcrash-diagnostics", "--gcc-toolchain=/opt/compiler-explorer")
}

var unsafePrefixes = []string{
	"-fplugin", "-fpass-plugin", "-load", "-plugin", "-add-plugin", "-dlopen", "-wrapper", "-specs", "-config", "-B",
	"-ld-path", "-fuse-ld", "-sysroot", "-isysroot", "-gcc-toolchain", "-gcc-install-dir", "-resource-dir", "-ccc-",
	"-working-directory", "-iplugindir", "-fmodule-mapper", "-exec-on-ir-change", "-print-changed-diff-path",
	"-print-changed-dot-path", "-debuginfod", "-shared-libs", "-I", "-L", "-isystem", "-iquote",
	// These flags deliberately crash the compiler.
	"-gen-reproducer", "-dH",
}

func isUnsafe(tool Tool, option Option) bool {
	return slices.ContainsFunc(option, func(word string) bool {
		// These select the linker among the installed ones, or have another meaning for a linker.
		if word == "-fuse-ld=lld" || word == "-fuse-ld=bfd" || tool.Role == Linker && text.HasPrefix(word, "-Bs", "-Bd") {
			return false
		}
		if strings.HasPrefix(word, "--") {
			word = word[1:]
		}
		forwardsPlugin := text.HasPrefix(word, "-Wl,", "-Wp,", "-Wa,", "-Xclang=") &&
			(strings.Contains(word, "plugin") || strings.Contains(word, "-load"))
		return forwardsPlugin || text.HasPrefix(word, unsafePrefixes...) ||
			strings.ContainsAny(word, "/\\$`@%") || strings.Contains(word, "..") ||
			strings.Contains(word, "trigger-crash") || strings.Contains(word, "trigger-verifier-error") ||
			strings.ContainsFunc(word, func(r rune) bool { return r > unicode.MaxASCII || unicode.IsControl(r) })
	})
}

// FindFlagValue returns the value of the last "-name=value" or "--name=value" among flags.
func FindFlagValue(flags []string, name string) string {
	for _, flag := range slices.Backward(flags) {
		if value, ok := strings.CutPrefix(strings.TrimLeft(flag, "-"), name+"="); ok {
			return value
		}
	}
	return ""
}

// ResolveOutputName returns the name of the file that a command writes.
func ResolveOutputName(command repro.Command) string {
	if command.Output != "" {
		return command.Output
	}
	if extension := ResolveOutputExtension(command); extension == "" {
		return "a.out"
	} else if command.Tool == "as" {
		return "a.out"
	} else if len(command.Inputs) > 0 && (tools[command.Tool].Role == Driver || command.Tool == "llc" || command.Tool == "llvm-as") {
		return strings.TrimSuffix(command.Inputs[0], path.Ext(command.Inputs[0])) + extension
	}
	return ""
}

// ResolveOutputExtension returns the extension of the file that command writes. It is empty for a linked program.
func ResolveOutputExtension(command repro.Command) string {
	hasFlag := func(flag string) bool { return slices.Contains(command.Flags, flag) }
	isDriver := tools[command.Tool].Role == Driver
	switch {
	case tools[command.Tool].Role == Inspector:
		return ".txt"
	case tools[command.Tool].Role == Linker:
		return ""
	case command.Tool == "as":
		return ".o"
	case command.Tool == "mlir-translate" && (hasFlag("-mlir-to-llvmir") || hasFlag("--mlir-to-llvmir")):
		return ".ll"
	case strings.HasPrefix(command.Tool, "mlir-"):
		return ".mlir"
	case command.Tool == "opt" && hasFlag("-S"), hasFlag("-emit-llvm") && hasFlag("-S"):
		return ".ll"
	case command.Tool == "opt", command.Tool == "llvm-as", hasFlag("-emit-llvm"):
		return ".bc"
	case FindFlagValue(command.Flags, "stop-after") != "", FindFlagValue(command.Flags, "stop-before") != "",
		FindFlagValue(command.Flags, "run-pass") != "":
		return ".mir"
	case hasFlag("-E"):
		return ".i"
	case hasFlag("-S"), !isDriver && FindFlagValue(command.Flags, "filetype") != "obj":
		return ".s"
	case hasFlag("-c"), hasFlag("-fsyntax-only"), hasFlag("--analyze"), hasFlag("--precompile"), !isDriver:
		return ".o"
	}
	return ""
}

// IsDisassembly reports whether command is llvm-mc in the mode that reads bytes.
func IsDisassembly(command repro.Command) bool {
	return command.Tool == "llvm-mc" && slices.ContainsFunc(command.Flags, func(flag string) bool {
		return text.HasPrefix(strings.TrimLeft(flag, "-"), "disassemble", "mdis")
	})
}
