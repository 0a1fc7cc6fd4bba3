package reduce

import (
	"cmp"
	"context"
	"crypto/sha256"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// An edit replaces a range of bytes.
type edit struct {
	from, to    int
	replacement string
}

// A pass returns the candidate edits of one kind for text.
type pass func(text string) []edit

// applyEdits applies the edits, skipping any that overlaps an earlier one.
func applyEdits(text string, edits []edit) string {
	edits = slices.Clone(edits)
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Or(a.from-b.from, b.to-a.to) })
	var out strings.Builder
	offset := 0
	for _, e := range edits {
		if e.from >= offset {
			out.WriteString(text[offset:e.from])
			out.WriteString(e.replacement)
			offset = e.to
		}
	}
	return out.String() + text[offset:]
}

// A shrinker holds the smallest text known to pass test.
type shrinker struct {
	best string
	test func(ctx context.Context, text string) (bool, error)
	// rejected holds the hashes of the texts that failed the test. Different passes often produce the same text.
	rejected sync.Map
}

// tryCandidates sets s.best to the first of texts that passes, and returns its index or -1. Later texts are tested
// speculatively in parallel, so the result does not depend on the number of cores.
func (s *shrinker) tryCandidates(ctx context.Context, texts ...string) (int, error) {
	passed := make([]bool, len(texts))
	speculativeCtx, stop := context.WithCancel(ctx)
	defer stop()
	var group errgroup.Group
	for i, text := range texts {
		key := sha256.Sum256([]byte(text))
		if _, known := s.rejected.Load(key); known || text == s.best {
			continue
		}
		group.Go(func() (err error) {
			passed[i], err = s.test(speculativeCtx, text)
			if err == nil && !passed[i] {
				s.rejected.Store(key, true)
			} else if i == 0 {
				stop()
			}
			return err
		})
	}
	err := group.Wait()
	i := slices.Index(passed, true)
	if i < 0 {
		return i, cmp.Or(err, ctx.Err())
	}
	s.best = texts[i]
	return i, ctx.Err()
}

// tryCandidate sets s.best to text if it passes.
func (s *shrinker) tryCandidate(ctx context.Context, text string) (bool, error) {
	i, err := s.tryCandidates(ctx, text)
	return i == 0, err
}

// applyPass tries all of a pass's edits at once, then halves the chunk size down to single edits.
func (s *shrinker) applyPass(ctx context.Context, p pass) error {
	for size := len(p(s.best)); size > 0; size /= 2 {
		if err := s.tryChunks(ctx, p, size); err != nil {
			return err
		}
	}
	return nil
}

// tryChunks tries a pass's edits in chunks of size. It goes backwards, so that uses are removed before their definitions.
func (s *shrinker) tryChunks(ctx context.Context, p pass, size int) error {
	edits := p(s.best)
	for end := len(edits); end > 0; {
		var texts []string
		for to := end; to > 0 && len(texts) < runtime.GOMAXPROCS(0); to -= size {
			texts = append(texts, applyEdits(s.best, edits[max(0, to-size):to]))
		}
		i, err := s.tryCandidates(ctx, texts...)
		if err != nil {
			return err
		}
		if i < 0 {
			end -= len(texts) * size
		} else {
			edits = p(s.best)
			end = min(end-(i+1)*size, len(edits))
		}
	}
	return nil
}

// removeLines returns an edit that removes each line of text.
func removeLines(text string) []edit {
	var edits []edit
	offset := 0
	for line := range strings.Lines(text) {
		edits = append(edits, edit{from: offset, to: offset + len(line)})
		offset += len(line)
	}
	return edits
}

// MinimizeSubset returns a 1-minimal subset of items that passes test. The full list must pass.
func MinimizeSubset(ctx context.Context, items []string, test func(context.Context, []string) (bool, error)) ([]string, error) {
	if len(items) == 0 {
		return nil, nil
	}
	split := func(text string) []string { return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' }) }
	s := shrinker{best: strings.Join(items, "\n") + "\n", test: func(ctx context.Context, text string) (bool, error) {
		return test(ctx, split(text))
	}}
	err := s.repeatWhileShrinking(func() error { return s.applyPass(ctx, removeLines) })
	return split(s.best), err
}

// repeatWhileShrinking runs round until the text stops shrinking.
func (s *shrinker) repeatWhileShrinking(round func() error) error {
	for {
		before := len(s.best)
		if err := round(); err != nil || len(s.best) >= before {
			return err
		}
	}
}
