package toolchain

import (
	"context"
	"strconv"
	"strings"
)

// Binutils is the family of GNU's assembler, linker and object file tools.
const Binutils Family = "binutils"

// findBinutils returns the system's GNU binutils, with its cross tools, as one toolchain.
func findBinutils(ctx context.Context, system binDirectory, probes *probeCache) (Toolchain, bool) {
	if _, isPresent := system.findTool("as"); !isPresent {
		return Toolchain{}, false
	}
	result, err := probes.lookUpVersion(ctx, system.joinPath("as"), probeBinutils)
	if err != nil {
		return Toolchain{}, false // Such an assembler is not GNU's.
	}
	t := newToolchain(Binutils, result)
	t.Major = parseVersion(t)[1]
	t.Name = "binutils-2." + strconv.Itoa(t.Major)
	for _, program := range system.programs {
		triple, name := "", program
		if index := strings.LastIndexByte(program, '-'); index >= 0 {
			triple, name = program[:index], program[index+1:]
		}
		isBinutil := name == "as" || name == "ld" || name == "objdump" || name == "readelf" || name == "nm"
		if !isBinutil || triple != "" && !strings.Contains(triple, "-") && !isTriple(triple) {
			continue
		}
		if tool, isPresent := system.findTool(program); isPresent {
			t.Tools[program] = tool
		}
	}
	return t, true
}

func probeBinutils(ctx context.Context, path string) (probeResult, error) {
	output, err := runForOutput(ctx, nil, path, "--version")
	if err != nil {
		return probeResult{}, err
	}
	version, err := parseVersionAfter(output, ") ", "GNU assembler version ")
	return probeResult{Version: version}, err
}
