package pid1

import "io"

// frameHeaderBytes is the size of the little-endian length that precedes each message.
const frameHeaderBytes = 8

// NewFrame returns message with the header that [ReadFrame] expects.
func NewFrame(message []byte) []byte {
	frame := make([]byte, frameHeaderBytes, frameHeaderBytes+len(message))
	for i := range frame {
		frame[i] = byte(len(message) >> (8 * i))
	}
	return append(frame, message...)
}

// ReadFrame returns the next message from reader.
func ReadFrame(reader io.Reader) ([]byte, error) {
	var header [frameHeaderBytes]byte
	if _, err := io.ReadFull(reader, header[:]); err != nil {
		return nil, err
	}
	var length int64
	for i, b := range header {
		length |= int64(b) << (8 * i)
	}
	message, err := io.ReadAll(io.LimitReader(reader, length))
	if err == nil && int64(len(message)) != length {
		err = io.ErrUnexpectedEOF
	}
	return message, err
}
