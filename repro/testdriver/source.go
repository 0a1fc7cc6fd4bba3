package testdriver

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

const (
	// snapshotAddress is where the driver keeps the initial contents of the writable data.
	snapshotAddress = 0x2000_0000
	// defaultImageAddress is where the program is linked, away from the buffers and the snapshot.
	defaultImageAddress = 0x3000_0000
	// trapStatus is the exit status after a call of an external function that has no stub.
	trapStatus = 99
)

// generator writes the driver of one launch. The symbols that it adds start with "driver.".
type generator struct {
	builder
	Program
	table table
	// word is the integer type of pointer width.
	word string
	// buffersType and buffersValue spell table.data as a constant.
	buffersType, buffersValue string
}

// generateSource returns the IR of the driver for inputs.
func (p Program) generateSource(inputs []execution.Input) string {
	g := &generator{Program: p, table: p.Driver.newTable(inputs, p.UpperBits), word: spellInteger(p.Driver.architecture.pointerBits)}
	g.buffersType, g.buffersValue = spellBytes(g.table.data)
	g.writeLine("; Calls %s on each row of @driver.inputs. Writes a zero word, the result and the memory to standard output.",
		spellGlobal(p.Driver.function.Name))
	g.writeData()
	g.writeCall()
	g.writeEntry()
	g.writeStubs()
	g.writeSupport()
	g.writeLine("\nattributes #0 = { %s }", p.Driver.spellTargetAttributes())
	return g.text.String()
}

func (g *generator) needsSnapshot() bool { return g.Driver.hasMutableGlobals && len(g.table.rows) > 1 }

func (g *generator) spellRowType() string { return fmt.Sprintf("[%d x i64]", len(g.table.rows[0])) }

func (g *generator) spellTableType() string {
	return fmt.Sprintf("[%d x %s]", len(g.table.rows), g.spellRowType())
}

func (g *generator) writeData() {
	if g.needsSnapshot() {
		// The driver is linked first, so these two symbols enclose all writable data of the subject.
		g.writeLine(`@driver.data = global i8 1, section ".data"` + "\n@_end = external global i8")
	}
	rows := make([]string, len(g.table.rows))
	for index, row := range g.table.rows {
		words := make([]string, len(row))
		for column, word := range row {
			words[column] = "i64 " + strconv.FormatInt(int64(word), 10)
			if word>>32 != 0 && int64(word)>>32 != -1 {
				words[column] = fmt.Sprintf("i64 u0x%016X", word)
			}
		}
		rows[index] = g.spellRowType() + " [" + strings.Join(words, ", ") + "]"
	}
	g.writeLine("@driver.inputs = constant %s [%s]", g.spellTableType(), strings.Join(rows, ",\n"))
	// An explicit section keeps a variable out of small data, which needs a global pointer.
	g.writeLine(`@driver.row = global %s 0, section ".data"`, g.word)
	if g.table.bufferCount > 0 {
		g.writeLine("@driver.buffers = constant %s %s", g.buffersType, g.buffersValue)
	}
	for _, global := range g.Driver.module.Globals {
		if global.Unsupported != "" || strings.HasPrefix(global.Name, "llvm.") {
			continue
		}
		name, size := spellGlobal(global.Name), g.Driver.computeSize(global)
		if global.Initializer == nil {
			g.writeLine(`%s = global [%d x i8] zeroinitializer, section ".data", align %d`, name, size, max(global.Alignment, 64))
		} else if slices.Contains(g.Driver.observed, global) {
			g.writeLine("%s = external global [%d x i8]", name, size)
		}
	}
}

// newWordLoader returns a function that loads successive words of the current row, from column on.
func (g *generator) newWordLoader(column int) func() string {
	row := ""
	return func() string {
		if row == "" {
			row = g.assign("load %[1]s, %[1]s* @driver.row", g.word)
		}
		address := g.assign("getelementptr %[1]s, %[1]s* @driver.inputs, i32 0, %s %s, i32 %d", g.spellTableType(), g.word, row, column)
		column++
		// A volatile load keeps its width, so the unused bits of a narrow argument reach its register.
		return g.assign("load volatile i64, i64* %s", address)
	}
}

// writeRecord writes the code that outputs tag and words.
func (g *generator) writeRecord(tag int, words []string) {
	for _, word := range slices.Concat([]string{strconv.Itoa(tag)}, words) {
		g.emit("call void @driver.writeWord(i64 %s)", word)
	}
}

func (g *generator) formatAddress(globalType, name string) string {
	return fmt.Sprintf("ptrtoint (%s* %s to %s)", globalType, name, g.word)
}

// writeCall defines the function that runs the current row.
func (g *generator) writeCall() {
	g.writeLine("\ndefine void @driver.call() #0 {")
	loadBufferWord := g.newWordLoader(g.table.bufferColumn)
	sizes := make([]string, g.table.bufferCount)
	for index := range sizes {
		offset := g.convert("trunc", "i64", loadBufferWord(), g.word)
		sizes[index] = g.convert("trunc", "i64", loadBufferWord(), g.word)
		source := g.assign("add %s %s, %s", g.word, g.formatAddress(g.buffersType, "@driver.buffers"), offset)
		g.emit("call void @driver.copy(%[1]s u0x%[2]X, %[1]s %[3]s, %[1]s %[4]s)",
			g.word, computeBufferAddress(index), source, sizes[index])
	}
	var result, declaration string
	if g.UsesGCCCaller {
		result, declaration = g.callThroughGCC()
	} else {
		result, declaration = g.callDirectly()
	}
	g.writeRecord(0, g.splitValue(g.Driver.function.Type.Element, result))
	for index, size := range sizes {
		g.emit("call void @driver.write(%[1]s u0x%[2]X, %[1]s %[3]s)", g.word, computeBufferAddress(index), size)
	}
	for _, global := range g.Driver.observed {
		size := g.Driver.computeSize(global)
		g.emit("call void @driver.write(%[1]s %[2]s, %[1]s %[3]d)",
			g.word, g.formatAddress(fmt.Sprintf("[%d x i8]", size), spellGlobal(global.Name)), size)
	}
	g.writeLine("  ret void\n}\n\n%s", declaration)
}

// callDirectly writes the call of the function under test, and returns its result and the declaration that it needs.
func (g *generator) callDirectly() (result, declaration string) {
	function, loadWord := g.Driver.function, g.newWordLoader(0)
	parameters := g.Driver.spellParameters(function)
	var arguments []string
	for _, parameter := range function.Parameters {
		parameterType, attributes := g.Driver.spellParameter(parameter)
		value := g.convert("bitcast", spellType(parameter.Type), g.buildValue(parameter.Type, loadWord), parameterType)
		arguments = append(arguments, parameterType+" "+attributes+value)
	}
	if g.Filler != 0 {
		for index := range uint64(fillerCount) {
			filler := g.Filler * (2*index + 1)
			arguments = append(arguments, fmt.Sprintf("%s u0x%X", g.word, filler>>(64-g.Driver.architecture.pointerBits)))
			arguments = append(arguments, fmt.Sprintf("double 0x%016X", filler&^(1<<62)))
			parameters = append(parameters, g.word, "double")
		}
	}
	header := spellResult(function) + " " + spellGlobal(function.Name)
	if function.Type.Element.Kind == llvmir.VoidKind {
		g.emit("call %s(%s)", header, strings.Join(arguments, ", "))
	} else {
		result = g.assign("call %s(%s)", header, strings.Join(arguments, ", "))
	}
	return result, fmt.Sprintf("declare %s(%s) #0", header, strings.Join(parameters, ", "))
}

func (g *generator) getEntryName() string {
	if g.library == systemLibrary {
		return "main"
	}
	return "_start"
}

func (g *generator) writeEntry() {
	// The kernel aligns an x86 stack as if no return address were on it.
	g.writeLine("\ndefine void @%s() #0 \"stackrealign\" {\nentry:", g.getEntryName())
	for index := range g.table.bufferCount {
		var size uint64
		for _, row := range g.table.rows {
			size = max(size, row[g.table.bufferColumn+2*index+1])
		}
		g.emit("call void @driver.map(%[1]s u0x%[2]X, %[1]s %[3]d)", g.word, computeBufferAddress(index), size)
	}
	if len(g.table.rows) == 1 {
		g.emit("call void @driver.call()")
	} else {
		g.writeLoop()
	}
	g.writeExit(0)
}

func (g *generator) writeLoop() {
	data, size := g.formatAddress("i8", "@driver.data"), ""
	if g.needsSnapshot() {
		size = g.assign("sub %s %s, %s", g.word, g.assign("ptrtoint i8* @_end to %s", g.word), data)
		g.emit("call void @driver.map(%[1]s u0x%[2]X, %[1]s %[3]s)", g.word, snapshotAddress, size)
		g.emit("call void @driver.copy(%[1]s u0x%[2]X, %[1]s %[3]s, %[1]s %[4]s)", g.word, snapshotAddress, data, size)
	}
	g.writeLine("  br label %%loop\nloop:\n  %%row = phi %s [0, %%entry], [%%next, %%loop]", g.word)
	if g.needsSnapshot() {
		g.emit("call void @driver.copy(%[1]s %[2]s, %[1]s u0x%[3]X, %[1]s %[4]s)", g.word, data, snapshotAddress, size)
	}
	g.writeLine(`  store %[1]s %%row, %[1]s* @driver.row
  call void @driver.call()
  %%next = add %[1]s %%row, 1
  %%done = icmp eq %[1]s %%next, %[2]d
  br i1 %%done, label %%exit, label %%loop
exit:`, g.word, len(g.table.rows))
}

// writeExit ends the current function with the exit system call.
func (g *generator) writeExit(status int) {
	a := g.Driver.architecture
	g.assign("%s", a.formatSystemCall(a.numbers.exit, strconv.Itoa(status)))
	g.writeLine("  unreachable\n}")
}

func (g *generator) writeStubs() {
	for index, stub := range g.Driver.stubs {
		g.writeLine("\ndefine %s %s(%s) #0 {", spellResult(stub), spellGlobal(stub.Name),
			strings.Join(g.Driver.spellParameters(stub), ", "))
		var words []string
		result := ""
		for position, parameter := range stub.Parameters {
			parameterType, _ := g.Driver.spellParameter(parameter)
			value := g.convert("bitcast", parameterType, fmt.Sprintf("%%p%d", position), spellType(parameter.Type))
			words = append(words, g.splitValue(parameter.Type, value)...)
			if parameter.Attributes.Has("returned") {
				result = value
			}
		}
		g.writeRecord(1+index, words)
		resultType := stub.Type.Element
		if result == "" && resultType.Kind != llvmir.VoidKind {
			result = g.buildValue(resultType, g.newWordLoader(g.table.stubColumns[index]))
		}
		g.writeLine("  ret %s %s\n}", spellType(resultType), result)
	}
	for _, trap := range g.Driver.traps {
		g.writeLine("\ndefine void %s() #0 {", spellGlobal(trap.Name))
		g.writeExit(trapStatus)
	}
}

// writeSupport defines the functions for output, and those for memory if the driver calls them.
func (g *generator) writeSupport() {
	a := g.Driver.architecture
	g.writeLine(`
define void @driver.writeWord(i64 %%word) #0 {
  %%slot = alloca i64
  store i64 %%word, i64* %%slot
  %%address = ptrtoint i64* %%slot to %[1]s
  call void @driver.write(%[1]s %%address, %[1]s 8)
  ret void
}

define void @driver.write(%[1]s %%address, %[1]s %%size) #0 {
  %[2]s
  ret void
}`, g.word, a.formatSystemCall(a.numbers.write, "1", "%address", "%size"))
	if g.table.bufferCount == 0 && !g.needsSnapshot() {
		return
	}
	g.writeLine("\ndefine void @driver.map(%[1]s %%address, %[1]s %%size) #0 {", g.word)
	const readAndWrite = "3"
	arguments := []string{"%address", "%size", readAndWrite, strconv.Itoa(a.computeMmapFlags()), "-1", "0"}
	if a.isMmapIndirect {
		block := g.assign("alloca %s, i32 %d", g.word, len(arguments))
		for index, argument := range arguments {
			g.emit("store %[1]s %[2]s, %[1]s* %[3]s",
				g.word, argument, g.assign("getelementptr %[1]s, %[1]s* %s, i32 %d", g.word, block, index))
		}
		arguments = []string{g.assign("ptrtoint %[1]s* %[2]s to %[1]s", g.word, block)}
	}
	g.writeLine(`  %%mapped = %[2]s
  %%failed = icmp ne %[1]s %%mapped, %%address
  br i1 %%failed, label %%exit, label %%done
done:
  ret void
exit:`, g.word, a.formatSystemCall(a.numbers.mmap, arguments...))
	g.writeExit(1)
	g.writeLine(`
define void @driver.copy(%[1]s %%destination, %[1]s %%source, %[1]s %%size) #0 {
entry:
  %%to = inttoptr %[1]s %%destination to i8*
  %%from = inttoptr %[1]s %%source to i8*
  br label %%test
test:
  %%offset = phi %[1]s [0, %%entry], [%%next, %%copy]
  %%done = icmp eq %[1]s %%offset, %%size
  br i1 %%done, label %%exit, label %%copy
copy:
  %%read = getelementptr i8, i8* %%from, %[1]s %%offset
  %%written = getelementptr i8, i8* %%to, %[1]s %%offset
  %%byte = load volatile i8, i8* %%read
  store volatile i8 %%byte, i8* %%written
  %%next = add %[1]s %%offset, 1
  br label %%test
exit:
  ret void
}`, g.word)
}
