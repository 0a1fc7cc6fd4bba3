package triage_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// faultyPrefix is the directory of the old release with planted miscompiles, if it lacks the real ones.
var faultyPrefix string

func TestMain(m *testing.M) {
	if !llvmtest.Old.HasShiftMiscompiles() {
		var err error
		if faultyPrefix, err = os.MkdirTemp("", "faulty-llvm"); err == nil {
			defer os.RemoveAll(faultyPrefix)
			err = llvmtest.Old.InstallWithShiftMiscompiles(faultyPrefix)
		}
		if err != nil {
			panic(err)
		}
	}
	m.Run()
}

// discoverInventory returns the two LLVM releases under test and the newest GCC, whatever else is installed.
func discoverInventory() (toolchain.Inventory, error) {
	inventory, err := toolchain.Discover(context.Background(), toolchain.Options{})
	if err != nil {
		return inventory, err
	}
	gcc := "gcc"
	for i, found := range inventory.Toolchains {
		if found.Family == toolchain.GCC {
			gcc = found.Name
		}
		if found.Name == llvmtest.Old.Name() && faultyPrefix != "" {
			// Only the path changes, so commands still name llc-$OLD.
			llc := found.Tools["llc"]
			llc.Path = filepath.Join(faultyPrefix, "bin", "llc")
			found.Tools, found.Roots = maps.Clone(found.Tools), append(found.Roots, llc.Path)
			found.Tools["llc"] = llc
			inventory.Toolchains[i] = found
		}
	}
	return inventory.Filter(append(llvmtest.ListNames(), gcc))
}

// formatReplayPath returns a PATH on which llc-$OLD is the program that the inventory has.
func formatReplayPath() string {
	if faultyPrefix == "" {
		return os.Getenv("PATH")
	}
	return filepath.Join(faultyPrefix, "bin") + ":" + os.Getenv("PATH")
}

// selectExpected returns the fixture's expected result for the inventory: the last section whose condition holds. Other
// sections than "expected" are for releases whose behavior really differs. "expected with llvm-17 llvm-18" requires either
// toolchain, and "expected with llvm-17 llvm-18 and gcc-14" also requires GCC 14.
func selectExpected(archive *txtar.Archive, inventory toolchain.Inventory) *txtar.File {
	isUnmet := func(alternatives string) bool {
		return !slices.ContainsFunc(inventory.Toolchains, func(t toolchain.Toolchain) bool {
			return slices.Contains(strings.Fields(alternatives), t.Name)
		})
	}
	selected := &archive.Files[1]
	for i, file := range archive.Files {
		condition, isConditional := strings.CutPrefix(file.Name, "expected with ")
		if isConditional && !slices.ContainsFunc(strings.Split(condition, " and "), isUnmet) {
			selected = &archive.Files[i]
		}
	}
	return selected
}

var releaseSuffix = regexp.MustCompile(fmt.Sprintf(`[a-z+]-(%d|%d)\b`, llvmtest.Old, llvmtest.New))

// restorePlaceholders replaces the major version in names such as llc-19 with $OLD or $NEW.
func restorePlaceholders(text string) string {
	placeholders := strings.NewReplacer(llvmtest.Old.String(), "$OLD", llvmtest.New.String(), "$NEW")
	return releaseSuffix.ReplaceAllStringFunc(text, placeholders.Replace)
}
