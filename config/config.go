// Package config reads and validates the TOML settings file.
//
// Only cmd/triagebot imports it, and passes each other package its own option struct, so that no package depends on the
// file's layout.
package config

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Settings is the content of a settings file. The zero value holds the defaults.
type Settings struct {
	// State is the directory that stores cases and cached runs. Empty disables storage.
	State      string            `toml:"state"`
	Toolchains []Toolchain       `toml:"toolchain"`
	Prebuilt   Prebuilt          `toml:"prebuilt"`
	Model      Model             `toml:"model"`
	Targets    []Target          `toml:"target"`
	RootCause  RootCauseSettings `toml:"deep"`
	Histories  []History         `toml:"history"`
	RemoteSettings

	// Name is the bot's name in commands, as in "@triagebot retest".
	Name string `toml:"name"`
	// UseToolchains lists the toolchains that the daemon runs. Empty means all.
	UseToolchains []string  `toml:"use_toolchains"`
	Web           Web       `toml:"web"`
	Queue         Queue     `toml:"queue"`
	GitHub        GitHub    `toml:"github"`
	SMTP          SMTP      `toml:"smtp"`
	Projects      []Project `toml:"project"`
}

// Toolchain is a compiler build to use in addition to those discovered on the machine.
type Toolchain struct {
	Name string `toml:"name"`
	Path string `toml:"path"`
}

// Load reads a settings file. Every path in the result is absolute. Each line of an error names the file and one
// problem.
func Load(file string) (Settings, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return Settings{}, fmt.Errorf("reading the settings: %w; check the path after --config, and that this user can read it", err)
	}
	directory, err := filepath.Abs(filepath.Dir(file))
	if err != nil {
		return Settings{}, fmt.Errorf("%s: %w", file, err)
	}
	var settings Settings
	text := transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop))
	if err := toml.NewDecoder(text).DisallowUnknownFields().Decode(&settings); err != nil {
		return Settings{}, annotateDecodeError(file, err)
	}
	if err := settings.complete(); err != nil {
		return Settings{}, fmt.Errorf("%s: %w", file, err)
	}
	settings.resolvePaths(directory)
	return settings, nil
}

// complete applies the defaults, and returns the first validation error.
func (s *Settings) complete() error {
	return cmp.Or(validateToolchains(s.Toolchains), s.Model.validate(), s.RootCause.validate(), validateHistories(s.Histories),
		s.Prebuilt.validate(), s.completeServices(), s.completeProjects(), s.validateRemoteSettings())
}

func validateToolchains(toolchains []Toolchain) error {
	seen := map[string]bool{}
	for i, toolchain := range toolchains {
		switch {
		case toolchain.Name == "":
			return fmt.Errorf(`[[toolchain]] number %d needs a name, such as name = "llvm-trunk"`, i+1)
		case strings.ContainsAny(toolchain.Name, ", \t\n"):
			// --toolchains could not select it.
			return fmt.Errorf("toolchain name %q must not contain a comma or a space", toolchain.Name)
		case seen[toolchain.Name]:
			return fmt.Errorf("toolchain name %q is used twice", toolchain.Name)
		case toolchain.Path == "":
			return fmt.Errorf("toolchain %q needs a path: the directory that it was built or installed in", toolchain.Name)
		}
		seen[toolchain.Name] = true
	}
	return nil
}

// resolvePaths resolves each relative path in s against directory.
func (s *Settings) resolvePaths(directory string) {
	paths := []*string{
		&s.State, &s.Web.PasswordFile, &s.Model.KeyFile,
		&s.GitHub.PrivateKeyFile, &s.GitHub.WebhookSecretFile, &s.GitHub.TokenFile, &s.Broker.CAFile,
	}
	paths = append(paths, s.SMTP.listPaths()...)
	for _, project := range s.Projects {
		for i := range project.Bugzilla {
			paths = append(paths, &project.Bugzilla[i].KeyFile)
		}
		for i := range project.IMAP {
			paths = append(append(paths, project.IMAP[i].listPaths()...), &project.IMAP[i].Patchwork.TokenFile)
		}
	}
	for i := range s.Histories {
		paths = append(paths, &s.Histories[i].Builds, &s.Histories[i].Checkout)
		for j := range s.Histories[i].BuildTools {
			paths = append(paths, &s.Histories[i].BuildTools[j])
		}
	}
	for i := range s.Toolchains {
		paths = append(paths, &s.Toolchains[i].Path)
	}
	for i := range s.Boards {
		paths = append(paths, &s.Boards[i].KeyFile)
	}
	for _, path := range paths {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(directory, *path)
		}
	}
}
