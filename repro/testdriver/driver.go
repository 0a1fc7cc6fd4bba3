package testdriver

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/llvmir/interp"
)

const (
	// guardSize is the number of bytes after each buffer that must keep the value guardByte.
	guardSize = 64
	guardByte = '~'
	// maxGlobalSize limits the total size of the global variables, which are restored for every input.
	maxGlobalSize = 1 << 20
	// maxValueWords limits the size of one argument or result.
	maxValueWords = 256
	wordSize      = 8
)

// UnsupportedError names what the driver cannot do. It is never evidence about the compiler.
type UnsupportedError struct{ Feature string }

func (e *UnsupportedError) Error() string { return "the test driver does not support " + e.Feature }

func refuse(format string, arguments ...any) error {
	return &UnsupportedError{Feature: fmt.Sprintf(format, arguments...)}
}

// Driver calls one function of a module on one architecture. It is immutable.
type Driver struct {
	module       *llvmir.Module
	function     *llvmir.Function
	architecture architecture
	// stubs are the external functions whose calls are recorded.
	stubs []*llvmir.Function
	// traps are the external functions that a stub cannot replace. A call of one ends the launch.
	traps []*llvmir.Function
	// observed are the global variables whose final contents are recorded.
	observed []*llvmir.Global
	// hasMutableGlobals is set if one call could affect the next.
	hasMutableGlobals bool
}

// New returns the driver for the named function, or an [*UnsupportedError]. module.Layout must be
// the layout of the compiler under test, and gnuTriple that of a machine in the target catalogue.
func New(module *llvmir.Module, functionName, gnuTriple string) (*Driver, error) {
	a, isKnown := findArchitecture(gnuTriple)
	if !isKnown {
		return nil, refuse("the target %s", gnuTriple)
	}
	if bits := module.Layout.Bits(&llvmir.Type{Kind: llvmir.PointerKind}); bits != a.pointerBits {
		return nil, refuse("%d-bit pointers on %s", bits, gnuTriple)
	}
	d := &Driver{module: module, function: module.FindFunction(functionName), architecture: a}
	if d.function == nil || !d.function.IsDefinition() {
		return nil, refuse("@%s, which has no definition", functionName)
	}
	if slices.Contains([]string{"internal", "private", "available_externally"}, d.function.Linkage) {
		return nil, refuse("@%s, which has %s linkage", functionName, d.function.Linkage)
	}
	if err := d.checkSignature(d.function); err != nil {
		return nil, err
	}
	if err := d.collectExternalFunctions(); err != nil {
		return nil, err
	}
	return d, d.collectGlobals()
}

func (d *Driver) collectExternalFunctions() error {
	for _, function := range d.module.Functions {
		switch {
		case function.IsDefinition() || function.IsIntrinsic() || function.Unsupported != "":
		case slices.Contains([]string{"printf", "puts", "putchar"}, function.Name):
			return refuse("calls of %s", function.Name)
		case interp.IsLibraryFunction(function.Name):
			// The compiler may rely on its semantics, so only the real function will do.
		case d.checkSignature(function) == nil:
			d.stubs = append(d.stubs, function)
		default:
			d.traps = append(d.traps, function)
		}
	}
	return nil
}

func (d *Driver) collectGlobals() error {
	totalSize := 0
	for _, global := range d.module.Globals {
		if global.Unsupported != "" || strings.HasPrefix(global.Name, "llvm.") {
			continue
		}
		if global.Properties.Has("thread_local", "addrspace") {
			return refuse("@%s, which is thread-local or in another address space", global.Name)
		}
		if global.Constant && global.Initializer != nil {
			continue
		}
		totalSize += d.computeSize(global)
		if totalSize > maxGlobalSize {
			return refuse("more than %d bytes of global variables", maxGlobalSize)
		}
		d.hasMutableGlobals = d.hasMutableGlobals || !global.Constant
		// A compiler need not emit a symbol for these.
		if !global.Constant && !global.Properties.Has("internal", "private", "linkonce", "linkonce_odr", "available_externally") {
			d.observed = append(d.observed, global)
		}
	}
	return nil
}

func (d *Driver) computeSize(global *llvmir.Global) int {
	return d.module.Layout.AllocSize(global.Type)
}

// checkSignature returns an error unless generated IR can both call and define function.
func (d *Driver) checkSignature(function *llvmir.Function) error {
	// These conventions are ordinary calls on every target that accepts them.
	conventions := []string{"", "ccc", "fastcc", "coldcc", "arm_aapcscc", "arm_aapcs_vfpcc", "aarch64_vector_pcs", "x86_stdcallcc",
		"x86_fastcallcc", "x86_thiscallcc", "x86_regcallcc", "x86_64_sysvcc", "win64cc", "swiftcc", "tailcc"}
	switch {
	case function.Type.Variadic:
		return refuse("the variadic function @%s", function.Name)
	case !slices.Contains(conventions, function.Convention):
		return refuse("the calling convention %s", function.Convention)
	}
	for _, attribute := range function.Attributes {
		// These need a special entry sequence, or a run-time library.
		if text.HasPrefix(attribute.Name, "naked", "interrupt", "split-stack", "safestack", "shadowcallstack", "returns_twice",
			"aarch64_", "cmse_") {
			return refuse("the function attribute %s", attribute.Name)
		}
	}
	for _, parameter := range function.Parameters {
		if parameter.Attributes.Has("inalloca", "preallocated", "swifterror", "swiftasync", "byref", "alignstack") {
			return refuse("an ABI attribute of a parameter of @%s", function.Name)
		}
		if byValue := parameter.Attributes.Find("byval"); byValue != nil && (byValue.Type == nil || !parameter.Attributes.Has("align")) {
			return refuse("a byval parameter without an explicit type and alignment")
		}
	}
	for _, t := range append(slices.Clone(function.Type.Fields), function.Type.Element) {
		if err := d.checkType(t); err != nil {
			return err
		}
	}
	return nil
}

func (d *Driver) checkType(t *llvmir.Type) error {
	lanes, isFlat := t.Lanes()
	if !isFlat || countWords(t) > maxValueWords {
		return refuse("an argument or result of type %s", t)
	}
	for _, lane := range lanes {
		// The words of a ppc_fp128 are swapped by a bitcast on some targets.
		if lane.Name == "ppc_fp128" || lane.Kind == llvmir.PointerKind && d.module.Layout.Bits(lane) != d.architecture.pointerBits {
			return refuse("an argument or result of type %s", t)
		}
	}
	return nil
}

// countOutputBytes returns the size of the records of input, other than those of calls.
func (d *Driver) countOutputBytes(input execution.Input) int {
	size := wordSize * (1 + countWords(d.function.Type.Element))
	for _, buffer := range input.Buffers {
		size += len(buffer) + guardSize
	}
	for _, global := range d.observed {
		size += d.computeSize(global)
	}
	return size
}
