package testdriver

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro/llvmir"
)

func spellGlobal(name string) string { return "@" + llvmir.QuoteName(name) }

// spellExtension returns the attributes that say how a value is passed, each followed by a space.
func spellExtension(attributes llvmir.Attributes) string {
	text := ""
	for _, name := range []string{"signext", "zeroext", "inreg", "nest", "swiftself"} {
		if attributes.Has(name) {
			text += name + " "
		}
	}
	return text
}

// spellResult returns the part of a call or a header that precedes the function's name.
func spellResult(function *llvmir.Function) string {
	return strings.TrimLeft(function.Convention+" "+spellExtension(function.ReturnAttributes)+spellType(function.Type.Element), " ")
}

// spellParameter returns the type of parameter, and its ABI attributes. Others would let the
// driver's compiler assume something about the function under test.
func (d *Driver) spellParameter(parameter llvmir.Parameter) (parameterType, attributes string) {
	parameterType, attributes = spellType(parameter.Type), spellExtension(parameter.Attributes)
	if byValue := parameter.Attributes.Find("byval"); byValue != nil {
		pointee := fmt.Sprintf("[%d x i8]", d.module.Layout.AllocSize(byValue.Type))
		attributes += fmt.Sprintf("byval(%s) align %d ", pointee, parameter.Attributes.Integer("align"))
		parameterType = spellPointer(pointee, parameter.Type.AddressSpace)
	}
	if parameter.Attributes.Has("sret") {
		attributes += "sret(i8) "
	}
	return parameterType, attributes
}

// spellParameters returns the parameters of function, named %p0, %p1 and so on.
func (d *Driver) spellParameters(function *llvmir.Function) []string {
	parameters := make([]string, len(function.Parameters))
	for index, parameter := range function.Parameters {
		parameterType, attributes := d.spellParameter(parameter)
		parameters[index] = fmt.Sprintf("%s %s%%p%d", parameterType, attributes, index)
	}
	return parameters
}

// spellTargetAttributes returns the function attributes that select registers for arguments.
// A caller and its callee must agree on them.
func (d *Driver) spellTargetAttributes() string {
	names := []string{"target-cpu", "target-features", "target-abi", "use-soft-float", "min-legal-vector-width", "prefer-vector-width"}
	text := "nounwind"
	for _, attribute := range d.function.Attributes {
		if slices.Contains(names, attribute.Name) {
			text += fmt.Sprintf(` "%s"="%s"`, attribute.Name, quoteBytes([]byte(attribute.Argument)))
		} else if attribute.Name == "vscale_range" {
			text += " vscale_range(" + attribute.Argument + ")"
		}
	}
	return text
}

// CheckStableABI returns an error unless every compiler and release passes the function's
// arguments and result in the same way. Code that the driver's compiler did not produce needs that.
func (d *Driver) CheckStableABI() error {
	const maxRegisterArguments = 6
	for _, function := range append(slices.Clone(d.stubs), d.function) {
		if function.Convention != "" && function.Convention != "ccc" {
			return refuse("the calling convention %s in another compiler's code", function.Convention)
		}
		wordCount := 0
		for _, parameter := range function.Parameters {
			if parameter.Attributes.Has("byval", "inreg", "nest", "swiftself") || !d.hasStableABI(parameter.Type) {
				return refuse("a parameter of type %s in another compiler's code", parameter.Type)
			}
			wordCount++
			if parameter.Type.Kind == llvmir.IntegerKind && parameter.Type.Bits > 64 {
				wordCount += 2 // A register may be skipped for alignment.
			}
		}
		// Apple's ABI packs arguments on the stack, and an i128 that spills there moved between releases.
		if wordCount > maxRegisterArguments {
			return refuse("arguments that may be on the stack in another compiler's code")
		}
		if result := function.Type.Element; result.Kind != llvmir.VoidKind && !d.hasStableABI(result) {
			return refuse("a result of type %s in another compiler's code", result)
		}
	}
	return nil
}

func (d *Driver) hasStableABI(t *llvmir.Type) bool {
	switch t.Kind {
	case llvmir.PointerKind:
		return true
	case llvmir.IntegerKind:
		return t.Bits <= 64 || t.Bits == 128 && d.architecture.pointerBits == 64
	case llvmir.FloatKind:
		return t.Name == "float" || t.Name == "double"
	case llvmir.VectorKind:
		// Other vectors are widened, promoted or split, according to the release and the features.
		return slices.Contains([]int{8, 16, 32, 64}, t.Element.Bits) && d.hasStableABI(t.Element) && t.Length > 1 &&
			slices.Contains([]int{64, 128, 256}, t.Length*t.Element.Bits)
	default:
		return false
	}
}
