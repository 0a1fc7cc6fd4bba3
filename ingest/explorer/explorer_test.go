package explorer

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/backend-triage/triagebot/ingest"
)

// These two were made with lz-string 1.5.0.
const (
	compressedLayout = "OYLghAFBqRAWIDGB7AJgUwKKoJYBdkAnAGhxAgCsQBGYgGwEMA7URAUgCYAhTr4gZ2QBXQonQgA5JwBiMgNTBCbAMIBmNlwBsK" +
		"9QE5p6OW2kAGNvvMAONpbMmAggCNkyOnIBmEHEzxyGASiMAdi45QnQ8ESY5MFiwBiNVABE2ZJiJBkyszLApVVC2IKSJf3pJAFYS4ngkZABbAAccOn" +
		"QSMggURubWkAZCOs0AFmBqVQ4TYndmvFb%2BcnQAD3REIRnJaiq6HEc5yFLkBrwcZCY5iQBaAHkOOXO6xAahVKSmdGQAN1n0c6YNgWFROJqKU" +
		"6BUqjVFstVkRSOROk0WoQkIwWAB9PCEIRMADWxAORxOZwk%2FxEYhoILB%2FgpEg4JVKn0I%2FGOTBAgyAA%3D"
	compressedText = "JeJMJLwbgAewBAhn81gIxitQ"
)

const sampleState = `{"sessions": [
  {"id": null, "language": "c", "source": "int a;\r\n", "conformanceview": false, "compilers": [],
   "executors": [{"compiler": {"id": "cg132", "options": "-O2"}}]},
  {"id": "2", "language": "c", "source": "int b;???",
   "conformanceview": {"compilers": [{"id": "rv64-cclang1810", "overrides": [{"name": "stdver", "value": "c11"}]}]}},
  {"language": "llvm", "source": " "}],
 "trees": [{"files": [{"filename": "../src/t.ll", "content": "; IR"}], "compilers": [{"id": "llctrunk"}]}]}`

func compressZlib(s string) []byte {
	var compressed bytes.Buffer
	w := zlib.NewWriter(&compressed)
	_, _ = w.Write([]byte(s))
	_ = w.Close()
	return compressed.Bytes()
}

func TestLinks(t *testing.T) {
	const source = "// größe 😀\nbool f(int a) { return !!a == 'aaaaaaaa'; }\n"
	fromState := []ingest.Attachment{
		{Name: "example.c", Content: "int a;\r\n", Command: "gcc -O2", Version: "13.2"},
		{
			Name: "example-2.c", Content: "int b;???\n", Version: "18.1.0",
			Command: "clang --target=riscv64-linux-gnu -march=rv64gc -mabi=lp64d -S -std=c11",
		},
		{Name: "t.ll", Content: "; IR\n", Command: "llc", Version: "trunk"},
	}
	for link, expected := range map[string][]ingest.Attachment{
		"/clientstate/" + base64.StdEncoding.EncodeToString([]byte(sampleState)) + ").":   fromState,
		"/clientstate/" + base64.RawURLEncoding.EncodeToString(compressZlib(sampleState)): fromState,
		"/#z:" + compressedLayout + "),": {
			{Name: "example.cpp", Content: source, Command: "aarch64-linux-gnu-g++ -S -O2 -mcpu=neoverse-n1", Version: "13.2.0"},
			{Name: "example.cpp", Content: source, Command: "clang++", Version: "trunk"},
		},
		"/e#g:!((h:codeEditor,i:(j:1,lang:___c,source:'long+y%3B'),l:'5')),version:4).": {{Name: "example.c", Content: "long y;\n"}},
		"/#g:!((h:codeEditor,i:(j:1,source:y)),(h:compiler,i:(compiler:g132,options:'-O2',source:1," +
			"overrides:!((name:arch,value:znver4))))," +
			"(h:compiler,i:(compiler:clang1810,source:1,overrides:!((name:stdver,value:c%2B%2B20)," +
			"(name:arch,value:aarch64))))),version:4": {
			{Name: "example.cpp", Content: "y\n", Command: "g++ -S -march=znver4 -O2", Version: "13.2"},
			{Name: "example.cpp", Content: "y\n", Command: "clang++ -S --target=aarch64 -std=c++20", Version: "18.1.0"},
		},
		"/#compilers:!((compiler:g63,options:'-xc+-O3',source:'long+y%3B')),filterAsm:(labels:!t),version:3": {
			{Name: "example.cpp", Content: "long y;\n", Command: "g++ -S -xc -O3", Version: "6.3"},
		},
		"/#compilers:!((compiler:clang600,sourcez:" + compressedText + ")),version:3": {
			{Name: "example.cpp", Content: "é→😀 aaaaaaa abababab\n", Command: "clang++ -S", Version: "6.0.0"},
		},
	} {
		if !ContainsSession(link) {
			t.Errorf("%s: got no session, expected one", link)
		}
		var m ingest.Message
		for range 2 { // a repeated session adds nothing
			if err := AddLink(&m, "https://example.org"+link); err != nil {
				t.Errorf("%s: %v", link, err)
			}
		}
		if diff := cmp.Diff(expected, m.Attachments, cmpopts.IgnoreTypes(ingest.Pane{})); diff != "" {
			t.Errorf("%s (-expected +actual)\n%s", link, diff)
		}
	}
}

func TestBadLinks(t *testing.T) {
	for link, expected := range map[string]string{
		"/#z:" + compressedLayout[:100]:      "corrupt",
		"/#g:!((h:codeEditor,i:(source:'int": "corrupt",
		"/#g:" + strings.Repeat("!(", 1000):  "corrupt",
		"/#g:!(),compilers:!(),version:3":    "no source",
		"/clientstate/e30":                   "no source",
		"/clientstate/eyJzZXNz":              "corrupt",
		"/clientstate/" + base64.StdEncoding.EncodeToString(compressZlib(strings.Repeat(" ", maxStateSize/2))): "100 times its link",
	} {
		var m ingest.Message
		if err := AddLink(&m, link); err == nil || !strings.Contains(err.Error(), expected) || len(m.Attachments) > 0 {
			t.Errorf("%.40s: got %v, expected %q", link, err, expected)
		}
	}
}

func TestDecompressWideUnits(t *testing.T) {
	if actual, err := decompressLZ(compressedText, maxStateSize); err != nil || actual != "é→😀 aaaaaaa abababab" {
		t.Errorf("got %q and error %v, expected the original text", actual, err)
	}
	if _, err := decompressLZ(compressedText, 10); !errors.Is(err, ErrTooLarge) {
		t.Errorf("limit 10: got error %v, expected ErrTooLarge", err)
	}
}

func FuzzAddLink(f *testing.F) {
	f.Add("#z:" + compressedLayout)
	f.Add("#g:!((h:codeEditor,i:(j:1,source:'a!'b')),(h:compiler,i:(compiler:g63,source:1)))")
	f.Add("#compilers:!((compiler:g63,sourcez:" + compressedText + ")),version:3")
	f.Add("/clientstate/" + base64.StdEncoding.EncodeToString([]byte(sampleState)))
	f.Fuzz(func(t *testing.T, link string) {
		var m ingest.Message
		if err := AddLink(&m, link); (err == nil) != (len(m.Attachments) > 0) {
			t.Errorf("got error %v and %d attachments, expected exactly one of them", err, len(m.Attachments))
		}
		for _, file := range m.Attachments {
			if strings.ContainsAny(file.Name, "/\n") {
				t.Errorf("got file name %q, expected no slash or newline", file.Name)
			}
		}
	})
}

func TestPanesCountTowardsTheSizeLimit(t *testing.T) {
	panes := strings.Repeat(`{"id": "g63"},`, 2*maxPaneRepetition) + "{}"
	state := `{"sessions": [{"source": "` + strings.Repeat("x", maxStateSize/2) + `", "compilers": [` + panes + `]}]}`
	if err := AddState(new(ingest.Message), "godbolt.org", []byte(state)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got error %v, expected %v", err, ErrTooLarge)
	}
}
