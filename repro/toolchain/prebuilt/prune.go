package prebuilt

import (
	"cmp"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/repro/internal/disk"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// protectedCount is the number of each toolchain's newest versions that are never deleted. A running daemon uses the
// previous version until it next discovers its toolchains.
const protectedCount = 2

// A versionList is the downloaded versions of one toolchain, oldest first.
type versionList struct {
	name     toolchain.PrebuiltName
	versions []string
}

// pruneVersions deletes versions until the rest fit into MaxKeptBytes.
func (s Store) pruneVersions() error {
	lists, err := listVersions()
	if err != nil || len(lists) == 0 {
		return err
	}
	for excessBytes := disk.MeasureTree(toolchain.GetDownloadDirectory()) - s.MaxKeptBytes; excessBytes > 0; {
		list := slices.MinFunc(lists, func(a, b *versionList) int {
			_, aValue := findLeastValuable(a.versions)
			_, bValue := findLeastValuable(b.versions)
			return cmp.Compare(aValue, bValue)
		})
		index, _ := findLeastValuable(list.versions)
		if index < 0 {
			return nil
		}
		// After the rename, an interrupted deletion leaves no incomplete version.
		staging := filepath.Join(list.name.GetVersionsDirectory(), stagingDirectory)
		if err := errors.Join(disk.RemoveTree(staging),
			os.Rename(filepath.Join(list.name.GetVersionsDirectory(), list.versions[index]), staging)); err != nil {
			return err
		}
		excessBytes -= disk.MeasureTree(staging)
		if err := disk.RemoveTree(staging); err != nil {
			return err
		}
		list.versions = slices.Delete(list.versions, index, index+1)
	}
	return nil
}

func listVersions() ([]*versionList, error) {
	directories, err := os.ReadDir(toolchain.GetDownloadDirectory())
	var lists []*versionList
	for _, directory := range directories {
		name, isPrebuilt := toolchain.ParsePrebuiltName(directory.Name())
		if !isPrebuilt {
			continue
		}
		list := &versionList{name: name}
		entries, readErr := os.ReadDir(name.GetVersionsDirectory())
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), formatVersionPrefix(name)) {
				list.versions = append(list.versions, entry.Name())
			}
		}
		slices.SortFunc(list.versions, toolchain.CompareVersionNames)
		lists, err = append(lists, list), errors.Join(err, readErr)
	}
	return lists, err
}

// findLeastValuable returns the index of the version whose deletion costs a bisection least, or -1 if all are protected.
// A nightly's value is the gap that its deletion leaves, relative to its age. The history therefore thins out with age, and
// keeps its oldest nightly longest.
func findLeastValuable(versions []string) (index int, value float64) {
	index, value = -1, math.Inf(1)
	for i := range len(versions) - protectedCount {
		candidate := math.MaxFloat64
		if date := toolchain.ParseNightlyDate(versions[i]); date.IsZero() {
			candidate = 0 // It is a superseded point release.
		} else if i > 0 {
			gap := toolchain.ParseNightlyDate(versions[i+1]).Sub(toolchain.ParseNightlyDate(versions[i-1]))
			age := toolchain.ParseNightlyDate(versions[len(versions)-1]).Sub(date)
			candidate = float64(gap) / float64(max(age, time.Hour))
		}
		if candidate < value {
			index, value = i, candidate
		}
	}
	return index, value
}
