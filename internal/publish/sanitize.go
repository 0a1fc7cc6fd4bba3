package publish

import (
	"net/url"
	"strings"

	"github.com/backend-triage/triagebot/repro"
)

// SanitizeLine keeps untrusted text on one line, free of control characters.
func SanitizeLine(text string) string { return strings.TrimSpace(sanitizeLine(text, 4*maxTextBytes)) }

// SanitizeLines is Line for a listing.
func SanitizeLines(text string) string { return sanitizeLines(text) }

// DescribeVerdict names a verdict as a comment does.
func DescribeVerdict(verdict repro.Verdict) string { return newVerdictSpan(verdict).text }

// DescribeResult names a run's result as a comment does.
func DescribeResult(run repro.Run) string { return newResultSpan(run).text }

// ValidateURL returns an untrusted URL if it is safe to link to, or else nothing.
func ValidateURL(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" || strings.Contains(address, " ") ||
		SanitizeLine(address) != address {
		return ""
	}
	return address
}
