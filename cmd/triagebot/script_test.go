package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro/toolchain/prebuilt/buckettest"
	"github.com/backend-triage/triagebot/storage"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"triagebot": main})
}

type fakeKey struct{}

// TestScripts runs testdata/*.txtar. Each script has a fake GitHub of its own, and
// finds the reports that several scripts share in $REPORTS.
func TestScripts(t *testing.T) {
	reports, err := filepath.Abs("testdata/reports")
	if err != nil {
		t.Fatal(err)
	}
	cache := t.TempDir()
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			fake := githubtest.New(t)
			env.Values[fakeKey{}] = fake
			env.Setenv(serverVariable, fake.URL)
			env.Setenv("VALID_TOKEN", githubtest.Token)
			bucket := buckettest.New(t, filepath.Join(env.WorkDir, "bucket"))
			env.Setenv("BUCKET_URL", bucket.URL)
			env.Setenv("REPORTS", reports)
			env.Setenv("OLD", llvmtest.Old.String())
			env.Setenv("NEW", llvmtest.New.String())
			env.Setenv("XDG_CACHE_HOME", cache)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"cases": printCases, "stored": printStored, "github": controlFakeGitHub,
		},
	})
}

// printCases is "cases FILE": it decodes --json output, and prints each case's id, verdict
// and runs. It leaves the last id in $ID.
func printCases(ts *testscript.TestScript, _ bool, args []string) {
	for line := range strings.Lines(ts.ReadFile(args[0])) {
		var c publish.CaseJSON
		ts.Check(json.Unmarshal([]byte(line), &c))
		fmt.Fprintf(ts.Stdout(), "%s [%s]", c.ID, c.Verdict)
		for _, run := range c.Runs {
			fmt.Fprintf(ts.Stdout(), " %s=%s", run.Toolchain, run.Result)
		}
		fmt.Fprintln(ts.Stdout())
		ts.Setenv("ID", c.ID)
	}
}

// printStored is "stored DIR ID": it prints a stored case's title and verdict.
func printStored(ts *testscript.TestScript, _ bool, args []string) {
	store, err := storage.Open(ts.MkAbs(args[0]))
	ts.Check(err)
	defer store.Close()
	c, found, err := store.Case(args[1])
	ts.Check(err)
	if !found {
		ts.Fatalf("case %s is not stored", args[1])
	}
	fmt.Fprintf(ts.Stdout(), "%s [%s]\n", c.Title, c.Verdict)
}

// controlFakeGitHub is "github open FILE", which sets $ISSUE, "github refuse-edit" and "github comments".
func controlFakeGitHub(ts *testscript.TestScript, _ bool, args []string) {
	fake := ts.Value(fakeKey{}).(*githubtest.Server)
	issue := githubtest.Issue{Owner: "example", Repo: "compiler", Number: 1, Title: "A report", Author: "reporter"}
	switch args[0] {
	case "open":
		issue.Body = ts.ReadFile(args[1])
		ts.Setenv("ISSUE", fake.AddIssue(issue))
	case "refuse-edit":
		fake.InjectFault(githubtest.Fault{Method: http.MethodPatch, Status: http.StatusForbidden})
	case "comments":
		comments := fake.Comments(issue.ID())
		fmt.Fprintf(ts.Stdout(), "comments: %d, writes: %d\n", len(comments), fake.WriteCount())
		for _, comment := range comments {
			fmt.Fprintln(ts.Stdout(), comment.Body)
		}
	default:
		ts.Fatalf("unknown action %q", args[0])
	}
}
