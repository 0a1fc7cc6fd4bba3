package input

import (
	"fmt"
	"io"
	"os"
)

// maxSpoolSize is the limit in bytes on the decompressed or piped mail that one input writes to disk.
const maxSpoolSize = 16 << 30

var errSpoolFull = fmt.Errorf("more than %d GiB of compressed or piped mail; pass it as an uncompressed file", maxSpoolSize>>30)

// spool is an unlinked temporary file that stores mail from a stream that cannot be read twice.
type spool struct {
	file *os.File
	size int64
}

// tee returns a reader of r that also writes to the spool, and a ReaderAt for the written bytes.
func (s *spool) tee(r io.Reader) (io.Reader, io.ReaderAt, error) {
	if s.file == nil {
		file, err := os.CreateTemp("", "triagebot-mail-")
		if err != nil {
			return nil, nil, err
		}
		s.file = file
		if err := os.Remove(file.Name()); err != nil {
			return nil, nil, err
		}
	}
	return io.TeeReader(r, s), io.NewSectionReader(s.file, s.size, maxSpoolSize), nil
}

func (s *spool) Write(p []byte) (int, error) {
	if s.size+int64(len(p)) > maxSpoolSize {
		return 0, errSpoolFull
	}
	n, err := s.file.Write(p)
	s.size += int64(n)
	return n, err
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close() // the content is no longer needed
	}
}
