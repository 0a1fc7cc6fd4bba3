// Package bus transports jobs between the bot and "triagebot runner" over NATS JetStream.
//
// The bot uses a [Hub], and a runner calls [Serve]. Each runner is restricted to its own subjects:
//
//	triagebot.job.NAME      its jobs, in the work-queue stream TRIAGEBOT, through the consumer NAME
//	triagebot.offer.NAME    its capabilities, repeated as a heartbeat
//	triagebot.answer.NAME   outcomes, repeated until the hub acknowledges them
//	bucket triagebot-NAME   the jobs and outcomes that are too large for a message
//
// Nothing here is durable. A job exists while a caller waits for it, and the first response from the runner that it was
// sent to completes it. After a restart, the caller's own records determine which jobs to resubmit.
//
// The object store costs about twice as much per byte as a message: its client computes a SHA-256 at each end, and the
// download starts only after the upload. Payloads are not compressed, since that takes longer than it saves on a fast link.
package bus

import (
	"bytes"
	"context"
	"encoding/gob"
	"io"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	streamName      = "TRIAGEBOT"
	jobPrefix       = "triagebot.job."
	heartbeatPrefix = "triagebot.offer."
	responsePrefix  = "triagebot.answer."

	idHeader     = "Triagebot-Job"
	objectHeader = "Triagebot-Object"
	// headerBytes is the part of the server's maximum payload that is reserved for headers.
	headerBytes = 4 << 10
	bucketBytes = 256 << 20

	// heartbeatInterval is the interval between heartbeats, progress acknowledgments and retries.
	heartbeatInterval = 500 * time.Millisecond
	// redeliveryTimeout is the time without a progress acknowledgment after which the server redelivers a job.
	redeliveryTimeout = 6 * heartbeatInterval
	// transferTimeout limits the transfer of one job or response.
	transferTimeout = 2 * time.Minute
)

func bucketName(name string) string  { return "triagebot-" + name }
func inboxPrefix(name string) string { return "_INBOX_triagebot_" + name }

// encode uses gob, which unlike JSON preserves strings that are not valid UTF-8.
func encode[T any](value T) ([]byte, error) {
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(value)
	return data.Bytes(), err
}

func decode[T any](data []byte) (value T, err error) {
	err = gob.NewDecoder(bytes.NewReader(data)).Decode(&value)
	return value, err
}

// A % is a JetStream client scoped to one runner's subjects and bucket. The hub and the runner both use it.
type endpoint struct {
	js   jetstream.JetStream
	name string
}

// encodeMessage returns the message for a job or a response. A value that exceeds the maximum payload is stored in the bucket,
// and the message contains its key.
func encodeMessage[T any](ctx context.Context, l endpoint, prefix, id string, value T) (*nats.Msg, error) {
	data, err := encode(value)
	if err != nil {
		return nil, err
	}
	message := nats.NewMsg(prefix + l.name)
	message.Header.Set(idHeader, id)
	if int64(len(data)+headerBytes) <= l.js.Conn().MaxPayload() {
		message.Data = data
		return message, nil
	}
	bucket, err := l.js.ObjectStore(ctx, bucketName(l.name))
	if err != nil {
		return nil, err
	}
	message.Header.Set(objectHeader, prefix+id)
	_, err = bucket.PutBytes(ctx, prefix+id, data)
	return message, err
}

func decodeMessage[T any](ctx context.Context, l endpoint, header nats.Header, data []byte) (value T, err error) {
	if key := header.Get(objectHeader); key != "" {
		bucket, err := l.js.ObjectStore(ctx, bucketName(l.name))
		if err != nil {
			return value, err
		}
		object, err := bucket.Get(ctx, key)
		if err != nil {
			return value, err
		}
		defer object.Close()
		// GetBytes would copy the data each time its buffer grows. Reading to EOF verifies the digest.
		if err := gob.NewDecoder(object).Decode(&value); err != nil {
			return value, err
		}
		_, err = io.Copy(io.Discard, object)
		return value, err
	}
	return decode[T](data)
}
