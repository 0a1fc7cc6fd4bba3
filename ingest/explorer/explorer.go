// Package explorer decodes Compiler Explorer sessions into attachments, one for
// each pairing of a source with a compiler. It uses no network: a "clientstate"
// or "#" link holds its session, and the caller fetches a short link's session and the
// site's list of compilers.
package explorer

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/text"
)

const (
	// maxStateSize bounds a session once decompressed, in bytes or UTF-16 units.
	maxStateSize = 2 << 20
	// maxExpansionRatio limits a session's size as a multiple of its link's length, so that a short comment cannot exhaust
	// memory. Source code compresses about 10 times.
	maxExpansionRatio = 100
	// maxPanes bounds the attachments that sessions give one message.
	maxPanes = 100
	// maxPaneRepetition bounds the total size of a session's attachments, as a multiple of its size limit.
	maxPaneRepetition = 4
)

var (
	// ErrTooManyPanes is returned when the sessions of one message exceed maxPanes.
	ErrTooManyPanes = fmt.Errorf("more than %d panes", maxPanes)
	// ErrTooLarge is returned for a session that exceeds maxStateSize or maxExpansionRatio.
	ErrTooLarge = fmt.Errorf("the session is larger than %d MiB, or %d times its link", maxStateSize>>20, maxExpansionRatio)
	errCorrupt  = errors.New("the link is corrupt or truncated")
	errNoSource = errors.New("the session contains no source")
)

// editor is one source and the compiler panes that use it.
type editor struct {
	name, language, source string
	panes                  []pane
}

type pane struct {
	compiler, options string
	executes          bool
	overrides         []override
}

// override is a setting from the site's menus, which the pane's options omit.
type override struct{ Name, Value string }

func (p pane) convert(host string) ingest.Pane {
	converted := ingest.Pane{Host: host, CompilerID: p.compiler, Options: p.options, Executes: p.executes}
	for _, setting := range p.overrides {
		switch setting.Name {
		case "stdver":
			converted.Options = strings.TrimSpace("-std=" + setting.Value + " " + converted.Options)
		case "arch":
			converted.Architecture = setting.Value
		}
	}
	return converted
}

// ContainsSession reports whether link contains an encoded session. It accepts any host, because companies run their own
// instances.
func ContainsSession(link string) bool {
	_, fragment, _ := strings.Cut(link, "#")
	return strings.Contains(link, "/clientstate/") || text.HasPrefix(fragment, "z:", "g:!", "compilers:!")
}

// AddLink adds the session inside link to m. Punctuation may follow the link.
func AddLink(m *ingest.Message, link string) error {
	limit := min(maxStateSize, maxExpansionRatio*len(link))
	host := parseHost(link)
	if _, payload, ok := strings.Cut(link, "/clientstate/"); ok {
		state, err := decodeClientState(payload, limit)
		if err != nil {
			return err
		}
		return addState(m, host, state, limit)
	}
	_, fragment, _ := strings.Cut(link, "#")
	editors, err := readLayout(fragment, limit)
	if err != nil {
		return err
	}
	return addAttachments(m, host, editors, limit)
}

// parseHost returns the host of link, or "". It ignores the session, which need not be valid in a URL.
func parseHost(link string) string {
	address, _, _ := strings.Cut(link, "#")
	address, _, _ = strings.Cut(address, "/clientstate/")
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Hostname()
}

// addAttachments adds one attachment per compiler pane to m. Each repeats its source, so their total size is limited too.
func addAttachments(m *ingest.Message, host string, editors []editor, limit int) error {
	editors = slices.DeleteFunc(editors, func(e editor) bool { return strings.TrimSpace(e.source) == "" })
	if len(editors) == 0 {
		return errNoSource
	}
	var files []ingest.Attachment
	totalSize := 0
	for _, e := range editors {
		totalSize += len(e.source) * max(len(e.panes), 1)
		if totalSize > maxPaneRepetition*limit {
			return ErrTooLarge
		}
		if len(m.Attachments)+len(files)+max(len(e.panes), 1) > maxPanes {
			return ErrTooManyPanes
		}
		e.language = cmp.Or(e.language, "c++") // the only language of early links
		file := ingest.Attachment{Content: strings.TrimSuffix(e.source, "\n") + "\n"}
		file.Name = e.chooseFileName(file.Content, slices.Concat(m.Attachments, files))
		if len(e.panes) == 0 {
			files = append(files, file)
		}
		for _, p := range e.panes {
			file.Pane = p.convert(host)
			file.Command, file.Version = resolveFromSeries(file.Pane, e.language)
			files = append(files, file)
		}
	}
	for _, file := range files {
		if !slices.Contains(m.Attachments, file) {
			m.Attachments = append(m.Attachments, file)
		}
	}
	return nil
}

// chooseFileName returns a name that no other content has in this message.
func (e editor) chooseFileName(content string, others []ingest.Attachment) string {
	extension := cmp.Or(map[string]string{
		"c": ".c", "c++": ".cpp", "llvm": ".ll", "llvm_mir": ".mir", "mlir": ".mlir", "assembly": ".s",
		"cuda": ".cu", "openclc": ".cl", "hlsl": ".hlsl", "objc": ".m", "fortran": ".f90", "rust": ".rs",
	}[e.language], ".txt")
	name := "example" + extension
	if own := path.Base(text.CollapseSpace(text.Normalize(e.name))); len(path.Ext(own)) > 1 {
		name, extension = own, path.Ext(own)
	}
	taken := map[string]bool{}
	for _, other := range others {
		taken[other.Name] = other.Content != content
	}
	stem := strings.TrimSuffix(name, extension)
	for n := 2; taken[name]; n++ {
		name = fmt.Sprintf("%s-%d%s", stem, n, extension)
	}
	return name
}
