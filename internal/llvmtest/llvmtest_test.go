package llvmtest

import (
	"slices"
	"testing"
)

func TestSelectReleases(t *testing.T) {
	for _, test := range []struct {
		override  string
		installed []Release
		expected  [2]Release
	}{
		{"", []Release{13, 14, 16, 19, 22}, [2]Release{14, 19}},
		{"", []Release{17, 18, 19}, [2]Release{17, 19}},
		{"", []Release{18, 21, 22}, [2]Release{18, 21}},
		{"", nil, [2]Release{14, 19}},
		{"16,22", []Release{14, 16, 19, 22}, [2]Release{16, 22}},
	} {
		older, newer := selectReleases(test.override, func(r Release) bool { return slices.Contains(test.installed, r) })
		if actual := [2]Release{older, newer}; actual != test.expected {
			t.Errorf("override %q, installed %v: selected %v, expected %v", test.override, test.installed, actual, test.expected)
		}
	}
}
