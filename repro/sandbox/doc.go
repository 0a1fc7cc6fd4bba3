// Package sandbox runs untrusted code under bubblewrap. It cannot be bypassed: if the sandbox cannot start, nothing
// runs, and the error includes a fix hint.
//
// One launch runs all the steps of a job, and under [WithReuse] the later jobs of the same case:
//
//	bot ── bubblewrap ── init (process 1) ── step ── the step's children
//
// Bubblewrap gives the job its own namespaces, read-only mounts of the system directories (system.go) and the toolchain
// (mounts.go), one writable tmpfs directory and a system call filter (seccomp.go). It never runs as root (account.go).
// The init process, in internal/pid1, is this executable started again. It reads the job from standard input, enforces
// the limits on each step, and writes a report that the job cannot access. Nothing is written to the host's disks.
package sandbox
