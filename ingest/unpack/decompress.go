package unpack

import (
	"compress/bzip2"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/text"
)

const (
	gzipMagic  = "\x1f\x8b"
	xzMagic    = "\xfd7zXZ\x00"
	zstdMagic  = "\x28\xb5\x2f\xfd"
	bzip2Magic = "BZh"
	// maxZstdWindow is the window size of "zstd --long" and "zstd --ultra -22".
	maxZstdWindow = 128 << 20
)

func getMagicBytes(head []byte) string {
	return string(head[:min(len(head), 10)])
}

// IsCompressed reports whether a file that starts with head needs Decompress.
func IsCompressed(head []byte) bool {
	start := getMagicBytes(head)
	return text.HasPrefix(start, gzipMagic, xzMagic, zstdMagic) ||
		strings.HasPrefix(start, bzip2Magic) && strings.HasSuffix(start, "1AY&SY")
}

// Decompress returns the content of r, a compressed stream that starts with head. Past the first
// ingest.MaxMessageSize bytes, reading fails if the content is more than maxExpansionRatio times the input.
func Decompress(head []byte, r io.Reader) (io.Reader, error) {
	input := &countingReader{reader: r}
	decompressor, err := newDecompressor(head, input)
	return &ratioLimitedReader{input: input, output: countingReader{reader: decompressor}}, err
}

type countingReader struct {
	reader    io.Reader
	byteCount int64
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.reader.Read(p)
	r.byteCount += int64(n)
	return n, err
}

type ratioLimitedReader struct {
	input  *countingReader
	output countingReader
}

func (r *ratioLimitedReader) Read(p []byte) (int, error) {
	if r.output.byteCount > ingest.MaxMessageSize+maxExpansionRatio*r.input.byteCount {
		return 0, fmt.Errorf("%w; decompress it first", errRatio)
	}
	return r.output.Read(p)
}

func newDecompressor(head []byte, r io.Reader) (io.Reader, error) {
	switch start := getMagicBytes(head); {
	case strings.HasPrefix(start, gzipMagic):
		return gzip.NewReader(r)
	case strings.HasPrefix(start, xzMagic):
		return xz.NewReader(r)
	case strings.HasPrefix(start, zstdMagic):
		// With a concurrency of one the decoder starts no goroutine, and needs no Close.
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	default:
		return bzip2.NewReader(r), nil
	}
}

// TrimCompression drops a suffix such as ".gz" from a file's name.
func TrimCompression(name string) string {
	switch ext := path.Ext(name); strings.ToLower(ext) {
	case ".gz", ".xz", ".zst", ".bz2":
		return sanitizeFileName(strings.TrimSuffix(name, ext))
	}
	return name
}
