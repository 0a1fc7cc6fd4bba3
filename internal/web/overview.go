package web

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/storage"
)

const (
	week       = 7 * 24 * time.Hour
	trendWeeks = 12
	// noTarget is the filter value for cases without a target.
	noTarget = "none"
)

// overview holds the totals for the selected backend or for all, and the counts for each backend.
type overview struct {
	Total    *backendCounts   `json:"total"`
	Backends []*backendCounts `json:"backends"`
	// Pending counts the reports of every backend, since a report has none until it is triaged.
	Pending daemon.PendingCounts `json:"pending"`
}

// backendCounts counts a target's open cases.
type backendCounts struct {
	Target       string `json:"target"`
	Bugs         int    `json:"bugs"`
	Regressions  int    `json:"regressions"`
	Reproduced   int    `json:"reproduced"`
	Confirmed    int    `json:"confirmed"`
	Fixed        int    `json:"fixed"`
	NeedsInfo    int    `json:"needs_info"`
	Inconclusive int    `json:"inconclusive"`
	Patches      int    `json:"patches"`
	// Other counts the cases of kind "other".
	Other int `json:"other"`
	// Undated counts the bug reports, open or closed, that Weeks omits because they have no date.
	Undated int `json:"undated"`
	// Weeks counts bug reports, open or closed, by when they were opened. The oldest week is first.
	Weeks [trendWeeks]weekCount `json:"weeks"`
}

type weekCount struct {
	Start      time.Time `json:"start"`
	Reports    int       `json:"reports"`
	Reproduced int       `json:"reproduced"`
	Confirmed  int       `json:"confirmed"`
	Fixed      int       `json:"fixed"`
}

func newBackendCounts(target string, now time.Time) *backendCounts {
	b := &backendCounts{Target: target}
	for i := range b.Weeks {
		b.Weeks[i].Start = now.Add(time.Duration(i-trendWeeks) * week)
	}
	return b
}

func boolToInt(value bool) int {
	if value {
		return 1
	}
	return 0
}

func (b *backendCounts) countCase(c *storage.Summary, weeksAgo int) {
	b.Other += boolToInt(c.Kind == classify.Other && !c.Closed)
	if !c.IsBug() {
		b.Patches += boolToInt(c.Kind == classify.Patch && !c.Closed)
		return
	}
	reproduced := boolToInt(c.Verdict == repro.Reproduced)
	confirmed := boolToInt(c.Verdict == repro.Confirmed)
	fixed := boolToInt(c.Verdict == repro.Fixed)
	if c.Opened.IsZero() {
		b.Undated++
	} else if weeksAgo < trendWeeks {
		w := &b.Weeks[trendWeeks-1-weeksAgo]
		w.Reports++
		w.Reproduced += reproduced
		w.Confirmed += confirmed
		w.Fixed += fixed
	}
	if !c.Closed {
		b.Bugs++
		b.Reproduced += reproduced
		b.Confirmed += confirmed
		b.Fixed += fixed
		b.Inconclusive += boolToInt(c.Verdict == repro.Inconclusive)
		b.Regressions += boolToInt(c.Regression)
		b.NeedsInfo += boolToInt(c.Verdict == repro.NeedsInfo)
	}
}

func listTargets(c *storage.Summary) []string {
	if len(c.Targets) == 0 {
		return []string{noTarget}
	}
	return c.Targets
}

func (s *server) loadOverview(query url.Values) (overview, error) {
	now := time.Now().UTC().Truncate(time.Second)
	all, byTarget := newBackendCounts("", now), map[string]*backendCounts{}
	err := s.Admin.Store.ScanSummaries(func(c *storage.Summary) {
		weeksAgo := int(max(now.Unix()-c.Opened.Unix(), 0) / int64(week/time.Second))
		all.countCase(c, weeksAgo)
		for _, id := range listTargets(c) {
			b := byTarget[id]
			if b == nil {
				b = newBackendCounts(strings.Clone(id), now)
				byTarget[b.Target] = b
			}
			b.countCase(c, weeksAgo)
		}
	})
	if err != nil {
		return overview{}, err
	}
	page := overview{Total: all, Backends: slices.AppendSeq([]*backendCounts{}, maps.Values(byTarget))}
	slices.SortFunc(page.Backends, func(a, b *backendCounts) int {
		return cmp.Or(boolToInt(a.Target == noTarget)-boolToInt(b.Target == noTarget),
			b.Bugs-a.Bugs, cmp.Compare(a.Target, b.Target))
	})
	if id := query.Get("target"); id != "" {
		page.Total = cmp.Or(byTarget[id], newBackendCounts(id, now))
	}
	page.Pending, err = s.Admin.CountPendingReports()
	return page, err
}

// statistic is one count of a backend, with a link to the matching cases.
type statistic struct {
	Label, Class, Link string
	Count              int
}

// ListStatistics returns the counts in the order in which pages show them.
func (b *backendCounts) ListStatistics() []statistic {
	formatLink := func(key, value string) string {
		return "/cases?" + url.Values{"state": {"open"}, "target": {b.Target}, "kind": {anyBugFilter}, key: {value}}.Encode()
	}
	return []statistic{
		{"Open bugs", "", formatLink("kind", anyBugFilter), b.Bugs},
		{"Regressions", regressionFilter, formatLink("verdict", regressionFilter), b.Regressions},
		{"Reproduced", "reproduced", formatLink("verdict", string(repro.Reproduced)), b.Reproduced},
		{"Confirmed", "confirmed", formatLink("verdict", string(repro.Confirmed)), b.Confirmed},
		{"Fixed", "fixed", formatLink("verdict", string(repro.Fixed)), b.Fixed},
		{"Need info", "needs-info", formatLink("verdict", string(repro.NeedsInfo)), b.NeedsInfo},
		{"Inconclusive", "inconclusive", formatLink("verdict", string(repro.Inconclusive)), b.Inconclusive},
		{"Patches", "", formatLink("kind", string(classify.Patch)), b.Patches},
		{"Other", "", formatLink("kind", string(classify.Other)), b.Other},
	}
}

// chartBar is one week of a stacked chart. Each height is a cumulative percentage.
type chartBar struct {
	Week                              weekCount
	All, Fixed, Confirmed, Reproduced float64
}

// HasChart reports whether any report falls in the weeks of the chart.
func (b *backendCounts) HasChart() bool {
	return slices.ContainsFunc(b.Weeks[:], func(w weekCount) bool { return w.Reports > 0 })
}

// BuildChart returns one bar per week, scaled to the week with the most reports.
func (b *backendCounts) BuildChart() (bars []chartBar) {
	maxReports := 1
	for _, w := range b.Weeks {
		maxReports = max(maxReports, w.Reports)
	}
	scaleHeight := func(count int) float64 { return float64(1000*count/maxReports) / 10 }
	for _, w := range b.Weeks {
		failing := w.Reproduced + w.Confirmed
		bars = append(bars, chartBar{
			w, scaleHeight(w.Reports), scaleHeight(failing + w.Fixed), scaleHeight(failing), scaleHeight(w.Reproduced),
		})
	}
	return bars
}
