// Package kernel runs NVPTX and AMDGPU code as a subject of the differential test, and compares
// that code with the instructions that a report quotes.
//
// An [Entry] is a kernel, or a device function behind a generated kernel. A [Program] turns the
// entry's inputs into memory images, which an [Executor] launches on a driver or on the simulator,
// and turns the final images into results. The package builds jobs, and starts no process.
package kernel
