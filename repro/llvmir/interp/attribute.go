package interp

import (
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/softfloat"
)

// valueRules are the promises that attributes or metadata make about a value.
type valueRules struct {
	scalar               *llvmir.Type
	isDefined, isNonNull bool
	alignment            uint64
	dereferenceableSize  uint64
	isNullAllowed        bool
	excludedClasses      softfloat.Class
	// ranges are pairs of an inclusive lower and an exclusive upper bound, which may wrap.
	ranges []*big.Int
	// isMetadata is set for the rules of metadata, whose violation was undefined behavior before LLVM 17.
	isMetadata bool
}

// otherAttributes are the parameter and return attributes that do not restrict the value itself.
var otherAttributes = []string{
	"zeroext", "signext", "noext", "inreg", "immarg", "nest", "swiftself", "returned", "nofree", "byval", "elementtype",
	"noalias", "nocapture", "captures", "readonly", "readnone", "writeonly", "writable", "initializes", "dead_on_unwind", "alignstack",
}

var floatClasses = map[string]softfloat.Class{
	"nan": softfloat.NaN, "snan": softfloat.SignalingNaN, "qnan": softfloat.QuietNaN,
	"inf": softfloat.Infinite, "ninf": softfloat.Infinite & softfloat.Negative, "pinf": softfloat.Infinite & softfloat.Positive,
	"norm": softfloat.Normal, "nnorm": softfloat.Normal & softfloat.Negative, "pnorm": softfloat.Normal & softfloat.Positive,
	"sub": softfloat.Subnormal, "nsub": softfloat.Subnormal & softfloat.Negative, "psub": softfloat.Subnormal & softfloat.Positive,
	"zero": softfloat.Zero, "nzero": softfloat.Zero & softfloat.Negative, "pzero": softfloat.Zero & softfloat.Positive,
	"all": softfloat.NaN | softfloat.Negative | softfloat.Positive,
}

// parseValueRules returns nil if attributes do not restrict a value of type t.
func (m *machine) parseValueRules(attributes llvmir.Attributes, t *llvmir.Type) *valueRules {
	rules, isRestricted := &valueRules{scalar: t.Scalar()}, false
	for _, attribute := range attributes {
		switch attribute.Name {
		case "noundef":
			rules.isDefined = true
		case "nonnull":
			rules.isNonNull = true
		case "align":
			if attributes.Has("byval") { // The alignment is that of the copy.
				continue
			}
			rules.alignment = attribute.Integers[0].Uint64()
		case "sret": // The pointer is valid and aligned for the type.
			rules.isDefined, rules.dereferenceableSize = true, max(rules.dereferenceableSize, uint64(m.layout.StoreSize(attribute.Type)))
			if !attributes.Has("align") {
				rules.alignment = uint64(m.layout.Alignment(attribute.Type))
			}
		case "dereferenceable", "dereferenceable_or_null":
			rules.isDefined, rules.dereferenceableSize = true, max(rules.dereferenceableSize, attribute.Integers[0].Uint64())
			rules.isNullAllowed = !attributes.Has("dereferenceable")
		case "range":
			if len(attribute.Integers) == 0 {
				refuse("the attribute range(%s)", attribute.Argument)
			}
			rules.ranges = attribute.Integers
		case "nofpclass":
			rules.excludedClasses = parseFloatClasses(attribute.Argument)
			findFormat(t)
		default:
			if !slices.Contains(otherAttributes, attribute.Name) {
				refuse("the attribute %s", attribute.Name)
			}
			continue
		}
		isRestricted = true
	}
	if !isRestricted {
		return nil
	}
	return rules
}

func parseFloatClasses(text string) softfloat.Class {
	var classes softfloat.Class
	for name := range strings.FieldsSeq(text) {
		if floatClasses[name] == 0 {
			refuse("the floating-point class %s", strconv.Quote(name))
		}
		classes |= floatClasses[name]
	}
	return classes
}

// compileResultMetadata applies !range, !nonnull and similar metadata to the result of a load or call.
func (m *machine) compileResultMetadata(s *site) operation {
	var attributes llvmir.Attributes
	for _, kind := range []string{"range", "nonnull", "noundef", "align", "dereferenceable", "dereferenceable_or_null"} {
		if node := s.Metadata[kind]; node != nil {
			attribute := llvmir.Attribute{Name: kind}
			for _, member := range node.Operands {
				attribute.Integers = append(attribute.Integers, member.Value.Bits)
			}
			attributes = append(attributes, attribute)
		}
	}
	rules := m.parseValueRules(attributes, s.Type)
	if rules == nil {
		return nil
	}
	rules.isMetadata = true
	return func(registers []lane) { m.applyValueRules(s, registers, rules, s.result.lanes(registers)) }
}

// applyValueRules replaces each of lanes that violates rules with poison, or raises undefined behavior.
func (m *machine) applyValueRules(s *site, registers []lane, rules *valueRules, lanes []lane) {
	if rules == nil {
		return
	}
	for index := range lanes {
		x := &lanes[index]
		if x.state&poison == 0 {
			if rule := m.findViolation(rules, x); rule != "" {
				*x = m.newPoison(s, registers, rule)
			}
			if rules.isMetadata && x.state&(poison|maybePoison) != 0 {
				m.markUncertain(s, "a value may violate its metadata")
			}
		}
		if rules.isDefined {
			m.requireDefined(s, registers, *x, "a noundef or dereferenceable value")
		}
		if rules.dereferenceableSize > 0 && (x.bits != 0 || !rules.isNullAllowed) {
			m.checkDereferenceable(s, registers, *x, rules)
		}
	}
}

// findViolation returns the rule that makes x poison, or "". It marks x if another execution may violate a rule.
func (m *machine) findViolation(rules *valueRules, x *lane) string {
	if x.state&nondeterministic != 0 && (rules.isNonNull || rules.alignment > 1 || rules.ranges != nil || rules.excludedClasses != 0) {
		x.state |= maybePoison
	}
	switch {
	case rules.isNonNull && x.bits == 0:
		return "a null value with nonnull is poison"
	case rules.alignment > 1 && x.bits%rules.alignment != 0:
		return "a pointer that violates its align attribute is poison"
	case m.hasArbitraryAddress(x.provenance) &&
		(rules.alignment > uint64(m.findObject(x.provenance).alignment) || rules.isNonNull && !m.isInBounds(*x)):
		x.state |= maybePoison
	case rules.ranges != nil && !m.isInRanges(*x, rules.ranges, rules.scalar.Bits):
		return "a value outside its declared range is poison"
	case rules.excludedClasses != 0:
		class := findFormat(rules.scalar).Classify(x.unsigned())
		possible := class
		if x.state&anyZero != 0 {
			possible |= softfloat.Zero
		}
		if x.state&anyNaN != 0 {
			possible |= softfloat.QuietNaN
		}
		if possible&rules.excludedClasses == possible || x.state&anyNaN == 0 && class&rules.excludedClasses != 0 {
			return "a value in a class that nofpclass excludes is poison"
		}
		if possible&rules.excludedClasses != 0 {
			x.state |= maybePoison
		}
	}
	return ""
}

func (m *machine) isInRanges(x lane, ranges []*big.Int, width int) bool {
	m.charge(slowLaneCost * len(ranges))
	for bounds := range slices.Chunk(ranges, 2) {
		distance := newLane(new(big.Int).Sub(x.unsigned(), bounds[0]), width)
		if distance.unsigned().Cmp(newLane(new(big.Int).Sub(bounds[1], bounds[0]), width).unsigned()) < 0 {
			return true
		}
	}
	return false
}

func (m *machine) checkDereferenceable(s *site, registers []lane, pointer lane, rules *valueRules) {
	o := m.findObject(pointer.provenance)
	switch {
	case pointer.provenance == 0, o.function != nil, o.isDead, o.isFreed, pointer.state != 0:
		m.markUncertain(s, "a dereferenceable pointer may not point to a live object")
	case !m.isInBounds(pointer) || rules.dereferenceableSize > o.address+uint64(o.size)-pointer.bits:
		m.raiseUndefined(s, registers, "a pointer that is not dereferenceable as declared is undefined behavior")
	}
}

// parameterRules are the effects of one parameter's attributes, at a call site or in a definition.
type parameterRules struct {
	value   *valueRules
	pointer *pointerRules
	// copySize and copyAlignment describe the copy that byval makes. copyAlignment is 0 without byval.
	copySize, copyAlignment int
}

func (m *machine) parseParameterRules(attributes llvmir.Attributes, t *llvmir.Type) parameterRules {
	rules := parameterRules{value: m.parseValueRules(attributes, t)}
	if byval := attributes.Find("byval"); byval != nil {
		rules.copySize, rules.copyAlignment = m.layout.AllocSize(byval.Type), int(attributes.Integer("align"))
		if rules.copyAlignment == 0 {
			rules.copyAlignment = m.layout.Alignment(byval.Type)
		}
	}
	if t.Kind != llvmir.PointerKind ||
		!attributes.Has("noalias", "nocapture", "captures", "readonly", "readnone", "writeonly", "initializes") {
		return rules
	}
	captures := attributes.Find("captures")
	rules.pointer = &pointerRules{
		permissions: parsePermissions(attributes), isNoalias: attributes.Has("noalias"),
		isUncaptured: attributes.Has("nocapture") || captures != nil && !strings.Contains(captures.Argument, "address, provenance"),
	}
	if initializes := attributes.Find("initializes"); initializes != nil {
		for bounds := range slices.Chunk(initializes.Integers, 2) {
			if bounds[0].BitLen() > 20 || bounds[1].BitLen() > 20 {
				refuse("the attribute initializes(%s)", initializes.Argument)
			}
			rules.pointer.initialized = append(rules.pointer.initialized, byteRange{int(bounds[0].Int64()), int(bounds[1].Int64())})
		}
	}
	return rules
}
