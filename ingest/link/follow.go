package link

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"code.dny.dev/ssrf"
	"golang.org/x/sync/semaphore"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/explorer"
	"github.com/backend-triage/triagebot/ingest/unpack"
)

const (
	defaultTimeout = 30 * time.Second
	maxRedirects   = 5
	// maxFetches bounds the requests for one thread.
	maxFetches = 20
	// maxDownloadSize is the size limit in bytes of one download. It exceeds GitHub's attachment limit.
	maxDownloadSize = 32 << 20
)

// ErrTemporary is wrapped by the error for a link that may be readable later: the request timed out, or the server was
// unreachable, rate-limited or failing.
var ErrTemporary = errors.New("temporary failure to fetch the link (retry, or pass --offline)")

var (
	errHostNotAllowed   = errors.New("the host is not on the allow-list")
	errPrivateAddress   = errors.New("the host resolves to a private address, or the port is not 80 or 443")
	errTooManyRedirects = errors.New("too many redirects")
	errTooLarge         = fmt.Errorf("larger than %d MiB", maxDownloadSize>>20)
	errTooManyFetches   = fmt.Errorf("more than %d links to fetch in one thread", maxFetches)
)

// DefaultHosts returns the hosts to which links are followed, with their subdomains.
func DefaultHosts() []string {
	return []string{
		"godbolt.org", "godbo.lt", "compiler-explorer.com",
		"github.com", "githubusercontent.com",
		"gcc.gnu.org", "sourceware.org", "bugs.llvm.org", "lists.llvm.org",
		"bugs.freedesktop.org", "gitlab.freedesktop.org", "lists.freedesktop.org",
	}
}

// Options configure a Follower. The zero value is right for production.
type Options struct {
	// Hosts replaces DefaultHosts.
	Hosts []string
	// Timeout covers one link, with its redirects.
	Timeout time.Duration
	// Transport lets a test reach its own server. It replaces the transport that refuses private addresses.
	Transport http.RoundTripper
}

// Follower fetches links, anonymously and over HTTPS. It is safe for concurrent use.
type Follower struct {
	hosts         []string
	client        *http.Client
	compilerCache compilerCache
}

// NewFollower returns a Follower.
func NewFollower(opts Options) *Follower {
	f := &Follower{hosts: opts.Hosts, compilerCache: compilerCache{lock: semaphore.NewWeighted(1)}}
	if f.hosts == nil {
		f.hosts = DefaultHosts()
	}
	if opts.Transport == nil {
		// No proxy: it would hide the real address from the dialer.
		opts.Transport = &http.Transport{DialContext: newPublicDialer().DialContext, IdleConnTimeout: defaultTimeout}
	}
	f.client = &http.Client{Transport: opts.Transport, Timeout: cmp.Or(opts.Timeout, defaultTimeout), CheckRedirect: f.checkRedirect}
	return f
}

// newPublicDialer returns a dialer that checks each resolved IP address, including those of redirects.
func newPublicDialer() *net.Dialer {
	return &net.Dialer{Control: ssrf.New().Safe}
}

func (f *Follower) checkRedirect(next *http.Request, via []*http.Request) error {
	switch {
	case explorer.ContainsSession(next.Response.Header.Get("Location")):
		return http.ErrUseLastResponse
	case len(via) > maxRedirects:
		return errTooManyRedirects
	case next.URL.Scheme != "https" || !isOnHost(next.URL, f.hosts...):
		return errHostNotAllowed
	}
	return nil
}

// Follow fetches the thread's unread links on allowed hosts into its messages, and looks up their Compiler Explorer
// compilers. A link that fails permanently stays in Unread with its reason.
// A returned error wraps ErrTemporary, and a later call resumes at that link.
func (f *Follower) Follow(ctx context.Context, thread *ingest.Thread) error {
	var unpacker unpack.Unpacker
	tried := map[string]bool{}
	for i := range thread.Messages {
		m := &thread.Messages[i]
		unread := m.Unread
		m.Unread = nil
		for n, entry := range unread {
			address := entry.Name
			u, err := url.Parse(address)
			switch {
			case entry.Reason != ingest.LinkNotFetched:
				m.Unread = append(m.Unread, entry)
			case tried[address]: // an earlier message has it
			case err != nil || !isOnHost(u, f.hosts...):
				m.AddUnread(address, ingest.LinkUnsupported, errHostNotAllowed)
			case len(tried) == maxFetches:
				m.AddUnread(address, ingest.LimitExceeded, errTooManyFetches)
			default:
				tried[address] = true
				if err := f.fetchLink(ctx, *u, m, &unpacker); errors.Is(err, ErrTemporary) {
					m.Unread = append(m.Unread, unread[n:]...)
					return fmt.Errorf("%q: %w", address, err)
				} else if err != nil {
					m.AddUnread(address, classifyError(err), err)
				}
			}
		}
		if err := f.resolvePanes(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

func classifyError(err error) ingest.UnreadReason {
	switch {
	case errors.Is(err, errHostNotAllowed), errors.Is(err, errPrivateAddress):
		return ingest.LinkUnsupported
	case errors.Is(err, errTooLarge), errors.Is(err, explorer.ErrTooLarge), errors.Is(err, explorer.ErrTooManyPanes):
		return ingest.LimitExceeded
	}
	return ingest.ReadFailed
}

func (f *Follower) sendRequest(ctx context.Context, address string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "triagebot")
	request.Header.Set("Accept", "application/json, */*")
	response, err := f.client.Do(request)
	if err != nil {
		return nil, mapRequestError(err)
	}
	return response, nil
}

func (f *Follower) fetchLink(ctx context.Context, u url.URL, m *ingest.Message, unpacker *unpack.Unpacker) error {
	u.Scheme, u.User = "https", nil
	address, _ := resolveDownloadURL(&u)
	requestURL, err := url.Parse(address)
	if err != nil {
		return err
	}
	response, err := f.sendRequest(ctx, address)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// An old "/g/" link redirects to one that holds the session. Parsing that address would lose its escapes.
	if location := response.Header.Get("Location"); explorer.ContainsSession(location) {
		return explorer.AddLink(m, location)
	}
	data, err := readResponseBody(response)
	switch {
	case err != nil:
		return err
	case strings.HasPrefix(requestURL.Path, shortLinkAPI):
		return explorer.AddState(m, u.Hostname(), data)
	}
	_, disposition, _ := mime.ParseMediaType(response.Header.Get("Content-Disposition"))
	unpacker.Add(m, cmp.Or(disposition["filename"], path.Base(requestURL.Path)), data)
	return nil
}

// mapRequestError maps a request error to a policy refusal, a permanent error, or ErrTemporary.
func mapRequestError(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, ssrf.ErrProhibitedIP), errors.Is(err, ssrf.ErrProhibitedPort):
		return errPrivateAddress
	case badCertificate:
		return errors.New("the server's certificate is not trusted")
	case errors.Is(err, errHostNotAllowed), errors.Is(err, errTooManyRedirects):
		return err
	}
	return fmt.Errorf("%w: %w", ErrTemporary, err)
}

func readResponseBody(response *http.Response) ([]byte, error) {
	switch code := response.StatusCode; {
	case code == http.StatusRequestTimeout || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError:
		return nil, fmt.Errorf("%w: HTTP %d", ErrTemporary, code)
	case code != http.StatusOK:
		return nil, fmt.Errorf("HTTP %d", code)
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		return nil, errors.New("the response is an HTML page, not a file")
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, maxDownloadSize+1))
	if err != nil {
		return nil, mapRequestError(err)
	}
	if len(data) > maxDownloadSize {
		return nil, errTooLarge
	}
	return data, nil
}
