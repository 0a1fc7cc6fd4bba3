// Package publish renders a case as a comment, a mail, terminal output or JSON. It alone turns codes into sentences.
//
// The content and its order are decided once, in compose.go. It writes
// to a page: a few kinds of block, such as a paragraph, a table or a listing.
// A page only decides how they look. There are two:
//
//   - markdown.go, for Comment;
//   - text.go, for RenderPlainText (mail and Bugzilla) and, with colour, for Terminal.
//
// Each part of a sentence is a span, which records whether its text is ours or
// untrusted. Spans and listings are cleared of control characters as they are
// made (span.go), so a page need only guard against its own markup.
//
// Rendering is pure: no clock, network, process or environment.
package publish
