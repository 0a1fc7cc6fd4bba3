package daemon

import (
	"cmp"
	"context"
	"time"

	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/storage"
)

const (
	storeTask  = "store"
	digestTask = "digest"
	// deliveryRetention is longer than the week during which GitHub can redeliver an event.
	deliveryRetention = 8 * 24 * time.Hour
	// cacheRetention limits how long runs stay cached. The runs of a replaced nightly build are never requested again.
	cacheRetention = 30 * 24 * time.Hour
	// checkIntervalFactor is the interval between two checks of a service that is not polled, as a multiple of
	// Options.FirstRetry: five minutes by default.
	checkIntervalFactor = 10
)

// task is periodic work. It keeps its state between runs in the store.
type task struct {
	name string
	// delay is the time before the first run, and interval is the time between runs.
	delay, interval time.Duration
	run             func(context.Context, *task) error
	// isDependentJob, if set, selects the jobs that fail while the task fails. They are retried when it recovers.
	isDependentJob func(storage.Job) bool

	// monitor is shared with the jobs that use the same service. createTasks sets it for the other tasks.
	monitor *monitor
}

func (d *Daemon) createTasks() []*task {
	table := []*task{
		{name: storeTask, interval: time.Minute, run: func(context.Context, *task) error {
			return d.Store.Update(func(*storage.Tx) error { return nil })
		}},
		{name: "forget-deliveries", delay: time.Minute, interval: 24 * time.Hour, run: func(context.Context, *task) error {
			return d.Store.Update(func(tx *storage.Tx) error { return tx.ExpireDeliveries(time.Now().Add(-deliveryRetention)) })
		}},
		{name: "expire-caches", delay: time.Minute, interval: 24 * time.Hour, run: func(context.Context, *task) error {
			return d.Store.ExpireCaches(time.Now().Add(-cacheRetention))
		}},
		{name: "toolchains", delay: time.Hour, interval: time.Hour, run: func(ctx context.Context, _ *task) error {
			return d.reloadEnvironment(ctx)
		}},
	}
	if len(d.Runners()) > 0 {
		table = append(table, d.newResumeTask())
	}
	if len(d.environment.Load().Histories.Checkouts) > 0 {
		table = append(table, d.newFetchTask())
	}
	table = append(table, d.newBacklogTasks()...)
	if len(d.Digests.Subscriptions) > 0 {
		// Checking the wall clock each minute tolerates a suspended machine and a clock adjustment.
		sendDigests := func(ctx context.Context, _ *task) error { return d.mailer.SendDue(ctx, time.Now()) }
		table = append(table, &task{name: digestTask, delay: time.Minute, interval: time.Minute, run: sendDigests})
	}
	for i := range d.Sources {
		source := &d.Sources[i]
		watcher := &task{name: source.Name, interval: source.PollInterval, monitor: source.monitor}
		switch service := source.Service.(type) {
		case tracker:
			watcher.run = trackRequest(func(ctx context.Context) error { return d.pollTracker(ctx, source.Name, service) })
			watcher.isDependentJob = func(job storage.Job) bool {
				_, isOwnCase := service.parseCaseID(job.Subject)
				return isOwnCase && (job.Kind == readJob || job.Kind == roleJob || job.Kind == outbox.SendJob)
			}
		case *Mailbox:
			watcher.run = func(ctx context.Context, t *task) error { return d.watchMailbox(ctx, source.Name, service, t) }
			if service.Patchwork != nil {
				table = append(table, d.newCheckTask("patchwork for "+source.Name, service.patchworkMonitor,
					service.Patchwork.CheckAccess, map[string]bool{source.Name: true}))
			}
		}
		table = append(table, watcher)
	}
	table = append(table, d.createSMTPTasks()...)
	for _, t := range table {
		t.monitor = cmp.Or(t.monitor, newMonitor(false))
	}
	return table
}

// createSMTPTasks returns the task that checks the mail server, if one is configured. No poll would detect its failure.
func (d *Daemon) createSMTPTasks() []*task {
	sender, mailboxes := d.Digests.Sender, map[string]bool{}
	for _, source := range d.Sources {
		if box, ok := source.Service.(*Mailbox); ok && box.Sender != nil {
			sender, mailboxes[source.Name] = box.Sender, true
		}
	}
	if sender == nil {
		return nil
	}
	return []*task{d.newCheckTask("smtp", d.smtpMonitor, sender.Check, mailboxes)}
}

// newCheckTask returns a task that calls check on a service that the send jobs of the sources in sourceNames need.
func (d *Daemon) newCheckTask(name string, monitor *monitor, check func(context.Context) error, sourceNames map[string]bool) *task {
	return &task{
		name: name, interval: checkIntervalFactor * d.FirstRetry, run: trackRequest(check), monitor: monitor,
		isDependentJob: func(job storage.Job) bool { return job.Kind == outbox.SendJob && sourceNames[job.Owner] },
	}
}

// trackRequest records the start time of each request, so that the status shows a hanging service before the timeout.
func trackRequest(request func(context.Context) error) func(context.Context, *task) error {
	return func(ctx context.Context, t *task) error {
		return t.monitor.runRequest(slowResponseThreshold, func() error { return request(ctx) })
	}
}

// runPeriodically runs t until ctx ends. After a failure it backs off, at most to t.interval, so that a recovery is seen.
func (d *Daemon) runPeriodically(ctx context.Context, t *task) {
	// The first success after a restart counts as a recovery: an outage may have ended while the daemon was stopped.
	hasSucceeded, failureCount := false, 0
	for minDelay, delay := t.delay, t.delay; t.waitForNextRun(ctx, minDelay, delay); {
		start := time.Now()
		err := t.run(ctx, t)
		if ctx.Err() != nil {
			return
		}
		if err == nil && t.isDependentJob != nil && (failureCount > 0 || !hasSucceeded) {
			_, err = d.queue.Retry(t.isDependentJob)
		}
		d.recordTaskResult(t, start, err)
		if err == nil {
			minDelay, delay, failureCount, hasSucceeded = d.FirstRetry, t.interval, 0, true
			continue
		}
		failureCount++
		_, retryAfter := remote.Classify(err)
		minDelay = max(retryAfter, d.FirstRetry)
		delay = max(minDelay, min(d.queue.ComputeBackoff(failureCount), t.interval))
	}
}

// waitForNextRun waits for delay, or only for minDelay if t.monitor requests a recheck. It returns false if ctx ends first.
func (t *task) waitForNextRun(ctx context.Context, minDelay, delay time.Duration) bool {
	start, timer := time.Now(), time.NewTimer(delay)
	defer timer.Stop()
	for {
		select {
		case <-t.monitor.recheck:
			timer.Reset(min(minDelay, delay) - time.Since(start))
		case <-timer.C:
			return true
		case <-ctx.Done():
			return false
		}
	}
}

func (d *Daemon) recordTaskResult(t *task, start time.Time, err error) {
	t.monitor.recordTaskResult(start, err)
	if err != nil {
		d.Log.Warn("task failed and will be retried", "task", t.name, "error", err)
	}
}

func (t *task) copyState() TaskState { return t.monitor.computeState(t.name) }
