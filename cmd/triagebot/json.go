package main

import (
	"bytes"
	"encoding/json"

	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/triage"
)

// jsonLine returns the line that --json prints for c.
func jsonLine(c *triage.Case) ([]byte, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(publish.NewCaseJSON(c))
	return line.Bytes(), err
}
