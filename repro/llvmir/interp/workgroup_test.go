package interp_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/llvmir/interp"
)

// summarizeKernel runs body in 32 threads, and returns its status or the first three elements of its buffer.
func summarizeKernel(t *testing.T, body string) string {
	t.Helper()
	const template = `target triple = "nvptx64-nvidia-cuda"
@tile = internal addrspace(3) global [32 x i32] undef
@dynamic = external addrspace(3) global [0 x i32]
define ptx_kernel void @k(ptr %%out) {
%%id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
%%own = getelementptr inbounds i32, ptr %%out, i32 %%id
%%mirror = sub i32 31, %%id
%s
ret void
}`
	input := execution.Input{Arguments: []execution.Value{{{Buffer: 1}}}, Buffers: [][]byte{make([]byte, 128)}, ThreadCount: 32}
	module := parseModule(t, fmt.Sprintf(template, strings.ReplaceAll(body, "; ", "\n")))
	result := interp.New(module, interp.ChooseZero).Run("k", input, stepLimit)
	switch {
	case result.Status != execution.Returned:
		return result.Diagnostic.Rule
	case result.Nondeterminism != nil:
		return result.Nondeterminism.Rule
	case result.Memory[0].States != nil:
		return "nondeterministic memory"
	}
	var elements [3]int32
	if _, err := binary.Decode(result.Memory[0].Bytes, binary.LittleEndian, &elements); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(elements)
}

func formatReversal(variable, barrier string) string {
	return "%base = addrspacecast ptr addrspace(3) " + variable + " to ptr; %to = getelementptr inbounds i32, ptr %base, i32 %id; " +
		"store i32 %id, ptr %to; " + barrier + "%from = getelementptr inbounds i32, ptr %base, i32 %mirror; " +
		"%x = load i32, ptr %from; store i32 %x, ptr %own"
}

func TestWorkgroups(t *testing.T) {
	const barrier, amdBarrier = "call void @llvm.nvvm.barrier0(); ", "call void @llvm.amdgcn.s.barrier(); "
	for _, test := range []struct{ body, expected string }{
		{"store i32 %mirror, ptr %own", "[31 30 29]"},
		{formatReversal("@tile", barrier), "[31 30 29]"},
		{formatReversal("@dynamic", barrier), "[31 30 29]"},
		{formatReversal("@tile", "fence release; "+amdBarrier+"fence acquire; "), "[31 30 29]"},
		{formatReversal("@tile", amdBarrier), "no fence before"},
		{formatReversal("@tile", "fence release; "+amdBarrier), "no fence after"},
		{formatReversal("@tile", ""), "without a barrier"},
		{"store i32 1, ptr %out", "without a barrier"},
		{"%x = load i32, ptr addrspace(3) @tile; store i32 %x, ptr %own", "nondeterministic memory"},
		{"%x = atomicrmw add ptr %out, i32 %id monotonic", "[496 0 0]"},
		{"%x = atomicrmw add ptr %out, i32 1 monotonic; %y = load i32, ptr %out", "without a barrier"},
		{"%x = atomicrmw xchg ptr %out, i32 %id monotonic", "without a barrier"},
		{"%x = atomicrmw add ptr %out, i32 1 monotonic; " + barrier + "store i32 %x, ptr %own", "nondeterministic memory"},
		{"%c = icmp eq i32 %id, 7; br i1 %c, label %a, label %b; a:; " + barrier + "br label %b; b:", "only some threads"},
		{barrier + "%x = sdiv i32 1, %mirror; " + barrier, "zero"},
		{"%x = call i32 @llvm.nvvm.shfl.sync.down.i32(i32 -1, i32 %id, i32 30, i32 31); store i32 %x, ptr %own", "[30 31 2]"},
		{"%x = call i32 @llvm.nvvm.shfl.sync.up.i32(i32 -1, i32 %mirror, i32 2, i32 0); store i32 %x, ptr %own", "[31 30 31]"},
		{"%x = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %id, i32 3, i32 31); store i32 %x, ptr %own", "[3 2 1]"},
		{"%x = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 %id, i32 1, i32 7711); store i32 %x, ptr %own", "[1 1 3]"},
		{"%x = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 1, i32 %id, i32 0, i32 31)", "part of a warp"},
		{"%c = icmp ult i32 %id, 3; %x = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %c); store i32 %x, ptr %own", "[7 7 7]"},
		{"%p = addrspacecast ptr %out to ptr addrspace(3)", "no object in that address space"},
		{"%x = call i32 @llvm.nvvm.read.ptx.sreg.clock()", "the intrinsic llvm.nvvm.read.ptx.sreg.clock"},
	} {
		if actual := summarizeKernel(t, test.body); !strings.Contains(actual, test.expected) {
			t.Errorf("%s\nresult is %q, expected %q", test.body, actual, test.expected)
		}
	}
}

func TestContractionAffectsOnlyRoundedResults(t *testing.T) {
	const template = "define double @f() {; %%p = fmul contract double %s, 3.0; %%r = fadd contract double %%p, 1.0; ret double %%r; }"
	checkSummary(t, fmt.Sprintf(template, "0.5"), "2.5")
	checkSummary(t, fmt.Sprintf(template, "0.1"), "1.3 nondeterministic")
}
