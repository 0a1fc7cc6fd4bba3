package hint

// indicatorWeights holds the weights of one indicator for a symptom. The title weight counts once for the title or the tracker's
// keywords, and the body weight for each distinct phrase in the first message.
type indicatorWeights struct {
	indicator   Indicator
	title, body float64
}

type symptom struct {
	indicator Indicator
	weights   []indicatorWeights
}

// listSymptoms returns the symptoms in tie-breaking order.
func listSymptoms() []symptom {
	return []symptom{
		// An interrupted compiler prints a stack dump too, so a hang in the title outweighs one.
		{Hang, []indicatorWeights{{Hang, 14, 1}}},
		{Crash, []indicatorWeights{{CrashLog, 5, 3}, {Failure, 5, 2}, {BackendCrash, 2, 1}, {SelectionFailure, 5, 3}, {Crash, 4, 0.8}}},
		{WrongCode, []indicatorWeights{{WrongCode, 9, 2}, {Misbehaviour, 2.5, 0.7}}},
		{RejectsValid, []indicatorWeights{{RejectsValid, 5, 1}}},
		{MissedOptimization, []indicatorWeights{
			{MissedOptimization, 6, 1.2}, {Inefficiency, 1.5, 0.4}, {Diagnostic, -3, -1.2}, {Misbehaviour, -1, -0.3},
		}},
	}
}

// DetectSymptom returns Hang, Crash, WrongCode, RejectsValid or MissedOptimization, or "" if no score reaches the threshold.
func (s *ScanResult) DetectSymptom() Indicator {
	const replyWeight = 0.3
	best, bestScore := Indicator(""), 0.75 // The threshold exceeds the weight of one weak indicator.
	for _, symptom := range listSymptoms() {
		score := 0.0
		for _, weights := range symptom.weights {
			if s.Title.Has(weights.indicator) {
				score += weights.title
			}
			score += weights.body * (float64(len(s.Body[weights.indicator])) + replyWeight*float64(len(s.Replies[weights.indicator])))
		}
		if score > bestScore {
			best, bestScore = symptom.indicator, score
		}
	}
	return best
}

// IsPatch reports whether the thread proposes a change, rather than reporting a problem.
func (s *ScanResult) IsPatch() bool {
	switch {
	case s.Tags.Has(proposalIndicator):
		return true
	case s.Title.Has(trackerIndicator):
		return false
	case s.Body.Has(Fenced) || s.Body.Has(CrashLog):
		// A bug report may suggest a fix, or quote the commit that caused the bug.
		return s.Body.Has(HasDiff) && (s.Body.Has(Commit) || s.Title.Has(proposalIndicator))
	}
	return s.Body.Has(HasDiff) || s.Body.Has(Commit) || s.Body.Has(ListsFiles) || s.Title.Has(proposalIndicator)
}

// DetectStage returns the compiler stage in which the first message's crash happened, or "". The backend takes precedence,
// because its stack traces also contain the front end's frames.
func (s *ScanResult) DetectStage() Indicator {
	for _, stage := range []Indicator{BackendCrash, OptimizerCrash, FrontEndCrash} {
		if s.Body.Has(stage) {
			return stage
		}
	}
	return ""
}
