package triage_test

import (
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

func TestUnknownCompilerIDIsNotGuessed(t *testing.T) {
	t.Parallel()
	const report = "# GCC 11 crashes on this function\n\nhttps://godbolt.org/#g:!((h:codeEditor,i:(j:1,lang:___c," +
		"source:'int+f(int+x)+{+return+x%3B+}')),(h:compiler,i:(compiler:carm1210,options:'-O2+-mthumb',source:1))),version:4\n"
	actual := runTriage(t, getOptions(t), parseThread(t, report), triage.Overrides{})
	if actual.Verdict != repro.Inconclusive || len(actual.Runs) > 0 || !strings.Contains(actual.Reasons[0].Quote, "carm1210 -O2 -mthumb") {
		t.Errorf("expected no run, and a gap with the pane's ID and options; actual\n%s", describeCase(actual))
	}
	actual = runTriage(t, getOptions(t), parseThread(t, report+"\n```\n$ gcc -O1 -c example.c\n```\n"), triage.Overrides{})
	if actual.Verdict != repro.Inconclusive || len(actual.Runs) == 0 || !strings.Contains(actual.Commands[0], "-O1") {
		t.Errorf("expected an inconclusive run of the report's own command; actual\n%s", describeCase(actual))
	}
}
