package lazyregexp_test

import (
	"testing"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

func TestPatternIsCompiledOnce(t *testing.T) {
	pattern := lazyregexp.New(`\d+`)
	if first, second := pattern(), pattern(); first != second || first.FindString("llc-19") != "19" {
		t.Errorf("got %p and %p for %q, expected one compiled pattern that matches digits", first, second, first)
	}
}

func TestInvalidPatternPanicsInTests(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("New accepted an unclosed group")
		}
	}()
	lazyregexp.New(`(`)
}
