package github_test

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/backend-triage/triagebot/ingest/github"
	"github.com/backend-triage/triagebot/ingest/github/githubtest"
)

func readDelivery(delivery githubtest.Delivery, edit func(http.Header)) (github.Event, error) {
	webhook, err := github.NewWebhook(githubtest.WebhookSecret)
	if err != nil {
		return github.Event{}, err
	}
	request := httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(delivery.Body))
	request.Header = delivery.Header(githubtest.WebhookSecret)
	edit(request.Header)
	return webhook.Read(request)
}

func keepHeader(http.Header) {}

func TestWebhookEvents(t *testing.T) {
	server := startServer(t, githubtest.Issue{Author: "reporter"})
	server.AddIssue(githubtest.Issue{Owner: "acme", Repo: "cc", Number: 8, Author: "reporter", Diff: "diff"})
	for _, test := range []struct {
		delivery githubtest.Delivery
		expected github.Event
	}{
		{server.NewIssueEvent("acme/cc#7", "edited"), github.Event{Ref: issueRef}},
		{server.NewIssueEvent("acme/cc#8", "opened"), github.Event{Ref: issueRef.Repository().Issue(8)}},
		{githubtest.Delivery{GUID: "1", Type: "not_invented_yet", Body: []byte("[]")}, github.Event{}},
	} {
		test.expected.Delivery = test.delivery.GUID
		if got, err := readDelivery(test.delivery, keepHeader); err != nil || got != test.expected {
			t.Errorf("got %+v, %v; expected %+v", got, err, test.expected)
		}
	}
	form := server.NewIssueEvent("acme/cc#7", "opened")
	form.Body = []byte("payload=" + url.QueryEscape(string(form.Body)))
	got, err := readDelivery(form, func(h http.Header) { h.Set("Content-Type", "application/x-www-form-urlencoded") })
	if err != nil || got.Ref != issueRef {
		t.Errorf("as a form: got %+v, %v", got, err)
	}
}

func TestWebhookDetectsMarker(t *testing.T) {
	server := startServer(t, githubtest.Issue{})
	for body, marked := range map[string]bool{
		github.Marker + "\n\nFixed.": true, "> " + github.Marker: false, "@triagebot retest": false,
	} {
		delivery := server.NewCommentEvent("acme/cc#7", githubtest.Comment{Author: githubtest.Login, Body: body})
		event, err := readDelivery(delivery, keepHeader)
		if err != nil || event.HasMarker != marked {
			t.Errorf("%q: got %+v, %v", body, event, err)
		}
	}
}

func TestWebhookRejectsInvalidDeliveries(t *testing.T) {
	if _, err := github.NewWebhook("\n"); err == nil {
		t.Error("an empty secret was accepted")
	}
	delivery := startServer(t, githubtest.Issue{}).NewIssueEvent("acme/cc#7", "opened")
	for _, signature := range []string{"", "sha256=", "sha1=00", delivery.Header("another secret").Get("X-Hub-Signature-256")} {
		_, err := readDelivery(delivery, func(h http.Header) { h.Set("X-Hub-Signature-256", signature) })
		if !errors.Is(err, github.ErrSignature) {
			t.Errorf("signature %q: got %v", signature, err)
		}
	}
	for name, body := range map[string][]byte{
		"not JSON":  []byte("{"),
		"odd name":  []byte(`{"issue":{"number":7},"repository":{"full_name":"../cc"}}`),
		"too large": append(delivery.Body, bytes.Repeat([]byte(" "), 25<<20)...),
	} {
		_, err := readDelivery(githubtest.Delivery{GUID: "1", Type: "issues", Body: body}, keepHeader)
		if err == nil || errors.Is(err, github.ErrSignature) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
