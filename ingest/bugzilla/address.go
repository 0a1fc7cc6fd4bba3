package bugzilla

import (
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
)

const showBugPath = "/show_bug.cgi?"

// FormatURL returns the web address of a site's bug.
func FormatURL(site string, number int) string {
	return site + showBugPath + "id=" + strconv.Itoa(number)
}

// ParseURL is the inverse of [FormatURL]. It uses the first id parameter, and ignores any text after its digits.
func ParseURL(address string) (site string, number int, ok bool) {
	site, query, _ := strings.Cut(address, showBugPath)
	scheme, hostAndPath, _ := strings.Cut(site, "://")
	if scheme != "http" && scheme != "https" || hostAndPath == "" || strings.ContainsAny(hostAndPath, " \t") {
		return "", 0, false
	}
	if end := strings.IndexAny(query, "# \t"); end >= 0 {
		query = query[:end]
	}
	// Bugzilla accepts both separators, and url.ParseQuery rejects a semicolon.
	for parameter := range strings.FieldsFuncSeq(query, func(char rune) bool { return char == '&' || char == ';' }) {
		if value, isID := strings.CutPrefix(parameter, "id="); isID {
			digits, _ := text.CutDigits(value)
			number, err := strconv.Atoi(digits)
			return site, number, err == nil
		}
	}
	return "", 0, false
}

// ParseCaseID returns the case id of the bug at a web address, such as "gcc.gnu.org/bugzilla#1234".
func ParseCaseID(address string) (string, bool) {
	site, number, ok := ParseURL(address)
	if !ok {
		return "", false
	}
	_, hostAndPath, _ := strings.Cut(site, "://")
	return hostAndPath + "#" + strconv.Itoa(number), true
}
