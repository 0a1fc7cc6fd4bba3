package lit

import (
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
)

const (
	// maxFileBytes limits the total size of a test's files.
	maxFileBytes = 32 << 20
	maxNameBytes = 255
	// outputDirectory holds the files whose names start with %t.
	outputDirectory = "Output"
	// directoryMarker is the file that makes a job create an otherwise empty directory.
	directoryMarker = ".directory"
)

var errTooLarge = newRefusal("more than 32 MiB of files")

// writeFile adds a file to those that every later command starts with.
func (s *session) writeFile(name, content string) error {
	if name == nullDevice {
		return nil
	}
	name = path.Clean(name)
	if !filepath.IsLocal(name) || name == "." || len(name) > maxNameBytes || strings.Contains(name, "\x00") {
		return newRefusal("the path " + name)
	}
	totalBytes := len(content)
	for other, otherContent := range s.files {
		if strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/") {
			return newRefusal(name + " as both a file and a directory")
		}
		totalBytes += len(otherContent)
	}
	if totalBytes > maxFileBytes {
		return errTooLarge
	}
	s.files[name] = content
	return nil
}

func (s *session) redirectStream(name, content string, isAppended bool) error {
	if isAppended {
		content = s.files[path.Clean(name)] + content
	}
	return s.writeFile(name, content)
}

func (s *session) listFiles() []repro.File {
	var files []repro.File
	for _, name := range slices.Sorted(maps.Keys(s.files)) {
		files = append(files, repro.File{Name: name, Content: s.files[name]})
	}
	return files
}

// loadInputs reads the files below the test's directory that words name, such as %S/Inputs/a.ll.
func (s *session) loadInputs(ctx context.Context, words []string) error {
	for _, word := range words {
		offset := strings.Index(word, path.Dir(s.test.Name)+"/")
		if offset < 0 || strings.Contains(word, outputDirectory+"/") {
			continue
		}
		name := path.Clean(word[offset:])
		if _, isLoaded := s.files[name]; isLoaded {
			continue
		}
		content, isFound, err := s.ReadFile(ctx, name)
		switch {
		case err != nil:
			return err
		case !isFound:
			return newRefusal("the missing file " + name)
		}
		if err := s.writeFile(name, content); err != nil {
			return err
		}
	}
	return nil
}

// listOutputNames returns the temporary files that arguments name, which the tool may write.
func listOutputNames(arguments []string) []string {
	var names []string
	for index, word := range arguments {
		if offset := strings.Index(word, outputDirectory+"/"); offset >= 0 {
			word = word[offset:]
		} else if index == 0 || arguments[index-1] != "-o" || word == "-" {
			continue
		}
		if word = path.Clean(word); filepath.IsLocal(word) && !slices.Contains(names, word) {
			names = append(names, word)
		}
	}
	return names
}
