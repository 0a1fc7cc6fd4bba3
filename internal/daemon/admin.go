package daemon

import (
	"time"

	"github.com/backend-triage/triagebot/internal/digest"
	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/internal/queue"
)

// AdminService executes the operator's commands on a store. The jobs that it enqueues run when a daemon does.
type AdminService struct {
	Options
	queue   *queue.Queue
	outbox  *outbox.Outbox
	mailer  *digest.Mailer
	metrics *metrics
	// smtpMonitor records the requests of all mailboxes and digests, which share one server.
	smtpMonitor      *monitor
	optionalServices *optionalServices
	// started and tasks are set only in a daemon.
	started time.Time
	tasks   []*task
}

// NewAdminService loads the queue from options.Store.
func NewAdminService(options Options) (admin *AdminService, err error) {
	d := &AdminService{
		Options: options, smtpMonitor: newMonitor(true), optionalServices: &optionalServices{monitors: map[string]*monitor{}},
	}
	d.metrics, d.mailer = newMetrics(d), d.newMailer()
	d.queue, err = queue.Open(d.Store, queue.Options{
		FirstRetry: d.FirstRetry, Attempts: d.Attempts, Log: d.Log, Observe: d.metrics.observeJob,
	})
	if err != nil {
		return nil, err
	}
	destinations := map[string]outbox.Destination{}
	for i := range d.Sources {
		source := &d.Sources[i]
		source.monitor = newMonitor(true)
		var sender outbox.Sender = trackerSender{Sender: source.Service, monitor: source.monitor}
		if mailbox, ok := source.Service.(*Mailbox); ok {
			sender, mailbox.smtpMonitor, mailbox.patchworkMonitor = mailbox, d.smtpMonitor, newMonitor(true)
		}
		destinations[source.Name] = outbox.Destination{
			Mode: source.Mode, IsEditable: source.Service.isEditable(), Sender: sender,
			MaxPostsPerHour: source.Project.PostsPerHour, MaxPostsPerThread: source.Project.PostsPerThread,
		}
	}
	d.outbox = outbox.New(outbox.Options{
		Store: d.Store, Queue: d.queue, Destinations: destinations, DeliveryCheckDelay: d.FirstRetry, Log: d.Log,
		OnAttempt: d.metrics.observePost,
	})
	return d, nil
}

// Outbox returns the outbox, which holds the drafts.
func (d *AdminService) Outbox() *outbox.Outbox { return d.outbox }
