package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
)

// jobsPerSlot is the number of jobs that a runner prefetches per slot. The queue is FIFO, so the host can schedule
// fairly between cases only among the fetched jobs.
const jobsPerSlot = 8

// Worker executes a runner's jobs. Its Runner receives more concurrent jobs than it has slots.
type Worker struct {
	Runner       runner.Runner
	Capabilities runner.Capabilities
}

// Serve runs jobs until ctx is done. It reconnects indefinitely, but returns an error if the server rejects
// credentials. current is called before each job and heartbeat, so that the tools may change.
func Serve(ctx context.Context, credentials Credentials, current func() Worker, log *slog.Logger) error {
	workCtx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var lastError atomic.Pointer[string]
	logError := func(_ *nats.Conn, err error) {
		if err == nil {
			return
		}
		if last := lastError.Swap(new(err.Error())); last == nil || *last != err.Error() {
			log.Warn("connection to the bot failed", "error", err)
		}
	}
	logConnected := func(*nats.Conn) { lastError.Store(nil); log.Info("connected", "url", credentials.URL) }
	conn, err := credentials.connect(nats.RetryOnFailedConnect(true), nats.CustomInboxPrefix(inboxPrefix(credentials.Name)),
		// Stale heartbeats must not be buffered while the server is unreachable.
		nats.ReconnectBufSize(-1),
		nats.ConnectHandler(logConnected), nats.ReconnectHandler(logConnected),
		nats.DisconnectErrHandler(logError), nats.ReconnectErrHandler(logError),
		nats.ErrorHandler(func(conn *nats.Conn, _ *nats.Subscription, err error) { logError(conn, err) }),
		nats.ClosedHandler(func(conn *nats.Conn) {
			stop(fmt.Errorf("the server rejected this runner's credentials; enroll it again and restart the bot: %w", conn.LastError()))
		}))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	s := &session{endpoint: endpoint{js: js, name: credentials.Name}, current: current, log: log}
	slots := current().Capabilities.Slots
	s.capacity = semaphore.NewWeighted(int64(slots * jobsPerSlot))
	for range slots {
		s.workers.Go(func() { s.fetchJobs(workCtx) })
	}
	for ; workCtx.Err() == nil; sleepOneInterval(workCtx) {
		s.sendHeartbeat(wireHeartbeat{Offer: newWireCapabilities(current().Capabilities), Stranded: s.isQueueMissing.Swap(false)})
	}
	s.workers.Wait()
	if ctx.Err() == nil {
		return context.Cause(workCtx)
	}
	s.sendHeartbeat(wireHeartbeat{Leaving: true})
	_ = conn.FlushTimeout(heartbeatInterval) // If this fails, the hub's heartbeat timeout expires.
	return nil
}

type session struct {
	endpoint
	current        func() Worker
	log            *slog.Logger
	isQueueMissing atomic.Bool
	workers        sync.WaitGroup
	// capacity limits the number of fetched jobs.
	capacity *semaphore.Weighted
	// running holds the IDs of running jobs, which the server redelivers after a network partition.
	running sync.Map
}

func sleepOneInterval(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(heartbeatInterval):
	}
}

func (s *session) sendHeartbeat(p wireHeartbeat) {
	if data, err := encode(p); err == nil {
		_ = s.js.Conn().Publish(heartbeatPrefix+s.name, data) // The next heartbeat serves as the retry.
	}
}

// fetchJobs fetches one job at a time, and only when there is capacity, because a buffered job would be redelivered.
func (s *session) fetchJobs(ctx context.Context) {
	var consumer jetstream.Consumer
	for s.capacity.Acquire(ctx, 1) == nil {
		var (
			message jetstream.Msg
			err     error
		)
		pollCtx, cancel := context.WithTimeout(ctx, redeliveryTimeout)
		if consumer == nil {
			consumer, err = s.js.Consumer(pollCtx, streamName, s.name)
		}
		if err == nil {
			message, err = consumer.Next(jetstream.FetchContext(pollCtx))
		}
		cancel()
		if err == nil {
			s.workers.Go(func() {
				defer s.capacity.Release(1)
				s.handleJob(ctx, message)
			})
			continue
		}
		s.capacity.Release(1)
		consumer = nil
		if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrConsumerNotFound) {
			s.isQueueMissing.Store(true)
		}
		if !errors.Is(err, nats.ErrTimeout) && !errors.Is(err, context.DeadlineExceeded) {
			sleepOneInterval(ctx)
		}
	}
}

// handleJob runs a job and sends the response. The server redelivers a job that is not acknowledged.
func (s *session) handleJob(ctx context.Context, message jetstream.Msg) {
	id := message.Headers().Get(idHeader)
	if _, isRunning := s.running.LoadOrStore(id, true); isRunning {
		return
	}
	defer s.running.Delete(id)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		for sleepOneInterval(ctx); ctx.Err() == nil; sleepOneInterval(ctx) {
			_ = message.InProgress()
		}
	}()
	result := s.runJob(ctx, message)
	if err := s.sendResponse(ctx, id, result); err != nil {
		s.log.Warn("sending a job's response failed", "error", err)
		return
	}
	_ = message.Ack()
}

func (s *session) runJob(ctx context.Context, message jetstream.Msg) (result wireResponse) {
	transferCtx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	request, err := decodeMessage[wireRequest](transferCtx, s.endpoint, message.Headers(), message.Data())
	worker := s.current()
	switch {
	case err != nil:
	case !worker.Capabilities.Builds.ContainsAll(request.Wanted):
		err = errors.New("the runner's tool builds differ from those that the job requires")
	default:
		var outcome repro.Outcome
		outcome, err = worker.Runner.Run(ctx, request.Job.toJob())
		result.Outcome = newWireOutcome(outcome)
	}
	if err != nil {
		result.Fault = err.Error()
	}
	return result
}

func (s *session) sendResponse(ctx context.Context, id string, result wireResponse) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	var message *nats.Msg
	for ; ctx.Err() == nil; sleepOneInterval(ctx) {
		if message == nil {
			encoded, err := encodeMessage(ctx, s.endpoint, responsePrefix, id, result)
			if err != nil {
				// Send an error instead, so that the hub does not wait for a response that does not fit in the bucket.
				result = wireResponse{Fault: "storing the outcome: " + err.Error()}
				continue
			}
			message = encoded
		}
		ackCtx, cancelAck := context.WithTimeout(ctx, redeliveryTimeout)
		_, err := s.js.Conn().RequestMsgWithContext(ackCtx, message)
		cancelAck()
		if err == nil {
			return nil
		}
	}
	return ctx.Err()
}
