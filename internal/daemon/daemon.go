package daemon

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/link"
	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/internal/digest"
	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/internal/queue"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

// The job kinds, besides outbox.SendJob. Their subject is a case id.
const (
	readJob   = "read"
	triageJob = "triage"
)

const (
	// One source gets at most half of the workers, so a source that hangs blocks no other.
	readWorkers = 8
	// Half of three workers rounds down to one, so each destination sends one message at a time and blocks no other.
	sendWorkers    = 3
	networkTimeout = 10 * time.Minute
	triageTimeout  = 30 * time.Minute
	// sendGracePeriod lets a send finish at shutdown, because an interrupted send has an unknown result.
	sendGracePeriod = 20 * time.Second
	// backgroundPriority is the priority of a triage whose result nobody waits for.
	backgroundPriority = -1
)

// Environment runs triages with the toolchains that were installed when it was created.
type Environment struct {
	Triage     func(context.Context, ingest.Thread, triage.Overrides) (triage.Case, error)
	Catalogue  *target.Catalogue
	Toolchains []string
	SearchOptions
	// Builds maps each tool to its build id. A change triggers a new triage of the open bugs.
	Builds map[string]string
}

// LinkFollower fetches the unread links of thread into its messages. After an error, the triage is retried.
type LinkFollower interface {
	Follow(ctx context.Context, thread *ingest.Thread) error
}

// Options configure a [Daemon]. An [AdminService] needs neither [Options.NewEnvironment] nor clients in its services.
type Options struct {
	Store   *storage.Store
	Sources []Source
	// Name is the name that addresses the bot in commands.
	Name string
	// NewEnvironment is called at startup and then hourly, to discover new and rebuilt toolchains.
	NewEnvironment func(context.Context) (Environment, error)
	// Fleet holds the remote runners. It may be nil.
	Fleet *runner.Fleet
	// Links reads the links in reports. If it is nil, a [link.Follower] with default options does.
	Links LinkFollower
	// Workers is the number of cases that are triaged concurrently.
	Workers int
	// FirstRetry and Attempts configure the queue. FirstRetry is also the delay before a send with an unknown result is looked up.
	FirstRetry time.Duration
	Attempts   int
	Digests    digest.Settings
	Log        *slog.Logger
}

// Daemon is an [AdminService] that also runs the jobs and the periodic tasks.
type Daemon struct {
	*AdminService
	environment atomic.Pointer[Environment]
	links       LinkFollower
}

// New creates a daemon, and records the first start time of each new source.
func New(ctx context.Context, options Options) (*Daemon, error) {
	admin, err := NewAdminService(options)
	if err != nil {
		return nil, err
	}
	d := &Daemon{AdminService: admin, links: options.Links}
	if d.links == nil {
		d.links = link.NewFollower(link.Options{})
	}
	if err := d.reloadEnvironment(ctx); err != nil {
		return nil, err
	}
	d.started, d.tasks = time.Now(), d.createTasks()
	return d, d.Store.Update(func(tx *storage.Tx) error {
		for _, source := range d.Sources {
			progress, err := tx.Source(source.Name)
			if err == nil && progress == nil {
				// Trackers report times in whole seconds.
				err = tx.PutSource(source.Name, &storage.Source{FirstStart: d.started.Truncate(time.Second)})
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (d *Daemon) reloadEnvironment(ctx context.Context) error {
	environment, err := d.NewEnvironment(ctx)
	if err == nil {
		d.environment.Store(&environment)
	}
	return err
}

// Run processes jobs and tasks until ctx ends, and returns once all have stopped. Unfinished jobs stay in the store.
func (d *Daemon) Run(ctx context.Context) {
	var work sync.WaitGroup
	for _, kind := range []queue.Kind{
		{Name: readJob, Workers: readWorkers, Timeout: networkTimeout, Handler: queue.AdaptSubjectHandler(d.runReadJob)},
		{Name: roleJob, Workers: 1, Timeout: networkTimeout, Handler: queue.AdaptSubjectHandler(d.runRoleJob)},
		{Name: triageJob, Workers: d.Workers, Timeout: triageTimeout, Handler: queue.AdaptSubjectHandler(d.runTriageJob)},
		{Name: rootCauseJob, Workers: 1, Timeout: searchTimeout, Handler: queue.AdaptSubjectHandler(d.runRootCauseJob)},
		{Name: buildJob, Workers: 1, Timeout: searchTimeout, Handler: d.runBuildJob},
		{
			Name: outbox.SendJob, Workers: sendWorkers, Timeout: networkTimeout, GracePeriod: sendGracePeriod,
			Handler: queue.AdaptSubjectHandler(d.runSendJob),
		},
	} {
		runJob := kind.Handler
		kind.Handler = func(ctx context.Context, job storage.JobID) error {
			return runJob(d.newJobContext(ctx, job.Subject), job)
		}
		work.Go(func() { d.queue.RunWorkers(ctx, kind) })
	}
	for _, task := range d.tasks {
		work.Go(func() { d.runPeriodically(ctx, task) })
	}
	work.Wait()
}

// newJobContext attributes the cache entries that a job writes to the case caseID, so that they are deleted with it, and
// tracks the job's requests to optional services.
func (d *Daemon) newJobContext(ctx context.Context, caseID string) context.Context {
	return remote.WithRequestTracker(storage.WithCacheOwner(ctx, caseID), d.optionalServices.trackRequest)
}

func (d *AdminService) findSource(name string) *Source {
	if i := slices.IndexFunc(d.Sources, func(s Source) bool { return s.Name == name }); i >= 0 {
		return &d.Sources[i]
	}
	return nil
}

// findTrackers returns the tracker sources that name may belong to, and its case id. There can be several, because the
// products of one Bugzilla share their bug numbers.
func (d *AdminService) findTrackers(name string) (sources []*Source, id string) {
	for i := range d.Sources {
		if t, ok := d.Sources[i].Service.(tracker); ok {
			if own, ok := t.parseCaseID(name); ok {
				sources, id = append(sources, &d.Sources[i]), own
			}
		}
	}
	return sources, id
}

// enqueueRead enqueues a read of the case id on the named source.
func (d *AdminService) enqueueRead(tx *storage.Tx, id, source string) error {
	return d.queue.Add(tx, storage.Job{JobID: storage.JobID{Kind: readJob, Subject: id}, Owner: source})
}
