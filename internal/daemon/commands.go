package daemon

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/internal/command"
	"github.com/backend-triage/triagebot/storage"
)

// noTarget is the argument of "target" for a bug in target-independent code.
const noTarget = "none"

// parsedCommand is a parsed command with the result of its permission check.
type parsedCommand struct {
	command.Command
	// key identifies the command each time that the thread is read.
	key       string
	messageID string
	author    string
	role      command.Role
	// isIgnored marks a command that is only recorded as processed.
	isIgnored bool
	// problem tells the author why the command is not executed.
	problem string
	// needsHash is true for a "run" that does not identify the current reproducer.
	needsHash bool
	// reproducer is the hash that a "run" approves.
	reproducer string
}

// commandBatch is the unprocessed commands of a thread.
type commandBatch struct {
	commands []parsedCommand
	// unresolved lists the commands whose author's role could not be looked up. Each later read tries them again.
	unresolved []unresolvedCommand
}

// parseCommands parses the commands in the snapshot that the stored state does not list as processed. state is nil for a new case.
func (d *Daemon) parseCommands(
	ctx context.Context, source *Source, state *storage.CaseState, snapshot *threadSnapshot, firstStart time.Time,
) commandBatch {
	var batch commandBatch
	roles := newRoleResolver(source, snapshot)
	for i := range snapshot.comments {
		message := &snapshot.comments[i]
		for _, c := range command.Parse(message.text, append(snapshot.botNames, d.Name)...) {
			parsed := parsedCommand{
				Command: c, key: c.Key(message.id), messageID: message.id, author: message.author, problem: c.Problem.Describe(),
			}
			if isProcessed(state, parsed.key) {
				continue
			}
			role, err := roles.resolveRole(ctx, message, c)
			if err != nil {
				batch.unresolved = append(batch.unresolved, unresolvedCommand{Command: c, author: message.author, err: err})
				continue
			}
			isAllowed := role >= c.RequiredRole()
			if !isAllowed && !message.isVerified {
				// An unauthenticated copy of a mail must not use up the key of the authenticated copy.
				parsed.key = c.Key("unverified " + message.id)
			}
			if isProcessed(state, parsed.key) {
				continue
			}
			d.environment.Load().validateArguments(&parsed)
			checkRevision(&parsed, &snapshot.thread)
			// A "mute" or "target" from before the first start still applies, but nobody waits for an answer.
			isExpired := (parsed.needsAnswer() || parsed.needsBuild()) && message.date.Before(firstStart)
			parsed.role, parsed.isIgnored = role, !isAllowed || isExpired
			batch.commands = append(batch.commands, parsed)
		}
	}
	return batch
}

func isProcessed(state *storage.CaseState, key string) bool {
	return state != nil && slices.Contains(state.ProcessedCommands, key)
}

func (d *Daemon) logCommands(caseID string, batch commandBatch) {
	for _, c := range batch.commands {
		d.Log.Info("command", "case", caseID, "verb", c.Verb, "author", c.author, "obeyed", !c.isIgnored)
	}
	for _, c := range batch.unresolved {
		d.Log.Warn("command postponed: role lookup failed", "case", caseID, "verb", c.Verb, "author", c.author, "error", c.err)
	}
}

// validateArguments validates c's toolchains and converts its targets to ids. A problem that it sets never quotes the author's text.
func (environment *Environment) validateArguments(c *parsedCommand) {
	if slices.ContainsFunc(c.Toolchains, func(name string) bool { return !slices.Contains(environment.Toolchains, name) }) {
		c.problem = "the toolchains here are " + strings.Join(environment.Toolchains, ", ")
	}
	ids := []string{}
	for _, name := range c.Targets {
		backend, ok := environment.Catalogue.FindByID(name)
		if !ok {
			backend, ok = environment.Catalogue.FindByName(name)
		}
		if ok {
			ids = append(ids, backend.ID)
		} else if name != noTarget {
			c.problem = "target takes ids such as amdgpu or riscv, or " + noTarget
		}
	}
	slices.Sort(ids)
	c.Targets = slices.Compact(ids)
}

func (p *parsedCommand) needsAnswer() bool {
	return p.problem != "" || p.Verb == command.Retest || p.Verb == command.Run || p.Verb == command.Help
}

// execute executes the command on state, unless it has been processed before.
func (p *parsedCommand) execute(tx *storage.Tx, source *Source, state *storage.CaseState) error {
	if isProcessed(state, p.key) {
		return nil
	}
	state.ProcessedCommands = append(state.ProcessedCommands, p.key)
	if p.isIgnored {
		return nil
	}
	if err := p.bindApproval(tx, source, state); err != nil {
		return err
	}
	if p.needsAnswer() {
		state.RequestCount++
		state.Request = storage.Request{
			MessageID: p.messageID, Help: p.Verb == command.Help, Problem: p.problem, NeedsHash: p.needsHash,
		}
	}
	switch {
	case p.problem != "":
	case p.ChangesMute():
		mute := command.MuteState{IsMuted: state.Muted, ByMaintainer: state.MutedByMaintainer}.Apply(p.Command, p.role)
		state.Muted, state.MutedByMaintainer = mute.IsMuted, mute.ByMaintainer
	case p.Verb == command.Target:
		state.Overrides.Targets, state.Request.Problem, state.Request.NeedsHash = p.Targets, "", false
	case p.Verb == command.Run:
		// Each approval runs the hardware once.
		state.Overrides.Approved = []string{p.reproducer}
		return tx.DeleteHardwareOutcomes(state.ID, nil)
	case p.needsBuild():
		request := storage.BuildRequest{MessageID: p.messageID, IsPatchTest: p.Verb == command.Test, Revisions: p.Revisions}
		state.Search.BuildRequests = append(state.Search.BuildRequests, request)
	case p.Verb == command.Retest:
		state.Overrides.Flags, state.Overrides.Toolchains = p.Flags, p.Toolchains
	}
	return nil
}
