package main

import (
	"context"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/triage"
	"github.com/backend-triage/triagebot/triage/similarity"
)

const (
	// maxPendingCases bounds the cases that are read but not yet delivered, and so the memory in use.
	maxPendingCases  = 64
	progressInterval = 150 * time.Millisecond
)

type (
	threadSequence = iter.Seq2[ingest.Thread, error]
	readFunc       = func(ctx context.Context, name string) threadSequence
)

// pipeline triages and renders cases concurrently, and delivers them in input order.
type pipeline struct {
	read        readFunc
	triage      func(context.Context, ingest.Thread) (triage.Case, error)
	render      func(*triage.Case) ([]byte, error)
	workerCount int
	// extractTerms returns a case's ReportTerms. It is nil if they are not needed.
	extractTerms func(*triage.Case, ingest.Thread) similarity.Terms

	// finishedCount includes cases that are not yet delivered. total is zero until every input has been read.
	finishedCount, totalCount atomic.Int64
}

// caseResult is a rendered case or a one-line error.
type caseResult struct {
	input   string
	triaged triage.Case
	text    []byte
	err     error
}

type triageTask struct {
	input  string
	thread ingest.Thread
	done   chan<- caseResult
}

// run calls deliver and progress on the caller's goroutine. It stops at deliver's first error or when ctx is cancelled,
// and returns after all workers have exited.
func (p *pipeline) run(ctx context.Context, inputs []string, deliver func(caseResult) error, progress func(done, total int)) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	tasks, queue := make(chan triageTask, maxPendingCases), make(chan chan caseResult, maxPendingCases)
	// The reader is not awaited, because a context cannot interrupt a read of standard input.
	go p.readInputs(ctx, inputs, tasks, queue)
	for range p.workerCount {
		workers.Go(func() { p.runWorker(ctx, tasks) })
	}

	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	// Exactly one of pending and next is nil: the loop waits either for the next case or for its result.
	var pending chan caseResult
	next := queue
	for ctx.Err() == nil {
		select {
		case pending = <-next:
			if pending == nil {
				return ctx.Err()
			}
			next = nil
		case r := <-pending:
			if ctx.Err() != nil {
				break
			}
			if err := deliver(r); err != nil {
				return err
			}
			pending, next = nil, queue
		case <-ticker.C:
			progress(int(p.finishedCount.Load()), int(p.totalCount.Load()))
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// readInputs sends one result channel per case to queue in input order, and sends the case to tasks.
func (p *pipeline) readInputs(ctx context.Context, inputs []string, tasks chan<- triageTask, queue chan<- chan caseResult) {
	defer close(queue)
	var total int64
	for _, name := range inputs {
		for thread, err := range p.read(ctx, name) {
			done := make(chan caseResult, 1)
			if !sendOrCancel(ctx, queue, done) {
				return
			}
			if err != nil {
				done <- caseResult{err: err}
				continue
			}
			if !sendOrCancel(ctx, tasks, triageTask{input: name, thread: thread, done: done}) {
				return
			}
			total++
		}
	}
	p.totalCount.Store(total)
}

func sendOrCancel[T any](ctx context.Context, to chan<- T, value T) bool {
	select {
	case to <- value:
		return true
	case <-ctx.Done():
		return false
	}
}

func (p *pipeline) runWorker(ctx context.Context, tasks <-chan triageTask) {
	for ctx.Err() == nil {
		select {
		case t := <-tasks:
			t.done <- p.processTask(ctx, t)
			p.finishedCount.Add(1)
		case <-ctx.Done():
		}
	}
}

func (p *pipeline) processTask(ctx context.Context, t triageTask) (r caseResult) {
	defer func() {
		// A panic in one case must not abort the other cases.
		if panicValue := recover(); panicValue != nil {
			r.err = fmt.Errorf("internal error: %v", panicValue)
		}
		if r.err != nil {
			r.err = fmt.Errorf("%s: case %s: %w", t.input, t.thread.ID, r.err)
		}
	}()
	r.input = t.input
	r.triaged, r.err = p.triage(ctx, t.thread)
	if r.err == nil && p.extractTerms != nil {
		r.triaged.ReportTerms = p.extractTerms(&r.triaged, t.thread)
	}
	if r.err == nil {
		r.text, r.err = p.render(&r.triaged)
	}
	return r
}
