package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/backend-triage/triagebot/config"
	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/internal/digest"
	"github.com/backend-triage/triagebot/internal/smtp"
)

func newSubscriptions(settings *config.Settings) (subscriptions []digest.Subscription) {
	for _, p := range settings.Projects {
		sources := map[string]bool{daemon.FormatArchiveSource(p.Name): false}
		for _, s := range listProjectSources(settings, p) {
			_, isMailbox := s.Service.(*daemon.Mailbox)
			sources[s.Name] = !isMailbox
		}
		for _, d := range p.Digests {
			schedule, _ := d.ParseSchedule() // loading the settings has checked it
			for _, to := range d.To {
				scope := digest.Scope{Project: p.Name, Sources: sources, Targets: d.Targets}
				subscriptions = append(subscriptions, digest.Subscription{
					Scope: scope, Schedule: digest.Schedule(schedule), To: to,
				})
			}
		}
	}
	return subscriptions
}

func listProjectSources(settings *config.Settings, project config.Project) []source {
	narrowed := *settings
	narrowed.Projects = []config.Project{project}
	return newSources(&narrowed)
}

func buildDigestSettings(settings *config.Settings) digest.Settings {
	return digest.Settings{
		Subscriptions: newSubscriptions(settings), From: settings.SMTP.From,
		DashboardURL: settings.Web.URL, PublicURL: settings.Web.PublicURL,
	}
}

// newDigestSender returns nil if there are no subscriptions.
func newDigestSender(settings *config.Settings) (*smtp.Sender, error) {
	switch {
	case len(newSubscriptions(settings)) == 0:
		return nil, nil
	case settings.SMTP.Address == "":
		return nil, errors.New("sending [[project.digest]] needs an [smtp] table")
	}
	if err := checkDigestTargets(settings, nil); err != nil {
		return nil, err
	}
	return newSender(settings)
}

// checkDigestTargets rejects an unknown target ID, whose digest would always be empty.
func checkDigestTargets(settings *config.Settings, ids []string) error {
	catalogue, err := newCatalogue(*settings)
	if err != nil {
		return err
	}
	for _, s := range newSubscriptions(settings) {
		ids = slices.Concat(ids, s.Targets)
	}
	for _, id := range ids {
		if backend, ok := catalogue.FindByID(id); !ok || backend.ID != id {
			return fmt.Errorf(`digest: %q is not a target's id, such as "amdgpu"`, id)
		}
	}
	return nil
}
