package mail

import (
	"cmp"
	"mime"
	netmail "net/mail"
	"strings"

	"github.com/emersion/go-message/charset"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/text"
)

// parseAuthor returns the original sender, also when a mailing list rewrote From to pass DMARC.
func (h *header) parseAuthor() ingest.Author {
	from := parseAddress(h.from)
	if who := h.bugzilla.who; who != "" {
		return parseAddress(who)
	}
	name, _, isRewritten := strings.Cut(from.Name, " via ")
	if !isRewritten {
		return from
	}
	name = strings.Trim(name, `'"`)
	if original := h.originalFrom; original != "" {
		return ingest.Author{Name: name, Address: parseAddress(original).Address}
	}
	for _, field := range [...]string{h.replyTo, h.cc} {
		list, _ := newAddressParser().ParseList(field)
		for _, address := range list {
			// Mailman uses "user---" for an author without a display name.
			user, _, _ := strings.Cut(address.Address, "@")
			if cmp.Or(address.Name, user+"---") == name && address.Address != from.Address {
				return ingest.Author{Name: name, Address: address.Address}
			}
		}
	}
	// The list's address is omitted, because all authors share it.
	return ingest.Author{Name: name}
}

func newAddressParser() *netmail.AddressParser {
	return &netmail.AddressParser{WordDecoder: &mime.WordDecoder{CharsetReader: charset.Reader}}
}

func parseAddress(value string) ingest.Author {
	if address, err := newAddressParser().Parse(value); err == nil {
		return ingest.Author{Name: text.Normalize(address.Name), Address: address.Address}
	}
	value = decodeHeaderText(value)
	name, address, ok := strings.Cut(value, "<")
	if !ok { // pipermail's "user at host (Name)"
		address, name, _ = strings.Cut(strings.TrimSuffix(value, ")"), "(")
	}
	address, _, _ = strings.Cut(address, ">")
	return ingest.Author{Name: strings.Trim(name, `" `), Address: text.DeobfuscateAddress(address)}
}
