package storage

import "context"

const (
	budget table[requestCount] = "budget"

	budgetKey = "model"
)

type requestCount struct {
	Day   string `json:"day"`
	Count int    `json:"calls"`
}

// Reply returns a language model's cached reply. Together with SaveReply, it implements model.Cache.
func (s *Store) Reply(key string) (reply string, found bool, err error) {
	err = s.View(func(tx *Tx) error {
		stored := replyCache.getPayload(tx, hashKey(key))
		reply, found = string(stored), stored != nil
		return nil
	})
	return reply, found, err
}

// SaveReply caches a language model's reply for the case that [WithCacheOwner] put in ctx.
func (s *Store) SaveReply(ctx context.Context, key, reply string) error {
	return replyCache.saveEntry(ctx, s, key, []byte(reply), nil)
}

// CountRequest counts one request on day, unless the count has reached limit. It implements model.RequestCounter.
func (s *Store) CountRequest(day string, limit int) (allowed bool, err error) {
	err = s.Update(func(tx *Tx) error {
		usage, err := budget.get(tx, []byte(budgetKey))
		if err != nil {
			return err
		}
		if usage == nil || usage.Day != day {
			usage = &requestCount{Day: day}
		}
		allowed = usage.Count < limit
		if !allowed {
			return nil
		}
		usage.Count++
		return budget.put(tx, []byte(budgetKey), usage)
	})
	return allowed && err == nil, err
}
