package daemon

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/backend-triage/triagebot/repro"
)

type metrics struct {
	registry                *prometheus.Registry
	events, verdicts, posts *prometheus.CounterVec
	rejectedWebhooks        prometheus.Counter
	jobDurations            *prometheus.HistogramVec
}

func newMetrics(admin *AdminService) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(statusCollector{
		admin:        admin,
		jobs:         prometheus.NewDesc("triagebot_jobs", "Jobs in the queue.", []string{"kind", "state"}, nil),
		drafts:       prometheus.NewDesc("triagebot_drafts", "Messages that wait for the operator.", []string{"state"}, nil),
		failingTasks: prometheus.NewDesc("triagebot_task_failing", "Whether a periodic task last failed.", []string{"task"}, nil),
	})
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	verdicts := counter("triagebot_verdicts_total", "Triages finished.", "verdict")
	// Each series starts at 0, so that rate() includes its first increment.
	for _, verdict := range repro.ListVerdicts() {
		verdicts.WithLabelValues(string(verdict))
	}
	return &metrics{
		registry:         registry,
		events:           counter("triagebot_events_total", "Events stored.", "source", "via"),
		verdicts:         verdicts,
		posts:            counter("triagebot_posts_total", "Attempts to send a message or to look it up.", "source", "outcome"),
		rejectedWebhooks: counter("triagebot_webhooks_refused_total", "Webhooks with a bad signature or body.").WithLabelValues(),
		jobDurations: promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
			Name: "triagebot_job_seconds", Help: "Duration of job attempts.", Buckets: prometheus.ExponentialBuckets(0.05, 4, 8),
		}, []string{"kind", "outcome"}),
	}
}

func (m *metrics) observeJob(kind, outcome string, duration time.Duration) {
	m.jobDurations.WithLabelValues(kind, outcome).Observe(duration.Seconds())
}

func (m *metrics) observePost(source, outcome string) { m.posts.WithLabelValues(source, outcome).Inc() }

// statusCollector exports the values of "triagebot status" at each scrape.
type statusCollector struct {
	admin                      *AdminService
	jobs, drafts, failingTasks *prometheus.Desc
}

// Describe implements prometheus.Collector.
func (b statusCollector) Describe(to chan<- *prometheus.Desc) {
	to <- b.jobs
	to <- b.drafts
	to <- b.failingTasks
}

// Collect implements prometheus.Collector.
func (b statusCollector) Collect(to chan<- prometheus.Metric) {
	status, err := b.admin.Status()
	if err != nil {
		to <- prometheus.NewInvalidMetric(b.jobs, err)
		return
	}
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		to <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	for _, count := range status.Jobs {
		gauge(b.jobs, count.Count, count.Kind, count.State)
	}
	gauge(b.drafts, status.Drafts, "draft")
	gauge(b.drafts, status.Held, "held")
	for _, task := range status.Tasks {
		gauge(b.failingTasks, min(len(task.Problem), 1), task.Name)
	}
}
