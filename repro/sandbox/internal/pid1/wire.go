package pid1

import (
	"errors"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// Request is a job in the form that the init process reads.
type Request struct {
	Limits  Limits
	Files   []File
	Steps   []Step
	Collect []string
	// AllowsReuse is true if another request may follow.
	AllowsReuse bool
}

// Limits limits each step of a job.
type Limits struct {
	// Memory is the maximum number of bytes that all processes may use together.
	Memory int64
	// Tasks is the maximum number of processes and threads.
	Tasks int64
	// Output is the maximum number of bytes that a step may print, including truncated ones.
	Output int64
	// Disk is the maximum number of bytes in the job's directory.
	Disk int64
}

// File is a file in the job's directory.
type File struct {
	Name, Content string
}

// Step is one program to run. Argv starts with its path.
type Step struct {
	Argv, Env     []string
	Stdin, Stdout string
	CPU           time.Duration
}

// Report is the response of the init process. Error is set for a failure that the job did not cause.
type Report struct {
	Error string
	Exits []Exit
	Files []File
	// IsReusable is true if the job left no trace, and the init process waits for another request.
	IsReusable bool
}

// Exit is how a step ended.
type Exit struct {
	WaitStatus     syscall.WaitStatus
	Stop           StopReason
	Stdout, Stderr string
	CPU            time.Duration
}

// StopReason is the reason why a step did not exit by itself.
type StopReason int

// The reasons for a stop.
const (
	NotStopped StopReason = iota
	NotStarted
	OverCPU
	OverIdle
	OverMemory
	OverTasks
	OverOutput
	OverDisk
)

// Encode returns the request as [DecodeRequest] reads it.
func (r Request) Encode() []byte { return encode(r.transcode) }

// Encode returns the report as [DecodeReport] reads it.
func (r Report) Encode() []byte { return encode(r.transcode) }

// DecodeRequest reads an encoded request.
func DecodeRequest(data []byte) (request Request, err error) {
	err = decode(data, request.transcode)
	return request, err
}

// DecodeReport reads an encoded report.
func DecodeReport(data []byte) (report Report, err error) {
	err = decode(data, report.transcode)
	return report, err
}

func (r *Request) transcode(c *codec) {
	transcodeNumber(c, &r.Limits.Memory)
	transcodeNumber(c, &r.Limits.Tasks)
	transcodeNumber(c, &r.Limits.Output)
	transcodeNumber(c, &r.Limits.Disk)
	transcodeList(c, &r.Files, transcodeFile)
	transcodeList(c, &r.Steps, transcodeStep)
	transcodeList(c, &r.Collect, transcodeString)
	transcodeBool(c, &r.AllowsReuse)
}

func (r *Report) transcode(c *codec) {
	transcodeString(c, &r.Error)
	transcodeList(c, &r.Exits, transcodeExit)
	transcodeList(c, &r.Files, transcodeFile)
	transcodeBool(c, &r.IsReusable)
}

func transcodeFile(c *codec, f *File) {
	transcodeString(c, &f.Name)
	transcodeString(c, &f.Content)
}

func transcodeStep(c *codec, s *Step) {
	transcodeList(c, &s.Argv, transcodeString)
	transcodeList(c, &s.Env, transcodeString)
	transcodeString(c, &s.Stdin)
	transcodeString(c, &s.Stdout)
	transcodeNumber(c, &s.CPU)
}

func transcodeExit(c *codec, e *Exit) {
	transcodeNumber(c, &e.WaitStatus)
	transcodeNumber(c, &e.Stop)
	transcodeString(c, &e.Stdout)
	transcodeString(c, &e.Stderr)
	transcodeNumber(c, &e.CPU)
}

// codec encodes or decodes values, so that one function per type defines the layout for both directions. A number is
// decimal and ends in a colon; a string or list follows its length. The standard encodings all import reflect, which
// would delay this package's initialization.
type codec struct {
	data                    []byte
	isDecoding, isMalformed bool
}

func encode(transcode func(*codec)) []byte {
	var c codec
	transcode(&c)
	return c.data
}

func decode(data []byte, transcode func(*codec)) error {
	c := codec{data: data, isDecoding: true}
	transcode(&c)
	if c.isMalformed || len(c.data) > 0 {
		return errors.New("malformed message between the bot and the sandbox's init process")
	}
	return nil
}

func transcodeNumber[T ~int | ~int64 | ~uint32](c *codec, n *T) {
	if !c.isDecoding {
		c.data = append(strconv.AppendInt(c.data, int64(*n), 10), ':')
		return
	}
	end := slices.Index(c.data, ':')
	value, err := strconv.ParseInt(string(c.data[:max(end, 0)]), 10, 64)
	if err != nil {
		c.data, c.isMalformed = nil, true
		return
	}
	*n, c.data = T(value), c.data[end+1:]
}

func transcodeBool(c *codec, b *bool) {
	n := 0
	if *b {
		n = 1
	}
	transcodeNumber(c, &n)
	*b = n != 0
}

func transcodeLength(c *codec, n int) int {
	transcodeNumber(c, &n)
	if c.isDecoding && (n < 0 || n > len(c.data)) {
		c.data, c.isMalformed = nil, true
		return 0
	}
	return n
}

func transcodeString(c *codec, s *string) {
	n := transcodeLength(c, len(*s))
	if c.isDecoding {
		*s, c.data = string(c.data[:n]), c.data[n:]
	} else {
		c.data = append(c.data, *s...)
	}
}

func transcodeList[T any](c *codec, items *[]T, transcode func(*codec, *T)) {
	if n := transcodeLength(c, len(*items)); c.isDecoding && n > 0 {
		*items = make([]T, n)
	}
	for i := range *items {
		transcode(c, &(*items)[i])
	}
}
