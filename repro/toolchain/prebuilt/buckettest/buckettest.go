// Package buckettest serves a directory on loopback as Compiler Explorer's S3 bucket serves its objects.
package buckettest

import (
	"crypto/md5"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

const bucketPath = "/compiler-explorer"

// Bucket is a running server.
type Bucket struct {
	URL string
	// Directory has a file for each object. Its subdirectory "opt" exists.
	Directory string

	mutex     sync.Mutex
	ranges    []string
	cutOffset int64
}

// New starts a server for directory, which stops when the test ends.
func New(t testing.TB, directory string) *Bucket {
	t.Helper()
	b := &Bucket{Directory: directory}
	if err := os.MkdirAll(filepath.Join(directory, "opt"), 0o755); err != nil {
		t.Fatal(err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+bucketPath, b.serveListing)
	routes.HandleFunc("GET "+bucketPath+"/{key...}", b.serveObject)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	b.URL = server.URL + bucketPath
	return b
}

// CutNextDownload makes the next download lose its connection after byteCount bytes.
func (b *Bucket) CutNextDownload(byteCount int64) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.cutOffset = byteCount
}

// ListRanges returns the Range header of each download so far.
func (b *Bucket) ListRanges() []string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.Clone(b.ranges)
}

func (b *Bucket) readObject(key string) (content []byte, etag string) {
	content, _ = fs.ReadFile(os.DirFS(b.Directory), key) // A missing object has no content.
	return content, fmt.Sprintf(`"%x"`, md5.Sum(content))
}

// serveListing implements ListObjectsV2, with two keys on each page.
func (b *Bucket) serveListing(w http.ResponseWriter, r *http.Request) {
	const pageSize = 2
	query := r.URL.Query()
	if query.Get("list-type") != "2" {
		http.Error(w, "list-type must be 2", http.StatusBadRequest)
		return
	}
	keys, _ := fs.Glob(os.DirFS(b.Directory), "opt/*") // The pattern is valid.
	keys = slices.DeleteFunc(keys, func(key string) bool {
		return !strings.HasPrefix(key, query.Get("prefix")) || key <= query.Get("continuation-token")
	})
	fmt.Fprintf(w, `<?xml version="1.0" encoding="UTF-8"?><ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">`+
		`<Name>compiler-explorer</Name><IsTruncated>%t</IsTruncated>`, len(keys) > pageSize)
	if len(keys) > pageSize {
		keys = keys[:pageSize]
		fmt.Fprintf(w, "<NextContinuationToken>%s</NextContinuationToken>", keys[pageSize-1])
	}
	for _, key := range keys {
		content, etag := b.readObject(key)
		fmt.Fprintf(w, "<Contents><Key>%s</Key><ETag>%s</ETag><Size>%d</Size></Contents>",
			key, strings.ReplaceAll(etag, `"`, "&quot;"), len(content))
	}
	fmt.Fprint(w, "</ListBucketResult>")
}

func (b *Bucket) serveObject(w http.ResponseWriter, r *http.Request) {
	b.mutex.Lock()
	cutOffset := b.cutOffset
	b.ranges, b.cutOffset = append(b.ranges, r.Header.Get("Range")), 0
	b.mutex.Unlock()
	content, etag := b.readObject(r.PathValue("key"))
	w.Header().Set("ETag", etag)
	if cutOffset > 0 {
		// The server closes a connection whose body is shorter than announced.
		w.Header().Set("Content-Length", fmt.Sprint(len(content)))
		_, _ = w.Write(content[:cutOffset])
		return
	}
	http.ServeFileFS(w, r, os.DirFS(b.Directory), r.PathValue("key"))
}
