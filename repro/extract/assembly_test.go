package extract

import (
	"slices"
	"testing"

	"github.com/backend-triage/triagebot/repro"
)

func TestFindAssembly(t *testing.T) {
	const report = "```c\nint add(int a, int b) { return a + b; }\n```\n" +
		"Trunk is at fault. This is wrong:\n```\nadd:\n  subl %esi, %edi\n  retq\n```\n" +
		"```\n$ llc add.ll -o -\nadd:\n  leal (%rdi,%rsi), %eax\n  retq\n$ ./a.out\n3\n```\n" +
		"It should be:\n\nadd:\n\taddl %esi, %edi\n.LBB0_1:\n\tretq\nThanks, and goodbye\n"
	expected := []struct {
		mark         repro.Mark
		instructions []string
	}{
		{repro.Bad, []string{"subl %esi, %edi", "retq"}},
		{repro.Unmarked, []string{"leal (%rdi,%rsi), %eax", "retq"}},
		{repro.Good, []string{"addl %esi, %edi", "retq"}},
	}
	found := FindAssembly(report)
	if len(found) != len(expected) {
		t.Fatalf("found %d listings, expected %d: %+v", len(found), len(expected), found)
	}
	for index, listing := range found {
		if listing.Mark != expected[index].mark || !slices.Equal(listing.ListInstructions(), expected[index].instructions) {
			t.Errorf("listing %d has mark %d and %q, expected %+v", index, listing.Mark, listing.ListInstructions(), expected[index])
		}
	}
}
