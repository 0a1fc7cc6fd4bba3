package repro

import (
	"cmp"
	"math"
	"path"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro/crash"
)

// Reproducer is everything runnable that a thread contains, and what it says will
// happen. It records what was written; choosing among the parts is planning.
type Reproducer struct {
	// Sources and Scripts are ordered most likely first, so a later message's precede an earlier one's.
	Sources []Source
	Scripts []Script
	// Flags holds the groups of compiler flags that occur in prose without a tool.
	Flags   []FlagGroup
	Symptom Symptom
	Version Version
	// Family is "llvm", "gcc" or "binutils", whichever the report is about.
	Family string
	// IsFamilyGuessed is true if nothing in the report identifies the compiler.
	IsFamilyGuessed bool
	// Prose is the title and the sentences of the messages, without their code and logs.
	Prose string
	// Triple is the target that the report gives outside its commands and sources.
	Triple string
	// ForeignTool names a tool that the report runs and we do not, such as clang-tidy.
	ForeignTool string
	// IsTranscriptPartial is true if a transcript has a command that cannot be replayed, and that may show the symptom.
	IsTranscriptPartial bool
	// Unread lists what may hold a source but was not read, in thread order, even when Sources is not empty.
	Unread []Unread
}

// Unread is a link, an attachment or a part of a message that was not read.
type Unread struct {
	// Name is a URL, a file name, or a description such as "message text".
	Name   string
	Reason ingest.UnreadReason
	// Detail is the error message, if reading was attempted.
	Detail string
	// ByThirdParty is true when it is in a message that the reporter did not write.
	ByThirdParty bool
}

// String returns Name, followed by Detail in parentheses if there is one.
func (u Unread) String() string { return ingest.Unread{Name: u.Name, Detail: u.Detail}.String() }

// Source is a file found in a thread.
type Source struct {
	File
	Language Language
	// Named is false when the name was generated.
	Named bool
	// Product marks IR that the report presents as a pass's output. Only a command that is shown to fail is tried on it.
	Product bool
	// Message is the index of the message that contains the source.
	Message int
	// ByThirdParty is true when the author of the thread's first message did not write that message.
	ByThirdParty bool
}

// Language is the language of a source.
type Language string

// The languages. Foreign is any that our tools do not read.
const (
	C        Language = "c"
	CXX      Language = "c++"
	ObjC     Language = "objective-c"
	OpenCL   Language = "opencl"
	CUDA     Language = "cuda"
	HIP      Language = "hip"
	IR       Language = "llvm-ir"
	MIR      Language = "mir"
	MLIR     Language = "mlir"
	Fortran  Language = "fortran"
	Assembly Language = "assembly"
	Header   Language = "header"
	// Bytes is the input of a disassembler, such as "0x8d 0x81".
	Bytes        Language = "bytes"
	LinkerScript Language = "linker-script"
	Foreign      Language = "foreign"
)

var extensions = map[string]Language{
	".c": C, ".i": C, ".cpp": CXX, ".cc": CXX, ".cxx": CXX, ".C": CXX, ".c++": CXX, ".ii": CXX, ".cppm": CXX,
	".m": ObjC, ".mm": ObjC, ".cl": OpenCL, ".clcpp": OpenCL, ".cu": CUDA, ".hip": HIP,
	".ll": IR, ".mir": MIR, ".s": Assembly, ".S": Assembly, ".asm": Assembly, ".h": Header, ".hpp": Header, ".hh": Header,
	".mlir": MLIR, ".f90": Fortran, ".f95": Fortran, ".f03": Fortran, ".f": Fortran, ".hex": Bytes,
	".ld": LinkerScript, ".lds": LinkerScript, ".rs": Foreign, ".hlsl": Foreign, ".zig": Foreign, ".swift": Foreign,
}

// DetectLanguage returns the language of the file called name, or "".
func DetectLanguage(name string) Language {
	if language, ok := extensions[path.Ext(name)]; ok {
		return language
	}
	return extensions[strings.ToLower(path.Ext(name))]
}

// Extension returns the usual file extension of the language.
func (l Language) Extension() string {
	switch l {
	case CXX:
		return ".cpp"
	case ObjC:
		return ".m"
	case OpenCL:
		return ".cl"
	case CUDA:
		return ".cu"
	case IR:
		return ".ll"
	case Assembly:
		return ".s"
	case Header:
		return ".h"
	case Fortran:
		return ".f90"
	case Bytes:
		return ".hex"
	case LinkerScript:
		return ".lds"
	case C, HIP, MIR, MLIR, Foreign:
	}
	return "." + string(l)
}

// IsCLike reports whether the language goes through a C front end.
func (l Language) IsCLike() bool {
	return l == C || l == CXX || l == ObjC || l == OpenCL || l == CUDA || l == HIP
}

// Script is one configuration as the reporter gave it: commands that feed each
// other, and what came of them.
type Script struct {
	Commands []Command
	Origin   Origin
	// Source names the file whose RUN lines or dg- directives contain the script.
	Source string
	// Checks holds FileCheck's arguments, when it reads a stream of the last command: through a pipe, or from the file in its Inputs.
	Checks *Command
	// Printed is what the report shows the last command printing.
	Printed string
	// Files holds the inputs as they were when the commands ran. A transcript may rewrite a file between commands.
	Files []File
	// Executes is true when the built program is run, with ProgramArgs.
	Executes    bool
	ProgramArgs []string
	// SimulatorCPU is the value of QEMU_CPU or of qemu's -cpu with which the reporter ran the program.
	SimulatorCPU string
	// Behaviour is what the report shows the built program doing.
	Behaviour StatedBehaviour
	Mark      Mark
	// ByThirdParty is true when the commands are in a message that the reporter did not write.
	ByThirdParty bool
}

// Origin is where in a report a script was found.
type Origin int

// The origins, most reliable first.
const (
	FromStackDump Origin = iota
	FromTranscript
	FromDirective
	FromProse
	Guessed
)

// Mark is whether the reporter says that a script or a group of flags fails or works.
type Mark int

// The marks, most suspect first.
const (
	Bad Mark = iota - 1
	Unmarked
	Good
)

// Command is one tool from our own list, with arguments that stay inside the job's directory.
type Command struct {
	// Tool has no path, version or target: "clang++", "gcc", "llc".
	Tool string
	// Prefix is the triple in the name of a cross compiler.
	Prefix string
	// Flags excludes the inputs and the output.
	Flags []string
	// Inputs holds file names without directories. It is empty for a pipe or a placeholder such as %s.
	Inputs []string
	Output string
	// Piped is true when the input is the previous command's output.
	Piped bool
	// Negated is true under lit's "not".
	Negated bool
	// Stderr names the file to which the error stream is redirected.
	Stderr string
	// MergesStderr is true when the error stream goes wherever the output does.
	MergesStderr bool
	// Internal is true when the flags were rewritten from a -cc1 line.
	Internal bool
	// Dropped lists the arguments that load code or reach outside the directory.
	Dropped []string
}

// FlagGroup is a run of flags in prose or in a table, with what the report says of it.
type FlagGroup struct {
	Flags     []string
	Mark      Mark
	Behaviour StatedBehaviour
	// ByThirdParty is true when the flags are in a message that the reporter did not write.
	ByThirdParty bool
}

// StatedBehaviour is what a program is said to do. Its zero value says nothing.
type StatedBehaviour struct {
	Output string
	// Dies covers a signal, a hang and a failing exit status.
	Dies bool
	// Status is the exit status, where the report gives one that is not a signal's.
	Status int
}

// Symptom is what the report says goes wrong. Any one of its parts counts.
type Symptom struct {
	Crashes []crash.Crash
	// CompilerCrashes is true when a sentence says that the compiler crashes.
	CompilerCrashes bool
	// WrongCode is true when a sentence says that the generated code or its result is wrong.
	WrongCode bool
	// AsksForBetterCode is true when a sentence mentions the speed or the size of the generated code.
	AsksForBetterCode bool
	// ExpectsError is true when a sentence says that the input should be rejected.
	ExpectsError bool
	// StatesFault is true when a sentence says that something is wrong, or should be different.
	StatesFault bool
	// Hang is true when something is said never to finish, or to exhaust memory.
	Hang bool
	// Dies is true when the built program is said to abort, crash or exit with a failing status.
	Dies bool
	// Errors holds the compiler's diagnostics that the report quotes.
	Errors []string
	// AtRunTime is true when the report mentions running the built program.
	AtRunTime bool
	// ClaimsValid is true when the report says that the code should compile.
	ClaimsValid bool
	// OtherCompilerAccepts is true when the report says that another compiler accepts the code.
	OtherCompilerAccepts bool
	// Expected and Actual are a program's outputs, where no flags go with them.
	Expected, Actual string
	// Scans are conditions on the generated assembly that hold once the bug is fixed.
	Scans []Scan
}

// Scan is a condition on generated assembly.
type Scan struct {
	// Name is the condition as the report wrote it.
	Name string
	// Pattern is a valid regular expression.
	Pattern string
	// MatchCount is the expected number of matches, or AtLeastOnce.
	MatchCount int
	// FromProse is true when Name is a word that a sentence seems to give as an instruction.
	FromProse bool
}

// AtLeastOnce is the Times of a scan that any number of matches satisfies.
const AtLeastOnce = -1

// Version is the newest release on which the report says that the bug occurs.
type Version struct {
	// Major is zero when no number is given.
	Major int `json:"major,omitempty"`
	// Development marks a snapshot from before release Major. Without a Major it means trunk, of unknown age.
	Development bool `json:"development,omitempty"`
}

// ParseVersion reads a family's version, such as "19.1.7" or "23.0.0git".
func ParseVersion(family, number string) Version {
	digits, rest := text.CutDigits(number)
	if family == "binutils" { // Its releases are 2.N.
		digits, rest = text.CutDigits(strings.TrimPrefix(rest, "."))
		major, _ := strconv.Atoi(digits)
		return Version{Major: major + strings.Count(rest, ".50"), Development: strings.HasPrefix(rest, ".50")}
	}
	major, _ := strconv.Atoi(digits)
	// GCC numbers its snapshots N.0, as LLVM has since 18.
	return Version{
		Major: major, Development: strings.Contains(rest, "git") || strings.HasPrefix(rest, ".0") && (family == "gcc" || major >= 18),
	}
}

// Compare orders versions. A snapshot of 20 comes before release 20.
func (v Version) Compare(other Version) int {
	return cmp.Compare(v.computeSortKey(), other.computeSortKey())
}

// After reports whether v is the later version. Trunk of unknown age is later than any.
func (v Version) After(other Version) bool { return v.Compare(other) > 0 }

func (v Version) computeSortKey() int {
	switch {
	case v.Development && v.Major == 0:
		return math.MaxInt
	case v.Development:
		return 2*v.Major - 1
	}
	return 2 * v.Major
}
