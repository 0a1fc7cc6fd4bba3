package storage

import "github.com/backend-triage/triagebot/triage"

// Overrides is the stored form of triage.Overrides. A nil Targets differs from an empty one, so it is never omitted.
type Overrides struct {
	Targets    []string `json:"Targets"`
	Flags      []string `json:"Flags"`
	Toolchains []string `json:"Toolchains"`
	Approved   []string `json:"Approved"`
}

// ToTriage converts the record. The result shares its slices.
func (o Overrides) ToTriage() triage.Overrides {
	return triage.Overrides{Targets: o.Targets, Flags: o.Flags, Toolchains: o.Toolchains, Approved: o.Approved}
}
