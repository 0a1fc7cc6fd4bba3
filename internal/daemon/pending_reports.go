package daemon

import "github.com/backend-triage/triagebot/storage"

// PendingCounts counts the reports whose triage has not finished.
type PendingCounts struct {
	// Waiting counts those that are in the backlog, queued or running.
	Waiting int `json:"waiting"`
	// Failed counts those whose last attempt failed, whether or not it will be retried.
	Failed int `json:"failed"`
}

// CountPendingReports counts the reports that have yet to be read or triaged.
func (d *AdminService) CountPendingReports() (counts PendingCounts, err error) {
	hasFailed := map[string]bool{}
	for _, entry := range d.queue.Entries() {
		if entry.Kind == readJob || entry.Kind == triageJob {
			hasFailed[entry.Subject] = hasFailed[entry.Subject] || entry.FailureCount > 0 || entry.DeadLettered
		}
	}
	for _, isFailed := range hasFailed {
		if isFailed {
			counts.Failed++
		}
	}
	backlogCount, err := storage.Read(d.Store, func(tx *storage.Tx) (int, error) { return tx.CountBacklog(), nil })
	counts.Waiting = len(hasFailed) - counts.Failed + backlogCount
	return counts, err
}
