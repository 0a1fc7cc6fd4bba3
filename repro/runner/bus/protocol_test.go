package bus

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// Every field that the first release had is set.
var (
	sampleJob = repro.Job{
		Files: []repro.File{{Name: "a.c", Content: "int\xff"}},
		Steps: []repro.Step{{
			Toolchain: "gcc-12", Tool: "gcc", Args: []string{"a.c"}, Env: []string{"A=1"},
			Stdin: "in", Stdout: "out", CPULimit: time.Second,
		}},
		Collect: []string{"a.out"}, Attempt: 2, Transient: true, Public: true,
		Needs: repro.Requirements{Machine: "board", Arch: "arm64", Features: []string{"sve"}, Device: "gpu0", Target: "amdgpu"},
	}
	sampleBuilds  = runner.Builds{"gcc-12/gcc": "1234"}
	sampleOutcome = repro.Outcome{
		Exits: []repro.Exit{{
			Status: 127, Signal: "SIGSEGV", NotStarted: true, Limit: repro.MemoryLimit,
			Stdout: "out\xff", Stderr: "err", CPU: time.Millisecond,
		}},
		Files: []repro.File{{Name: "a.out", Content: "\x7fELF"}},
		Where: "board",
	}
	sampleOffer = runner.Capabilities{
		Machine: repro.Machine{
			Name: "board", Arch: "arm64", CPU: "Neoverse", Features: []string{"sve"},
			Devices: []repro.Device{{Name: "gpu0", API: repro.ViaOpenCL, Target: "amdgpu", Match: "gfx1100"}},
		},
		Slots: 4, Builds: sampleBuilds,
	}
)

// checkGolden compares message with a file that the first release encoded. Never regenerate these files.
func checkGolden[T any](t *testing.T, name string, message T) {
	t.Helper()
	golden, err := decode[T](must(os.ReadFile("testdata/" + name)))
	if diff := cmp.Diff(message, golden); err != nil || diff != "" {
		t.Errorf("decoding %s: %v (-expected +got):\n%s", name, err, diff)
	}
}

func TestProtocolMatchesReleasedMessages(t *testing.T) {
	checkGolden(t, "request.gob", wireRequest{Job: newWireJob(sampleJob), Wanted: sampleBuilds})
	checkGolden(t, "response.gob", wireResponse{Outcome: newWireOutcome(sampleOutcome), Fault: "disk full"})
	checkGolden(t, "heartbeat.gob", wireHeartbeat{Offer: newWireCapabilities(sampleOffer), Leaving: true, Stranded: true})
}

// checkAllFieldsSet fails if value contains a zero value, as it does after a field is added to a domain type.
func checkAllFieldsSet(t *testing.T, path string, value reflect.Value) {
	t.Helper()
	switch {
	case strings.HasSuffix(path, ".Roots"): // Only the runner's own sandbox uses them.
	case value.IsZero():
		t.Errorf("%s is zero; set it in the sample, and add it to the wire type", path)
	case value.Kind() == reflect.Slice:
		checkAllFieldsSet(t, path+"[0]", value.Index(0))
	case value.Kind() == reflect.Struct && value.Type() != reflect.TypeFor[time.Time]():
		for field, fieldValue := range value.Fields() {
			checkAllFieldsSet(t, path+"."+field.Name, fieldValue)
		}
	}
}

func checkRoundTrip[T any](t *testing.T, expected, got T) {
	t.Helper()
	checkAllFieldsSet(t, reflect.TypeFor[T]().String(), reflect.ValueOf(expected))
	if diff := cmp.Diff(expected, got); diff != "" {
		t.Errorf("round trip of %T (-expected +got):\n%s", got, diff)
	}
}

func TestWireTypesPreserveEveryField(t *testing.T) {
	checkRoundTrip(t, sampleJob, newWireJob(sampleJob).toJob())
	checkRoundTrip(t, sampleOutcome, newWireOutcome(sampleOutcome).toOutcome())
	offer := sampleOffer
	offer.Toolchains = []toolchain.Toolchain{{
		Name: "llvm-trunk", Family: toolchain.LLVM, Major: 23, Version: "23.0.0git", Assertions: true, Commit: "abc", Date: time.Unix(1, 0),
		IsUnoptimized: true, Architectures: []string{"x86"}, IsRemote: true,
		Tools: map[string]toolchain.Tool{"llc": {Path: "/opt/llc", Command: "llc", Build: "1"}},
	}}
	checkRoundTrip(t, offer, newWireCapabilities(offer).toCapabilities())
}
