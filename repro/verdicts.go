package repro

// ListVerdicts returns every verdict, in the order in which menus and tables show them.
func ListVerdicts() []Verdict {
	return []Verdict{Reproduced, Confirmed, Fixed, NotReproduced, Invalid, NeedsInfo, Inconclusive, DifferentFailure, NoRunner}
}

// IsUndecided reports whether v says nothing about the report itself.
func (v Verdict) IsUndecided() bool {
	return v == Inconclusive || v == NoRunner || v == DifferentFailure
}
