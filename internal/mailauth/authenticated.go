package mailauth

import (
	"strings"

	"github.com/emersion/go-msgauth/authres"

	"github.com/backend-triage/triagebot/internal/smtp"
)

// microsoft365ID is the value of the authserv_id setting for Microsoft 365, which writes no authserv-id.
const microsoft365ID = "microsoft365"

// AuthenticateSender returns the address in From, in lower case, if the receiving server authservID reports a DMARC pass or
// a DKIM pass for that address's domain.
//
// Only the topmost Authentication-Results field is trusted, since a sender can forge the field and the server prepends
// its own. A From that a list has rewritten authenticates only the list, so it is rejected.
func (h Header) AuthenticateSender(authservID string) (address string, ok bool) {
	address = strings.ToLower(h.parseFrom())
	if authservID == "" || address == "" || !strings.EqualFold(address, h.Author) || h.isAmbiguous() {
		return "", false
	}
	for _, result := range parseTrustedResults(h.fields.Get("Authentication-Results"), authservID) {
		if strings.EqualFold(getAuthenticatedDomain(result), smtp.ExtractDomain(address)) {
			return address, true
		}
	}
	return "", false
}

// parseTrustedResults returns the results in an Authentication-Results field, or nil unless the server authservID wrote it.
func parseTrustedResults(field, authservID string) []authres.Result {
	if strings.EqualFold(authservID, microsoft365ID) {
		return parseMicrosoft365Results(field)
	}
	id, results, err := authres.Parse(stripComments(field))
	if err != nil || !strings.EqualFold(id, authservID) {
		return nil
	}
	return results
}

// parseMicrosoft365Results returns the DMARC result of a field that starts with a result instead of an authserv-id.
// The field also holds unquoted values that the sender chose, such as smtp.helo. The server always writes one DMARC
// result, so a second one is injected, whereas an injected DKIM result cannot be told from a second signature.
func parseMicrosoft365Results(field string) []authres.Result {
	parts := strings.Split(stripComments(field), ";")
	if !strings.Contains(parts[0], "=") || strings.Count(strings.ToLower(field), "dmarc=") != 1 {
		return nil
	}
	for _, part := range parts {
		if strings.HasPrefix(strings.TrimSpace(part), "dmarc=") {
			_, results, _ := authres.Parse(microsoft365ID + ";" + part) // a malformed result yields none
			return results
		}
	}
	return nil
}

// isAmbiguous reports whether a signed mail may have been replayed with added fields, which keeps its signature valid.
// DKIM signs the last instance of a repeated field whereas the parser reads the first, and the parser treats a
// malformed field as the start of the body.
func (h Header) isAmbiguous() bool {
	for name, values := range h.fields {
		switch name {
		case "Message-Id", "In-Reply-To", "References", "Subject", "Content-Type", "Content-Transfer-Encoding":
			if len(values) > 1 {
				return true
			}
		}
		if name == "" || strings.ContainsFunc(name, func(c rune) bool { return c <= ' ' || c > '~' }) {
			return true
		}
	}
	return false
}

// getAuthenticatedDomain returns the domain that result authenticates, or "". SPF is ignored, since it covers only the envelope
// sender, which may differ from From.
func getAuthenticatedDomain(result authres.Result) string {
	switch result := result.(type) {
	case *authres.DMARCResult:
		if result.Value == authres.ResultPass {
			return result.From
		}
	case *authres.DKIMResult:
		if result.Value == authres.ResultPass && result.Domain == "" {
			return smtp.ExtractDomain(result.Identifier) // Gmail gives only header.i
		} else if result.Value == authres.ResultPass {
			return result.Domain
		}
	}
	return ""
}

// stripComments removes comments and quoted strings from field. Servers copy untrusted text into them, and authres
// would parse a ";" there as the start of a result.
func stripComments(field string) string {
	var kept strings.Builder
	depth, quoted, escaped := 0, false, false
	for _, r := range field {
		switch {
		case escaped:
			escaped = false
		case r == '\\':
			escaped = true
		case r == '"' && depth == 0:
			quoted = !quoted
		case quoted:
		case r == '(':
			depth++
		case r == ')' && depth > 0:
			depth--
		case depth == 0:
			kept.WriteRune(r)
		}
	}
	return kept.String()
}
