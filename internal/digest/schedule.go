package digest

import (
	"slices"
	"time"

	"github.com/backend-triage/triagebot/storage"
)

const (
	// sameWeekTolerance is the distance below which two due times belong to one week, as after a change of the schedule.
	sameWeekTolerance = week / 2
	// maxStoredWeeks is the length of the history, which covers a clock that is set back by a year.
	maxStoredWeeks = 60
)

// Schedule is a time of the week on a wall clock.
type Schedule struct {
	Day          time.Weekday
	Hour, Minute int
	Zone         *time.Location
}

// findLastDueTime returns the last scheduled time that is not after now. It counts in
// calendar days, since the week in which the clocks change is not 168 hours long.
func (s Schedule) findLastDueTime(now time.Time) time.Time {
	year, month, today := now.In(s.Zone).Date()
	for date := today - int(now.In(s.Zone).Weekday()-s.Day); ; date -= 7 {
		if due := time.Date(year, month, date, s.Hour, s.Minute, 0, 0, s.Zone); !due.After(now) {
			return due
		}
	}
}

func newWeekMatcher(due time.Time) func(storage.Week) bool {
	return func(w storage.Week) bool { return w.Due.Sub(due).Abs() < sameWeekTolerance }
}

// findWeek returns the record for the week of due, or a new record if feed has none.
func findWeek(feed *storage.Feed, due time.Time) storage.Week {
	if i := slices.IndexFunc(feed.Weeks, newWeekMatcher(due)); i >= 0 {
		return feed.Weeks[i]
	}
	return storage.Week{Due: due}
}

func storeWeek(feed *storage.Feed, w storage.Week) {
	feed.Weeks = slices.DeleteFunc(feed.Weeks, newWeekMatcher(w.Due))
	for i := range feed.Weeks {
		feed.Weeks[i].Mail, feed.Weeks[i].Cases = nil, nil
	}
	feed.Weeks = append(feed.Weeks[max(len(feed.Weeks)-maxStoredWeeks, 0):], w)
}

// findLastReportedTime returns the time up to which changes were reported. The content of a mail with an unknown outcome is
// repeated.
func findLastReportedTime(feed *storage.Feed, now time.Time) time.Time {
	since := now.Add(-week)
	if feed.Started.Before(since) {
		since = feed.Started
	}
	for _, w := range feed.Weeks {
		if (w.State == storage.DeliverySent || w.State == storage.DeliveryEmpty) && w.Written.After(since) && !w.Written.After(now) {
			since = w.Written
		}
	}
	return since
}
