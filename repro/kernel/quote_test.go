package kernel_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/repro/kernel"
)

var quoteCases = []struct{ text, expected string }{
	{
		"ACTUAL:   selp.b32  %r1,  1, 0, %p1   ← wrong\nEXPECTED: selp.b32  %r1, -1, 0, %p1",
		"-1 [selp.b32 %r1, 1, 0, %p1] 1 [selp.b32 %r1, -1, 0, %p1]",
	},
	{"Expected:\n```\n; %bb.0:\n\tv_mov_b32_e32 v0, 0 ; zero\n.LBB0_1:\n\ts_endpgm\n```", "1 [v_mov_b32_e32 v0, 0 s_endpgm]"},
	{"This is not correct:\n```\nv_mov_b32 v0, 1\n```", "0 [v_mov_b32 v0, 1]"},
	{"The incorrect code:\n```\n@!%p1 bra $L__BB0_2;\n```\n```\nv_not_b32 v0, v1\n```", "-1 [@!%p1 bra $L__BB0_2;] 0 [v_not_b32 v0, v1]"},
	{"```diff\n s_nop 0\n-v_not_b32 v0, v1\n+v_not_b32 v0, v2\n```", "0 [s_nop 0 v_not_b32 v0, v1] 0 [s_nop 0 v_not_b32 v0, v2]"},
	{"It should be `ld.param.v2.u8 {%rs1, %rs2}, [k_param_1];`, and not `ld.param.u32`.", "0 [ld.param.v2.u8 {%rs1, %rs2}, [k_param_1];]"},
	{"mma.sync.f32\n  {%f1, %f2},\n  {%r1};", "0 [mma.sync.f32 {%f1, %f2}, {%r1};]"},
	{"v_cmp_eq is selected for this\nllvm.nvvm.sqrt is approximate\nitem.size (in bytes)\ns_count = f(a, b);\nout.x += 1;", ""},
}

func TestFindQuotes(t *testing.T) {
	for _, c := range quoteCases {
		var summaries []string
		for _, quote := range kernel.FindQuotes(c.text) {
			summaries = append(summaries, fmt.Sprint(quote.Mark, quote.ListInstructions()))
		}
		if actual := strings.Join(summaries, " "); actual != c.expected {
			t.Errorf("%s\ngot %q, expected %q", c.text, actual, c.expected)
		}
	}
}

func TestListingContainsQuote(t *testing.T) {
	const (
		ptx = `ld.param.b32 %r7, [_Z1fPi_param_0];
			vote.sync.ballot.b32 %r8, %p1, -1;
			add.s32 %r3, %r7, 1;
			redux.sync.max.u32 %r9, %r8, %r7;
			fence.sc.sys;
			st.param.b32 [func_retval0], %r9;`
		amdgpu = "v_readlane_b32 s4, v2, 0\n s_nop 3\n v_add_u32_e32 v1, s4, v1\n v_and_b32_e32 v1, 0xff, v1"
		ballot = "ld.param.u32 %r1, [f(int*)_param_0];\nvote.sync.ballot.b32 %r2, %p3, -1;\n"
	)
	for _, c := range []struct {
		listing, quote string
		isExpected     bool
	}{
		{ptx, ballot + "redux.sync.max.u32 %r4, %r2, %r1;", true},
		{ptx, ballot + "redux.sync.max.u32 %r4, %r1, %r2;", false},
		{ptx, ballot + "redux.sync.max.s32 %r4, %r2, %r1;", false},
		{ptx, "ld.param.s32 %r1, [f_param_0];", false},
		{ptx, "add.s32 %r3, %r7, -1;", false},
		{ptx, "redux.sync.max.u32 %r1, %r2, %r2;", false},
		{ptx, "st.param.f32 [func_retval0+0], %f1;", true},
		{ptx, "redux.sync.max.u32 %r1, %r2, %r3;\nst.param.b32 [func_retval0], %r1;", false},
		{amdgpu, "v_add_u32 v5, s0, v5\nv_and_b32_e64 v5, 255, v5", true},
		{amdgpu, "v_add_u32 v5, v0, v5", false},
		{amdgpu, "v_readlane_b32 s0, v0, 0\nv_add_u32_e32 v1, s0, v1", false},
		{amdgpu, "v_readlane_b32 s0, v0, 0\n...\nv_add_u32_e32 v1, s0, v1", true},
	} {
		quotes := kernel.FindQuotes(c.quote)
		if len(quotes) != 1 || kernel.ParseListing(c.listing).Contains(quotes[0]) != c.isExpected {
			t.Errorf("%s\nis %d quote(s); expected one for which Contains is %t", c.quote, len(quotes), c.isExpected)
		}
	}
}

func TestListingsAreComparedByDataFlow(t *testing.T) {
	older := kernel.ParseListing("mov.u32 %r1, %tid.x;\nld.global.f32 %f1, [%rd1];\nmul.lo.s32 %r2, %r1, %r1;")
	respelled := kernel.ParseListing("mov.b32 %r4, %tid.x;\nld.global.b32 %r5, [%rd2];\nmul.lo.s32 %r6, %r4, %r4;")
	changed := kernel.ParseListing("mov.b32 %r4, %tid.x;\nld.global.b32 %r5, [%rd2];\nmul.lo.s32 %r6, %r4, %r5;")
	if !older.Equal(respelled) || older.Equal(changed) {
		t.Errorf("Equal is %t for a respelled listing, and %t for a changed one", older.Equal(respelled), older.Equal(changed))
	}
	if actual, expected := older.Diff(changed), "-mul.lo.s32 %r2, %r1, %r1;\n+mul.lo.s32 %r6, %r4, %r5;"; actual != expected {
		t.Errorf("Diff is %q, expected %q", actual, expected)
	}
}

func FuzzFindQuotes(f *testing.F) {
	for _, c := range quoteCases {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, quote := range kernel.FindQuotes(text) {
			code := strings.Join(quote.ListInstructions(), "\n")
			listing, padded := kernel.ParseListing(code), kernel.ParseListing("\n"+code+"\n")
			if !listing.Equal(padded) || listing.Diff(padded) != "" {
				t.Errorf("%q differs from itself", quote.ListInstructions())
			}
			listing.Contains(quote)
		}
	})
}
