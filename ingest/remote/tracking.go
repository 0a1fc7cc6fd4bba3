package remote

import "context"

// RequestTracker calls send, which makes one request to the named service, and returns its error.
type RequestTracker func(serviceName string, send func() error) error

type trackerKey struct{}

// WithRequestTracker returns a context in which [TrackRequest] calls tracker.
func WithRequestTracker(ctx context.Context, tracker RequestTracker) context.Context {
	return context.WithValue(ctx, trackerKey{}, tracker)
}

// TrackRequest calls send through the RequestTracker of ctx, if it has one. It is for an optional service, whose
// errors do not reach the caller of a triage.
func TrackRequest[T any](ctx context.Context, serviceName string, send func() (T, error)) (response T, err error) {
	tracker, ok := ctx.Value(trackerKey{}).(RequestTracker)
	if !ok {
		return send()
	}
	err = tracker(serviceName, func() (err error) {
		response, err = send()
		return err
	})
	return response, err
}
