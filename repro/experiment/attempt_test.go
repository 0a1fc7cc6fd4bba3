package experiment

import "testing"

func TestSimulatorWarningIsNotAFailure(t *testing.T) {
	const warning = "qemu-riscv64: warning: CPU property Zfh is deprecated. Please use zfh\n"
	const failure = "qemu-riscv64: unable to find CPU model\n"
	for stderr, expected := range map[string]string{warning + warning: "", warning + failure: failure, "a: warning: b": "a: warning: b"} {
		if got := stripSimulatorWarnings(stderr); got != expected {
			t.Errorf("%q became %q, expected %q", stderr, got, expected)
		}
	}
}
