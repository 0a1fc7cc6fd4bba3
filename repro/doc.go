// Package repro defines the values that pass from a report to its verdict.
//
//	extract     thread → Reproducer: what the report contains and claims
//	plan        Reproducer → Job: one way to build it, for one toolchain
//	runner      Job → Outcome, in the sandbox
//	ubcheck     a failure → Checks: whether the input explains it
//	experiment  drives those, and returns Evidence
//	judge       Evidence → Finding: the verdict and its reason codes
//
// Only runner, sandbox, toolchain and history start processes. The packages crash and
// command parse compilers' logs and reporters' shell lines for all the others.
package repro
