package kernel

import (
	"fmt"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/testinput"
)

func parseEntry(t *testing.T, triple, header, trailer string) (Entry, error) {
	t.Helper()
	module, err := llvmir.Parse(fmt.Sprintf("target triple = %q\ndefine %s {\n  unreachable\n}\n%s\n", triple, header, trailer))
	if err != nil {
		t.Fatal(err)
	}
	return NewEntry(module, "f")
}

func TestEntryRespectsDeclaredWorkgroupSizes(t *testing.T) {
	for _, c := range []struct{ triple, header, trailer, expected string }{
		{"nvptx64", "ptx_kernel void @f()", "", "[32 1]"},
		{"nvptx64", "void @f()", `!0 = !{ptr @f, !"kernel", i32 1}`, "[32 1]"},
		{"amdgcn", "amdgpu_kernel void @f()", "", "[64 1]"},
		{"amdgcn", `amdgpu_kernel void @f() "amdgpu-flat-work-group-size"="8,16"`, "", "[16 8]"},
		{"amdgcn", `amdgpu_kernel void @f() "amdgpu-flat-work-group-size"="128,256"`, "", "requires a workgroup"},
		{"amdgcn", "amdgpu_kernel void @f() !reqd_work_group_size !1", "!1 = !{i32 48, i32 1, i32 1}", "[48]"},
		{"amdgcn", "amdgpu_kernel void @f() !reqd_work_group_size !1", "!1 = !{i32 8, i32 8, i32 1}", "requires a workgroup"},
		{"nvptx64", "ptx_kernel void @f(ptr addrspace(4) %p)", "", "parameter 1 of @f"},
		{"nvptx64", "ptx_kernel void @f(i1 %b, <4 x i1> %v)", "", "parameter 2 of @f"},
		{"amdgcn", "amdgpu_ps void @f()", "", "the calling convention amdgpu_ps"},
		{"nvptx64", "internal void @f()", "", "internal linkage"},
	} {
		entry, err := parseEntry(t, c.triple, c.header, c.trailer)
		actual := fmt.Sprint(err)
		if err == nil {
			actual = fmt.Sprint(entry.ListThreadCounts())
		}
		if !strings.Contains(actual, c.expected) {
			t.Errorf("%s: got %q, expected %q", c.header, actual, c.expected)
		}
	}
}

func TestKernelArgumentsHaveTheirMemoryLayout(t *testing.T) {
	entry, err := parseEntry(t, "nvptx64", "ptx_kernel void @f(<3 x i8> %v, half %h, bfloat %b, {i8, i32} %s, i1 %c)", "")
	if err != nil {
		t.Fatal(err)
	}
	l, _ := entry.newKernelLaunch(testinput.GenerateSmall(entry.Module, entry.Function, 1)[1])
	actual := ""
	for _, a := range l.arguments {
		actual += fmt.Sprintf("%x/%d ", l.image[a.Offset:][:a.Size], a.Alignment)
	}
	if expected := "01020300/4 003c/2 803f/2 0100000002000000/4 01/1 "; actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}
