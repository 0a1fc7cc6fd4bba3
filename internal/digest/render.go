package digest

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	htmltemplate "html/template"
	"net/url"
	"strings"
	"sync"
	texttemplate "text/template"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/storage"
)

const (
	maxTitleWidth  = 110
	maxDetailWidth = 240
	// maxSubjectParts keeps the subject short enough for a mail client's message list.
	maxSubjectParts = 2
)

//go:embed *.tmpl
var templateFiles embed.FS

var (
	loadTextTemplate = sync.OnceValue(func() *texttemplate.Template {
		return texttemplate.Must(texttemplate.ParseFS(templateFiles, "text.tmpl"))
	})
	loadHTMLTemplate = sync.OnceValue(func() *htmltemplate.Template {
		return htmltemplate.Must(htmltemplate.ParseFS(templateFiles, "html.tmpl", "unsubscribe.tmpl"))
	})
)

// Links holds the URLs that a digest may link to. Either may be empty.
type Links struct {
	DashboardURL   string
	UnsubscribeURL string
}

// RenderedMail is a rendered digest.
type RenderedMail struct {
	Subject string `json:"subject"`
	Text    string `json:"text"`
	HTML    string `json:"html"`
}

// Render formats the digest as plain text and as HTML.
func (d *Digest) Render(links Links) (RenderedMail, error) {
	var text, html strings.Builder
	v := templateData{d, links}
	err := errors.Join(loadTextTemplate().Execute(&text, v), loadHTMLTemplate().Execute(&html, v))
	return RenderedMail{Subject: v.FormatSubject(), Text: text.String(), HTML: html.String()}, err
}

// templateData is the data and the formatting methods of the templates.
type templateData struct {
	*Digest
	Links
}

// FormatScope names the project and the targets.
func (v templateData) FormatScope() string {
	return cmp.Or(strings.TrimSpace(v.Project+" "+strings.Join(v.Targets, ", ")), "all backends")
}

// FormatSubject returns the subject line, with the most urgent section first.
func (v templateData) FormatSubject() string {
	var parts []string
	for _, section := range v.Sections {
		noun := english.PluralWord(section.Total, section.Singular, section.Plural)
		parts = append(parts, humanize.Comma(int64(section.Total))+" "+noun)
	}
	if len(v.OfflineRunners) > 0 {
		parts = append(parts, english.Plural(len(v.OfflineRunners), "runner is down", "runners are down"))
	}
	return "[" + v.FormatScope() + "] " + cmp.Or(strings.Join(parts[:min(len(parts), maxSubjectParts)], ", "), "nothing new")
}

// TruncateLine truncates untrusted text and reduces it to one line.
func (templateData) TruncateLine(text string) string {
	return ansi.Truncate(publish.SanitizeLine(text), maxTitleWidth, "...")
}

// FormatDetails returns the lines below a row's title.
func (v templateData) FormatDetails(row Row) (lines []string) {
	for _, line := range row.Brief.Lines {
		lines = append(lines, ansi.Truncate(publish.SanitizeLine(line), maxDetailWidth, "..."))
	}
	if len(row.Others) > 0 {
		lines = []string{fmt.Sprintf("%d open reports of: %s", 1+len(row.Others)+row.OmittedCount, v.TruncateLine(row.Fingerprint))}
	}
	if len(v.Targets) != 1 && len(row.Targets) > 0 && len(lines) > 0 {
		lines[0] = strings.Join(row.Targets, ", ") + ": " + lines[0]
	}
	return lines
}

// FormatGaps returns the line for the operator, such as "31 reports need an assertions build; 2 need a newer toolchain."
func (v templateData) FormatGaps() string {
	var parts []string
	for i, gap := range v.Gaps {
		subject := humanize.Comma(int64(gap.Count))
		if i == 0 {
			subject += " " + english.PluralWord(gap.Count, "report", "")
		}
		predicate := english.PluralWord(gap.Count, gap.Singular, gap.Plural)
		if i == 0 && gap.reasons == nil {
			predicate = "could not be decided"
		}
		parts = append(parts, subject+" "+predicate)
	}
	return strings.Join(parts, "; ") + "."
}

// FormatCaseURL returns the URL of a case's thread, or else of its dashboard page, or "".
func (v templateData) FormatCaseURL(c *storage.Summary) string {
	if link := publish.ValidateURL(c.URL); link != "" || v.DashboardURL == "" {
		return link
	}
	return v.DashboardURL + "/case?id=" + url.QueryEscape(c.ID)
}

// CountOmitted returns the number of cases in section that have no row.
func (templateData) CountOmitted(section Section) int { return section.Total - len(section.Rows) }

// FormatListURL returns the URL of the dashboard's list for section, or "".
func (v templateData) FormatListURL(section Section) string {
	if v.DashboardURL == "" {
		return ""
	}
	return v.DashboardURL + "/cases?" + url.Values{"state": {"open"}, "target": v.Targets}.Encode() + "&" + section.Query
}
