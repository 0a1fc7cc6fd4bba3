package interp

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

// libraryNamePattern matches the C and C++ library functions whose semantics LLVM knows, and some more.
// A stub cannot replace them, since a pass may fold, replace or remove their calls.
var libraryNamePattern = lazyregexp.New(`^(?:` + strings.Join([]string{
	`__.*|_IO_.*|_Exit|_Z(?:n[aw]|d[al]|St9terminate).*|\?.*|objc_.*|omp_.*|vec_(?:[cm]alloc|realloc|free)`,
	`(?:a?(?:sin|cos|tan)h?|atan2|sincos|cabs|cbrt|ceil|copysign|erfc?|[tl]gamma|exp(?:2|10|m1)?|fabs|floor|fdim|fma|fmod|frexp|hypot` +
		`|fm(?:ax|in)(?:imum(?:_num)?)?|ilogb|ldexp|log(?:2|10|1p|b)?|modf|nan|nearbyint|next(?:after|toward)|pow|rem(?:ainder|quo)` +
		`|l{0,2}(?:rint|round)|roundeven|scalbl?n|sqrt|trunc)[fl]?`,
	`l{0,2}abs|(?:ffs|fls)l{0,2}|(?:hton|ntoh)[ls]|isascii|isdigit|toascii|ato(?:f|i|l|ll)|qsort|wcslen|bcmp|bcopy|bzero`,
	`mem(?:align|ccpy|chr|cmp|cpy|move|pcpy|rchr|set.*)|stpn?cpy` +
		`|str(?:[nl]?(?:cat|cpy)|n?(?:cmp|casecmp|dup|len)|r?chr|coll|c?spn|pbrk|str|to(?:[dfk]|k_r|ld|u?ll?)|xfrm)`,
	`(?:aligned_|[cmv]|pv|re)alloc(?:f|array)?|posix_memalign|free|abort|exit|atexit|exec[lv].?.?|fork|system|(?:sig)?(?:set|long)jmp`,
	`v?(?:f|s|sn)?i?(?:printf|scanf)|f?(?:get|put)(?:c|s|char)(?:_unlocked)?|f(?:read|write)(?:_unlocked)?|ungetc|perror|setv?buf`,
	`(?:f|fd|p)?(?:open|close)(?:64|dir)?|f(?:eof|error|flush|ileno|[gs]etpos|(?:seek|tell)o?(?:64)?|(?:try|un)?lockfile)|clearerr|rewind`,
	`[fl]?stat(?:vfs)?(?:64)?|p?(?:read|write)|access|chmod|l?chown|ctermid|(?:mk|rm)dir|readlink|realpath|remove|rename|unlink|uname`,
	`(?:get|unset)env|[gs]etitimer|getlogin_r|getpwnam|gettimeofday|mktime|times|tmpfile(?:64)?|utimes?`,
}, "|") + `)$`)

// IsLibraryFunction reports whether compilers may assume the semantics of the function with this name.
func IsLibraryFunction(name string) bool {
	// Since LLVM 21, clang puts the body of an OpenCL kernel in a function with this prefix.
	return libraryNamePattern().MatchString(name) && !strings.HasPrefix(name, "__clang_ocl_kern_imp_")
}

const (
	mallocAlignment = 8
	maxOutputSize   = 1 << 20
)

func (m *machine) callLibrary(s *site, registers []lane, callee *llvmir.Function) {
	if !callee.IsDefinition() && (callee.Name == "exit" || callee.Name == "abort") {
		m.exitProgram(s, registers)
	}
	parameterCounts := map[string]int{"malloc": 1, "calloc": 2, "free": 1, "printf": 1, "puts": 1, "putchar": 1}
	if callee.IsDefinition() || len(callee.Parameters) == 0 || len(callee.Parameters) != parameterCounts[callee.Name] {
		refuse("the library function %s", callee.Name)
	}
	m.charge(4 * slowLaneCost)
	var arguments []lane
	for _, argument := range s.operands {
		arguments = append(arguments, registers[argument.offset])
		m.requireDeterministic(s, registers, registers[argument.offset], "an argument of "+callee.Name)
	}
	var result lane
	switch callee.Name {
	case "malloc":
		result = m.allocate(heapObject, clampSize(arguments[0].unsigned()), mallocAlignment)
	case "calloc":
		result = m.allocate(heapObject, clampSize(new(big.Int).Mul(arguments[0].unsigned(), arguments[1].unsigned())), mallocAlignment)
		clear(m.objects[result.provenance].bytes)
		m.objects[result.provenance].states = nil
	case "free":
		m.freeHeapObject(s, registers, arguments[0])
	case "putchar":
		m.output, result.bits = append(m.output, byte(arguments[0].bits)), arguments[0].bits&0xff
	case "puts":
		m.output, result.state = append(m.output, m.readString(s, registers, arguments[0])+"\n"...), nondeterministic
	default:
		text := m.formatOutput(s, registers, arguments)
		m.output, result.bits = append(m.output, text...), uint64(len(text))
	}
	if len(m.output) > maxOutputSize {
		exceedLimit("the size of the output", maxOutputSize)
	}
	fillLanes(s.result.lanes(registers), result)
}

func (m *machine) exitProgram(s *site, registers []lane) {
	for _, status := range s.operands {
		m.requireDeterministic(s, registers, registers[status.offset], "an exit status")
	}
	panic(&stop{execution.Exited, &execution.Diagnostic{Instruction: s.Text, Rule: "the program ends here"}})
}

func (m *machine) freeHeapObject(s *site, registers []lane, pointer lane) {
	switch o := m.findObject(pointer.provenance); {
	case pointer.bits == 0:
	case o.kind != heapObject:
		refuse("free of an object that this call did not allocate")
	case o.isFreed || pointer.bits != o.address:
		m.raiseUndefined(s, registers, "free of anything but a live allocation is undefined behavior")
	default:
		m.freeObject(o)
	}
}

func (m *machine) readString(s *site, registers []lane, pointer lane) string {
	var text []byte
	for read := (&access{site: s, size: 1, alignment: 1}); ; pointer.bits++ {
		m.charge(1)
		o, offset := m.checkAccess(read, registers, pointer)
		if o.states != nil && o.states[offset] != 0 {
			m.markUncertain(s, "a printed string is not fully defined")
		}
		if o.bytes[offset] == 0 {
			return string(text)
		}
		text = append(text, o.bytes[offset])
	}
}

// conversionPattern matches a printf conversion: its flags and width, its length modifier and its specifier.
var conversionPattern = lazyregexp.New(`(?s)%([-0]?\d{0,2})(hh|h|ll|l|z|j|)(.?)`)

// formatOutput implements printf for integers, characters and strings.
func (m *machine) formatOutput(s *site, registers []lane, arguments []lane) string {
	next := 0
	return conversionPattern().ReplaceAllStringFunc(m.readString(s, registers, arguments[0]), func(specification string) string {
		if specification == "%%" {
			return "%"
		}
		next++
		if next >= len(arguments) {
			refuse("printf with too few arguments")
		}
		parts, argument, t := conversionPattern().FindStringSubmatch(specification), arguments[next], s.operands[next].valueType
		longWidth := m.layout.Bits(s.operands[0].valueType)
		width := map[string]int{"hh": 8, "h": 16, "": 32, "l": longWidth, "z": longWidth, "ll": 64, "j": 64}[parts[2]]
		isInteger := t.Kind == llvmir.IntegerKind && t.Bits == max(width, 32)
		switch value := newLane(argument.unsigned(), width); {
		case specification == "%s" && t.Kind == llvmir.PointerKind:
			return m.readString(s, registers, argument)
		case specification == "%c" && isInteger:
			return string([]byte{byte(argument.bits)})
		case isInteger && (parts[3] == "d" || parts[3] == "i"):
			return fmt.Sprintf("%"+parts[1]+"d", value.signed(width))
		case isInteger && strings.ContainsAny(parts[3], "uxXo"):
			return fmt.Sprintf("%"+parts[1]+strings.Replace(parts[3], "u", "d", 1), value.bits)
		}
		refuse("the printf conversion %q of %s", specification, t)
		return ""
	})
}
