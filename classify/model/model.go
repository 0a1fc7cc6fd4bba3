// Package model queries a language model for what the rules could not determine: the target of a report, and the
// location of its source and command.
//
// A report is untrusted text and may contain a prompt injection, so the answer has no free text. It holds target IDs
// and line numbers, which are validated here, and its targets are always marked as a guess. Only public threads are
// sent. Any server that implements OpenAI's chat API is supported.
package model

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/remote"
)

// The errors that are returned without sending a request.
var (
	ErrPrivate      = errors.New("the thread is not public, so it is not sent to the model")
	ErrRequestLimit = errors.New("model request limit reached")
	ErrBackoff      = errors.New("model requests are paused after a server error")
)

const (
	defaultTimeout       = 30 * time.Second
	defaultDailyRequests = 200
	// minBackoff is the minimum delay after an error, so that an unavailable server does not cost every thread a timeout and
	// a request.
	minBackoff       = time.Minute
	maxBackoff       = time.Hour
	maxResponseBytes = 1 << 20
)

// Options selects the model and sets the request limits.
type Options struct {
	// URL includes the API's version, as in "http://127.0.0.1:8000/v1".
	URL  string
	Name string
	Key  string
	// Timeout bounds one request. Zero means 30 seconds.
	Timeout time.Duration
	// DailyRequests bounds the requests of one day in UTC. Zero means 200.
	DailyRequests int
	// Reasoning sends max_completion_tokens instead of max_tokens, and no temperature, as reasoning models require. It
	// is implied for models that the library knows, and after the server rejects those parameters.
	Reasoning bool
}

// Cache stores the model's replies by a hash of the request.
type Cache interface {
	Reply(key string) (reply string, found bool, err error)
	SaveReply(ctx context.Context, key, reply string) error
}

// RequestCounter counts requests.
type RequestCounter interface {
	// CountRequest counts one request on a day such as "2027-01-31", unless limit is reached.
	CountRequest(day string, limit int) (allowed bool, err error)
}

// Client queries one model. It is safe for concurrent use.
type Client struct {
	options   Options
	api       *openai.Client
	catalogue *target.Catalogue
	cache     Cache
	budget    RequestCounter
	now       func() time.Time
	// backoffUntil is in Unix seconds.
	backoffUntil atomic.Int64
	// needsReasoningParameters is set once the server has rejected max_tokens or temperature.
	needsReasoningParameters atomic.Bool
}

// New returns a client. Pass a [Memory] as cache and budget if there is no state directory.
func New(options Options, catalogue *target.Catalogue, cache Cache, budget RequestCounter) *Client {
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	options.DailyRequests = cmp.Or(options.DailyRequests, defaultDailyRequests)
	config := openai.DefaultConfig(options.Key)
	config.BaseURL = options.URL
	config.HTTPClient = sizeLimitedClient{}
	return &Client{
		options: options, api: openai.NewClientWithConfig(config), catalogue: catalogue, cache: cache, budget: budget, now: time.Now,
	}
}

// QueryModel returns the model's validated answer for thread. After an error, the caller keeps the rules' result.
func (c *Client) QueryModel(ctx context.Context, thread ingest.Thread) (Answer, error) {
	if !thread.IsPublic() {
		return Answer{}, ErrPrivate
	}
	report := buildExcerpt(thread)
	request := c.buildRequest(report)
	body, err := json.Marshal(request)
	if err != nil {
		return Answer{}, err
	}
	sum := sha256.Sum256(append(body, c.options.URL...))
	key := hex.EncodeToString(sum[:])
	reply, found, err := c.cache.Reply(key)
	if err != nil {
		return Answer{}, err
	}
	if !found {
		if reply, err = c.sendRequest(ctx, request); err != nil {
			return Answer{}, err
		}
		// An invalid reply is cached too, because a repeated request would return the same reply.
		if err := c.cache.SaveReply(ctx, key, reply); err != nil {
			return Answer{}, err
		}
	}
	return report.parseReply(reply, c.catalogue)
}

// sendRequest returns the content of the model's reply, which is empty if the model refused or the reply was truncated.
func (c *Client) sendRequest(ctx context.Context, request openai.ChatCompletionRequest) (string, error) {
	if c.now().Unix() < c.backoffUntil.Load() {
		return "", ErrBackoff
	}
	allowed, err := c.budget.CountRequest(c.now().UTC().Format(time.DateOnly), c.options.DailyRequests)
	if err != nil {
		return "", err
	}
	if !allowed {
		return "", fmt.Errorf("%w: daily_requests = %d", ErrRequestLimit, c.options.DailyRequests)
	}
	timeoutCtx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	response, err := remote.TrackRequest(ctx, "model", func() (openai.ChatCompletionResponse, error) {
		response, err := c.createCompletion(timeoutCtx, request)
		if apiError, ok := errors.AsType[*openai.APIError](err); ok && isPromptError(apiError) {
			err = remote.MarkPermanent(err) // It shows no outage.
		}
		return response, err
	})
	if err != nil {
		if ctx.Err() == nil {
			c.backoffUntil.Store(c.now().Add(computeBackoff(err, response.Header())).Unix())
		}
		return "", fmt.Errorf("querying the model: %w", err)
	}
	if len(response.Choices) == 0 || response.Choices[0].FinishReason != openai.FinishReasonStop ||
		response.Choices[0].Message.Refusal != "" {
		return "", nil
	}
	return response.Choices[0].Message.Content, nil
}

// createCompletion sends request. If the server rejects its sampling parameters, as a reasoning model does
// under a name that the library does not know, this request and all later ones are sent without them.
func (c *Client) createCompletion(
	ctx context.Context, request openai.ChatCompletionRequest,
) (openai.ChatCompletionResponse, error) {
	if !c.needsReasoningParameters.Load() {
		response, err := c.api.CreateChatCompletion(ctx, request)
		if request.MaxCompletionTokens > 0 || !isSamplingParameterError(err) {
			return response, err
		}
		c.needsReasoningParameters.Store(true)
	}
	return c.api.CreateChatCompletion(ctx, applyReasoningParameters(request))
}

func isSamplingParameterError(err error) bool {
	apiError, ok := errors.AsType[*openai.APIError](err)
	return ok && (apiError.Code == "unsupported_parameter" || apiError.Code == "unsupported_value") &&
		apiError.Param != nil && (*apiError.Param == "max_tokens" || *apiError.Param == "temperature")
}

// isPromptError reports whether apiError is caused by one report's text, so that other requests can succeed.
func isPromptError(apiError *openai.APIError) bool {
	return apiError.Code == "context_length_exceeded" || apiError.Code == "content_filter" || apiError.Code == "invalid_prompt" ||
		apiError.Type == "exceed_context_size_error"
}

// computeBackoff returns the delay before the next request, given the error and the response header of a failed one.
func computeBackoff(err error, header http.Header) time.Duration {
	const quotaErrorCode = "insufficient_quota"
	switch apiError, ok := errors.AsType[*openai.APIError](err); {
	case ok && isPromptError(apiError):
		return 0
	case ok && (apiError.Type == quotaErrorCode || apiError.Code == quotaErrorCode || apiError.Code == "unsupported_parameter"):
		return maxBackoff // Every request fails until the operator changes the account or the settings.
	}
	retryAfter, _ := remote.ParseRetryAfter(header)
	return min(max(retryAfter, minBackoff), maxBackoff)
}

// sizeLimitedClient bounds the size of a response, which the library does not.
type sizeLimitedClient struct{}

func (sizeLimitedClient) Do(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultClient.Do(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	}
	return response, err
}
