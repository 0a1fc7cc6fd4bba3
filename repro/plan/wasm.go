package plan

import "github.com/backend-triage/triagebot/repro"

// WebAssembly has no cross gcc and no qemu. clang links it against wasi-libc, and Node.js runs it.
const (
	wasmEngine = "node"
	wasmLinker = "wasm-ld"
)

// wasiLauncher gives the program no files and no environment, and turns a trap into the signal that abort would raise.
const wasiLauncher = `const wasi = new (require("wasi").WASI)({version: "preview1", args: process.argv.slice(1), returnOnExit: true}); ` +
	`const code = new WebAssembly.Module(require("fs").readFileSync(process.argv[1])); ` +
	`const program = new WebAssembly.Instance(code, {wasi_snapshot_preview1: wasi.wasiImport}); ` +
	`try { process.exitCode = wasi.start(program) } catch { process.abort() }`

func listWasmArguments() []string {
	return []string{"--no-warnings", "--experimental-wasi-unstable-preview1", "-e", wasiLauncher}
}

func (p Planner) isWasm(b BuildPlan) bool {
	machine, _ := p.findMachine(b.Triple)
	return machine.Simulator == wasmEngine
}

// selectLinker returns the driver that links llc's object into a program.
func (p Planner) selectLinker(b BuildPlan) repro.Command {
	if p.isWasm(b) || p.lacksCLibrary(b) {
		return repro.Command{Tool: "clang"}
	}
	return repro.Command{Tool: "gcc", Flags: []string{"-static"}}
}
