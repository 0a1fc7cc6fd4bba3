package interp

import (
	"slices"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/repro/llvmir"
)

func TestFastPathMatchesGeneralPath(t *testing.T) {
	var templates []string
	for opcode := range strings.SplitSeq("add,add nsw,add nuw,sub nsw,sub nuw,mul,mul nsw,mul nuw,shl,shl nsw,shl nuw,lshr,lshr exact,"+
		"ashr,ashr exact,udiv,udiv exact,sdiv,sdiv exact,urem,srem,or disjoint,icmp slt,icmp uge,icmp samesign sgt", ",") {
		templates = append(templates, opcode+" i1 %a, %b", opcode+" i5 %a, %b")
	}
	templates = append(templates, "sext i5 %a to i9", "zext nneg i5 %a to i9", "trunc nsw i5 %a to i3", "trunc nuw i5 %a to i1")
	for _, template := range templates {
		module, err := llvmir.Parse("define void @f() {\n%r = " + template + "\n}")
		if err != nil {
			t.Fatal(err)
		}
		c := New(module, ChooseZero).machine.newCompiler(module.Functions[0])
		c.stepLimit = 1 << 30
		s := c.compileSite(module.Functions[0].Blocks[0].Instructions[0])
		fast, general := findNarrowFunction(s), c.mapLanes(s, newResizeKernel(s))
		switch {
		case s.Opcode == "icmp":
			general = c.compileIntegerComparison(s)
		case slices.Contains([]string{"udiv", "sdiv", "urem", "srem"}, s.Opcode):
			general = c.compileDivision(s)
		case len(s.operands) == 2:
			general = c.mapLanes(s, newBinaryKernel(s))
		}
		registers, width := c.function.initialRegisters, s.operands[0].valueType.Bits
		for pair := range uint64(1) << (2 * width) {
			a, b := pair>>width, pair&(1<<width-1)
			actual, ok := fast(a, b)
			if !ok {
				continue
			}
			registers[s.operands[len(s.operands)-1].offset].bits = b
			registers[s.operands[0].offset].bits = a
			general(registers)
			if expected := registers[s.result.offset]; expected != (lane{bits: actual}) {
				t.Fatalf("%s with a=%d, b=%d: the fast path gives %d, expected %+v", template, a, b, actual, expected)
			}
		}
	}
}
