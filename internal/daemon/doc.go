// Package daemon watches trackers and mailboxes, and answers on their threads.
//
// An event carries no content: it only enqueues a job. Three kinds of job take a case from its source and back:
//
//	webhook, poll, mail ─► read ─► triage ─► send
//
// Read (read.go) fetches the current thread and executes its commands (commands.go, roles.go). Lost, repeated
// and reordered events are therefore harmless, and a "mute" takes effect while a slow triage is still running.
//
// Triage (triage.go) runs the case if its inputs changed, and commits the result together with the comment.
// Package policy decides whether there is a comment, from the facts that policy.go collects.
//
// Send (send.go) waits until no read or triage is pending, and then calls package outbox.
//
// The root cause search follows as a separate job (search.go), and so does each request to bisect or to test
// a patch (build_requests.go). Approved hardware runs are in runners.go and hardware_cache.go.
//
// A [Service] is one kind of source: github.go, bugzilla.go and mailbox.go. intake.go assigns mail to its case,
// and mail_recipients.go selects the recipients of a reply. Periodic work is listed in tasks.go, and monitor.go
// derives each service's state from every request to it.
//
// [AdminService] executes the operator's commands, and needs no running daemon: status.go, case_detail.go, delivery.go
// and failed_jobs.go.
package daemon
