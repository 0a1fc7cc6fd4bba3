// Package freestanding is a minimal C library, for a machine that has a simulator but no installed C library.
// It has what generated and reduced tests use: integer printf, abort, exit and the memory functions.
package freestanding

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/testdriver"
)

//go:embed libc.c.txt
var librarySource string

// FailurePrefix starts the message with which the library ends a program that needs more than it has.
const FailurePrefix = "libc.c: "

const sizeType = "#include <stddef.h>\n"

// headers has the declarations of the library's functions. Each is wrapped for C++.
var headers = map[string]string{
	"stdio.h":  sizeType + "int printf(const char *, ...), puts(const char *), putchar(int);\n",
	"stdlib.h": sizeType + "__attribute__((noreturn)) void abort(void), exit(int);\n",
	"assert.h": "__attribute__((noreturn)) void abort(void);\n#ifdef NDEBUG\n#define assert(x) ((void)0)\n#else\n" +
		"#define assert(x) ((x) ? (void)0 : abort())\n#endif\n",
	"string.h": sizeType + "void *memcpy(void *, const void *, size_t), *memmove(void *, const void *, size_t);\n" +
		"void *memset(void *, int, size_t);\nsize_t strlen(const char *);\n" +
		"int memcmp(const void *, const void *, size_t), strcmp(const char *, const char *);\n",
}

// compilerHeaders come with clang.
var compilerHeaders = []string{"stdint.h", "stddef.h", "stdbool.h", "stdarg.h", "limits.h", "float.h", "stdalign.h", "stdatomic.h"}

var includePattern = lazyregexp.New(`(?m)^\s*#\s*include\s*[<"]([^>"]+)`)

// Arguments returns what clang needs after a program's own arguments to link it with the library.
func Arguments(gnuTriple string) []string {
	arguments := []string{
		"-nostdlib", "-nostdlibinc", "-isystem", ".", "-fuse-ld=lld", "-Wno-override-module", "-xnone", "libc.c", "system.ll",
	}
	if strings.HasPrefix(gnuTriple, "hexagon") {
		arguments = append(arguments, "-G0") // The entry point sets up no global pointer.
	}
	return append(arguments, "-static")
}

// ListFiles returns the library for the machine of gnuTriple, with the headers that program includes.
// The result is false if the machine is not supported, or if program includes a header that the library lacks.
func ListFiles(gnuTriple string, program []repro.File) ([]repro.File, bool) {
	system, isSupported := testdriver.GenerateSystemLibrary(gnuTriple)
	files := []repro.File{{Name: "libc.c", Content: librarySource}, {Name: "system.ll", Content: system}}
	hasFile := func(files []repro.File, name string) bool {
		return slices.ContainsFunc(files, func(file repro.File) bool { return file.Name == name })
	}
	for _, file := range program {
		isSupported = isSupported && !hasFile(files, file.Name)
		for _, match := range includePattern().FindAllStringSubmatch(file.Content, -1) {
			switch name := match[1]; {
			case hasFile(files, name), hasFile(program, name), slices.Contains(compilerHeaders, name), isIntrinsicsHeader(name):
			case headers[name] == "":
				return nil, false
			default:
				content := "#ifdef __cplusplus\nextern \"C\" {\n#endif\n" + headers[name] + "#ifdef __cplusplus\n}\n#endif\n"
				files = append(files, repro.File{Name: name, Content: content})
			}
		}
	}
	return files, isSupported
}

func isIntrinsicsHeader(name string) bool {
	return strings.HasSuffix(name, "intrin.h") || strings.HasPrefix(name, "arm_") || strings.HasPrefix(name, "riscv_") ||
		name == "altivec.h" || name == "msa.h"
}
