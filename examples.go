// Package triagebot holds the example reports, so that "triagebot demo" needs no checkout.
package triagebot

import "embed"

// Examples is the directory examples.
//
//go:embed examples
var Examples embed.FS
