package storage

const (
	backlogJobs table[JobID]             = "backlog"
	sweptBuilds table[map[string]string] = metaBucket

	sweptKey = "swept"
)

// PutBacklog stores a job until the queue has capacity for it.
func (tx *Tx) PutBacklog(id JobID) error { return backlogJobs.put(tx, id.buildKey(), &id) }

// DeleteBacklog removes a job from the backlog.
func (tx *Tx) DeleteBacklog(id JobID) error { return backlogJobs.getBucket(tx).Delete(id.buildKey()) }

// CountBacklog returns the number of jobs in the backlog.
func (tx *Tx) CountBacklog() int { return backlogJobs.getBucket(tx).Stats().KeyN }

// ListBacklog returns at most limit jobs from the backlog.
func (tx *Tx) ListBacklog(limit int) (ids []JobID, err error) {
	cursor := backlogJobs.getBucket(tx).Cursor()
	for key, data := cursor.First(); key != nil && len(ids) < limit; key, data = cursor.Next() {
		id, err := backlogJobs.decode(data)
		if err != nil {
			return nil, err
		}
		ids = append(ids, *id)
	}
	return ids, nil
}

// GetSweptBuilds returns the build of each tool at the last sweep, or nil before the first.
func (tx *Tx) GetSweptBuilds() (map[string]string, error) {
	builds, err := sweptBuilds.get(tx, []byte(sweptKey))
	if builds == nil {
		return nil, err
	}
	return *builds, nil
}

// PutSweptBuilds stores the builds for which a sweep has begun.
func (tx *Tx) PutSweptBuilds(builds map[string]string) error {
	return sweptBuilds.put(tx, []byte(sweptKey), &builds)
}
