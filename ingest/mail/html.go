package mail

import (
	"strings"

	"golang.org/x/net/html"

	"github.com/backend-triage/triagebot/ingest/text"
)

// convertHTMLToText converts an HTML-only mail to plain text. Unlike general converters, it preserves the layout of <pre>, which
// contains code, and prefixes block quotes with ">".
func convertHTMLToText(markup string) string {
	var r htmlRenderer
	tokens := html.NewTokenizer(strings.NewReader(markup))
	for {
		switch kind := tokens.Next(); kind {
		case html.ErrorToken:
			return text.Normalize(r.out.String())
		case html.TextToken:
			r.renderText(string(tokens.Text()))
		case html.StartTagToken, html.SelfClosingTagToken, html.EndTagToken:
			r.renderTag(tokens.Token(), kind != html.EndTagToken)
		case html.CommentToken, html.DoctypeToken:
		}
	}
}

type htmlRenderer struct {
	out                      strings.Builder
	preDepth, quoteDepth     int
	hidden                   bool
	midLine, hasPendingSpace bool
	// link is the open anchor's target, and linkStart the offset of its label in out.
	link      string
	linkStart int
}

func (r *htmlRenderer) renderTag(token html.Token, opens bool) {
	step := -1
	if opens {
		step = 1
	}
	switch token.Data {
	case "style", "script", "title":
		r.hidden = opens
	case "br":
		r.writeNewline()
	case "a":
		r.renderAnchor(token)
	case "td", "th":
		r.hasPendingSpace = true
	case "pre":
		r.preDepth = max(r.preDepth+step, 0)
		r.endLine()
	case "blockquote":
		r.quoteDepth = max(r.quoteDepth+step, 0)
		r.endLine()
	case "p", "div", "li", "tr", "table", "hr", "h1", "h2", "h3", "h4":
		r.endLine()
	}
}

// renderAnchor writes a link's target after a label that does not show it.
func (r *htmlRenderer) renderAnchor(token html.Token) {
	if text.HasPrefix(r.link, "http://", "https://") && !strings.Contains(r.out.String()[r.linkStart:], r.link) {
		r.write(" <" + r.link + ">")
	}
	r.link, r.linkStart = "", r.out.Len()
	for _, attribute := range token.Attr {
		if attribute.Key == "href" {
			r.link = attribute.Val
		}
	}
}

func (r *htmlRenderer) renderText(s string) {
	switch {
	case r.hidden:
	case r.preDepth > 0:
		for line := range strings.Lines(s) {
			content, ended := strings.CutSuffix(line, "\n")
			r.write(content)
			if ended {
				r.writeNewline()
			}
		}
	default:
		// strings.Fields would remove the non-breaking spaces with which mail clients indent code.
		r.hasPendingSpace = r.hasPendingSpace || strings.TrimLeft(s, whitespace) != s
		if words := strings.FieldsFunc(s, func(c rune) bool { return strings.ContainsRune(whitespace, c) }); len(words) > 0 {
			r.write(strings.Join(words, " "))
			r.hasPendingSpace = strings.TrimRight(s, whitespace) != s
		}
	}
}

func (r *htmlRenderer) write(s string) {
	if !r.midLine && r.quoteDepth > 0 {
		r.out.WriteString("> ")
	} else if r.midLine && r.hasPendingSpace {
		r.out.WriteByte(' ')
	}
	r.out.WriteString(s)
	r.midLine, r.hasPendingSpace = true, false
}

func (r *htmlRenderer) writeNewline() {
	r.out.WriteByte('\n')
	r.midLine = false
}

func (r *htmlRenderer) endLine() {
	if r.midLine {
		r.writeNewline()
	}
}
