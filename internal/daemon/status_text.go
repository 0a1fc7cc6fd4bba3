package daemon

import (
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/backend-triage/triagebot/internal/queue"
)

// FormatTime returns t in UTC, to compare with a server's log, and relative to now.
func FormatTime(t time.Time) string {
	return t.UTC().Format("2 Jan 15:04:05 MST") + " (" + humanize.Time(t) + ")"
}

// DescribeAttempts gives the count and time of the failures of job, and the time of its next attempt.
func DescribeAttempts(job queue.Entry) string {
	var text string
	if job.FailureCount > 0 {
		text = english.Plural(job.FailureCount, "failed attempt", "")
		if !job.FailedAt.IsZero() {
			text += ", the last at " + FormatTime(job.FailedAt)
		}
		text += ". "
	}
	switch {
	case job.Running:
		return text + "Next try: running now."
	case job.DeadLettered:
		return text + "Next try: none, until it is retried."
	case job.NotBefore.After(time.Now()):
		return text + "Next try: " + FormatTime(job.NotBefore) + "."
	}
	return text + "Next try: due now."
}
