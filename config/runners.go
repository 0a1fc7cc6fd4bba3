package config

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
)

// RemoteSettings holds the settings for other machines and for devices. Its keys are at the top level of the file.
type RemoteSettings struct {
	Broker   Broker   `toml:"runners"`
	Runners  []Runner `toml:"runner"`
	Boards   []Board  `toml:"board"`
	Devices  []Device `toml:"device"`
	Explorer Explorer `toml:"explorer"`
}

// Broker is the NATS server through which runners get their jobs.
type Broker struct {
	// Listen is the embedded server's address. Without it, URL is an existing cluster.
	Listen string `toml:"listen"`
	URL    string `toml:"url"`
	CAFile string `toml:"ca_file"`
}

// The kinds of job that a runner may be given.
const (
	CompileJobs  = "compile"
	HardwareJobs = "hardware"
)

// Runner is a machine that runs "triagebot runner".
type Runner struct {
	Name string   `toml:"name"`
	Jobs []string `toml:"jobs"`
	// Private allows the runner to receive private reports.
	Private bool `toml:"private"`
}

// Board is a machine that is reached over SSH.
type Board struct {
	Name      string   `toml:"name"`
	Address   string   `toml:"address"`
	User      string   `toml:"user"`
	KeyFile   string   `toml:"key_file"`
	HostKey   string   `toml:"host_key"`
	Arch      string   `toml:"arch"`
	Directory string   `toml:"folder"`
	Wrapper   []string `toml:"wrapper"`
	Health    string   `toml:"health"`
	Private   bool     `toml:"private"`
}

// Device is an accelerator of the machine that reads the settings.
type Device struct {
	Name   string   `toml:"name"`
	API    string   `toml:"api"`
	Target string   `toml:"target"`
	Match  string   `toml:"match"`
	Files  []string `toml:"files"`
}

// Explorer is a Compiler Explorer site. It is off while URL is empty.
type Explorer struct {
	URL        string              `toml:"url"`
	Toolchains []ExplorerToolchain `toml:"toolchain"`
}

// ExplorerToolchain is one compiler release on the Compiler Explorer site.
type ExplorerToolchain struct {
	Name       string `toml:"name"`
	Version    string `toml:"version"`
	Assertions bool   `toml:"assertions"`
	// Compilers maps a tool, such as "llc", to the site's id for it.
	Compilers map[string]string `toml:"compilers"`
}

func (e Explorer) validate() error {
	if (e.URL == "") != (len(e.Toolchains) == 0) || e.URL != "" && !strings.HasPrefix(e.URL, "http") {
		return errors.New(`[explorer] needs a url, such as "https://godbolt.org", and at least one [[explorer.toolchain]]`)
	}
	for i, t := range e.Toolchains {
		var major, minor int
		_, versionErr := fmt.Sscanf(t.Version, "%d.%d", &major, &minor)
		switch {
		case !strings.HasPrefix(t.Name, "llvm-") && !strings.HasPrefix(t.Name, "gcc-"):
			return fmt.Errorf(`the name %q of an [[explorer.toolchain]] must start with "llvm-" or "gcc-"`, t.Name)
		case slices.ContainsFunc(e.Toolchains[:i], func(earlier ExplorerToolchain) bool { return earlier.Name == t.Name }):
			return fmt.Errorf("explorer toolchain %q is given twice", t.Name)
		case versionErr != nil:
			return fmt.Errorf(`explorer toolchain %q needs a version, such as "12.0.1", or "23.0.0git" for trunk`, t.Name)
		case len(t.Compilers) == 0:
			return fmt.Errorf(`explorer toolchain %q needs compilers, such as { llc = "llctrunk" }`, t.Name)
		}
	}
	return nil
}

func (s *Settings) validateRemoteSettings() error {
	var names []string
	problems := []error{s.Broker.validate(len(s.Runners), s.State), s.Explorer.validate()}
	for _, r := range s.Runners {
		names = append(names, r.Name)
		if len(r.Jobs) == 0 || slices.ContainsFunc(r.Jobs, func(kind string) bool { return kind != CompileJobs && kind != HardwareJobs }) {
			problems = append(problems, fmt.Errorf("runner %q needs jobs = [%q, %q], or one of the two", r.Name, CompileJobs, HardwareJobs))
		}
	}
	for _, b := range s.Boards {
		names, problems = append(names, b.Name), append(problems, b.validate())
	}
	for _, d := range s.Devices {
		names, problems = append(names, d.Name), append(problems, d.validate())
	}
	for i, name := range names {
		// A runner's name is a part of NATS subjects and of a file's name.
		if name == "" || len(name) > 32 || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
			return fmt.Errorf("the name %q of a runner, board or device must be 1 to 32 lower-case letters, digits and dashes", name)
		}
		if slices.Contains(names[:i], name) {
			return fmt.Errorf("the name %q is given to two runners, boards or devices", name)
		}
	}
	return errors.Join(problems...)
}

func (h Broker) validate(runnerCount int, stateDirectory string) error {
	_, _, addressErr := net.SplitHostPort(h.Listen)
	switch {
	case runnerCount == 0:
	case stateDirectory == "":
		return errors.New("[[runner]] needs state, the directory that stores the runners' keys")
	case !strings.HasPrefix(h.URL, "tls://"):
		return errors.New(`[runners] needs the url at which runners reach the server, such as "tls://bot.example.org:4222"`)
	case h.Listen != "" && addressErr != nil:
		return errors.New(`[runners] listen must be an address such as "0.0.0.0:4222"`)
	case h.Listen != "" && h.CAFile != "":
		return errors.New("[runners] ca_file is for an existing cluster; the embedded server makes its own certificate")
	}
	return nil
}

func (b Board) validate() error {
	arches := []string{
		"386", "amd64", "arm", "arm64", "loong64", "mips", "mips64", "mips64le", "mipsle", "ppc64", "ppc64le", "riscv64", "s390x",
	}
	switch _, _, addressErr := net.SplitHostPort(b.Address); {
	case addressErr != nil:
		return fmt.Errorf(`board %q needs an address with a port, such as "board.example.org:22"`, b.Name)
	case b.User == "" || b.KeyFile == "" || b.HostKey == "":
		return fmt.Errorf("board %q needs a user, a key_file and a host_key", b.Name)
	case !slices.Contains(arches, b.Arch):
		return fmt.Errorf("board %q needs an arch: one of %s", b.Name, strings.Join(arches, ", "))
	}
	return nil
}

func (d Device) validate() error {
	switch {
	case d.API != "opencl" && d.API != "cuda":
		return fmt.Errorf(`device %q needs api = "opencl" or "cuda"`, d.Name)
	case d.Target == "":
		return fmt.Errorf(`device %q needs the target that compiles for it, such as "amdgpu"`, d.Name)
	case d.API == "opencl" && d.Match == "":
		return fmt.Errorf(`device %q needs match: a part of the name that "clinfo -l" prints for it`, d.Name)
	case slices.ContainsFunc(d.Files, func(file string) bool { return !strings.HasPrefix(filepath.Clean(file), "/dev/") }):
		return fmt.Errorf("the files of device %q must be under /dev", d.Name)
	}
	return nil
}
