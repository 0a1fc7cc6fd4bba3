package testdriver

import (
	"fmt"
	"strings"

	"github.com/backend-triage/triagebot/repro/llvmir"
)

var cFloatTypes = map[string]string{"half": "_Float16", "float": "float", "double": "double", "fp128": "_Float128"}

// spellCType returns the C type that a platform's ABI passes like the IR type t, or "" if there is none.
func spellCType(t *llvmir.Type, attributes llvmir.Attributes) string {
	sign := "unsigned "
	if attributes.Has("signext") {
		sign = "signed "
	}
	isExtended := attributes.Has("signext", "zeroext")
	switch {
	case attributes.Has("byval", "sret", "inreg", "nest", "swiftself"):
		return ""
	case t.Kind == llvmir.VoidKind:
		return "void"
	case t.Kind == llvmir.PointerKind:
		return "void *"
	case t.Kind == llvmir.FloatKind:
		return cFloatTypes[t.Name]
	// Some ABIs sign-extend an unsigned int, so no C type is known to match a zeroext i32.
	case t.Kind != llvmir.IntegerKind, t.Bits < 32 && !isExtended, t.Bits == 32 && attributes.Has("zeroext"):
		return ""
	case t.Bits == 1 && attributes.Has("zeroext"):
		return "_Bool"
	}
	if name, isKnown := map[int]string{8: "char", 16: "short", 32: "int", 64: "long long", 128: "__int128"}[t.Bits]; isKnown {
		return sign + name
	}
	return ""
}

// generateCaller returns a C function that makes the call under test. It takes only a pointer, to
// an array of pointers to the arguments and the result, so its own ABI is not in question.
func (d *Driver) generateCaller() (string, error) {
	if d.function.Convention != "" || strings.ContainsAny(llvmir.QuoteName(d.function.Name), `"\`) {
		return "", refuse("a call of @%s from C", d.function.Name)
	}
	var types, arguments []string
	for index, parameter := range d.function.Parameters {
		cType := spellCType(parameter.Type, parameter.Attributes)
		if cType == "" {
			return "", refuse("a parameter of type %s in a call from C", parameter.Type)
		}
		types, arguments = append(types, cType), append(arguments, fmt.Sprintf("*(%s *)slots[%d]", cType, index))
	}
	resultType, assignment := spellCType(d.function.Type.Element, d.function.ReturnAttributes), ""
	if resultType == "" {
		return "", refuse("a result of type %s in a call from C", d.function.Type.Element)
	}
	if resultType != "void" {
		assignment = fmt.Sprintf("*(%s *)slots[%d] = ", resultType, len(arguments))
	}
	return fmt.Sprintf("%s callee(%s) __asm__(\"%s\");\n\nvoid driver_caller(void **slots) {\n  %scallee(%s);\n}\n",
		resultType, strings.Join(types, ", "), d.function.Name, assignment, strings.Join(arguments, ", ")), nil
}

// callThroughGCC is like callDirectly, but calls the function that generateCaller defines.
func (g *generator) callThroughGCC() (result, declaration string) {
	function, loadWord := g.Driver.function, g.newWordLoader(0)
	slots := g.assign("alloca i8*, i32 %d", len(function.Parameters)+1)
	addSlot := func(index int, slotType string) string {
		slot := g.assign("alloca %s, align 16", slotType)
		address := g.convert("bitcast", slotType+"*", slot, "i8*")
		g.emit("store i8* %s, i8** %s", address, g.assign("getelementptr i8*, i8** %s, i32 %d", slots, index))
		return slot
	}
	for index, parameter := range function.Parameters {
		slotType := spellType(parameter.Type)
		g.emit("store %[1]s %[2]s, %[1]s* %[3]s", slotType, g.buildValue(parameter.Type, loadWord), addSlot(index, slotType))
	}
	resultType, resultSlot := spellType(function.Type.Element), ""
	if function.Type.Element.Kind != llvmir.VoidKind {
		resultSlot = addSlot(len(function.Parameters), resultType)
	}
	g.emit("call void @driver_caller(i8** %s)", slots)
	if resultSlot != "" {
		result = g.assign("load %[1]s, %[1]s* %[2]s", resultType, resultSlot)
	}
	return result, "declare void @driver_caller(i8**)"
}
