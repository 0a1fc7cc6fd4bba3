// Package unpack extracts text files from an attached or downloaded file. It opens zip, tar, gzip,
// xz, zstd and bzip2, which it detects by content, and writes nothing to disk.
package unpack

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/diff"
	"github.com/backend-triage/triagebot/ingest/text"
)

// The limits apply to all files of one Unpacker together.
const (
	// maxTextBytes bounds the extracted files. A large preprocessed C++ file has about 20 MiB.
	maxTextBytes = 32 << 20
	// maxExpandedBytes bounds the output of all decompressors. A .tar.gz counts twice: as a tar file and as its members.
	maxExpandedBytes = 2 * maxTextBytes
	// Beyond baseExpandedBytes, that output may be at most maxExpansionRatio times the input. Source code compresses 5 to 20 times.
	baseExpandedBytes = 256 << 10
	maxExpansionRatio = 200
	maxFiles          = 1000
	maxDepth          = 4
)

var (
	errTooLarge     = fmt.Errorf("attachments exceed the limit of %d MiB", maxTextBytes>>20)
	errRatio        = fmt.Errorf("decompresses to more than %d times its size", maxExpansionRatio)
	errTooManyFiles = fmt.Errorf("more than %d files", maxFiles)
	errTooDeep      = fmt.Errorf("archives are nested more than %d deep", maxDepth)
	errBinary       = errors.New("not text")
)

// Unpacker adds files to messages, under one set of limits. The zero value is ready to use.
type Unpacker struct {
	inputBytes, expandedBytes, textBytes, fileCount int
	// message is the argument of the current call to Add.
	message *ingest.Message
	// skippedBinary is true once the current archive had a binary member.
	skippedBinary bool
}

// Add appends the text files in data to m.Attachments, byte for byte, and the diffs to m.Patches.
// If it cannot read all of data, it lists name in m.Unread.
func (u *Unpacker) Add(m *ingest.Message, name string, data []byte) {
	u.message, u.skippedBinary, name = m, false, sanitizeFileName(name)
	u.inputBytes += len(data)
	countBefore := len(m.Attachments) + len(m.Patches) + len(m.Unread)
	err := u.addFile(name, data, 0)
	if err == nil && u.skippedBinary && len(m.Attachments)+len(m.Patches)+len(m.Unread) == countBefore {
		err = errBinary
	}
	if err != nil {
		m.AddUnread(name, classifyError(err), err)
	}
}

func classifyError(err error) ingest.UnreadReason {
	switch {
	case errors.Is(err, errBinary):
		return ingest.BinaryFile
	case errors.Is(err, text.ErrInvalidEncoding):
		return ingest.InvalidEncoding
	case errors.Is(err, errTooLarge), errors.Is(err, errRatio), errors.Is(err, errTooManyFiles), errors.Is(err, errTooDeep):
		return ingest.LimitExceeded
	}
	return ingest.ReadFailed
}

// readExpanded reads a decompressor or an archive member, up to the remaining limit.
func (u *Unpacker) readExpanded(r io.Reader) ([]byte, error) {
	limit := min(maxExpandedBytes, baseExpandedBytes+maxExpansionRatio*int64(u.inputBytes))
	data, err := io.ReadAll(io.LimitReader(r, limit-int64(u.expandedBytes)+1))
	u.expandedBytes += len(data)
	switch {
	case u.expandedBytes > maxExpandedBytes:
		return nil, errTooLarge
	case int64(u.expandedBytes) > limit:
		return nil, errRatio
	}
	return data, err
}

func (u *Unpacker) addFile(name string, data []byte, depth int) error {
	u.fileCount++
	switch {
	case u.fileCount > maxFiles:
		return errTooManyFiles
	case depth > maxDepth:
		return errTooDeep
	case IsCompressed(data):
		decompressor, err := newDecompressor(data, bytes.NewReader(data))
		if err != nil {
			return err
		}
		data, err = u.readExpanded(decompressor)
		if err != nil {
			return err
		}
		return u.addFile(TrimCompression(name), data, depth+1)
	case bytes.HasPrefix(data, []byte("PK\x03\x04")):
		return u.addZip(data, depth+1)
	case len(data) > 512 && bytes.HasPrefix(data[257:], []byte("ustar")):
		return u.addTar(data, depth+1)
	}
	return u.addText(name, data)
}

func (u *Unpacker) addText(name string, data []byte) error {
	// No compiler reads UTF-16, which PowerShell writes for redirected output.
	if text.HasUTF16BOM(data) {
		var err error
		data, err = io.ReadAll(text.NewBOMReader(data, bytes.NewReader(data)))
		if err != nil {
			return err
		}
		u.message.AddRepairs("converted an attachment from UTF-16 to UTF-8")
	}
	if text.IsBinary(data) {
		return errBinary
	}
	if u.textBytes+len(data) > maxTextBytes {
		return errTooLarge
	}
	u.textBytes += len(data)
	content := string(data)
	if !IsSource(name) { // a source file may contain a diff as data
		content = u.extractPatches(content)
	}
	if content != "" {
		u.message.Attachments = append(u.message.Attachments, ingest.Attachment{Name: name, Content: content})
	}
	return nil
}

// IsSource reports whether name has the extension of a compiler input or a shell script.
// It ignores a final ".txt", which reporters append because GitHub accepts few extensions.
func IsSource(name string) bool {
	switch path.Ext(strings.TrimSuffix(strings.ToLower(name), ".txt")) {
	case ".c", ".cc", ".cpp", ".cxx", ".c++", ".cppm", ".h", ".hh", ".hpp", ".i", ".ii", ".m", ".mm",
		".ll", ".mir", ".mlir", ".s", ".asm", ".cl", ".cu", ".hip", ".f90", ".rs", ".sh":
		return true
	}
	return false
}

// extractPatches moves the diffs in content to the message's Patches. It returns the remaining
// text, which is content itself if there is no diff.
func (u *Unpacker) extractPatches(content string) string {
	diffText := strings.TrimPrefix(content, "\ufeff")
	// A CR or a colour code in the first line was added to the whole file. Later ones belong to the patched files.
	if firstLine, _ := text.CutLine(diffText); strings.ContainsAny(firstLine, "\r\x1b") {
		diffText = text.Normalize(diffText)
	}
	countBefore := len(u.message.Patches)
	prose := diff.Extract(u.message, diffText)
	added := u.message.Patches[countBefore:]
	for i := range added {
		patch := &added[i]
		patch.Subject, patch.Description = text.Normalize(patch.Subject), text.Normalize(patch.Description)
		for j := range patch.Changes {
			patch.Changes[j].Path = text.Normalize(patch.Changes[j].Path)
		}
	}
	switch {
	case len(added) == 0:
		return content
	case added[0].Subject != "":
		return ""
	}
	return text.TrimBlankLines(prose)
}

func (u *Unpacker) addZip(data []byte, depth int) error {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	for _, file := range archive.File {
		if !file.Mode().IsRegular() {
			continue
		}
		member, err := file.Open()
		if err != nil {
			return err
		}
		if err := errors.Join(u.addMember(file.Name, member, depth), member.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (u *Unpacker) addTar(data []byte, depth int) error {
	archive := tar.NewReader(bytes.NewReader(data))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && header.Typeflag == tar.TypeReg {
			err = u.addMember(header.Name, archive, depth)
		}
		if err != nil {
			return err
		}
	}
}

// addMember skips binary members, such as object files and macOS metadata. It lists those that may be compiler input as unread.
func (u *Unpacker) addMember(name string, r io.Reader, depth int) error {
	name = sanitizeFileName(name)
	data, err := u.readExpanded(r)
	if err != nil {
		return err
	}
	if err := u.addFile(name, data, depth); !errors.Is(err, errBinary) {
		return err
	}
	u.skippedBinary = true
	if plainName := TrimCompression(name); !strings.HasPrefix(name, "._") && (IsSource(plainName) || IsOpaqueInput(plainName)) {
		u.message.AddUnread(name, ingest.BinaryFile, errBinary)
	}
	return nil
}

// IsOpaqueInput reports whether name has the extension of a binary compiler input, or of an unsupported archive format.
func IsOpaqueInput(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".bc", ".spv", ".7z", ".rar":
		return true
	}
	return false
}

func sanitizeFileName(name string) string {
	name = text.CollapseSpace(text.Normalize(name[strings.LastIndexAny(name, `/\`)+1:]))
	if strings.Trim(name, ".") == "" {
		return "attachment"
	}
	return name
}
