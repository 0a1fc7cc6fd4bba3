package main

import (
	"os"
	"strconv"
)

// A release is the major version of an LLVM release. This module cannot import the main module's llvmtest.
type release int

var (
	olderRelease = findInstalledRelease(14, 16, 17, 18)
	newerRelease = findInstalledRelease(19, 20, 21, 22)
)

// findInstalledRelease returns the first installed one of candidates, or else the first, so that the tests that run it fail.
func findInstalledRelease(candidates ...release) release {
	for _, candidate := range candidates {
		if _, err := os.Stat("/usr/lib/llvm-" + candidate.String() + "/bin/clang"); err == nil {
			return candidate
		}
	}
	return candidates[0]
}

func (r release) String() string { return strconv.Itoa(int(r)) }
