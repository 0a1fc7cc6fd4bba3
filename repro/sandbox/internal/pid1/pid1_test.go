package pid1

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func FuzzRequestRoundTrip(f *testing.F) {
	f.Add("a.c", "3:int\x00\xff", int64(-1))
	f.Fuzz(func(t *testing.T, name, content string, n int64) {
		expected := Request{
			Limits:  Limits{Memory: n, Tasks: 1, Output: 2, Disk: 3},
			Files:   []File{{Name: name, Content: content}, {}},
			Steps:   []Step{{Argv: []string{name, ""}, Env: []string{content}, Stdin: name, Stdout: content, CPU: time.Duration(n)}},
			Collect: []string{name},
		}
		got, err := DecodeRequest(expected.Encode())
		if diff := cmp.Diff(expected, got); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	})
}

func FuzzTruncatedReportIsRejected(f *testing.F) {
	f.Add(Report{Exits: []Exit{{WaitStatus: 11, Stderr: "crash"}}, Files: []File{{Name: "a.s"}}}.Encode())
	f.Add([]byte("0:99999999999:"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := DecodeReport(data); err != nil {
			return
		}
		for end := range data {
			if _, err := DecodeReport(data[:end]); err == nil {
				t.Errorf("truncated report %q was accepted", data[:end])
			}
		}
	})
}

func TestCaptureTruncatesMiddle(t *testing.T) {
	for text, expected := range map[string]string{
		"abcdef":           "abcdef",
		"abcdefg":          "abc\n[1 bytes left out]\nefg",
		"abcdefghijklmnop": "abc\n[10 bytes left out]\nnop",
	} {
		c := capture{retainedBytes: 3}
		for chunk := range strings.SplitAfterSeq(text, "e") {
			c.appendChunk([]byte(chunk))
		}
		if got := c.formatOutput(); got != expected {
			t.Errorf("%q became %q, expected %q", text, got, expected)
		}
	}
}

func TestProcessNameDoesNotAffectParsing(t *testing.T) {
	if got := parseCPUTime([]byte("7 (a) S 0 0) R 1 7 7 0 -1 4194304 90 0 0 0 100 20 3 4 20 0 1\n")); got != 1270*time.Millisecond {
		t.Errorf("CPU time %v", got)
	}
	status := "Name:\tVmPTE: -9999\nState:\tS (sleeping)\nRssAnon:\t 100 kB\nRssFile:\t 50 kB\nVmPTE:\t 4 kB\n"
	if memory, isBusy := parseThreadStatus([]byte(status)); memory != 104<<10 || isBusy {
		t.Errorf("memory %d, busy %v", memory, isBusy)
	}
}
