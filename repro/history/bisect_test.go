package history

import (
	"strconv"
	"testing"

	"github.com/backend-triage/triagebot/repro"
)

func TestBisectRevisions(t *testing.T) {
	// A revision passes (p), fails (F), does not build (.), fails in another way (x), or fails only once (?).
	for pattern, expected := range map[string]string{
		"pF": "1", "pppFFFF": "3", "FFFFFpp": "5", ".p.xppF.F.": "6",
		"pp.FF": "", "ppxFF": "", "ppp": "", "...": "", "F": "", "pp?FF": "",
	} {
		revisions := make([]repro.Revision, len(pattern))
		for i := range revisions {
			revisions[i].ID = strconv.Itoa(i)
		}
		results := map[byte]repro.Result{
			'p': repro.Pass, 'F': repro.Fail, '.': repro.Unusable, 'x': repro.OtherFailure, '?': repro.Fail,
		}
		got, err := bisectRevisions(revisions, func(i int) (repro.Result, error) {
			result := results[pattern[i]]
			if pattern[i] == '?' {
				results['?'] = repro.Pass
			}
			return result, nil
		})
		if err != nil || got.First.ID != expected || (got.NoResultReason.Code == "") != (expected != "") ||
			got.Fixed != (expected != "" && pattern[0] == 'F') {
			t.Errorf("%s: got %+v, %v; expected %q", pattern, got, err, expected)
		}
	}
}
