package mail

import "strings"

// decodeFlowed undoes format=flowed (RFC 3676).
func decodeFlowed(flowed string, deleteSpace bool) string {
	var out strings.Builder
	out.Grow(len(flowed))
	open, openDepth := false, 0
	for line := range strings.SplitSeq(flowed, "\n") {
		content := strings.TrimLeft(line, ">")
		depth := len(line) - len(content)
		content = strings.TrimPrefix(content, " ")
		if open && (depth != openDepth || content == signatureSeparator) {
			out.WriteByte('\n')
			open = false
		}
		if !open && depth > 0 {
			out.WriteString(line[:depth] + " ")
		}
		// A single space is an empty context line of a diff, not a soft line break.
		open, openDepth = strings.HasSuffix(content, " ") && content != signatureSeparator && content != " ", depth
		if open && deleteSpace {
			content = content[:len(content)-1]
		}
		out.WriteString(content)
		if !open {
			out.WriteByte('\n')
		}
	}
	return out.String()
}
