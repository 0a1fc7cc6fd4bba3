package storage

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestFormat2CaseStateKeepsItsMeaning(t *testing.T) {
	threadHash, stateHash := strings.Repeat("a", InputHashLength), strings.Repeat("b", InputHashLength)
	const runProblem = "run needs the hash of the thread's present reproducer"
	for record, expected := range map[string]CaseState{
		`{"unbidden": "older than the first start"}`: {IssueState: IssueState{NoAutoPostReason: PredatesFirstStart}},
		`{"unbidden": "a draft"}`:                    {IssueState: IssueState{NoAutoPostReason: DraftPullRequest}},
		`{"unbidden": "opened by a bot"}`:            {IssueState: IssueState{NoAutoPostReason: OpenedByBot}},
		`{"unbidden": "relayed from a tracker"}`:     {IssueState: IssueState{NoAutoPostReason: RelayedFromTracker}},
		`{"unbidden": "the thread's first mail has not been seen"}`: {
			IssueState: IssueState{NoAutoPostReason: FirstMessageMissing},
		},

		`{"barred": "locked"}`:                           {IssueState: IssueState{BlockReason: ThreadLocked}},
		`{"barred": "not found: the bug is restricted"}`: {IssueState: IssueState{BlockReason: ThreadUnavailable}},

		`{"request": {"problem": "` + runProblem + `"}}`: {Request: Request{Problem: runProblem, NeedsHash: true}},
		`{"request": {"problem": "another problem"}}`:    {Request: Request{Problem: "another problem"}},
		`{"digest": "` + threadHash + stateHash + `", "triaged": "` + threadHash + `"}`: {
			InputHash: InputHash{Thread: threadHash, State: stateHash}, TriagedHash: InputHash{Thread: threadHash},
		},
	} {
		// The second pass decodes what the first pass encoded.
		data := []byte(record)
		for range 2 {
			var actual CaseState
			err := json.Unmarshal(data, &actual)
			if diff := cmp.Diff(expected, actual); diff != "" || err != nil {
				t.Errorf("decoding %s: error %v, difference (-expected +actual):\n%s", data, err, diff)
			}
			data, err = json.Marshal(actual)
			if err != nil {
				t.Fatal(err)
			}
		}
	}
}
