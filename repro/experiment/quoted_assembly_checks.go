package experiment

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/llvmir"
)

// This file has the checks that a quoted listing must pass before its counterexample is reported.

// checkListingSource returns an error if t's listing may come from other IR than t's reference.
func (s session) checkListingSource(t listingTest) error {
	function, versionCount := t.reference.Function, 0
	identifier := strings.TrimLeft(strings.TrimPrefix(function.Name, "_Z"), "0123456789")
	for _, source := range s.report.Sources {
		if source.Language != repro.Assembly && !source.Product && definesFunction(source, function.Name, identifier) {
			versionCount++
		}
	}
	hasPrivateState := slices.ContainsFunc(t.reference.Module.Globals, func(global *llvmir.Global) bool {
		return !global.Constant && global.Properties.Has("internal", "private")
	})
	// Apple's and Microsoft's compilers extend these differently, and C does not record it.
	hasNarrowParameter := t.buildPlan.Language != repro.IR &&
		slices.ContainsFunc(function.Parameters, func(parameter llvmir.Parameter) bool {
			return parameter.Type.Kind == llvmir.IntegerKind && parameter.Type.Bits < 32 && !parameter.Attributes.Has("signext", "zeroext")
		})
	switch {
	case versionCount > 1:
		return errors.New("the report has several versions of the function")
	case hasPrivateState:
		return errors.New("the function has static variables")
	case hasNarrowParameter:
		return errors.New("the extension of a narrow argument depends on the operating system")
	case t.buildPlan.Language != repro.IR && hasReplacedTriple(t.buildPlan):
		return errors.New("the types of C depend on the operating system")
	}
	return nil
}

// definesFunction reports whether source may define the function with this symbol. identifier is the
// symbol without the prefix of a mangled name.
func definesFunction(source repro.Source, symbol, identifier string) bool {
	for line := range strings.Lines(source.Content) {
		before, _, hasParameters := strings.Cut(line, "(")
		words := strings.FieldsFunc(before, func(r rune) bool { return strings.ContainsRune(" \t*&@", r) })
		isStatement := strings.HasSuffix(strings.TrimSpace(line), ";")
		if !hasParameters || isStatement || len(words) < 2 || source.Language == repro.IR && words[0] != "define" {
			continue
		}
		if name := words[len(words)-1]; name == symbol || symbol != identifier && strings.HasPrefix(identifier, name) {
			return true
		}
	}
	return false
}

// checkListingABI returns why t's listing may be for another ABI, or be an excerpt, or "". Such a
// listing is wrong on most inputs. agreementCount is the number of inputs on which it is right.
func (s session) checkListingABI(t listingTest, hasLabel bool, agreementCount int) string {
	machine := s.Planner.FindMachineTriple(t.buildPlan)
	hasOneFloatABI := slices.Contains([]string{"x86_64-linux-gnu", "aarch64-linux-gnu"}, machine)
	signature := t.reference.Function.Type
	usesFloatRegisters := slices.ContainsFunc(append(slices.Clone(signature.Fields), signature.Element), func(t *llvmir.Type) bool {
		return t.Kind == llvmir.FloatKind || t.Kind == llvmir.VectorKind
	})
	isMostlyRight := 2*agreementCount >= len(t.reference.Inputs)
	switch {
	case t.isFromTest:
	case !t.isTargetCertain:
		return "the report does not say which machine the listing is for"
	case !hasLabel && !isMostlyRight:
		return "the listing has no label, and may be the end of a function"
	case usesFloatRegisters && !hasOneFloatABI && !isMostlyRight:
		return "the listing may be for another floating-point or vector ABI"
	}
	return ""
}

// confirmListing is confirmMachineProof for a listing. The result must also not depend on the unused argument registers.
func (s session) confirmListing(ctx context.Context, t listingTest, p *machineProof) (string, error) {
	firstValue := p.Actual
	for _, filler := range []uint64{secondFiller, 0} {
		p.subject.program.Filler = filler
		if isRepeated, err := p.rerun(ctx); err != nil || !isRepeated || p.Actual != firstValue {
			return "its result depends on a register that holds no argument, so it may be for another ABI", err
		}
	}
	if reason, err := s.checkSanitizer(ctx, t.machineTest, p); err != nil || reason != "" {
		return reason, err
	}
	if t.isFromTest {
		if isFound, err := s.tryObject(ctx, p, t.runs[0].machineBuild, "the same flags"); err != nil || isFound {
			return "", err
		}
	}
	for _, findControl := range []func(context.Context, *machineTest, *machineProof) (bool, error){s.tryOtherReleases, s.tryOtherFlags} {
		if isFound, err := findControl(ctx, t.machineTest, p); err != nil || isFound {
			return "", err
		}
	}
	return "no compiled code gives the interpreter's result", nil
}
