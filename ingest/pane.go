package ingest

// Pane is the Compiler Explorer compiler pane that an attachment comes from.
type Pane struct {
	// Host is that of the link. A compiler ID has a meaning only on its own instance.
	Host       string
	CompilerID string
	// Options holds the options that the reporter typed, and the language standard from the site's menu.
	Options string
	// Architecture is the value of the site's target menu, or "".
	Architecture string
	Executes     bool
	Status       PaneStatus
}

// PaneStatus is the result of looking up a pane's compiler ID.
type PaneStatus string

// The statuses. Their values are stored.
const (
	// PanePending is an ID that was not looked up. The attachment has a command only if the ID is in a regular series.
	PanePending PaneStatus = ""
	// PaneResolved is a release or trunk build of an upstream compiler.
	PaneResolved PaneStatus = "resolved"
	// PaneFork is a vendor's or an experimental branch of GCC or LLVM. The attachment has a command but no version.
	PaneFork PaneStatus = "fork"
	// PaneUnsupported is another compiler, such as MSVC, or one whose target is unknown.
	PaneUnsupported PaneStatus = "unsupported"
	// PaneUnknown is an ID that the site does not list.
	PaneUnknown PaneStatus = "unknown"
)
