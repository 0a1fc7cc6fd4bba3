package repro

import (
	"slices"
	"strings"
)

// Machine is hardware on which built programs and kernels can run.
type Machine struct {
	// Name is the runner's or the board's, from the settings.
	Name string `json:"name"`
	// Arch is Go's name for the architecture, such as "arm64".
	Arch string `json:"arch,omitempty"`
	// CPU and Features are spelled as in /proc/cpuinfo.
	CPU      string   `json:"cpu,omitempty"`
	Features []string `json:"-"`
	Devices  []Device `json:"devices,omitempty"`
}

// Device is an accelerator.
type Device struct {
	// Name is unique among the machine's devices.
	Name string `json:"name"`
	API  API    `json:"api"`
	// Target is the id of the backend that compiles for it.
	Target string `json:"target"`
	// Match is a part of the name that an OpenCL driver gives it.
	Match string `json:"match,omitempty"`
}

// API is the way in which a device is given a kernel.
type API string

// The APIs.
const (
	ViaOpenCL API = "opencl"
	ViaCUDA   API = "cuda"
)

// Requirements is what a job requires of hardware. An empty field requires nothing.
type Requirements struct {
	// Machine restricts all the runs of one comparison to the machine of that name.
	Machine  string   `json:"machine,omitempty"`
	Arch     string   `json:"arch,omitempty"`
	Features []string `json:"features,omitempty"`
	// Device is a device's name, and Target the backend of any one.
	Device string `json:"device,omitempty"`
	Target string `json:"target,omitempty"`
}

// Meets reports whether the machine has all that is needed.
func (m Machine) Meets(needs Requirements) bool {
	return (needs.Machine == "" || needs.Machine == m.Name) && (needs.Arch == "" || needs.Arch == m.Arch) &&
		!slices.ContainsFunc(needs.Features, func(feature string) bool { return !slices.Contains(m.Features, feature) }) &&
		(needs.Device == "" || slices.ContainsFunc(m.Devices, func(d Device) bool { return d.Name == needs.Device })) &&
		(needs.Target == "" || slices.ContainsFunc(m.Devices, func(d Device) bool { return d.Target == needs.Target }))
}

// DescribeHardware summarizes the hardware in one line.
func (m Machine) DescribeHardware() string {
	parts := []string{m.Arch, m.CPU}
	for _, device := range m.Devices {
		parts = append(parts, device.Name+" ("+device.Target+")")
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

// String names the machine for a reader.
func (m Machine) String() string {
	if m.CPU == "" {
		return m.Name
	}
	return m.Name + ", " + m.CPU
}
