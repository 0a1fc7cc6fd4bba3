package command_test

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/backend-triage/triagebot/repro/command"
)

var shells = []string{"dash", "bash"}

// generateWords returns a seeded sample of words that mix shell syntax, control characters and invalid UTF-8.
func generateWords(count int) []string {
	fragments := []string{
		"'", `"`, `\`, "`", "$", "$'", "$(", ")", "${", "}", "{a,b}", ";",
		"&", "|", "<", ">", "#", "!", "*", "?", "[", "~", "=", "-",
		"%", "%s", `\n`, `\c`, " ", "\t", "\n", "\r", "\x01", "\x7f", "é", "\u202e", "\ufffd", "a", "7", "touch marker",
	}
	random := rand.New(rand.NewPCG(1, 2))
	words := []string{"", "a\t';touch marker;#", "\n", "-\t", "\t\n\n"}
	for len(words) < count {
		var word []byte
		for range random.IntN(8) {
			if random.IntN(8) == 0 {
				word = append(word, byte(1+random.IntN(255)))
			} else {
				word = append(word, fragments[random.IntN(len(fragments))]...)
			}
		}
		words = append(words, string(word))
	}
	return words
}

func TestJoinRoundTripsThroughRealShells(t *testing.T) {
	words := generateWords(600)
	script := command.Join(append([]string{"printf", `%s\000`}, words...))
	for _, shell := range shells {
		for _, locale := range []string{"C", "C.UTF-8"} {
			process := exec.CommandContext(t.Context(), shell)
			process.Dir, process.Stdin, process.Stderr = t.TempDir(), strings.NewReader(script), t.Output()
			process.Env = append(os.Environ(), "LC_ALL="+locale)
			output, err := process.Output()
			actual := strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00")
			if err != nil || len(actual) != len(words) {
				t.Fatalf("%s in %s: received %d arguments (error %v), expected %d", shell, locale, len(actual), err, len(words))
			}
			for i, word := range words {
				if actual[i] != word {
					t.Errorf("%s in %s: received %q, expected %q", shell, locale, actual[i], word)
				}
			}
			if files, err := os.ReadDir(process.Dir); err != nil || len(files) > 0 {
				t.Errorf("%s in %s: an argument was executed and created %v (error %v)", shell, locale, files, err)
			}
		}
	}
}

func TestJoinWritesOnePrintableLine(t *testing.T) {
	for _, word := range generateWords(600) {
		line := command.Join([]string{"./a.out", strings.TrimRight(word, "\n"), "nul\x00byte"})
		if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("%q is quoted as %q, which is not printable", word, line)
		}
	}
}

func TestJoinKeepsTheFirstWordAProgramName(t *testing.T) {
	for _, name := range []string{"A=1", "A+=1", "if", "elif", "function"} {
		directory := t.TempDir()
		if err := os.Symlink("/bin/sh", directory+"/"+name); err != nil {
			t.Fatal(err)
		}
		for _, shell := range shells {
			process := exec.CommandContext(t.Context(), shell, "-c", command.Join([]string{name, "-c", "echo executed"}))
			process.Env = []string{"PATH=" + directory}
			if output, err := process.CombinedOutput(); string(output) != "executed\n" {
				t.Errorf("%s did not execute the program %q: %q (error %v)", shell, name, output, err)
			}
		}
	}
}

func TestSplitReversesJoin(t *testing.T) {
	words := []string{"opt", "-passes=default<O2>", "-DTEXT=\"a b\"", "-DLETTER='a'", "; rm x", "$(id)"}
	calls := command.Split(command.Join(words))
	if len(calls) != 1 || !slices.Equal(calls[0].Words, words) {
		t.Errorf("%s splits into %+v, expected %q", command.Join(words), calls, words)
	}
}
