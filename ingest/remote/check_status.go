package remote

// CheckStatus is the result of one check of a patch, as a GitHub check run or a Patchwork check shows it.
type CheckStatus struct {
	// MessageID identifies the mail that holds the patch.
	MessageID string       `json:"message_id,omitempty"`
	Name      string       `json:"name"`
	Outcome   CheckOutcome `json:"outcome"`
	// Title is one sentence without untrusted text.
	Title       string       `json:"title"`
	Markdown    string       `json:"markdown,omitempty"`
	Annotations []Annotation `json:"annotations,omitempty"`
}

// CheckOutcome is how a check ended. The values are Patchwork's.
type CheckOutcome string

// The outcomes. A Warning is a failure that is not proven.
const (
	Success CheckOutcome = "success"
	Warning CheckOutcome = "warning"
	Failure CheckOutcome = "fail"
)

// Annotation is plain text about one line of a patched file.
type Annotation struct {
	Path    string `json:"path"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}
