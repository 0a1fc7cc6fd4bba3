package unpack

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/backend-triage/triagebot/ingest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func compress(kind, content string) string {
	var out bytes.Buffer
	var w io.WriteCloser
	switch kind {
	case "gz":
		w = gzip.NewWriter(&out)
	case "xz":
		w = must(xz.NewWriter(&out))
	default:
		w = must(zstd.NewWriter(&out))
	}
	must(io.WriteString(w, content))
	must(0, w.Close())
	return out.String()
}

func buildZip(files ...ingest.Attachment) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, file := range files {
		must(io.WriteString(must(w.Create(file.Name)), file.Content))
	}
	must(0, w.Close())
	return out.String()
}

func buildTar(files ...ingest.Attachment) string {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	must(0, w.WriteHeader(&tar.Header{Name: "link.c", Typeflag: tar.TypeSymlink, Linkname: "elsewhere"}))
	for _, file := range files {
		must(0, w.WriteHeader(&tar.Header{Name: file.Name, Size: int64(len(file.Content))}))
		must(io.WriteString(w, file.Content))
	}
	must(0, w.Close())
	return out.String()
}

func unpackFile(name, data string) ingest.Message {
	var m ingest.Message
	new(Unpacker).Add(&m, name, []byte(data))
	return m
}

func TestFormats(t *testing.T) {
	pair := []ingest.Attachment{{Name: "t-1a2b.c", Content: "\ufeffint a; // caf\xe9\u00a0\r\n"},
		{Name: "t-1a2b.sh", Content: "clang -cc1 t-1a2b.c\n"}}
	members := []ingest.Attachment{
		{Name: "../up/t-1a2b.c", Content: pair[0].Content},
		{Name: "t.o", Content: "\x7fELF\x00"},
		{Name: `C:\t-1a2b.sh.gz`, Content: compress("gz", pair[1].Content)},
	}
	for name, test := range map[string]struct {
		data     string
		expected []ingest.Attachment
	}{
		"t-1a2b.c.GZ":  {compress("gz", pair[0].Content), pair[:1]},
		"t-1a2b.c.xz":  {compress("xz", pair[0].Content), pair[:1]},
		"t-1a2b.c.zst": {compress("zst", pair[0].Content), pair[:1]},
		"crash.zip":    {buildZip(members...), pair},
		"crash.tgz":    {compress("gz", buildTar(members...)), pair},
		"misnamed.txt": {compress("zst", buildTar(members...)), pair},
	} {
		if diff := cmp.Diff(ingest.Message{Attachments: test.expected}, unpackFile(name, test.data)); diff != "" {
			t.Errorf("%s (-expected +actual)\n%s", name, diff)
		}
	}
}

func TestMessagesShareLimits(t *testing.T) {
	var (
		u             Unpacker
		first, second ingest.Message
	)
	half := []byte(buildZip(make([]ingest.Attachment, maxFiles/2)...))
	u.Add(&first, "x", half)
	u.Add(&second, "x", half)
	if len(first.Unread) != 0 || len(second.Unread) != 1 {
		t.Errorf("got unread %q and %q, expected only the second archive", first.Unread, second.Unread)
	}
}

func TestUnreadableFilesAreListed(t *testing.T) {
	nested := "int a;"
	for range maxDepth + 1 {
		nested = compress("gz", nested)
	}
	many := make([]ingest.Attachment, maxFiles)
	for i := range many {
		many[i].Name = strconv.Itoa(i)
	}
	for expected, data := range map[string]string{
		"x (archives are nested more than 4 deep)":         nested,
		"x (more than 1000 files)":                         buildTar(many...),
		"x (decompresses to more than 200 times its size)": compress("gz", compress("gz", strings.Repeat("a", 1<<20))),
		"x (attachments exceed the limit of 32 MiB)":       strings.Repeat("a", maxTextBytes+1),
		"x (unexpected EOF)":                               compress("gz", "int a;")[:14],
		"x (not text)":                                     "BC\xc0\xde\x00",
	} {
		if diff := cmp.Diff("["+expected+"]", fmt.Sprint(unpackFile("x", data).Unread)); diff != "" {
			t.Error(diff)
		}
	}
	if actual := unpackFile("x", buildZip(ingest.Attachment{Name: "t.bc", Content: "BC\xc0\xde\x00"})).Unread; len(actual) != 1 {
		t.Errorf("an archive without text: got unread %q, expected one entry", actual)
	}
}

func TestSkippedCompilerInputIsListed(t *testing.T) {
	m := unpackFile("x", buildZip(
		ingest.Attachment{Name: "t.sh", Content: "llc t.bc\n"},
		ingest.Attachment{Name: "t.bc", Content: "BC\xc0\xde\x00"},
		ingest.Attachment{Name: "__MACOSX/._t.sh", Content: "\x00\x05"},
	))
	if expected := []ingest.Unread{{Name: "t.bc", Reason: ingest.BinaryFile, Detail: "not text"}}; !slices.Equal(m.Unread, expected) {
		t.Errorf("got unread %v, expected %v", m.Unread, expected)
	}
}

func TestAttachedPatchKeepsItsBytes(t *testing.T) {
	const header = "--- /dev/null\n+++ b/t.c\n@@ -0,0 +1 @@\n+"
	for patch, expected := range map[string]string{
		header + "// caf\xe9\u00a0\r\n":                     "// caf\xe9\u00a0\r\n",
		strings.ReplaceAll(header+"int a;\n", "\n", "\r\n"): "int a;\n",
	} {
		if m := unpackFile("t.patch", patch); len(m.Patches) != 1 || m.Patches[0].Changes[0].Content != expected {
			t.Errorf("%q: got patches %+v, expected the content %q", patch, m.Patches, expected)
		}
	}
}

func TestDecompressLimitsTheRatio(t *testing.T) {
	data := []byte(strings.Repeat(compress("zst", strings.Repeat("a", 1<<20)), 1000))
	size, err := io.Copy(io.Discard, must(Decompress(data, bytes.NewReader(data))))
	if !errors.Is(err, errRatio) || size > 2*ingest.MaxMessageSize {
		t.Errorf("got %d bytes and error %v, expected %v", size, err, errRatio)
	}
}
