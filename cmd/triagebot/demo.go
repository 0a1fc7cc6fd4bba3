package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/backend-triage/triagebot"
	"github.com/backend-triage/triagebot/config"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/link"
	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/storage"
)

type demoCommand struct {
	Inputs []string `arg:"" optional:"" name:"input" help:"Reports to show in place of the built-in examples."`

	Offline    bool     `help:"Follow no link in a report."`
	Port       *uint16  `help:"The port on 127.0.0.1. Without it, 8080 or any that is free."`
	Toolchains []string `placeholder:"NAME" help:"Use only these, such as llvm-19,gcc-12."`
}

// Run runs a daemon with no sources and a temporary state directory.
func (d *demoCommand) Run(ctx context.Context) (err error) {
	directory, err := os.MkdirTemp("", "triagebot-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(directory)) }()
	store, err := storage.Open(directory)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	settings := config.Settings{
		UseToolchains: d.Toolchains, Queue: config.Queue{FirstRetry: config.Duration{Duration: time.Second}, Attempts: 2},
	}
	if d.Port != nil {
		settings.Web.Listen = fmt.Sprint("127.0.0.1:", *d.Port)
	}
	options := buildDaemonOptions(&settings, nil, store,
		slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
	links := demoLinkFollower{log: options.Log}
	if !d.Offline {
		links.follower = link.NewFollower(link.Options{})
	}
	options.Links = links
	options.NewEnvironment = func(ctx context.Context) (daemon.Environment, error) {
		return newEnvironment(ctx, &settings, store, nil)
	}
	bot, err := daemon.New(ctx, options)
	if err != nil {
		return err
	}
	if err := d.importReports(ctx, bot, directory); err != nil {
		return err
	}
	dashboard, err := newDashboard(&settings.Web, directory, bot)
	if err != nil {
		return err
	}
	listen := dashboard.listen
	dashboard.listen = func(address string) (net.Listener, error) {
		listener, err := listen(address)
		if err == nil {
			fmt.Printf("The dashboard is at %s\n", dashboard.formatLoginLink())
			fmt.Println("Cases appear as they are triaged. Ctrl-C ends the demo and deletes its data.")
		}
		return listener, err
	}
	return serveAll(ctx, bot, []endpoint{dashboard.endpoint})
}

func (d *demoCommand) importReports(ctx context.Context, bot *daemon.Daemon, directory string) error {
	inputs, usesExamples := d.Inputs, len(d.Inputs) == 0
	if usesExamples {
		if err := os.CopyFS(directory, triagebot.Examples); err != nil {
			return err
		}
		inputs = []string{filepath.Join(directory, "examples")}
	}
	return readArchive(ctx, inputs, usesExamples, func(batch daemon.BackfillBatch) error {
		_, err := bot.Backfill(batch)
		return err
	})
}

// demoLinkFollower leaves a link unread if it is unreachable, since a demo does not run long enough to retry.
type demoLinkFollower struct {
	// follower is nil under --offline.
	follower *link.Follower
	log      *slog.Logger
}

// Follow implements daemon.LinkFollower.
func (f demoLinkFollower) Follow(ctx context.Context, thread *ingest.Thread) error {
	if f.follower == nil {
		return nil
	}
	err := f.follower.Follow(ctx, thread)
	if errors.Is(err, link.ErrTemporary) && ctx.Err() == nil {
		f.log.Warn("the report is triaged without its link", "case", thread.ID, "error", err)
		return nil
	}
	return err
}
