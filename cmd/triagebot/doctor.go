package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/kernel"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/sandbox"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

type doctorCommand struct{}

// Help follows the summary in "doctor --help".
func (*doctorCommand) Help() string {
	return "The exit status is 1 when the sandbox or a toolchain does not run, there is no toolchain, the daemon could not start, " +
		"a configured service rejects the bot, or a runner, board or device is broken. " +
		"Any other missing component only reduces the set of reports that get a verdict."
}

// Run prints the machine's state.
func (*doctorCommand) Run(ctx context.Context, file settingsFile) error {
	settings, err := file.loadSettings()
	if err != nil {
		return err
	}
	inventory, err := discoverToolchains(ctx, settings, nil)
	if err != nil {
		return err
	}
	table := newTable()
	c := healthReport{out: table, inventory: inventory, installablePackages: toolchain.ListDistributionPackages(ctx)}
	c.checkSandbox(ctx)
	c.checkToolchains(ctx)
	c.checkCrossTargets()
	c.checkOptionalTools()
	c.checkRuntimes()
	c.checkDaemon(ctx, &settings)
	c.checkRemotes(ctx, settings, file)
	if err := table.Flush(); err != nil || !c.isBroken {
		return err
	}
	return errReported
}

// healthReport writes the output of "doctor", one section per check method.
type healthReport struct {
	out       io.Writer
	inventory toolchain.Inventory
	// installablePackages is what apt can install.
	installablePackages []string
	isBroken            bool
}

func (r *healthReport) printRow(cells ...string) {
	fmt.Fprintln(r.out, "  "+strings.TrimRight(strings.Join(cells, "\t"), "\t"))
}

// A diagnosis is the state of one service, machine or device. A non-nil err means that it is broken.
type diagnosis struct {
	state   string
	err     error
	fixHint string
}

func (r *healthReport) printDiagnosis(name, kind string, d diagnosis) {
	if d.err == nil {
		r.printRow(name, kind, publish.SanitizeLine(d.state))
		return
	}
	r.isBroken = true
	r.printRow(name, kind, "BROKEN: "+publish.SanitizeLine(strings.ReplaceAll(d.err.Error(), "\n", "; ")))
	if d.fixHint != "" {
		r.printRow("", "", "To fix it: "+d.fixHint)
	}
}

func (r *healthReport) checkSandbox(ctx context.Context) {
	fmt.Fprintln(r.out, "Sandbox")
	sandboxed, err := sandbox.New(sandbox.DefaultLimits())
	if err == nil {
		err = sandboxed.Check(ctx)
	}
	r.isBroken = err != nil
	switch startErr, isStartError := errors.AsType[*sandbox.StartError](err); {
	case isStartError && startErr.FixHint != "":
		r.printRow("BROKEN: " + startErr.Cause)
		r.printRow("To fix it: " + startErr.FixHint)
	case err != nil:
		r.printRow("BROKEN: " + err.Error())
	default:
		r.printRow("works")
	}
}

func (r *healthReport) checkToolchains(ctx context.Context) {
	fmt.Fprintln(r.out, "\nToolchains")
	sandboxWorks := !r.isBroken
	for _, t := range r.inventory.Toolchains {
		build, note := "no assertions", ""
		if t.Assertions {
			build = "assertions"
		} else if t.Family == toolchain.Binutils {
			build = ""
		}
		if t.Family != toolchain.Binutils && !isCompleteRelease(t) && t.Name == fmt.Sprintf("%s-%d", t.Family, t.Major) {
			note = "incomplete: triagebot toolchains install " + t.Name
		}
		if sandboxWorks {
			if err := verifyToolchain(ctx, r.inventory, t); err != nil {
				r.isBroken, note = true, "BROKEN: "+err.Error()
			}
		}
		r.printRow(t.Name, formatIdentity(t), build, strings.Join(listMainTools(t), " "), note)
	}
	if !slices.ContainsFunc(r.inventory.Toolchains, func(t toolchain.Toolchain) bool { return t.Family != toolchain.Binutils }) {
		r.isBroken = true
		r.printRow("None. To add one: triagebot toolchains install llvm-19")
	}
	for _, family := range []toolchain.Family{toolchain.GCC, toolchain.LLVM} {
		if hint := selectTrunkHint(r.inventory, family); hint != "" {
			r.printRow(fmt.Sprintf("%s To add it: triagebot toolchains install %s-trunk", hint, family))
		}
	}
}

// selectTrunkHint returns why family needs a current trunk, or "" if it has one or is not used.
func selectTrunkHint(inventory toolchain.Inventory, family toolchain.Family) string {
	const maxAge = 14 * 24 * time.Hour
	chains := slices.DeleteFunc(slices.Clone(inventory.Toolchains), func(t toolchain.Toolchain) bool { return t.Family != family })
	if len(chains) == 0 {
		return ""
	}
	switch newest := chains[len(chains)-1]; {
	case !newest.Assertions || !repro.ParseVersion(string(family), newest.Version).Development:
		return "Many crashes show only on trunk with assertions."
	case !newest.Date.IsZero() && time.Since(newest.Date) > maxAge:
		return "Many crashes show only on a newer trunk than that of " + newest.FormatDate() + "."
	}
	return ""
}

func listMainTools(t toolchain.Toolchain) []string {
	return slices.DeleteFunc([]string{"llc", "opt", "clang", "FileCheck", "ld.lld", "gcc", "g++", "as", "ld"}, func(name string) bool {
		return t.Tools[name].Path == ""
	})
}

// checkCrossTargets lists the targets whose programs this machine can build and run, and the packages that are missing for the
// others.
func (r *healthReport) checkCrossTargets() {
	fmt.Fprintln(r.out, "\nCross targets")
	for _, backend := range target.Builtin().All() {
		for _, machine := range backend.Machines {
			if machine.GOARCH == r.inventory.GOARCH {
				continue
			}
			if machine.Simulator == "node" {
				r.printRow(machine.GNU, machine.Simulator, r.formatInstallHint(r.findMissingWasmPackages()...))
				continue
			}
			r.printRow(machine.GNU, machine.Simulator, r.describeCrossTarget(machine))
		}
	}
}

// describeCrossTarget returns "ready", or what machine's programs lack and how to install it.
func (r *healthReport) describeCrossTarget(machine target.Machine) string {
	// Debian's g++ package depends on the target's gcc, binutils and libstdc++.
	var missing []string
	hasC, hasCXX := slices.Contains(r.inventory.CrossTriples, machine.GNU), r.hasTool(machine.GNU+"-g++")
	if !hasCXX {
		missing = append(missing, "g++-"+formatPackageTriple(machine.GNU))
	}
	if r.inventory.Simulators[machine.Simulator].Path == "" {
		missing = append(missing, "qemu-user")
	} else if hasC && !hasCXX {
		return "ready for C; C++ is " + r.formatInstallHint(missing...)
	}
	return r.formatInstallHint(missing...)
}

func formatPackageTriple(triple string) string { return strings.ReplaceAll(triple, "_", "-") }

func (r *healthReport) hasTool(name string) bool {
	return slices.ContainsFunc(r.inventory.Toolchains, func(t toolchain.Toolchain) bool { return t.Tools[name].Path != "" })
}

// checkOptionalTools lists the tools that some reports need, with the package of each that is missing.
func (r *healthReport) checkOptionalTools() {
	fmt.Fprintln(r.out, "\nOther tools")
	for _, release := range slices.Backward(r.inventory.Toolchains) {
		// Only the newest of the distribution's releases is listed.
		if release.Family != toolchain.LLVM || len(release.Roots) > 0 {
			continue
		}
		for _, tool := range []struct{ name, packageFormat string }{
			{"ld.lld", "lld-%d"}, {"mlir-opt", "mlir-%d-tools"}, {"flang", "flang-%d"},
		} {
			state := r.formatInstallHint()
			if release.Tools[tool.name].Path == "" {
				state = r.formatInstallHint(fmt.Sprintf(tool.packageFormat, release.Major))
			}
			r.printRow(tool.name, release.Name, state)
		}
		break
	}
	var missing []string
	for _, backend := range target.Builtin().All() {
		name := "binutils-" + formatPackageTriple(backend.GNU)
		if !r.hasTool(backend.GNU+"-as") && slices.Contains(r.installablePackages, name) {
			missing = append(missing, name)
		}
	}
	r.printRow("as, ld, objdump", "cross", r.formatInstallHint(missing...))
}

// findMissingWasmPackages returns the missing packages for WebAssembly, which uses no cross GCC or qemu. Each release links with
// its own lld.
func (r *healthReport) findMissingWasmPackages() (packages []string) {
	if r.inventory.Simulators["node"].Path == "" {
		packages = append(packages, "nodejs")
	}
	if _, err := os.Stat("/usr/lib/wasm32-wasi"); err != nil {
		packages = append(packages, "wasi-libc")
	}
	for _, found := range slices.Backward(r.inventory.Toolchains) {
		if found.Family == toolchain.LLVM && len(found.Roots) == 0 {
			if _, hasLinker := found.Tools["wasm-ld"]; !hasLinker {
				packages = append(packages, fmt.Sprint("lld-", found.Major), fmt.Sprintf("libclang-rt-%d-dev-wasm32", found.Major))
			}
			break
		}
	}
	return packages
}

func (r *healthReport) checkRuntimes() {
	fmt.Fprintln(r.out, "\nRuntimes and checkers")
	for _, checker := range []struct{ name, purpose, aptPackage string }{
		{"spirv-val", "SPIR-V", "spirv-tools"},
		{"ptxas", "PTX", "nvidia-cuda-toolkit"},
	} {
		if r.inventory.Simulators[checker.name].Path != "" {
			r.printRow(checker.name, checker.purpose, r.formatInstallHint())
		} else {
			r.printRow(checker.name, checker.purpose, r.formatInstallHint(checker.aptPackage))
		}
	}
	state := r.formatInstallHint()
	if r.inventory.Simulators[kernel.AMDGPUSimulator].Path == "" {
		state = "optional; in triagebot's source, run: make amdgpu && sudo install bin/" + kernel.AMDGPUSimulator + " /usr/local/bin"
	}
	r.printRow(kernel.AMDGPUSimulator, "AMDGPU", state)
}

// formatInstallHint returns "ready", or the command that installs the missing packages.
func (r *healthReport) formatInstallHint(missing ...string) string {
	for _, name := range missing {
		if !slices.Contains(r.installablePackages, name) {
			return "missing: apt's lists have no " + name
		}
	}
	if len(missing) > 0 {
		return "missing: sudo apt-get install " + strings.Join(missing, " ")
	}
	return "ready"
}

// verifyToolchain runs each compiler of t with --version in the sandbox.
func verifyToolchain(ctx context.Context, inventory toolchain.Inventory, t toolchain.Toolchain) error {
	host, err := runner.NewHost(inventory)
	if err != nil {
		return err
	}
	var job repro.Job
	for _, name := range slices.Sorted(maps.Keys(t.Tools)) {
		if name == "llc" || name == "opt" || name == "clang" || name == "as" || t.Family == toolchain.GCC {
			job.Steps = append(job.Steps, repro.Step{Toolchain: t.Name, Tool: name, Args: []string{"--version"}})
		}
	}
	outcome, err := host.Run(ctx, job)
	if err != nil || outcome.Last().OK() {
		return err
	}
	firstErrorLine, _, _ := strings.Cut(outcome.Last().Stderr, "\n")
	return fmt.Errorf("%s --version fails: %s", job.Steps[len(outcome.Exits)-1].Tool, firstErrorLine)
}
