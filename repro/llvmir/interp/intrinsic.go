package interp

import (
	"math/big"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro/llvmir"
)

// typeSuffixPattern matches the mangled types at the end of an overloaded intrinsic's name.
var typeSuffixPattern = lazyregexp.New(`\.(?:(?:nx)?v\d|[ifp]\d|bf16|ppcf128).*`)

// parseIntrinsicName returns the name of the intrinsic that instruction calls, without "llvm." and the type suffix, or "".
func parseIntrinsicName(instruction *llvmir.Instruction) string {
	if instruction.Call == nil || instruction.Call.Callee.Kind != llvmir.GlobalValue {
		return ""
	}
	name, isIntrinsic := strings.CutPrefix(instruction.Call.Callee.Name, "llvm.")
	if !isIntrinsic {
		return ""
	}
	return typeSuffixPattern().ReplaceAllString(name, "")
}

func isIgnoredIntrinsic(instruction *llvmir.Instruction) bool {
	name := parseIntrinsicName(instruction)
	return strings.HasPrefix(name, "dbg.") ||
		slices.Contains([]string{"donothing", "sideeffect", "prefetch", "fake.use", "experimental.noalias.scope.decl"}, name)
}

func (c *compiler) compileIntrinsic(s *site, name string) operation {
	switch name {
	case "assume":
		return c.compileAssumption(s)
	case "trap":
		return func(registers []lane) { c.exitProgram(s, registers) }
	case "expect", "expect.with.probability", "ssa.copy", "annotation":
		return compileSubrange(s, 0, false)
	case "lifetime.start", "lifetime.end":
		return c.compileLifetimeMarker(s, name == "lifetime.start")
	case "memcpy", "memcpy.inline", "memmove", "memset", "memset.inline":
		return c.compileTransfer(s, name)
	case "masked.load", "masked.store", "masked.gather", "masked.scatter":
		return c.compileMaskedAccess(s, name)
	case "ptrmask":
		return c.compilePointerMask(s)
	case "sadd.with.overflow", "uadd.with.overflow", "ssub.with.overflow", "usub.with.overflow", "smul.with.overflow", "umul.with.overflow":
		return c.compileOverflowIntrinsic(s, name)
	case "vector.extract", "vector.insert":
		return compileSubrange(s, int(s.Operands[len(s.Operands)-1].Bits.Int64()), name == "vector.insert")
	case "vector.reverse":
		return chainOperations(compileSubrange(s, 0, false), func(registers []lane) { slices.Reverse(s.result.lanes(registers)) })
	case "get.active.lane.mask":
		return c.compileActiveLaneMask(s)
	}
	if strings.HasPrefix(name, "nvvm.") || strings.HasPrefix(name, "amdgcn.") {
		if compiled := c.compileGPUIntrinsic(s, name); compiled != nil {
			return compiled
		}
		refuse("the intrinsic llvm.%s", name)
	}
	if operationName, isReduction := strings.CutPrefix(name, "vector.reduce."); isReduction {
		return c.compileReduction(s, operationName)
	}
	if len(s.operands) > 0 {
		scalar := s.operands[0].valueType.Scalar()
		if scalar.Kind == llvmir.FloatKind {
			return c.compileFloat(s, name)
		}
		if k, ok := findIntegerKernel(name, scalar.Bits, s.Type.Scalar().Bits); ok {
			return c.mapLanes(s, k)
		}
	}
	refuse("the intrinsic llvm.%s", name)
	return nil
}

func (c *compiler) compileReduction(s *site, name string) operation {
	switch name {
	case "add", "mul", "and", "or", "xor":
		return c.reduceLanes(s, newArithmeticKernel(name, 0, s.Type.Bits))
	case "smin", "smax", "umin", "umax":
		k, _ := findIntegerKernel(name, s.Type.Bits, s.Type.Bits)
		return c.reduceLanes(s, k)
	case "fmin", "fmax":
		name = name[1:] + "num"
	case "fminimum", "fmaximum":
		name = name[1:]
	}
	return chainOperations(c.reduceLanes(s, c.newFloatKernel(s, name, []operand{s.result, s.result})), c.compileResultFlags(s))
}

func (m *machine) compileActiveLaneMask(s *site) operation {
	return func(registers []lane) {
		for index := range s.result.count {
			k := kernel{canCreatePoison: true, compute: func(operands []lane) (lane, string) {
				position, count := new(big.Int).Add(operands[0].unsigned(), big.NewInt(int64(index))), operands[1].unsigned()
				result := newBoolean(position.Cmp(count) < 0)
				if count.Sign() == 0 || !isInRange(position, s.operands[0].valueType.Bits, false) {
					result.state = maybePoison
				}
				return result, ""
			}}
			operands := []lane{registers[s.operands[0].offset], registers[s.operands[1].offset]}
			registers[s.result.offset+index] = m.applyKernel(s, registers, k, operands)
		}
	}
}

// compileAssumption compiles llvm.assume. An operand bundle states an attribute of its first operand.
func (c *compiler) compileAssumption(s *site) operation {
	m := c.machine
	checks := []operation{func(registers []lane) {
		condition := registers[s.operands[0].offset]
		m.requireDeterministic(s, registers, condition, "the condition of llvm.assume")
		if condition.bits == 0 {
			m.raiseUndefined(s, registers, "llvm.assume of false is undefined behavior")
		}
	}}
	for _, bundle := range s.Call.Bundles {
		if bundle.Tag == "ignore" || bundle.Tag == "cold" {
			continue
		}
		attribute := llvmir.Attribute{Name: bundle.Tag}
		hasNoArgument := len(bundle.Operands) == 1 && (bundle.Tag == "nonnull" || bundle.Tag == "noundef")
		if len(bundle.Operands) == 2 && bundle.Operands[1].Kind == llvmir.NumberValue &&
			(bundle.Tag == "align" || bundle.Tag == "dereferenceable") {
			attribute.Integers = []*big.Int{bundle.Operands[1].Bits}
		} else if !hasNoArgument {
			refuse("the operand bundle %q", bundle.Tag)
		}
		subject := c.compileValue(bundle.Operands[0])
		rules := c.parseValueRules(llvmir.Attributes{attribute}, subject.valueType)
		checks = append(checks, func(registers []lane) {
			lanes := slices.Clone(subject.lanes(registers))
			m.applyValueRules(s, registers, rules, lanes)
			if slices.ContainsFunc(lanes, func(x lane) bool { return x.state != 0 }) {
				m.markUncertain(s, "an assumed attribute may not hold")
			}
		})
	}
	return chainOperations(checks...)
}
