package web

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/ingest/input"
	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/toolchain"
	"github.com/backend-triage/triagebot/triage"
)

func fetchJSON[T any](s *fixture, path string) (value T) {
	s.Helper()
	body := s.fetchPage("/api"+path, http.StatusOK)
	s.requireNoError(json.Unmarshal([]byte(body), &value))
	return value
}

func TestEachOverviewCountMatchesItsList(t *testing.T) {
	s := newFixture(t, Options{})
	s.addGeneratedCases(300, 60)
	page := fetchJSON[overview](s, "/overview")
	for _, b := range append(page.Backends, page.Total) {
		for _, f := range b.ListStatistics() {
			if list := fetchJSON[caseList](s, f.Link); list.Total != f.Count || b.Target == "" && f.Count == 0 {
				t.Errorf("%s lists %d, but the overview counts %d", f.Link, list.Total, f.Count)
			}
		}
	}
	chartTotal := 0
	for _, w := range page.Total.Weeks {
		chartTotal += w.Reports
	}
	if bugs := fetchJSON[caseList](s, "/cases?kind=bug").Total; chartTotal != bugs {
		t.Errorf("the chart contains %d of %d bugs", chartTotal, bugs)
	}
}

func TestSearchAndPagination(t *testing.T) {
	s := newFixture(t, Options{})
	s.addGeneratedCases(120, 60)
	seen := map[string]bool{}
	for query := "?q=CANNOT+half"; query != ""; {
		page := fetchJSON[caseList](s, "/cases"+query)
		for _, c := range page.Cases {
			seen[c.ID] = true
		}
		query = page.Next
	}
	if len(seen) != 120 {
		t.Errorf("the pages list %d cases, expected 120", len(seen))
	}
	for query, expected := range map[string]int{
		"q=%23119": 1, "q=cannot+absent": 0, "state=closed": 40, "page=9223372036854775807": 0, "target=none": 0,
	} {
		if actual := len(fetchJSON[caseList](s, "/cases?"+query).Cases); actual != expected {
			t.Errorf("%s: %d cases, expected %d", query, actual, expected)
		}
	}
	for _, query := range []string{
		"page=0", "page=x", "verdict=good", "state=unknown", "target=" + strings.Repeat("a,", maxTargetCount+1),
	} {
		s.fetchPage("/cases?"+query, http.StatusBadRequest)
	}
	s.fetchPage("/case?id=absent", http.StatusNotFound)
	s.fetchPage("/api/absent", http.StatusNotFound)
}

func TestTheDownloadReplaysARealCrash(t *testing.T) {
	s := newFixture(t, Options{})
	inventory, err := toolchain.Discover(t.Context(), toolchain.Options{})
	s.requireNoError(err)
	inventory, err = inventory.Filter(llvmtest.ListNames())
	s.requireNoError(err)
	host, err := runner.NewHost(inventory)
	s.requireNoError(err)
	var c triage.Case
	for thread, err := range input.Read(t.Context(), "../../examples/1-fixed-crash.md", input.Options{Offline: true}) {
		s.requireNoError(err)
		options := triage.Options{Catalogue: target.Builtin(), Inventory: inventory, Runner: host, Describe: publish.Describe}
		c, err = triage.New(options).Triage(t.Context(), thread)
		s.requireNoError(err)
	}
	s.requireNoError(s.admin.Store.SaveCases(c))
	s.fetchPage("/case?id="+url.QueryEscape(c.ID), http.StatusOK)
	archive := s.fetchPage("/reproducer?id="+url.QueryEscape(c.ID), http.StatusOK)
	replay := exec.Command("sh", "-c", "tar xzf download && reproducer/replay.sh")
	replay.Dir = t.TempDir()
	s.requireNoError(os.WriteFile(filepath.Join(replay.Dir, "download"), []byte(archive), 0o600))
	if output, err := replay.CombinedOutput(); err == nil || !strings.Contains(string(output), "LLVM ERROR: Cannot select") {
		t.Errorf("expected the reported crash, got %v: %s", err, output)
	}
}

// Comments omit these details, so the case page is the only place that shows them.
func TestCasePageShowsClassifierWeightsAndControlRuns(t *testing.T) {
	s := newFixture(t, Options{})
	c := triage.Case{ID: "a"}
	c.Hints = []classify.Evidence{{Target: "riscv", Text: "vsetvli", Weight: 2.5}}
	c.Probes = []repro.Probe{{Toolchain: "llvm-19", Change: "-fsanitize=undefined", Detail: "no report"}}
	s.requireNoError(s.admin.Store.SaveCases(c))
	page := s.fetchPage("/case?id=a", http.StatusOK)
	for _, expected := range []string{"vsetvli", "2.5", "-fsanitize=undefined", "no report"} {
		if !strings.Contains(page, expected) {
			t.Errorf("the case page lacks %q", expected)
		}
	}
}

func TestEveryVerdictHasAFilterAndAStyle(t *testing.T) {
	s := newFixture(t, Options{})
	styles := s.fetchPage("/static/style.css", http.StatusOK)
	for _, verdict := range repro.ListVerdicts() {
		c := triage.Case{ID: string(verdict)}
		c.Verdict = verdict
		s.requireNoError(s.admin.Store.SaveCases(c))
		if list := fetchJSON[caseList](s, "/cases?verdict="+c.ID); list.Total != 1 || list.Cases[0].ID != c.ID {
			t.Errorf("verdict=%s lists %+v, expected one case", verdict, list.Cases)
		}
		if !strings.Contains(styles, "."+c.ID+",") {
			t.Errorf("style.css has no rule for %s", verdict)
		}
	}
}
