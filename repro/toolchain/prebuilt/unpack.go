package prebuilt

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/ulikunitz/xz"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// staticLibraryPattern matches the libraries for programs that embed LLVM. They are much of an archive, and no job uses them.
var staticLibraryPattern = lazyregexp.New(`^[^/]+/lib/lib(?:LLVM|clang|lld|MLIR)\w*\.a$`)

// unpackArchive extracts the tar.xz that compressed holds into directory, and fails if that takes more than maxBytes.
// It keeps only directories, regular files and links, and of their modes only whether they are executable.
func unpackArchive(ctx context.Context, compressed io.Reader, directory string, maxBytes int64) error {
	// An empty file takes an inode and a directory entry.
	const entryBytes = 4096
	root, err := os.OpenRoot(directory)
	if err != nil {
		return err
	}
	defer root.Close()
	stream, err := xz.NewReader(bufio.NewReader(compressed))
	if err != nil {
		return err
	}
	var totalBytes int64
	for entries := tar.NewReader(stream); ctx.Err() == nil; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			// xz verifies its checksum at the end of the stream.
			_, err = io.Copy(io.Discard, io.LimitReader(stream, maxBytes))
			return err
		} else if err != nil {
			return err
		}
		if header.Size > maxBytes-totalBytes-entryBytes {
			return fmt.Errorf("its content exceeds %s", humanize.IBytes(uint64(maxBytes)))
		}
		totalBytes += header.Size + entryBytes
		if err := extractEntry(root, header, entries); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func extractEntry(root *os.Root, header *tar.Header, content io.Reader) error {
	name := filepath.Clean(header.Name)
	if !filepath.IsLocal(name) {
		return fmt.Errorf("its entry %q is outside the archive's directory", header.Name)
	}
	if staticLibraryPattern().MatchString(name) {
		return nil
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return root.MkdirAll(name, 0o755)
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, name)
	case tar.TypeLink:
		return root.Link(header.Linkname, name)
	case tar.TypeReg:
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644|fs.FileMode(header.Mode)&0o111)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	}
	return nil
}

// findPrefix returns the installation prefix in an unpacked archive: its top directory, or for a cross compiler the
// subdirectory that is named after the triple.
func findPrefix(directory string) (string, error) {
	for _, pattern := range []string{"*/bin", "*/*/bin"} {
		matches, _ := fs.Glob(os.DirFS(directory), pattern) // The patterns are valid.
		if len(matches) != 1 {
			continue
		}
		// The prefix is about to be moved, so no component of its path may be a symlink.
		realDirectory, err := filepath.EvalSymlinks(directory)
		prefix := filepath.Join(realDirectory, filepath.Dir(matches[0]))
		if resolved, _ := filepath.EvalSymlinks(prefix); err == nil && resolved == prefix {
			return prefix, nil
		}
	}
	return "", errors.New("it has no single directory that contains bin/")
}

// confinePrefix deletes each symlink that does not resolve inside prefix, because a job can read the target of a toolchain's
// symlink. It also makes every file readable by the sandbox's user, whatever the umask.
func confinePrefix(prefix string) error {
	root, err := os.OpenRoot(prefix)
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		switch info, err := root.Stat(name); {
		case err != nil:
			return root.Remove(name)
		case entry.Type() == fs.ModeSymlink:
			return nil
		case info.Mode()&0o100 != 0:
			return root.Chmod(name, 0o755)
		}
		return root.Chmod(name, 0o644)
	})
}
