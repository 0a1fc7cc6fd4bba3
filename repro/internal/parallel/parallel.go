// Package parallel maps a function over a slice concurrently.
package parallel

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Map calls transform on every item at once, and returns the results in order with the first error.
// It sets no limit of its own, because the runner bounds how many jobs run at a time.
func Map[In, Out any](ctx context.Context, items []In, transform func(context.Context, In) (Out, error)) ([]Out, error) {
	results := make([]Out, len(items))
	group, ctx := errgroup.WithContext(ctx)
	for i, item := range items {
		group.Go(func() (err error) {
			results[i], err = transform(ctx, item)
			return err
		})
	}
	return results, group.Wait()
}
