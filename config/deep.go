package config

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// RootCauseSettings limits the root cause search.
type RootCauseSettings struct {
	// IsDisabled disables the daemon's automatic root cause search.
	IsDisabled bool `toml:"off"`
	// BudgetSeconds is the wall time for one case.
	BudgetSeconds int `toml:"budget_seconds"`
	// CVise finishes reductions of C and C++ with cvise's transformations.
	CVise bool `toml:"cvise"`
}

// Budget returns the time limit for one case.
func (d RootCauseSettings) Budget() time.Duration {
	return time.Duration(cmp.Or(d.BudgetSeconds, 300)) * time.Second
}

func (d RootCauseSettings) validate() error {
	if d.BudgetSeconds < 0 {
		return errors.New("deep.budget_seconds must not be negative")
	}
	return nil
}

// History is the source of a compiler family's other revisions, for bisecting and for testing patches.
type History struct {
	// Family is "llvm" or "gcc".
	Family string `toml:"family"`
	// Builds is a directory of prebuilt toolchains.
	Builds string `toml:"builds"`
	// Checkout is a git repository, and Build the shell script that installs its compiler in $PREFIX. Each family has a default.
	Checkout string `toml:"checkout"`
	Build    string `toml:"build"`
	Branch   string `toml:"branch"`
	// Tag names a release's tag, such as "llvmorg-{version}".
	Tag string `toml:"tag"`
	// CompareURL is the page of the commits between {from} and {to}. The default is the upstream project's.
	CompareURL string `toml:"compare_url"`
	// BuildCPUHours and BuildGigabytes limit one build.
	BuildCPUHours  uint `toml:"build_cpu_hours"`
	BuildGigabytes uint `toml:"build_gigabytes"`
	// KeepGigabytes limits the total size of the kept builds.
	KeepGigabytes uint `toml:"keep_gigabytes"`
	// Configure lists further options of CMake or configure, and Components what to build.
	Configure  []string `toml:"configure"`
	Components []string `toml:"components"`
	// BuildTools lists the prefixes of programs that the distribution lacks, such as a newer CMake.
	BuildTools []string `toml:"build_tools"`
}

// BuildLimits returns the CPU time and the bytes that one build may use.
func (h History) BuildLimits() (time.Duration, int64) {
	return time.Duration(cmp.Or(h.BuildCPUHours, 24)) * time.Hour, int64(cmp.Or(h.BuildGigabytes, 16)) << 30
}

// MaxKeptBytes returns the limit on the total size of the kept builds.
func (h History) MaxKeptBytes() int64 { return int64(cmp.Or(h.KeepGigabytes, 20)) << 30 }

var compareURLPattern = lazyregexp.New(`^https?://\S*\{from\}\S*\{to\}\S*$`)

func validateHistories(histories []History) error {
	seen := map[string]bool{}
	for i, h := range histories {
		switch {
		case h.Family != "llvm" && h.Family != "gcc":
			return fmt.Errorf(`[[history]] number %d needs family = "llvm" or "gcc"`, i+1)
		case seen[h.Family]:
			return fmt.Errorf("[[history]] is given twice for %s", h.Family)
		case h.Builds == "" && h.Checkout == "":
			return fmt.Errorf("the history of %s needs builds, a directory of toolchains, or checkout, a git repository", h.Family)
		case h.CompareURL != "" && !compareURLPattern().MatchString(h.CompareURL):
			return fmt.Errorf("the compare_url of %s must be an http or https URL that contains {from} and then {to}", h.Family)
		case h.Checkout == "" && (h.Build != "" || len(h.Configure)+len(h.Components)+len(h.BuildTools) > 0):
			return fmt.Errorf("the history of %s has build settings, so it needs checkout, a git repository", h.Family)
		}
		seen[h.Family] = true
	}
	return nil
}
