package runner

import (
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// Capabilities describes a runner's hardware, concurrency and tools.
type Capabilities struct {
	repro.Machine
	// Slots is the number of jobs that it runs at once.
	Slots      int                   `json:"slots"`
	Builds     Builds                `json:"-"`
	Toolchains []toolchain.Toolchain `json:"-"`
}

// Builds maps each tool to its build ID, so that a job has the same outcome on every machine that accepts it.
type Builds map[string]string

const systemKey = "system"

func formatBuildKey(toolchainName, tool string) string { return toolchainName + "/" + tool }

// ListBuilds returns the build IDs of the inventory's tools.
func ListBuilds(inventory toolchain.Inventory) Builds {
	builds := Builds{systemKey: inventory.GOARCH + " " + inventory.Linkers}
	for _, t := range inventory.Toolchains {
		for name, tool := range t.Tools {
			builds[formatBuildKey(t.Name, name)] = tool.Build
		}
	}
	for name, tool := range inventory.Simulators {
		builds[formatBuildKey("", name)] = tool.Build
	}
	return builds
}

// SelectForJob returns the builds on which a job's outcome depends.
func (b Builds) SelectForJob(job repro.Job) Builds {
	used := Builds{systemKey: b[systemKey]}
	for _, step := range job.Steps {
		key := formatBuildKey(step.Toolchain, step.Tool)
		used[key] = b[key]
	}
	return used
}

// ContainsAll reports whether b has each of the required builds.
func (b Builds) ContainsAll(required Builds) bool {
	for key, build := range required {
		if build == "" || b[key] != build {
			return false
		}
	}
	return true
}

// DetectCapabilities returns the capabilities of the local host.
func DetectCapabilities(inventory toolchain.Inventory, devices []Device) Capabilities {
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo") // Without it, the host reports no CPU features.
	machine := ParseCPUInfo(inventory.GOARCH, string(cpuinfo))
	capabilities := Capabilities{
		Machine: machine, Slots: runtime.GOMAXPROCS(0), Builds: ListBuilds(inventory), Toolchains: inventory.Toolchains,
	}
	for _, device := range devices {
		capabilities.Devices = append(capabilities.Devices, device.Device)
	}
	return capabilities
}

// ParseCPUInfo parses the content of /proc/cpuinfo, whose keys depend on the architecture.
func ParseCPUInfo(arch, cpuinfo string) repro.Machine {
	machine := repro.Machine{Arch: arch}
	for line := range strings.Lines(cpuinfo) {
		key, value, _ := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		switch strings.ToLower(strings.TrimSpace(key)) {
		case "model name", "uarch":
			machine.CPU = value
		case "cpu":
			// POWER lists no features, so the CPU generation is used as one.
			machine.CPU = value
			if strings.HasPrefix(value, "POWER10") || strings.HasPrefix(value, "Power11") {
				machine.Features = []string{"power10"}
			}
		case "flags", "features":
			machine.Features = strings.Fields(value)
		case "isa":
			base, namedExtensions, _ := strings.Cut(value, "_")
			baseExtensions := strings.Split(strings.TrimLeft(strings.TrimPrefix(base, "rv"), "0123456789"), "")
			machine.Features = slices.Concat(baseExtensions, strings.Fields(strings.ReplaceAll(namedExtensions, "_", " ")))
		}
	}
	return machine
}
