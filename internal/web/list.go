package web

import (
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/storage"
)

const (
	pageSize       = 50
	maxTargetCount = 200
	// These are extra values of the verdict filter and the kind filter.
	regressionFilter = "regression"
	anyBugFilter     = "bug"
)

// pagination holds a list's length and the queries for the adjacent pages.
type pagination struct {
	Total    int    `json:"total"`
	Previous string `json:"previous,omitempty"`
	Next     string `json:"next,omitempty"`
}

// parsePageOffset returns the index of the first item on the page that query selects.
func parsePageOffset(query url.Values) (int, error) {
	pageNumber, err := strconv.Atoi(query.Get("page"))
	if !query.Has("page") {
		pageNumber = 1
	} else if err != nil || pageNumber < 1 {
		return 0, newHTTPError(http.StatusBadRequest, "The page parameter must be a positive integer.")
	}
	return min(pageNumber-1, math.MaxInt/pageSize-1) * pageSize, nil
}

func newPagination(query url.Values, start, total int) pagination {
	pageNumber := start/pageSize + 1
	formatQuery := func(pageNumber int) string {
		other := maps.Clone(query)
		other.Set("page", strconv.Itoa(pageNumber))
		return "?" + other.Encode()
	}
	p := pagination{Total: total}
	if pageNumber > 1 {
		p.Previous = formatQuery(pageNumber - 1)
	}
	if start+pageSize < total {
		p.Next = formatQuery(pageNumber + 1)
	}
	return p
}

// paginate returns the items on the page that query selects.
func paginate[T any](query url.Values, items []T) ([]T, pagination, error) {
	start, err := parsePageOffset(query)
	pageItems := append([]T{}, items[min(start, len(items)):min(start+pageSize, len(items))]...)
	return pageItems, newPagination(query, start, len(items)), err
}

// caseFilter holds the filters of a case list. An empty field matches every case.
type caseFilter struct {
	targets              []string
	verdict, kind, state string
}

func (f *caseFilter) matchesCase(c *storage.Summary) bool {
	switch {
	case f.state != "" && c.Closed != (f.state == "closed"):
	case f.verdict != "" && f.verdict != string(c.Verdict) && (f.verdict != regressionFilter || !c.Regression):
	case f.kind != "" && f.kind != string(c.Kind) && (f.kind != anyBugFilter || !c.IsBug()):
	case len(f.targets) > 0 && !slices.ContainsFunc(listTargets(c), func(id string) bool { return slices.Contains(f.targets, id) }):
	default:
		return true
	}
	return false
}

type caseList struct {
	pagination
	Cases  []*storage.Summary `json:"cases"`
	Search string             `json:"-"`
	Menus  []filterMenu       `json:"-"`
}

// filterMenu is the drop-down list of one filter. Its first option matches every case.
type filterMenu struct {
	Name, Label, SelectedValue string
	Options                    []menuOption
}

type menuOption struct{ Value, Label string }

func (s *server) loadCaseList(query url.Values) (page caseList, err error) {
	f := caseFilter{
		targets: strings.FieldsFunc(strings.Join(query["target"], ","), func(r rune) bool { return r == ',' }),
		verdict: query.Get("verdict"), kind: query.Get("kind"), state: query.Get("state"),
	}
	if len(f.targets) > maxTargetCount {
		return page, newHTTPError(http.StatusBadRequest, "A search takes at most 200 backends.")
	}
	start, err := parsePageOffset(query)
	if err != nil {
		return page, err
	}
	results, err := s.Admin.Store.FindCases(storage.CaseQuery{Text: query.Get("q"), Filter: f.matchesCase, Offset: start, Limit: pageSize})
	if err != nil {
		return page, err
	}
	page.Cases, page.Search, page.Menus = results.Cases, query.Get("q"), f.buildMenus(results.Targets)
	for _, m := range page.Menus {
		if !slices.ContainsFunc(m.Options, func(c menuOption) bool { return c.Value == m.SelectedValue }) {
			return page, newHTTPError(http.StatusBadRequest, strconv.Quote(m.SelectedValue)+" is not a "+m.Name+".")
		}
	}
	page.pagination = newPagination(query, start, results.Total)
	return page, nil
}

func (f *caseFilter) buildMenus(targets []string) []filterMenu {
	backends := filterMenu{
		"target", "Backend", strings.Join(f.targets, ","), []menuOption{{"", "Any backend"}, {noTarget, "Shared code"}},
	}
	if backends.SelectedValue != "" && backends.SelectedValue != noTarget {
		targets = append(targets, backends.SelectedValue)
	}
	slices.Sort(targets)
	for _, id := range slices.Compact(targets) {
		backends.Options = append(backends.Options, menuOption{id, id})
	}
	verdicts := filterMenu{"verdict", "Verdict", f.verdict, []menuOption{{"", "Any verdict"}, {regressionFilter, "Regression"}}}
	for _, v := range repro.ListVerdicts() {
		verdicts.Options = append(verdicts.Options, menuOption{string(v), publish.DescribeVerdict(v)})
	}
	kinds := filterMenu{"kind", "Kind", f.kind, []menuOption{{"", "Any kind"}, {anyBugFilter, "any bug"}}}
	for _, k := range []classify.Kind{
		classify.Crash, classify.WrongCode, classify.Hang, classify.RejectsValid, classify.AcceptsInvalid,
		classify.MissedOptimization, classify.Patch, classify.Other,
	} {
		kinds.Options = append(kinds.Options, menuOption{string(k), string(k)})
	}
	states := filterMenu{"state", "State", f.state, []menuOption{{"", "Any state"}, {"open", "Open"}, {"closed", "Closed"}}}
	return []filterMenu{backends, verdicts, kinds, states}
}
