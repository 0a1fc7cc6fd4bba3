package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/mail"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // A container may have no time zone files.
)

// Digest is a weekly mail.
type Digest struct {
	To []string `toml:"to"`
	// Targets is empty for all.
	Targets  []string `toml:"targets"`
	Day      string   `toml:"day"`
	Time     string   `toml:"time"`
	TimeZone string   `toml:"time_zone"`
}

// Schedule is a weekday and a time of day in a time zone.
type Schedule struct {
	Day          time.Weekday
	Hour, Minute int
	Zone         *time.Location
}

// ParseSchedule parses the digest's day, time and time_zone keys.
func (d *Digest) ParseSchedule() (schedule Schedule, err error) {
	for !strings.EqualFold(schedule.Day.String(), cmp.Or(d.Day, "monday")) {
		schedule.Day++
		if schedule.Day > time.Saturday {
			return schedule, fmt.Errorf(`day %q must be like "monday"`, d.Day)
		}
	}
	timeOfDay, err := time.Parse("15:04", cmp.Or(d.Time, "08:00"))
	if err != nil {
		return schedule, fmt.Errorf(`time %q must be like "08:00" or "17:30"`, d.Time)
	}
	schedule.Hour, schedule.Minute, _ = timeOfDay.Clock()
	schedule.Zone, err = time.LoadLocation(d.TimeZone)
	if err != nil {
		return schedule, fmt.Errorf(`time_zone %q must be like "Europe/Berlin"`, d.TimeZone)
	}
	return schedule, nil
}

// completeDigests removes display names from the recipients, sorts the targets, and returns the first validation error.
func (p *Project) completeDigests() error {
	seen := map[string]bool{}
	for i := range p.Digests {
		d := &p.Digests[i]
		if len(d.To) == 0 {
			return errors.New(`to is missing, such as to = ["team@example.org"]`)
		}
		d.Targets = slices.Compact(slices.Sorted(slices.Values(d.Targets)))
		for j, to := range d.To {
			address, err := mail.ParseAddress(to)
			if err != nil {
				return fmt.Errorf("to: %q is not one mail address", to)
			}
			d.To[j] = address.Address
			key := fmt.Sprint(strings.ToLower(address.Address), d.Targets)
			if seen[key] {
				return fmt.Errorf("%s is given twice for the same targets", address.Address)
			}
			seen[key] = true
		}
		if _, err := d.ParseSchedule(); err != nil {
			return err
		}
	}
	return nil
}
