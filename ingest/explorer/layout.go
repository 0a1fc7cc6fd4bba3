package explorer

import (
	"net/url"
	"strings"
)

// A "#" link contains the page's window layout, with common keys and values minified to one character.
const (
	keyChildren  = "g"
	keyKind      = "h"
	keyState     = "i"
	keyID        = "j"
	minifiedTrue = "0"
	// literalPrefix marks a string that really has one character, such as the language C.
	literalPrefix = "___"
)

func readLayout(fragment string, limit int) ([]editor, error) {
	root, err := parseFragment(fragment)
	if compressed := root.fields["z"].text; compressed != "" {
		fragment, err = decompressLZ(compressed, limit)
		if err == nil {
			root, err = parseFragment(fragment)
		}
	}
	if err != nil {
		return nil, err
	}
	if compilers := root.fields["compilers"].items; len(compilers) > 0 {
		return readVersion3(compilers[0], limit)
	}
	l := layout{panes: map[string][]pane{}}
	l.walk(root)
	for i, id := range l.ids {
		l.editors[i].panes = l.panes[id]
	}
	return l.editors, nil
}

// readVersion3 parses a link in layout version 3, which predates windows. Like the site, it uses only the first
// compiler.
func readVersion3(compiler risonValue, limit int) (_ []editor, err error) {
	state := compiler.fields
	source := state["source"].text
	if compressed := state["sourcez"].text; compressed != "" {
		source, err = decompressLZ(compressed, limit)
	}
	return []editor{{source: source, panes: []pane{{compiler: state["compiler"].text, options: state["options"].text}}}}, err
}

func parseFragment(fragment string) (risonValue, error) {
	plain, err := url.QueryUnescape(fragment)
	if err != nil {
		return risonValue{}, errCorrupt
	}
	return parseRison(plain)
}

// getText returns the field key of a layout object as text.
func (v risonValue) getText(key string) string {
	return strings.TrimPrefix(v.fields[key].text, literalPrefix)
}

type layout struct {
	editors []editor
	// ids holds each editor's id, by which panes refer to it.
	ids   []string
	panes map[string][]pane
}

func (l *layout) walk(node risonValue) {
	state := node.fields[keyState]
	switch kind := node.fields[keyKind].text; kind {
	case "codeEditor":
		l.editors = append(l.editors, editor{name: state.getText("filename"), language: state.getText("lang"),
			source: state.fields["source"].text})
		l.ids = append(l.ids, state.getText(keyID))
	case "compiler", "executor":
		p := pane{compiler: state.getText("compiler"), options: state.getText("options")}
		p.executes = kind == "executor" || state.fields["filters"].fields["execute"].text == minifiedTrue
		for _, setting := range state.fields["overrides"].items {
			p.overrides = append(p.overrides, override{setting.getText("name"), setting.getText("value")})
		}
		l.panes[state.getText("source")] = append(l.panes[state.getText("source")], p)
	}
	for _, child := range node.fields[keyChildren].items {
		l.walk(child)
	}
}
