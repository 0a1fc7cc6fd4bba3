package main

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/triage"
)

// newNumberedPipeline returns a pipeline that reads threads 0 to threadCount-1, and calls work for each.
func newNumberedPipeline(threadCount int, read *atomic.Int64, work func(ctx context.Context, number int) error) *pipeline {
	return &pipeline{
		workerCount: 4,
		read: func(context.Context, string) threadSequence {
			return func(yield func(ingest.Thread, error) bool) {
				for i := 0; i < threadCount && yield(ingest.Thread{ID: strconv.Itoa(i)}, nil); i++ {
					read.Add(1)
				}
			}
		},
		triage: func(ctx context.Context, thread ingest.Thread) (triage.Case, error) {
			number, err := strconv.Atoi(thread.ID)
			return triage.Case{ID: thread.ID}, errors.Join(err, work(ctx, number))
		},
		render: func(c *triage.Case) ([]byte, error) { return []byte(c.ID), nil },
	}
}

func collectResults(ctx context.Context, p *pipeline) (lines []string, err error) {
	err = p.run(ctx, []string{"in"}, func(r caseResult) error {
		if r.err != nil {
			r.text = []byte(r.err.Error())
		}
		lines = append(lines, string(r.text))
		return nil
	}, func(int, int) {})
	return lines, err
}

func TestErrorsKeepInputOrderAndAbortNoOtherCase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		actual, err := collectResults(t.Context(),
			newNumberedPipeline(4, new(atomic.Int64), func(_ context.Context, number int) error {
				time.Sleep(time.Duration(4-number) * time.Second)
				switch number {
				case 1:
					return errors.New("disk full")
				case 2:
					panic("malformed report")
				}
				return nil
			}))
		expected := []string{"0", "in: case 1: disk full", "in: case 2: internal error: malformed report", "3"}
		if diff := cmp.Diff(expected, actual); err != nil || diff != "" {
			t.Error(err, diff)
		}
		if elapsed := time.Since(start); elapsed != 4*time.Second {
			t.Errorf("took %v of the fake clock, expected the slowest case's 4s", elapsed)
		}
	})
}

func TestSlowCaseLimitsReadAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var read atomic.Int64
		actual, err := collectResults(t.Context(),
			newNumberedPipeline(10*maxPendingCases, &read, func(_ context.Context, number int) error {
				if number == 0 {
					time.Sleep(time.Minute)
					if n := read.Load(); n > maxPendingCases+1 {
						t.Errorf("%d threads were read ahead", n)
					}
				}
				return nil
			}))
		if err != nil || len(actual) != 10*maxPendingCases {
			t.Errorf("%d cases, %v", len(actual), err)
		}
	})
}

func TestInterruptWaitsForWorkersAndReportsNoCaseError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		var running atomic.Int64
		actual, err := collectResults(ctx,
			newNumberedPipeline(10*maxPendingCases, new(atomic.Int64), func(ctx context.Context, number int) error {
				if number == 0 {
					return nil
				}
				running.Add(1)
				defer running.Add(-1)
				<-ctx.Done()
				time.Sleep(time.Second)
				return ctx.Err()
			}))
		if !errors.Is(err, context.Canceled) || !cmp.Equal(actual, []string{"0"}) || running.Load() != 0 {
			t.Errorf("got %q, %v, with %d cases still running", actual, err, running.Load())
		}
	})
}
