package llvmtest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// CrashMessage is what Old's llc prints for the input of [FormatCrashReport].
const CrashMessage = "LLVM ERROR: Unsupported library call operation!"

// FormatCrashReport returns the body of a report on a real RISC-V crash that Old has and New does not. The IR defines a
// function of the given name, so reports with different names share no cached run.
func FormatCrashReport(function string) string {
	return "Seen with LLVM " + Old.String() + ".\n\n```llvm\ndefine <2 x i256> @" + function + "(<2 x i256> %x, <2 x i256> %y) {\n" +
		"  %quotient = udiv <2 x i256> %x, %y\n  ret <2 x i256> %quotient\n}\n```\n\n" +
		"```\n$ llc -mtriple=riscv64 divide.ll\n" + CrashMessage + "\n```\n"
}

// faultyLLCScript runs a real llc, whose path is its parameter. It first changes the count of a 40-bit funnel shift by a
// variable, or of a 12-bit right rotate by 2, to the count that LLVM 14 uses for the tests' inputs.
const faultyLLCScript = `#!/bin/sh
faults='/call i40 @llvm.fsh/s/i40 %%[[:alnum:]]*)/i40 24)/; /call i12 @llvm.fshr/s/i12 2)/i12 6)/'
hasShift() { [ -f "$1" ] && grep -Eq 'call i(40|12) @llvm.fsh' "$1"; }
input=
hasShift /dev/stdin && input=/dev/stdin
for argument; do
	case $argument in *.ll) hasShift "$argument" && input=$argument argument=- ;; esac
	shift
	set -- "$@" "$argument"
done
[ -n "$input" ] || exec %[1]s "$@"
exec %[1]s "$@" <<END
$(sed "$faults" "$input")
END
`

// HasShiftMiscompiles reports whether the release miscompiles 40-bit funnel shifts and pairs of 12-bit rotates on every
// target. No target-independent miscompile is known that every Old has and New lacks, so the tests plant these two in
// later releases with [Release.InstallWithShiftMiscompiles].
func (r Release) HasShiftMiscompiles() bool { return r == 14 }

// InstallWithShiftMiscompiles creates prefix/bin with links to the release's programs, and with a wrapper of its llc that
// miscompiles the inputs that [Release.HasShiftMiscompiles] describes. The wrapper is named both llc and llc-MAJOR.
func (r Release) InstallWithShiftMiscompiles(prefix string) error {
	bin := filepath.Join(prefix, "bin")
	programs, err := filepath.Glob(r.Prefix() + "/bin/*")
	err = errors.Join(err, os.MkdirAll(bin, 0o755))
	for _, program := range programs {
		if name := filepath.Base(program); name != "llc" {
			err = errors.Join(err, os.Symlink(program, filepath.Join(bin, name)))
		}
	}
	script := fmt.Appendf(nil, faultyLLCScript, r.Prefix()+"/bin/llc")
	return errors.Join(err, os.WriteFile(filepath.Join(bin, "llc"), script, 0o755), os.Symlink("llc", filepath.Join(bin, r.Command("llc"))))
}
