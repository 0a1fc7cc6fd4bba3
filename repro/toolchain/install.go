package toolchain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// Source is where a toolchain is installed from.
type Source string

// The sources of toolchains.
const (
	// AnySource selects the distribution if it has the release, and otherwise conda-forge.
	AnySource    Source = "auto"
	Distribution Source = "apt"
	// CondaForge needs micromamba but not root, and installs below [InstallDir].
	CondaForge Source = "conda-forge"
)

// release is a toolchain's name with its package names in each source.
type release struct {
	name       string
	apt, conda []string
}

func parseRelease(name string) (release, error) {
	family, major, _ := strings.Cut(name, "-")
	n, _ := strconv.Atoi(major)
	hasMajorVersion := n > 0 && strconv.Itoa(n) == major
	platform := "_linux-" + map[string]string{"amd64": "64", "arm64": "aarch64"}[runtime.GOARCH]
	switch {
	case hasMajorVersion && Family(family) == LLVM:
		// An older clang cannot parse the newest libstdc++, so it gets the one released in the same year. LLVM has two
		// releases a year and gcc has one.
		gccConstraint := platform + "=" + strconv.Itoa((n+9)/2)
		return release{
			name: name,
			apt:  []string{name, name + "-tools", "clang-" + major, "lld-" + major},
			conda: []string{
				"libgcc-devel" + gccConstraint, "libstdcxx-devel" + gccConstraint,
				"llvm-tools=" + major, "clangxx=" + major, "lld=" + major,
			},
		}, nil
	case hasMajorVersion && Family(family) == GCC:
		return release{name: name, apt: []string{name, "g++-" + major}, conda: []string{"gxx_impl" + platform + "=" + major}}, nil
	}
	return release{}, fmt.Errorf("cannot install %q: name a release, such as llvm-18, gcc-14 or llvm-22-assertions, or one of %s",
		name, strings.Join(ListTrunkNames(), ", "))
}

// Install installs a release such as "llvm-18" where [Discover] finds it. It writes each command and its output to log.
// Installing from the distribution requires sudo or root.
func Install(ctx context.Context, name string, source Source, log io.Writer) error {
	r, err := parseRelease(name)
	if err != nil {
		return err
	}
	if source == Distribution || source == AnySource && aptHasPackages(ctx, r.apt) {
		return r.installWithApt(ctx, log)
	}
	return r.installFromCondaForge(ctx, log)
}

// ListDistributionPackages returns the package names that apt knows, or none if apt is not installed.
func ListDistributionPackages(ctx context.Context) []string {
	known, _ := exec.CommandContext(ctx, "apt-cache", "pkgnames").Output()
	return strings.Fields(string(known))
}

func aptHasPackages(ctx context.Context, packages []string) bool {
	known := ListDistributionPackages(ctx)
	return !slices.ContainsFunc(packages, func(name string) bool { return !slices.Contains(known, name) })
}

func (r release) installWithApt(ctx context.Context, log io.Writer) error {
	apt := []string{"apt-get"}
	if os.Geteuid() != 0 {
		apt = []string{"sudo", "apt-get"}
	}
	// One unreachable repository fails the update, but the installation may still succeed.
	updateErr := runLogged(ctx, log, slices.Concat(apt, []string{"update", "-qq"}))
	if err := runLogged(ctx, log, slices.Concat(apt, []string{"install", "-y", "--no-install-recommends"}, r.apt)); err != nil {
		return errors.Join(updateErr, err)
	}
	return nil
}

func (r release) installFromCondaForge(ctx context.Context, log io.Writer) error {
	if _, err := exec.LookPath("micromamba"); err != nil {
		return fmt.Errorf("%s would come from conda-forge, which needs micromamba on PATH "+
			"(if the distribution has it, run `sudo apt-get update` first)", r.name)
	}
	if InstallDir() == "" {
		return errors.New("cannot determine the toolchain directory: set HOME or XDG_DATA_HOME")
	}
	// conda packages embed their prefix in their files, so the prefix cannot be staged and then renamed.
	prefix := filepath.Join(InstallDir(), r.name)
	if _, err := os.Lstat(prefix); err == nil {
		return fmt.Errorf("%s exists; remove it to install %s again", prefix, r.name)
	}
	downloads := filepath.Join(filepath.Dir(InstallDir()), "micromamba")
	err := runLogged(ctx, log, append([]string{
		"micromamba", "create", "--yes", "--root-prefix", downloads, "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge",
	}, r.conda...))
	if err != nil {
		return errors.Join(err, os.RemoveAll(prefix))
	}
	return nil
}

func runLogged(ctx context.Context, log io.Writer, words []string) error {
	fmt.Fprintln(log, "$", strings.Join(words, " "))
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s %s: %w", words[0], words[1], err)
	}
	return nil
}
