package main

import (
	"log/slog"
	"net/http"
	"syscall"
	"testing"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/link"
)

type unreachableTransport struct{}

func (unreachableTransport) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, syscall.ENETUNREACH
}

func TestDemoLeavesAnUnreachableLinkUnread(t *testing.T) {
	t.Parallel()
	for name, follower := range map[string]*link.Follower{
		"--offline": nil, "no network": link.NewFollower(link.Options{Transport: unreachableTransport{}}),
	} {
		thread := ingest.Thread{Messages: make([]ingest.Message, 1)}
		thread.Messages[0].AddUnread("https://godbolt.org/z/abcdefghi", ingest.LinkNotFetched, nil)
		err := demoLinkFollower{follower: follower, log: slog.New(slog.DiscardHandler)}.Follow(t.Context(), &thread)
		if unread := thread.Messages[0].Unread; err != nil || len(unread) != 1 || unread[0].Reason != ingest.LinkNotFetched {
			t.Errorf("%s: error %v and unread links %+v, expected no error and one link", name, err, unread)
		}
	}
}
