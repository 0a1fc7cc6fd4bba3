package storage

import "errors"

// DeleteCaseData deletes all stored text of a case: its thread, result and cache entries, and the text of its past posts.
// Its state and the record that it was answered remain, so that nothing is posted twice.
func (tx *Tx) DeleteCaseData(caseID string) error {
	return errors.Join(tx.deleteCase(caseID), tx.deleteThread(caseID), tx.purgeCaches(caseID), tx.erasePostText(caseID),
		tx.DeleteHardwareOutcomes(caseID, nil))
}

func (tx *Tx) erasePostText(caseID string) error {
	casePosts, err := postTable.list(tx, hashKey(caseID), nil)
	for i := range casePosts {
		post := &casePosts[i]
		for _, message := range []*OutboxMessage{post.Sent, post.Discarded} {
			if message != nil {
				message.Text, message.Mail = "", nil
			}
		}
		err = errors.Join(err, tx.PutPost(post))
	}
	return err
}

// MergeCase moves the mail of the case source to the case targetID, deletes the rest of source, and makes its id an alias.
func (tx *Tx) MergeCase(source *CaseState, targetID string) error {
	return errors.Join(
		tx.moveMails(source.ID, targetID),
		tx.deleteCase(source.ID),
		tx.deleteThread(source.ID),
		tx.DeleteHardwareOutcomes(source.ID, nil),
		tx.deleteOwnedCacheEntries(hashKey(source.ID)),
		caseStates.getBucket(tx).Delete(hashKey(source.ID)),
		tx.deletePost(source.ID, source.Source),
		tx.PutAlias(source.ID, targetID),
	)
}
