package daemon

import (
	"context"
	"errors"
	"slices"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/internal/policy"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

// buildPolicyInput collects the facts that the posting policy needs about a case on source.
func buildPolicyInput(source *Source, state *storage.CaseState, post *storage.Post) (policy.Thread, policy.Settings) {
	thread := policy.Thread{
		Labels:               state.Labels,
		ReporterIsMaintainer: state.ReporterIsMaintainer,
		IsMuted:              state.Muted,
		IsLocked:             state.BlockReason == storage.ThreadLocked,
		IsUnavailable:        state.BlockReason == storage.ThreadUnavailable,
		IsClosed:             state.Closed,
		IsDraft:              state.NoAutoPostReason == storage.DraftPullRequest,
		IsOpenedByBot:        state.NoAutoPostReason == storage.OpenedByBot,
		IsRelayed:            state.NoAutoPostReason == storage.RelayedFromTracker,
		PredatesFirstStart:   state.NoAutoPostReason == storage.PredatesFirstStart,
		LacksFirstMessage:    state.NoAutoPostReason == storage.FirstMessageMissing,
		HasPendingRequest:    state.RequestCount > outbox.FindLastAnsweredRequest(post),
		HasComment:           post.DeliveredCount > 0,
		IsEditable:           source.Service.isEditable(),
	}
	if post.Sent != nil {
		thread.CommentSubject = post.Sent.Subject
	}
	settings := source.Project.Policy
	settings.PostingOff = source.Mode == outbox.Off
	if !source.isTracker() {
		settings.OnlyLabels = nil // Mail has no labels.
	}
	return thread, settings
}

// lookUpReporterRole reports whether the reporter of c is a maintainer, if the posting policy depends on that.
// A failed lookup counts as false, so that it does not fail the triage.
func (d *Daemon) lookUpReporterRole(ctx context.Context, state *storage.CaseState, c *triage.Case) (isMaintainer bool, err error) {
	source := d.findSource(state.Source)
	if source == nil {
		return false, nil
	}
	post, err := storage.Read(d.Store, func(tx *storage.Tx) (*storage.Post, error) { return tx.LoadPost(state.ID, state.Source) })
	if err != nil {
		return false, err
	}
	thread, settings := buildPolicyInput(source, state, post)
	if !policy.DependsOnReporterRole(c, thread, settings) {
		return false, nil
	}
	isMaintainer, lookupErr := source.Service.isMaintainer(ctx, &source.Project, &comment{author: state.Reporter})
	if lookupErr != nil {
		d.Log.Warn("cannot look up the reporter's role", "case", state.ID, "error", lookupErr)
	}
	return isMaintainer && lookupErr == nil, ctx.Err()
}

// offerComment applies the posting policy to c, and offers the resulting comment and labels to the outbox.
// An empty offer withdraws an unsent one.
func (d *Daemon) offerComment(tx *storage.Tx, source *Source, state *storage.CaseState, c *triage.Case, thread *ingest.Thread) error {
	post, err := tx.LoadPost(state.ID, state.Source)
	if err != nil {
		return err
	}
	facts, settings := buildPolicyInput(source, state, post)
	reason := policy.Decide(c, facts, settings)
	state.NoPostReason, state.NoPostCode = reason.Describe(), string(reason)

	var message storage.OutboxMessage
	if reason == policy.Post {
		reply := publish.Reply{Case: c, Name: d.Name}
		// An edit keeps the answer to the last command, which its author may not have read yet.
		if facts.HasPendingRequest || facts.IsEditable {
			reply.Help, reply.Problem, reply.RunRefused = state.Request.Help, state.Request.Problem, state.Request.NeedsHash
		}
		parentIDs := []string{findReportID(thread)}
		if facts.HasPendingRequest {
			parentIDs = slices.Insert(parentIDs, 0, state.Request.MessageID)
		}
		message, err = composeFirstReply(tx, source, reply, parentIDs)
		if errors.Is(err, errUnanswerable) {
			state.NoPostReason = err.Error()
		} else if err != nil {
			return err
		}
		// A pull request's checks are as private as its comments, but Patchwork is public.
		if c.Review != nil && (facts.IsEditable || c.Public) {
			message.Checks = publish.ListCheckStatuses(c)
		}
	}
	message.Verdict, message.RequestNumber, message.Subject = c.Verdict, state.RequestCount, policy.HashSubject(c)
	if review := c.GetReview(); review != nil {
		message.Verdict, message.ReviewHash = "", publish.HashReview(review)
	}
	if facts.IsEditable && policy.AllowsLabels(c, facts, settings, state.RequestCount > 0 || state.Overrides.Targets != nil) {
		message.Labels = source.Project.mapTargetsToLabels(c.Targets)
	}
	// The comment is the evidence for this label. An existing one may be a person's finding.
	label := publish.FormatRegressionLabel(c)
	if label != "" && facts.IsEditable && reason == policy.Post && !slices.ContainsFunc(state.Labels, isRegressionLabel) {
		message.Labels = append(message.Labels, label)
	}
	return d.outbox.Enqueue(tx, state, message)
}

func isRegressionLabel(label string) bool {
	return text.HasPrefixFold(label, publish.RegressionLabelPrefix)
}

// findReportID returns the id of the message that holds the report. In a patch series, that is the newest version.
func findReportID(thread *ingest.Thread) string {
	index := slices.IndexFunc(thread.Messages, func(m ingest.Message) bool {
		return !m.Superseded && (isRoot(&m) || m.Series.Version > 0)
	})
	return thread.Messages[max(0, index)].ID
}

// composeFirstReply addresses reply to the first of parentIDs that may be answered.
func composeFirstReply(tx *storage.Tx, source *Source, reply publish.Reply, parentIDs []string) (message storage.OutboxMessage, err error) {
	for _, parentID := range parentIDs {
		message, err = source.Service.composeReply(tx, &source.Project, reply, parentID)
		if !errors.Is(err, errUnanswerable) {
			break
		}
	}
	return message, err
}

func (p *Project) mapTargetsToLabels(targets []string) []string {
	var labels []string
	for _, id := range targets {
		if label := p.Labels[id]; label != "" && !slices.Contains(labels, label) {
			labels = append(labels, label)
		}
	}
	return labels
}
