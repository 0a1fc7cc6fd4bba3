package hint

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/classify/target"
)

// targetDirectory is one of a target's paths, split into lower-case components.
type targetDirectory struct {
	target *target.Target
	parts  []string
}

// fileRole is the purpose of a file that belongs to a target.
type fileRole int

const (
	backendCode fileRole = iota
	testCode
	// runtimeCode is a library or tool with a directory for each target.
	runtimeCode
)

// findPathTarget returns the target that the file at path belongs to, or nil, and the file's role.
func (scanner *Scanner) findPathTarget(path string) (*target.Target, fileRole) {
	parts := strings.Split(strings.ToLower(path), "/")
	role := detectFileRole(parts)
	for i, part := range parts {
		for _, f := range scanner.directories[part] {
			if start := i + 1 - len(f.parts); start >= 0 && slices.Equal(parts[start:i+1], f.parts) {
				return f.target, role
			}
		}
	}
	if role == backendCode && len(parts) > 1 && !hasPerTargetFiles(parts[len(parts)-2]) {
		role = runtimeCode
	}
	file := path[strings.LastIndexByte(path, '/')+1:]
	for _, m := range scanner.lexicon.Find(file, nil) {
		source := m.Value.source
		if source == Name || source == Symbol ||
			source == Ambiguous && strings.EqualFold(file[m.Start:m.End], m.Value.target.ID) && m.End < len(file) {
			return m.Value.target, role
		}
	}
	return nil, role
}

func detectFileRole(parts []string) fileRole {
	role := backendCode
	for _, part := range parts[:len(parts)-1] {
		switch part {
		case "test", "tests", "testsuite", "unittests", "gcc.target", "g++.target":
			return testCode
		case "compiler-rt", "libitm", "libffi", "libsanitizer", "libgomp", "libatomic", "libjava", "libgo", "libphobos", "libstdc++-v3",
			"libc", "libclc", "libcxx", "libunwind", "openmp", "offload", "mlir", "flang", "lldb", "projects",
			"llvm-exegesis", "gn", ".gitlab-ci":
			role = runtimeCode
		}
	}
	return role
}

// hasPerTargetFiles reports whether a directory of binutils, clang, lld or LLVM
// holds several backends, as in bfd/elf32-arm.c and ELF/Arch/ARM.cpp.
func hasPerTargetFiles(directory string) bool {
	switch directory {
	case "bfd", "opcodes", "opcode", "elf", "gold", "config", "emultempl", "emulparams", "arch", "targets", "targetbuiltins", "basic", "ir":
		return true
	}
	return false
}

// isPath distinguishes paths such as "lib/Target/X86" and "i386/sse.md" from "X86/AArch64" and "radeonsi/gfx10".
func isPath(token string) bool {
	last := strings.LastIndexByte(token, '/')
	return last >= 0 && (strings.Count(token, "/") > 2 || isFileName(token[last+1:]) ||
		strings.Contains(token, "Target/") || strings.Contains(token, "config/"))
}

func isFileName(token string) bool {
	dot := strings.LastIndexByte(token, '.')
	return dot > 0 && dot+1 < len(token) && len(token)-dot <= len(".texi") && token[dot+1] >= 'A'
}

// isInSourceTree distinguishes a compiler's source tree from its build and install directories, which are often named
// after the host.
func isInSourceTree(path string) bool {
	if strings.HasSuffix(path, ".o") {
		return false
	}
	if strings.Count(path, "/") <= 3 && !strings.ContainsAny(path[:1], "/.~") {
		return true
	}
	sourceDirectories := []string{"Target/", "config/", "test/", "testsuite/", "gallium/", "/Arch/", "/Targets/"}
	return slices.ContainsFunc(sourceDirectories, func(part string) bool { return strings.Contains(path, part) })
}
