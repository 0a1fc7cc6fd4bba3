package judge

import "testing"

func TestCompareOutput(t *testing.T) {
	for _, test := range []struct {
		name, quoted, printed, text string
		expected                    OutputMatch
	}{
		{"excerpt", "add a0, a0, 0x10\n...", "\t.text\n\tadd\ta0, a0, 16\n\tret\n", "", SameOutput},
		{"words and bytes", "4: 6081   c.lui ra, 0x0 <- wrong", "       0: 81 60        \tc.lui\tra, 0\n", "", SameOutput},
		{"other byte order", "0: 60 81   c.lui ra, 0", "0: 81 60   c.lui ra, 0", "", OtherOutput},
		{"requested text", "ld r24, 3+", "ldd r24, Y+5", "It should be `ldd r24, Y+5`.", CorrectedOutput},
		{"new alias", "ori a0, zero, 1", "li a0, 1", "The register is wrong.", OtherOutput},
		{"refusal", "0: 6081   c.lui ra, 0", "0: 6081   <unknown>", "This encoding is reserved.", CorrectedOutput},
		{"no output", "nop", "", "", OtherOutput},
	} {
		if actual, _ := (Claim{Text: test.text}).CompareOutput(test.quoted, test.printed); actual != test.expected {
			t.Errorf("%s: expected %d, actual %d", test.name, test.expected, actual)
		}
	}
}

func FuzzCompareOutput(f *testing.F) {
	f.Add("0: 81 60   c.lui ra, 0x0\nt.s:1:2: warning: text\n")
	f.Fuzz(func(t *testing.T, output string) {
		if match, detail := (Claim{}).CompareOutput(output, output); match != SameOutput {
			t.Errorf("%q differs from itself at %q", output, detail)
		}
	})
}
