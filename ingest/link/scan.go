// Package link finds the links in a report that may hold its reproducer, and reads them.
//
// Scan is offline: it decodes the links that carry their content, and lists the
// others in Message.Unread. A Follower then fetches those on trusted hosts.
package link

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/explorer"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/ingest/unpack"
)

// maxLinks is the number of links that are decoded or listed for one message.
const maxLinks = 50

var (
	errTooManyLinks = fmt.Errorf("more than %d links in one message", maxLinks)
	errUnsupported  = errors.New("this type of link is not supported")
)

// Scan adds the sessions that the links in prose contain to m.Attachments, and lists the other links that may hold a source in m.Unread.
func Scan(m *ingest.Message, prose string) {
	var seen []string
	for {
		var address string
		address, prose = findNextLink(prose)
		if address == "" {
			return
		}
		hasSession := explorer.ContainsSession(address)
		if !hasSession {
			address = trimLinkSuffix(address)
		}
		isFetchable := !hasSession && mayContainReproducer(address)
		if !hasSession && !isFetchable && !isUnsupportedSource(address) || slices.Contains(seen, address) {
			continue
		}
		seen = append(seen, address)
		switch {
		case len(seen) > maxLinks:
			m.AddUnread(abbreviateURL(address), ingest.LimitExceeded, errTooManyLinks)
			return
		case hasSession:
			if err := explorer.AddLink(m, address); err != nil {
				m.AddUnread(abbreviateURL(address), classifyError(err), err)
			}
		case isFetchable:
			m.AddUnread(address, ingest.LinkNotFetched, nil)
		default:
			m.AddUnread(address, ingest.LinkUnsupported, errUnsupported)
		}
	}
}

func abbreviateURL(address string) string {
	const maxLength = 60
	return strings.ToValidUTF8(address[:min(len(address), maxLength)], "") + "…"
}

// findNextLink returns the first http or https URL in prose, and the text after it.
func findNextLink(prose string) (address, rest string) {
	for {
		before, after, found := strings.Cut(prose, "://")
		if !found {
			return "", ""
		}
		for _, scheme := range [...]string{"https", "http"} {
			if start := len(before) - len(scheme); start >= 0 && strings.EqualFold(before[start:], scheme) {
				end := strings.IndexAny(after, " \t\n<>\"`[]")
				if end < 0 {
					end = len(after)
				}
				return prose[start : len(before)+len("://")+end], after[end:]
			}
		}
		prose = after
	}
}

// trimLinkSuffix drops the Markdown and the punctuation after an ordinary link.
func trimLinkSuffix(address string) string {
	address, _, _ = strings.Cut(address, ")")
	return strings.TrimRight(address, ".,;:!?'*|")
}

func mayContainReproducer(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	if _, direct := resolveDownloadURL(u); direct {
		return true
	}
	// Pages of a repository browser show the compiler's own sources.
	for _, browser := range [...]string{"/blob/", "/tree/", "/blame/", "/browse/", "/source/", "/plain/", "/viewvc/", "/+/"} {
		if strings.Contains(u.Path, browser) {
			return false
		}
	}
	name := strings.ToLower(path.Base(u.Path))
	switch extension := path.Ext(name); {
	case isExplorer(u):
		return strings.HasPrefix(u.Path, "/g/")
	case isOnHost(u, "github.com") && strings.Contains(u.Path, "/files/"):
		return extension != "" && !strings.Contains(u.Path, "/pull/")
	case strings.Contains(u.Path, "/pipermail/") && strings.Contains(u.Path, "/attachments/"):
		return !slices.Contains([]string{".html", ".htm", ".sig", ".png", ".jpg"}, extension)
	default:
		return unpack.IsSource(name) || unpack.IsOpaqueInput(name) || unpack.TrimCompression(name) != name ||
			slices.Contains([]string{".zip", ".tar", ".tgz", ".txz"}, extension)
	}
}

// resolveDownloadURL returns the download URL and true if u is a page that displays or wraps a file. Otherwise it returns u
// and false.
func resolveDownloadURL(u *url.URL) (string, bool) {
	site := u.Scheme + "://" + u.Host
	parts := strings.Split(strings.Trim(u.Path, "/"), "/")
	switch attachment, _ := text.CutDigits(strings.TrimPrefix(u.RawQuery, "id=")); {
	case isExplorer(u) && len(parts) >= 2 && parts[0] == "z":
		id := parts[1][:len(parts[1])-len(strings.TrimLeftFunc(parts[1], isIDCharacter))]
		return site + shortLinkAPI + id, id != ""
	case strings.HasSuffix(u.Path, "/attachment.cgi") && attachment != "":
		return site + u.EscapedPath() + "?id=" + attachment, true
	case isOnHost(u, "gist.github.com") && len(parts) == 2:
		// As an archive, since a gist may have several files.
		return site + strings.TrimRight(u.EscapedPath(), "/") + "/archive/HEAD.zip", true
	}
	return u.String(), false
}

const shortLinkAPI = "/api/shortlinkinfo/"

func isIDCharacter(c rune) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '_'
}

func isExplorer(u *url.URL) bool {
	return isOnHost(u, "godbolt.org", "godbo.lt", "compiler-explorer.com")
}

// isOnHost reports whether u is on one of the hosts or a subdomain.
func isOnHost(u *url.URL, hosts ...string) bool {
	name := "." + strings.ToLower(u.Hostname())
	return slices.ContainsFunc(hosts, func(host string) bool { return strings.HasSuffix(name, "."+host) })
}
