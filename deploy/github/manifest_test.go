package github_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/backend-triage/triagebot/ingest/github"
)

func TestManifestIsTheOneThatInitRegisters(t *testing.T) {
	registration := github.Registration{
		Name: "triagebot", Homepage: "https://example.org", WebhookURL: "https://example.org/webhook/github",
	}
	shipped, err := os.ReadFile("app-manifest.json")
	if expected := registration.BuildManifest(""); err != nil || !bytes.Equal(bytes.TrimSpace(shipped), expected) {
		t.Errorf("app-manifest.json (%v) should be:\n%s", err, expected)
	}
}
