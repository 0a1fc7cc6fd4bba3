package policy

// Reason is the code for why a case is not posted. The values are stored and printed, so they never change.
type Reason string

// Post is the Reason of a case that is posted.
const Post Reason = ""

// The reasons that no command overrides.
const (
	PostingOff     Reason = "posting-off"
	Muted          Reason = "muted"
	Locked         Reason = "locked"
	Unavailable    Reason = "unavailable"
	TargetExcluded Reason = "target-excluded"
	LabelExcluded  Reason = "label-excluded"
)

// The reasons that a command such as "retest" overrides.
const (
	Closed               Reason = "closed"
	PredatesFirstStart   Reason = "predates-first-start"
	Draft                Reason = "draft"
	OpenedByBot          Reason = "opened-by-bot"
	Relayed              Reason = "relayed"
	FirstMessageMissing  Reason = "first-message-missing"
	NoVerdict            Reason = "no-verdict"
	NoProvenFailure      Reason = "no-proven-failure"
	NotBugReport         Reason = "not-bug-report"
	VerdictNotPosted     Reason = "verdict-not-posted"
	VerdictExcluded      Reason = "verdict-excluded"
	SourceNotRequired    Reason = "source-not-required"
	ReportedByMaintainer Reason = "reported-by-maintainer"
	CommentStillValid    Reason = "comment-still-valid"
)

var descriptions = map[Reason]string{
	PostingOff:           `post = "off"`,
	Muted:                "muted",
	Locked:               "locked",
	Unavailable:          "the thread is deleted, hidden or moved",
	TargetExcluded:       "not among only_targets",
	LabelExcluded:        "not among only_labels",
	Closed:               "closed",
	PredatesFirstStart:   "older than the first start",
	Draft:                "a draft",
	OpenedByBot:          "opened by a bot",
	Relayed:              "relayed from a tracker",
	FirstMessageMissing:  "the thread's first mail has not been seen",
	NoVerdict:            "nothing was run",
	NoProvenFailure:      "no check of the patch has a proven failure",
	NotBugReport:         "not a bug report",
	VerdictNotPosted:     "this verdict is posted only on request",
	VerdictExcluded:      "not among post_verdicts",
	SourceNotRequired:    "a source is requested only for a crash or a miscompile",
	ReportedByMaintainer: "a source is not requested from a maintainer",
	CommentStillValid:    "the report cannot be run here, and the comment already has a verdict on this reproducer",
}

// Describe returns the reason as a phrase for the operator. It is empty for [Post].
func (r Reason) Describe() string { return descriptions[r] }
