package input

import "os"

// fileCache keeps only the most recently read file open, because a Maildir can exceed the limit on open files.
type fileCache struct{ file *os.File }

func (c *fileCache) open(path string) (*os.File, error) {
	if c.file != nil && c.file.Name() == path {
		return c.file, nil
	}
	c.close()
	var err error
	c.file, err = os.Open(path)
	return c.file, err
}

func (c *fileCache) close() {
	if c.file != nil {
		_ = c.file.Close() // it was only read
		c.file = nil
	}
}

// lazyFile is an io.ReaderAt that opens path when it is read. It is not safe for concurrent use.
type lazyFile struct {
	path  string
	cache *fileCache
}

func (f lazyFile) ReadAt(p []byte, offset int64) (int, error) {
	file, err := f.cache.open(f.path)
	if err != nil {
		return 0, err
	}
	return file.ReadAt(p, offset)
}
