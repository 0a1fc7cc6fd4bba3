package pid1

import (
	"strconv"
	"syscall"
)

// The number of bytes retained from the start of a stream. The same number is retained from its end, which contains any
// crash dump.
const (
	stdoutRetainedBytes = 1 << 20
	stderrRetainedBytes = 128 << 10
)

// capture is a pipe that collects one output stream of a step.
type capture struct {
	// The init process also keeps the write end open, so the read end never reports POLLHUP.
	readFD, writeFD int
	retainedBytes   int
	head, tail      []byte
	totalBytes      int64
}

func newCapture(retainedBytes int) (*capture, error) {
	var pipeFDs [2]int
	if err := syscall.Pipe2(pipeFDs[:], syscall.O_CLOEXEC); err != nil {
		return nil, err
	}
	return &capture{readFD: pipeFDs[0], writeFD: pipeFDs[1], retainedBytes: retainedBytes}, syscall.SetNonblock(pipeFDs[0], true)
}

func (c *capture) close() {
	syscall.Close(c.readFD)
	syscall.Close(c.writeFD)
}

// readChunk reads one chunk of pending output, and reports whether there was any.
func (c *capture) readChunk() bool {
	var buffer [16 << 10]byte
	n, _ := syscall.Read(c.readFD, buffer[:])
	if n > 0 {
		c.appendChunk(buffer[:n])
	}
	return n > 0
}

func (c *capture) appendChunk(data []byte) {
	c.totalBytes += int64(len(data))
	headBytes := min(c.retainedBytes-len(c.head), len(data))
	c.head = append(c.head, data[:headBytes]...)
	c.tail = append(c.tail, data[headBytes:]...)
	if len(c.tail) > 2*c.retainedBytes {
		c.tail = append(c.tail[:0], c.tail[len(c.tail)-c.retainedBytes:]...)
	}
}

// formatOutput returns the output. If its middle was truncated, a line with the number of omitted bytes replaces it.
func (c *capture) formatOutput() string {
	tail := c.tail[max(len(c.tail)-c.retainedBytes, 0):]
	truncationNotice := ""
	if omittedBytes := c.totalBytes - int64(len(c.head)+len(tail)); omittedBytes > 0 {
		truncationNotice = "\n[" + strconv.FormatInt(omittedBytes, 10) + " bytes left out]\n"
	}
	return string(c.head) + truncationNotice + string(tail)
}
