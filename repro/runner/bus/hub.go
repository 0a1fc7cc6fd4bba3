package bus

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
)

const (
	defaultHeartbeatTimeout = 15 * time.Second
	// jobTimeout limits the wait for a runner that is up but never responds, as when a job crashes it on each delivery.
	jobTimeout = 25 * time.Minute
)

// Options configures a hub.
type Options struct {
	// Listen is the embedded server's address. If it is empty, URL names an existing cluster.
	Listen string
	// URL is where runners connect.
	URL string
	// Authority holds the CA certificates of an existing cluster, in PEM form. Empty means the system's.
	Authority string
	Keys      KeyDirectory
	Runners   []string
	// HeartbeatTimeout is the time without a heartbeat after which a runner's jobs fail. Zero selects the default.
	HeartbeatTimeout time.Duration
	Log              *slog.Logger
}

// Hub is the bot's side of the connection to its runners.
type Hub struct {
	embedded *server.Server
	conn     *nats.Conn
	clients  map[string]*runnerClient
}

// Open starts the embedded server or connects to the cluster, and subscribes to the runners' subjects.
func Open(ctx context.Context, options Options) (_ *Hub, err error) {
	hub := &Hub{clients: map[string]*runnerClient{}}
	defer func() {
		if err != nil {
			hub.Close()
			err = fmt.Errorf("opening the NATS server for runners: %w", err)
		}
	}()
	if err := hub.connect(options); err != nil {
		return nil, err
	}
	js, err := jetstream.New(hub.conn)
	if err != nil {
		return nil, err
	}
	// No caller waits for the jobs of an earlier process.
	if err := js.DeleteStream(ctx, streamName); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, err
	}
	for _, name := range options.Runners {
		hub.clients[name], err = openRunnerClient(ctx, endpoint{js: js, name: name}, options)
		if err != nil {
			return nil, err
		}
	}
	return hub, nil
}

func (h *Hub) connect(options Options) error {
	seed, err := options.Keys.loadHubSeed()
	if err != nil {
		return err
	}
	credentials := Credentials{Name: serverName, URL: options.URL, Seed: seed, Authority: options.Authority}
	if options.Listen == "" {
		h.conn, err = credentials.connect()
		return err
	}
	authOption, err := credentials.newAuthOption()
	if err != nil {
		return err
	}
	h.embedded, err = startEmbeddedServer(options)
	if err == nil {
		h.conn, err = nats.Connect("", authOption, nats.InProcessServer(h.embedded), nats.MaxReconnects(-1), nats.Timeout(time.Minute))
	}
	return err
}

// Remote returns the named runner, which must be in Options.Runners.
func (h *Hub) Remote(name string) runner.Remote { return h.clients[name] }

// Close disconnects, and stops the embedded server.
func (h *Hub) Close() {
	h.conn.Close()
	for _, l := range h.clients {
		if l != nil {
			l.heartbeatTimer.Stop()
		}
	}
	if h.embedded != nil {
		h.embedded.Shutdown()
		h.embedded.WaitForShutdown()
	}
}

// A % is the hub's client for one runner.
type runnerClient struct {
	endpoint
	*runner.Health
	heartbeatTimeout time.Duration
	heartbeatTimer   *time.Timer

	mu          sync.Mutex
	pendingJobs map[string]pendingJob
}

type pendingJob struct {
	response chan *nats.Msg
	cancel   context.CancelCauseFunc
}

func openRunnerClient(ctx context.Context, runnerEndpoint endpoint, options Options) (*runnerClient, error) {
	l := &runnerClient{
		endpoint: runnerEndpoint, Health: runner.NewHealth(runnerEndpoint.name, options.Log),
		heartbeatTimeout: cmp.Or(options.HeartbeatTimeout, defaultHeartbeatTimeout), pendingJobs: map[string]pendingJob{},
	}
	l.heartbeatTimer = time.AfterFunc(l.heartbeatTimeout, func() {
		l.failPendingJobs(fmt.Errorf("no heartbeat for %v", l.heartbeatTimeout))
	})
	if _, err := options.Keys.ReadRunnerKey(l.name); err != nil {
		l.heartbeatTimer.Stop()
		l.MarkDown(err)
		return l, nil
	}
	if err := l.createResources(ctx); err != nil {
		return l, err
	}
	_, heartbeatErr := l.js.Conn().Subscribe(heartbeatPrefix+l.name, l.handleHeartbeat)
	_, responseErr := l.js.Conn().Subscribe(responsePrefix+l.name, l.handleResponse)
	return l, errors.Join(heartbeatErr, responseErr)
}

// createResources creates the stream, the consumer and the bucket. They use memory storage, so a server restart deletes them.
func (c *runnerClient) createResources(ctx context.Context) error {
	stream, err := c.js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name: streamName, Subjects: []string{jobPrefix + "*"}, Retention: jetstream.WorkQueuePolicy,
		Storage: jetstream.MemoryStorage, Discard: jetstream.DiscardNew, MaxBytes: bucketBytes, MaxAge: jobTimeout,
	})
	if err != nil {
		return err
	}
	consumerConfig := jetstream.ConsumerConfig{Durable: c.name, FilterSubject: jobPrefix + c.name, AckWait: redeliveryTimeout}
	if _, err := stream.CreateOrUpdateConsumer(ctx, consumerConfig); err != nil {
		return err
	}
	_, err = c.js.CreateOrUpdateObjectStore(ctx, jetstream.ObjectStoreConfig{
		Bucket: bucketName(c.name), Storage: jetstream.MemoryStorage, MaxBytes: bucketBytes, TTL: jobTimeout,
	})
	return err
}

func (c *runnerClient) handleHeartbeat(message *nats.Msg) {
	if message.Subject != heartbeatPrefix+c.name {
		return // Another runner set this subject as the delivery subject of its bucket's consumer.
	}
	heartbeat, err := decode[wireHeartbeat](message.Data)
	switch {
	case err != nil:
		c.failPendingJobs(fmt.Errorf("cannot decode the heartbeat; the runner may be an incompatible version: %w", err))
	case heartbeat.Leaving:
		c.failPendingJobs(errors.New("the runner was stopped"))
	case heartbeat.Stranded:
		// The cluster has restarted, which also deleted the pending jobs.
		c.failPendingJobs(errors.Join(errors.New("the server lost its queue"), c.createResources(context.Background())))
	default:
		c.heartbeatTimer.Reset(c.heartbeatTimeout)
		c.MarkUp(heartbeat.Offer.toCapabilities())
	}
}

// failPendingJobs marks the runner as down, and fails its pending jobs with cause.
func (c *runnerClient) failPendingJobs(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.MarkDown(cause)
	for _, w := range c.pendingJobs {
		w.cancel(cause)
	}
}

// handleResponse also acknowledges a late or duplicate response, so that the runner stops resending it.
func (c *runnerClient) handleResponse(message *nats.Msg) {
	if message.Subject != responsePrefix+c.name {
		return
	}
	id := message.Header.Get(idHeader)
	c.mu.Lock()
	if w, isPending := c.pendingJobs[id]; isPending {
		delete(c.pendingJobs, id)
		w.response <- message
	}
	c.mu.Unlock()
	_ = message.Respond(nil) // The runner resends an unacknowledged response.
}

// Run implements [runner.Remote].
func (c *runnerClient) Run(ctx context.Context, job repro.Job, required runner.Builds) (repro.Outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	ctx, cancelWithCause := context.WithCancelCause(ctx)
	defer cancelWithCause(nil)
	id, responses := rand.Text(), make(chan *nats.Msg, 1)
	c.mu.Lock()
	c.pendingJobs[id] = pendingJob{response: responses, cancel: cancelWithCause}
	if state := c.State(); !state.Up {
		cancelWithCause(errors.New(state.Problem))
	}
	c.mu.Unlock()
	var stale staleResources
	defer func() { go c.deleteResources(id, stale) }()

	message, err := encodeMessage(ctx, c.endpoint, jobPrefix, id, wireRequest{Job: newWireJob(job), Wanted: required})
	if err != nil {
		return repro.Outcome{}, cmp.Or(context.Cause(ctx), err)
	}
	stale.objects = message.Header.Values(objectHeader)
	queued, err := c.js.PublishMsg(ctx, message)
	if err != nil {
		return repro.Outcome{}, cmp.Or(context.Cause(ctx), err)
	}
	select {
	case <-ctx.Done():
		stale.sequence = queued.Sequence
		return repro.Outcome{}, context.Cause(ctx)
	case message = <-responses:
	}
	stale.objects = append(stale.objects, message.Header.Values(objectHeader)...)
	transferCtx, cancelTransfer := context.WithTimeout(ctx, transferTimeout)
	defer cancelTransfer()
	response, err := decodeMessage[wireResponse](transferCtx, c.endpoint, message.Header, message.Data)
	if err == nil && response.Fault != "" {
		err = errors.New(response.Fault)
	}
	return response.Outcome.toOutcome(), err
}

// staleResources identifies what a finished job still has on the server.
type staleResources struct {
	// sequence is the stream sequence of a job without a response, or 0.
	sequence uint64
	objects  []string
}

// deleteResources deletes a finished job's message and objects. Anything that it fails to delete expires.
func (c *runnerClient) deleteResources(id string, stale staleResources) {
	c.mu.Lock()
	delete(c.pendingJobs, id)
	c.mu.Unlock()
	ctx := context.Background()
	if stale.sequence != 0 {
		if stream, err := c.js.Stream(ctx, streamName); err == nil {
			_ = stream.DeleteMsg(ctx, stale.sequence)
		}
	}
	for _, key := range stale.objects {
		if bucket, err := c.js.ObjectStore(ctx, bucketName(c.name)); err == nil {
			_ = bucket.Delete(ctx, key)
		}
	}
}
