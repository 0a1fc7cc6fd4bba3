package main

import (
	"strings"
	"testing"
)

func TestSearchWorksWhileTheDaemonHoldsTheStore(t *testing.T) {
	t.Parallel()
	r := newDaemonFixture(t)
	r.startAndPoll()
	for index, report := range []string{"A vsetvli is not hoisted.", "The spiller reloads twice."} {
		if err := r.deliverWebhook(r.github.NewIssueEvent(r.openIssue(index+1, report), "opened")); err != nil {
			t.Fatal(err)
		}
	}
	r.waitUntilIdle(2)
	output := r.runCommand("search", "--json", "hoisting", "vsetvli")
	if !strings.HasPrefix(output, `{"id":"example/compiler#1"`) || strings.Count(output, "\n") != 1 {
		t.Errorf("search printed %q, expected one line for example/compiler#1", output)
	}
}
