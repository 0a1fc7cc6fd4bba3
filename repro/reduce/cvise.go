package reduce

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/repro"
)

// clangDelta is the cvise program that transforms types and templates. cvise's driver needs sockets and shared memory,
// which the sandbox denies, so this package invokes clang_delta directly and tests each result with the failure
// predicate.
const clangDelta = "clang_delta"

const (
	transformationsForC = "remove-unused-function remove-unused-var remove-unused-field remove-unused-enum-member " +
		"replace-simple-typedef " +
		"simple-inliner return-void param-to-local param-to-global aggregate-to-scalar reduce-pointer-level reduce-array-dim " +
		"copy-propagation simplify-struct simplify-if simplify-callexpr replace-callexpr remove-array remove-pointer union-to-struct"
	transformationsForCXX = "remove-namespace remove-base-class remove-ctor-initializer remove-unused-outer-class " +
		"replace-dependent-typedef " +
		"replace-dependent-name replace-one-level-typedef-type replace-derived-class replace-class-with-base-template-spec " +
		"class-template-to-class reduce-class-template-param instantiate-template-param template-arg-to-int template-non-type-arg-to-int " +
		"remove-trivial-base-template simplify-nested-class simplify-dependent-typedef empty-struct-to-int"
)

// runCVise alternates clang_delta with the built-in passes, because each enables further reductions by the other.
func (r *reduction) runCVise(ctx context.Context, s *shrinker, language repro.Language) error {
	if _, installed := r.predicate.Planner.Inventory.Simulators[clangDelta]; !installed {
		r.addNote(repro.ReducerMissing, "cvise")
		return nil
	}
	name, transformations := "source.c", transformationsForC
	if language != repro.C {
		name, transformations = "source.cpp", transformationsForCXX+" "+transformationsForC
	}
	return s.repeatWhileShrinking(func() error {
		for transformation := range strings.FieldsSeq(transformations) {
			if err := r.applyTransformation(ctx, s, name, transformation); err != nil {
				return err
			}
		}
		return s.shrinkC(ctx, listFinePasses())
	})
}

// applyTransformation applies transformation to each of its instances, until clang_delta finds no more.
func (r *reduction) applyTransformation(ctx context.Context, s *shrinker, name, transformation string) error {
	for instance := 1; ; {
		args := []string{"--transformation=" + transformation, "--counter=" + strconv.Itoa(instance), name}
		step := repro.Step{Tool: clangDelta, Args: args}
		job := repro.Job{Files: []repro.File{{Name: name, Content: s.best}}, Steps: []repro.Step{step}}
		outcome, err := r.predicate.Runner.Run(ctx, job)
		if err != nil {
			return fmt.Errorf("running %s: %w", clangDelta, err)
		}
		if !outcome.Last().OK() {
			return nil
		}
		adopted := false
		if text := formatSource(outcome.Last().Stdout); len(text) < len(s.best) {
			adopted, err = s.tryCandidate(ctx, text)
			if err != nil {
				return err
			}
		}
		if !adopted {
			instance++
		}
	}
}
