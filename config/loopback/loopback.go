// Package loopback identifies the hosts for which a connection without TLS or a password is allowed.
package loopback

import (
	"net/netip"
	"strings"
)

// Is reports whether host, given without a port, is localhost or a loopback address. It does no DNS lookup.
func Is(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
