package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

type mapCache map[string]repro.Outcome

func (m mapCache) Outcome(key string) (repro.Outcome, bool, error) {
	outcome, found := m[key]
	return outcome, found, nil
}

func (m mapCache) SaveOutcome(_ context.Context, key string, outcome repro.Outcome) error {
	m[key] = outcome
	return nil
}

// countingRunner returns each job's sequence number as its exit status.
type countingRunner struct {
	jobCount int
	err      error
}

func (c *countingRunner) Run(context.Context, repro.Job) (repro.Outcome, error) {
	c.jobCount++
	return repro.Outcome{Exits: []repro.Exit{{Status: c.jobCount}}}, c.err
}

// input holds everything that an outcome depends on.
type input struct {
	repro.Job
	toolchain.Inventory
}

func newInput() input {
	return input{
		repro.Job{
			Files: []repro.File{{Name: "a.c", Content: "\xfe"}},
			Steps: []repro.Step{{Toolchain: "gcc-12", Tool: "gcc", Args: []string{"a.c", "\xfe"}}, {Tool: "qemu-arm"}},
		},
		toolchain.Inventory{
			Toolchains: []toolchain.Toolchain{{Name: "gcc-12", Tools: map[string]toolchain.Tool{"gcc": {Build: "1"}}}},
			Simulators: map[string]toolchain.Tool{"qemu-arm": {Build: "1"}},
		},
	}
}

func TestCachedRunsEachDistinctJobOnce(t *testing.T) {
	changes := []func(*input){
		func(*input) {},
		func(in *input) { in.Files[0].Content = "\xff" },
		func(in *input) { in.Files[0].Name = "b.c" },
		func(in *input) { in.Steps[0].Args[1] = "\xff" },
		func(in *input) { in.Steps[0].Args = []string{"a.c \xfe"} },
		func(in *input) { in.Steps[0].CPULimit = time.Second },
		func(in *input) { in.Steps[0].Env = []string{"A=1"} },
		func(in *input) { in.Steps[0].Stdin = "a.c" },
		func(in *input) { in.Steps[0].Stdout = "a.c" },
		func(in *input) { in.Collect = []string{"a.out"} },
		func(in *input) { in.Attempt = 1 },
		func(in *input) { in.Toolchains[0].Tools["gcc"] = toolchain.Tool{Build: "2"} },
		func(in *input) { in.Simulators["qemu-arm"] = toolchain.Tool{Build: "2"} },
		func(in *input) { in.Linkers = "2" },
	}
	next, cache := &countingRunner{}, mapCache{}
	for round := range 2 {
		for i, change := range changes {
			in := newInput()
			change(&in)
			outcome, err := NewCached(next, in.Inventory, cache).Run(t.Context(), in.Job)
			if err != nil || outcome.Last().Status != i+1 {
				t.Errorf("round %d, change %d: got %+v, %v", round, i, outcome, err)
			}
		}
	}
}

// A different key discards every stored run, so change it only together with keyVersion.
func TestCacheKeyIsStable(t *testing.T) {
	in := newInput()
	in.Steps[0].Env, in.Steps[0].Stdin, in.Steps[0].Stdout, in.Steps[0].CPULimit = []string{"A=1"}, "in", "out", time.Second
	in.Collect, in.Attempt, in.Linkers = []string{"out"}, 1, "ld"
	const hashedText = `"a.c" 1 ` + "\xfe" + `"gcc-12" "gcc" ["a.c" "\xfe"] ["A=1"] "in" "out" 1000000000 "1"
"" "qemu-arm" [] [] "" "" 0 "1"
["out"] 1 "ld" 2`
	expected := fmt.Sprintf("%x", sha256.Sum256([]byte(hashedText)))
	if got, err := (cachedRunner{inventory: in.Inventory}).computeKey(in.Job); err != nil || got != expected {
		t.Errorf("key = %s, %v; expected %s", got, err, expected)
	}
	if fieldCount := reflect.TypeFor[repro.Step]().NumField(); fieldCount != 7 {
		t.Errorf("repro.Step has %d fields, and the key covers 7; add the new field to the key", fieldCount)
	}
}

func TestCachedDoesNotCacheErrors(t *testing.T) {
	next, cache, in := &countingRunner{err: errors.New("disk full")}, mapCache{}, newInput()
	if _, err := NewCached(next, in.Inventory, cache).Run(t.Context(), in.Job); !errors.Is(err, next.err) || len(cache) > 0 {
		t.Errorf("error %v, %d outcomes cached", err, len(cache))
	}
}
