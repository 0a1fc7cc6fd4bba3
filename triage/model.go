package triage

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/classify/model"
	"github.com/backend-triage/triagebot/ingest"
)

// Model is a language model that points at targets and at spans of a thread.
type Model interface {
	QueryModel(ctx context.Context, thread ingest.Thread) (model.Answer, error)
}

// queryModel asks the model for the targets or the source, if the rules found none. It updates c.Result.
// If the model points at a source, hasSource is true and annotated is thread with that source as an attachment.
func (t *Triager) queryModel(
	ctx context.Context, thread ingest.Thread, c *Case, lacksSource bool,
) (annotated ingest.Thread, hasSource bool) {
	lacksSource = lacksSource && c.Kind != classify.Patch
	if t.model == nil || !c.HasAbstained() && !lacksSource {
		return thread, false
	}
	answer, err := t.model.QueryModel(ctx, thread)
	if err != nil {
		if !errors.Is(err, model.ErrPrivate) && !errors.Is(err, model.ErrBackoff) {
			slog.WarnContext(ctx, "model request failed; continuing without it", "case", c.ID, "error", err)
		}
		return thread, false
	}
	c.Result = answer.ApplyTargets(c.Result)
	if !lacksSource || answer.Source.Text == "" {
		return thread, false
	}
	// The spans are the reporter's own text, and pass the same checks as an attachment.
	thread.Messages = slices.Clone(thread.Messages)
	message := &thread.Messages[answer.Source.Message]
	message.Attachments = append(slices.Clip(message.Attachments), ingest.Attachment{
		Content: strings.TrimRight(answer.Source.Text, "\n") + "\n", Command: answer.Command.Text,
	})
	return thread, true
}
