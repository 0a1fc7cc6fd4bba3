package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"

	"github.com/backend-triage/triagebot/config"
	"github.com/backend-triage/triagebot/repro/toolchain"
	"github.com/backend-triage/triagebot/repro/toolchain/prebuilt"
)

type toolchainsCommand struct {
	Install installCommand `cmd:"" help:"Install a release of LLVM or GCC, or a prebuilt trunk with assertions."`
}

const installSourceHelp = "apt, conda-forge, or auto for the first that has the release."

type installCommand struct {
	Names []string `arg:"" name:"release" help:"Such as llvm-18, gcc-14, llvm-trunk, gcc-trunk-aarch64 or llvm-22-assertions."`

	From   toolchain.Source `enum:"auto,apt,conda-forge" default:"auto" placeholder:"SOURCE" help:"${installSourceHelp}"`
	Nights int              `default:"1" placeholder:"N" help:"For a trunk, download the last N nightlies, to bisect with."`
}

// Help follows the summary in "toolchains install --help".
func (*installCommand) Help() string {
	return `apt needs sudo or root. conda-forge needs micromamba, and installs into your data directory. ` +
		`Trunks and releases with assertions are downloaded there from Compiler Explorer, at about 1 GB each. ` +
		`"triagebot doctor" lists what is installed.

Examples:

	triagebot toolchains install llvm-trunk
	triagebot toolchains install llvm-18 gcc-14
	triagebot toolchains install --from conda-forge llvm-20`
}

// Validate is called by kong after parsing.
func (c *installCommand) Validate() error {
	if c.Nights < 1 {
		return fmt.Errorf("--nights must be at least 1, not %d", c.Nights)
	}
	for _, name := range c.Names {
		if _, isPrebuilt := toolchain.ParsePrebuiltName(name); isPrebuilt && c.From != toolchain.AnySource {
			return fmt.Errorf("%s is not available from %s; omit --from", name, c.From)
		}
	}
	return nil
}

// Run installs each missing toolchain, and verifies that it runs in the sandbox.
func (c *installCommand) Run(ctx context.Context, file settingsFile) error {
	settings, err := file.loadSettings()
	if err != nil {
		return err
	}
	for _, name := range c.Names {
		if err := c.installToolchain(ctx, settings, name); err != nil {
			return err
		}
		inventory, err := discoverToolchains(ctx, settings, []string{name})
		installed, _ := inventory.Find(name) // Discovery has failed if it is missing.
		if err == nil {
			err = verifyToolchain(ctx, inventory, installed)
		}
		if err != nil {
			return fmt.Errorf("%s is installed, but does not run: %w", name, err)
		}
		fmt.Printf("%s (%s) is installed and runs in the sandbox.\n", name, formatIdentity(installed))
	}
	return nil
}

func (c *installCommand) installToolchain(ctx context.Context, settings config.Settings, name string) error {
	if prebuiltName, isPrebuilt := toolchain.ParsePrebuiltName(name); isPrebuilt {
		if slices.ContainsFunc(settings.Toolchains, func(t config.Toolchain) bool { return t.Name == name }) {
			return fmt.Errorf("a [[toolchain]] in the settings is named %s, and would hide the download; remove or rename it", name)
		}
		store, display, versionCount := newPrebuiltStore(settings.Prebuilt), progressDisplay{}, c.Nights
		store.OnProgress = display.showProgress
		defer display.clearBar()
		if prebuiltName.Major != "" {
			versionCount = 1
		}
		return store.Install(ctx, prebuiltName, versionCount)
	}
	inventory, err := discoverToolchains(ctx, settings, nil)
	if err != nil {
		return err
	}
	if present, err := inventory.Find(name); err == nil && isCompleteRelease(present) {
		return nil
	}
	return toolchain.Install(ctx, name, c.From, os.Stderr)
}

// progressDisplay writes a line for each action of a download to standard error, and on a terminal also a progress bar.
type progressDisplay struct {
	line string
	bar  *progressbar.ProgressBar
}

func (d *progressDisplay) showProgress(progress prebuilt.Progress) {
	line := fmt.Sprintf("%s %s (%s)", progress.Action, progress.Version, humanize.Bytes(uint64(progress.TotalBytes)))
	if line != d.line {
		d.clearBar()
		fmt.Fprintln(os.Stderr, line)
		d.line, d.bar = line, progressbar.NewOptions64(progress.TotalBytes, progressbar.OptionSetWriter(os.Stderr),
			progressbar.OptionSetVisibility(isTerminal(os.Stderr)), progressbar.OptionShowBytes(true), progressbar.OptionClearOnFinish(),
			progressbar.OptionSetWidth(32), progressbar.OptionThrottle(100*time.Millisecond))
	}
	_ = d.bar.Set64(progress.DoneBytes) // A failure to draw does not affect the download.
}

func (d *progressDisplay) clearBar() {
	if d.bar != nil && isTerminal(os.Stderr) {
		_ = d.bar.Clear() // A failure to draw does not affect the download.
	}
}

// formatIdentity returns the version of t, with its commit and date if those are known.
func formatIdentity(t toolchain.Toolchain) string {
	return strings.Join(strings.Fields(fmt.Sprintf("%s %.12s %s", t.Version, t.Commit, t.FormatDate())), " ")
}

// isCompleteRelease reports whether t is a complete release, as opposed to a single llc or a cross compiler.
func isCompleteRelease(t toolchain.Toolchain) bool {
	hasTool := func(tool string) bool { return t.Tools[tool].Path != "" }
	return hasTool("llc") && hasTool("clang") || hasTool("gcc") && hasTool("g++")
}
