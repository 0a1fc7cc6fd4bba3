package repro_test

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backend-triage/triagebot/repro"
)

func TestJSONPreservesFileBytes(t *testing.T) {
	type files struct {
		File   repro.File
		Test   repro.RegressionTest
		Source repro.Source
	}
	for _, content := range []string{"int a;\n", "char *s = \"caf\xe9\";\r\n"} {
		file := repro.File{Name: "t.c", Content: content}
		expected := files{file, repro.RegressionTest{File: file, FailsOn: "llvm-19"}, repro.Source{File: file, Language: repro.C}}
		data, err := json.Marshal(expected)
		if err != nil {
			t.Fatal(err)
		}
		var actual files
		if err := json.Unmarshal(data, &actual); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(expected, actual); diff != "" {
			t.Errorf("%s (-expected +actual)\n%s", data, diff)
		}
	}
}
