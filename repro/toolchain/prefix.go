package toolchain

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/sandbox"
)

// InspectPrefix returns the toolchain that is installed under prefix. Unlike [Discover], it runs the compiler only in the
// sandbox, so the build may be untrusted. The result has no tools if prefix has no compiler, and no version if the compiler
// prints none.
func InspectPrefix(ctx context.Context, name, prefix string) (Toolchain, error) {
	directory := binDirectory{path: filepath.Join(prefix, "bin")}
	directory.programs, _ = listNames(directory.path) // A missing directory has no programs.
	programs := map[string]string{}
	for _, tool := range listLLVMTools() {
		programs[tool] = tool
	}
	// A patch must not be checked by its own FileCheck.
	delete(programs, "FileCheck")
	family, versionCommands := LLVM, [][]string{}
	for _, tool := range directory.listVersionTools() {
		versionCommands = append(versionCommands, []string{tool, "--version"})
	}
	if drivers := directory.listDrivers(); len(versionCommands) == 0 && len(drivers) > 0 {
		family, versionCommands, programs = GCC, [][]string{{drivers[0].formatFileName("gcc"), "-v"}}, listDriverPrograms(drivers)
	}
	output, err := runSandboxed(ctx, directory, versionCommands)
	if err != nil {
		return Toolchain{}, err
	}
	parse := map[Family]func(string) (probeResult, error){LLVM: parseLLVMVersion, GCC: parseGCCVersion}[family]
	result, _ := parse(output) // The version stays empty.
	t := newToolchain(family, result)
	t.Name, t.Roots = name, []string{prefix}
	t.Commit = cmp.Or(t.Commit, readRevisionHeader(prefix))
	for toolName, program := range programs {
		if tool, isPresent := directory.findTool(program); isPresent {
			t.Tools[toolName] = tool
		}
	}
	return t, nil
}

// listDriverPrograms maps the name of each tool in a job to its file. The first of drivers takes precedence.
func listDriverPrograms(drivers []driver) map[string]string {
	programs := map[string]string{}
	for _, d := range drivers {
		for _, language := range []string{"gcc", "g++"} {
			if _, isListed := programs[d.formatToolName(language)]; !isListed {
				programs[d.formatToolName(language)] = d.formatFileName(language)
			}
		}
	}
	return programs
}

// runSandboxed returns the output of commands, whose programs are in directory.
func runSandboxed(ctx context.Context, directory binDirectory, commands [][]string) (output string, err error) {
	if len(commands) == 0 {
		return "", nil
	}
	box, err := sandbox.New(sandbox.DefaultLimits())
	if err != nil {
		return "", err
	}
	var job repro.Job
	for _, words := range commands {
		// With env, a file that cannot be executed is a failed step and not an error of the sandbox.
		job.Steps = append(job.Steps, repro.Step{Tool: "/usr/bin/env", Args: append([]string{directory.joinPath(words[0])}, words[1:]...)})
	}
	outcome, err := box.Run(ctx, job, []string{filepath.Dir(directory.path)})
	for _, exit := range outcome.Exits {
		output += exit.Stdout + exit.Stderr
	}
	return output, err
}
