package repro

// AnyWord matches every word of the actual output, wherever it occurs in [Expectation.Output].
const AnyWord = "<any>"

// Expectation tells a correct result of the replay commands from a wrong one, on any toolchain. A crash, a hang and a
// diagnostic need none. One of Output, Patterns, WrongLines and WrongTexts is set. Its strings are untrusted, and
// comparisons ignore the amount of white space.
type Expectation struct {
	// File is the output that Patterns, WrongLines and WrongTexts are searched in.
	File string `json:"file,omitempty"`
	// Output is all that the last command of a correct build prints, and Status is its exit status.
	Output *string `json:"output,omitempty"`
	Status int     `json:"status,omitempty"`
	// Patterns all hold for a correct File.
	Patterns []OutputPattern `json:"patterns,omitempty"`
	// WrongLines all occur in File, or in what the last command prints, while the bug is present.
	WrongLines []string `json:"wrong_lines,omitempty"`
	// WrongTexts and CorrectTexts are the outputs of the toolchains that were judged. No other output can be judged
	// without the interpreter.
	WrongTexts   []string `json:"wrong_texts,omitempty"`
	CorrectTexts []string `json:"correct_texts,omitempty"`
}

// OutputPattern is the stored form of a [Scan].
type OutputPattern struct {
	Name    string `json:"name"`
	Pattern string `json:"pattern"`
	// MatchCount is the expected number of matches, or AtLeastOnce.
	MatchCount int `json:"match_count"`
}
