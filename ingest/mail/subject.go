package mail

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/text"
)

// subject is a parsed Subject header.
type subject struct {
	reply bool
	// tags holds the content of each leading pair of square brackets.
	tags   []string
	title  string
	series ingest.Series
}

func parseSubject(line string) subject {
	var s subject
	for {
		line = strings.TrimSpace(line)
		if rest, ok := cutReplyPrefix(line); ok {
			// "[PATCH] Re: crash" is a patch sent as a reply; "Re: [PATCH] x" is only a reply.
			s.reply, line = s.reply || s.series.Version == 0, rest
			continue
		}
		tag, rest, closed := strings.Cut(line, "]")
		if !closed || tag == "" || tag[0] != '[' {
			s.title = line
			return s
		}
		s.tags, line = append(s.tags, tag[1:]), rest
		if !s.reply {
			readSeriesTag(&s.series, tag[1:])
		}
	}
}

func cutReplyPrefix(line string) (string, bool) {
	for _, prefix := range [...]string{"re:", "aw:", "sv:", "re :", "答复:", "回复:", "答复：", "回复："} {
		if text.HasPrefixFold(line, prefix) {
			return line[len(prefix):], true
		}
	}
	return line, false
}

// readSeriesTag updates series from a tag such as "RFC PATCH v2 3/5" or "net,v2,3 of 5".
func readSeriesTag(series *ingest.Series, tag string) {
	tag = strings.ReplaceAll(strings.ToLower(tag), " of ", "/")
	isPatchTag := strings.Contains(tag, "patch") && !strings.Contains(tag, "-patches") || strings.HasPrefix(tag, "rfc")
	// Build robots write "[tree:branch 2/8]", and GCC "[13/14 Regression]".
	if strings.Contains(tag, "regression") || !isPatchTag && strings.Contains(tag, ":") {
		return
	}
	found := cmp.Or(*series, ingest.Series{Version: 1, Index: 1, Total: 1})
	for word := range strings.FieldsSeq(strings.ReplaceAll(tag, ",", " ")) {
		word = strings.TrimLeft(strings.TrimPrefix(word, "patch"), "-_")
		if version, ok := parseNumber(strings.TrimPrefix(word, "v")); ok && word[0] == 'v' && version > 0 {
			found.Version, isPatchTag = version, true
		}
		left, right, _ := strings.Cut(word, "/")
		index, hasIndex := parseNumber(left)
		if total, hasTotal := parseNumber(right); hasIndex && hasTotal {
			found.Index, found.Total, isPatchTag = index, total, true
		}
	}
	if isPatchTag {
		*series = found
	}
}

func parseNumber(word string) (int, bool) {
	if digits, rest := text.CutDigits(word); digits == "" || rest != "" {
		return 0, false
	}
	n, err := strconv.Atoi(word)
	return n, err == nil
}
