// Package classify determines which backend a thread is about and what kind of problem it describes, with evidence. It
// is pure: no clock, network or process.
//
// A thread passes through three steps:
//
//   - internal/hint finds the catalogue's terms by token lookup and records the context of each,
//     because "x86" means different things in a title tag, a stack frame and "clang --version".
//   - internal/score sums the weighted hints for each target and the evidence against all targets,
//     and selects the best target if its score reaches a threshold.
//   - [Classifier.RefineResult] overrides the result after the reproducer has run.
//
// Package target is the catalogue. Package model queries a language model when the rules abstain. internal/fit fits the
// weights, and [Counts] compares results with a project's labels.
package classify
