package reduce

import (
	"context"
	"slices"
)

// shrinkC applies the coarse passes first, so that finePasses, which have many more edits, run on a small text.
func (s *shrinker) shrinkC(ctx context.Context, finePasses []pass) error {
	if _, err := s.tryCandidate(ctx, formatSource(s.best)); err != nil {
		return err
	}
	err := s.repeatWhileShrinking(func() error {
		if err := s.repeatWhileShrinking(func() error { return s.shrinkStructure(ctx) }); err != nil {
			return err
		}
		for _, p := range finePasses {
			if err := s.tryChunks(ctx, p, 1); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		_, err = s.tryCandidate(ctx, formatSource(s.best))
	}
	return err
}

func (s *shrinker) shrinkStructure(ctx context.Context) error {
	for _, p := range []pass{removeUnreachable, removeBodies, removeUnreachable} {
		if err := s.applyPass(ctx, p); err != nil {
			return err
		}
	}
	for depth := 0; len(removeStatements(depth)(s.best)) > 0; depth++ {
		if err := s.applyPass(ctx, removeStatements(depth)); err != nil {
			return err
		}
	}
	return s.tryChunks(ctx, hoistBlocks, 1)
}

// listFinePasses returns the passes that change types and values. They are not applied to a program that is executed,
// because they introduce undefined behavior that no check detects, such as passing an int where va_arg reads a long.
func listFinePasses() []pass {
	return []pass{removeListItems, simplifyOperands, removeAdjacentNodes(1), removeAdjacentNodes(2), removeAdjacentNodes(3)}
}

// removeBodies replaces function definitions with declarations.
func removeBodies(text string) []edit {
	var edits []edit
	for _, u := range listDeclarations(parseNodes(text)) {
		if u.isFunction() {
			edits = append(edits, u[len(u)-1:].replaceWith(";"))
		}
	}
	return edits
}

// removeUnreachable removes the declarations that no emitted function references by name, directly or indirectly. That is
// most of any header.
func removeUnreachable(text string) []edit {
	all := listDeclarations(parseNodes(text))
	declaring := map[string][]int{}
	var work []int
	for i, u := range all {
		for _, name := range listDeclaredNames(u) {
			declaring[name] = append(declaring[name], i)
		}
		if u[0].isDirective() || u.isFunction() && !u.hasToken("static", "inline", "__inline", "__inline__", "constexpr", "template") {
			work = append(work, i)
		}
	}
	reached := make([]bool, len(all))
	for ; len(work) > 0; work = work[1:] {
		if reached[work[0]] {
			continue
		}
		reached[work[0]] = true
		for _, nodes := range iterateSequences(all[work[0]]) {
			for _, n := range nodes {
				work = append(work, declaring[n.text]...)
				delete(declaring, n.text)
			}
		}
	}
	var edits []edit
	for i, u := range all {
		if !reached[i] {
			edits = append(edits, u.replaceWith(""))
		}
	}
	return edits
}

// listDeclaredNames returns the names that a unit appears to declare.
func listDeclaredNames(u unit) []string {
	isExtension := func(n node) bool {
		return slices.Contains([]string{
			"__attribute__", "__asm__", "__asm", "asm", "noexcept", "throw", "decltype", "const", "int", "void",
		}, n.text)
	}
	var names []string
	for i, n := range u[:len(u)-1] {
		next := u[i+1]
		endsDeclarator := unit{next}.hasToken("(", ";", "=", "[", ",", "{", ":") || isExtension(next) && next.text[0] == '_'
		if n.isName() && !isExtension(n) && endsDeclarator && !isTagKeyword(n) {
			names = append(names, n.text)
		}
		// Enumerators, and the name in "(*name)".
		if next.isBlock() && u.hasToken("enum") || len(next.inner) == 2 && next.inner[0].text == "*" {
			for _, inner := range next.inner {
				if inner.isName() {
					names = append(names, inner.text)
				}
			}
		}
	}
	return names
}

func isTagKeyword(n node) bool {
	return unit{n}.hasToken("struct", "union", "enum", "class", "typename")
}

// removeStatements returns a pass that removes the units at the given bracket depth.
func removeStatements(depth int) pass {
	return func(text string) []edit {
		var edits []edit
		for nodeDepth, nodes := range iterateSequences(parseNodes(text)) {
			if nodeDepth == depth {
				for _, u := range splitUnits(nodes) {
					edits = append(edits, u.replaceWith(""))
				}
			}
		}
		return edits
	}
}

// hoistBlocks replaces a loop, a condition or a namespace by one of its blocks.
func hoistBlocks(text string) []edit {
	var edits []edit
	for _, nodes := range iterateSequences(parseNodes(text)) {
		for _, u := range splitUnits(nodes) {
			for _, n := range u {
				if n.isBlock() && (len(u) == 1 || u.isScope() || u.hasToken("if", "for", "while", "do", "switch", "try")) {
					edits = append(edits, u.replaceWith(text[n.from+1:n.to-1]))
				}
			}
		}
	}
	// Edits are tried from last to first, so this puts the outermost blocks first.
	slices.Reverse(edits)
	return edits
}

// removeListItems removes an argument, a parameter or an initializer with its comma, or replaces it with 0.
func removeListItems(text string) []edit {
	var edits []edit
	for depth, nodes := range iterateSequences(parseNodes(text)) {
		if depth == 0 || unit(nodes).hasToken(";") {
			continue
		}
		start := 0
		for i := range len(nodes) + 1 {
			if i < len(nodes) && nodes[i].text != "," {
				continue
			}
			if item := unit(nodes[start:i]); len(item) > 0 {
				withComma := unit(nodes[max(0, start-1):i])
				if start == 0 {
					withComma = nodes[:min(i+1, len(nodes))]
				}
				edits = append(edits, item.replaceWith("0"), withComma.replaceWith(""))
			}
			start = i + 1
		}
	}
	return edits
}

// simplifyOperands replaces a call, a subscript or a parenthesized expression with 0, or with the content of its brackets.
func simplifyOperands(text string) []edit {
	var edits []edit
	for depth, nodes := range iterateSequences(parseNodes(text)) {
		for i, n := range nodes {
			if depth == 0 || len(n.inner) == 0 || n.isBlock() {
				continue
			}
			whole := unit(nodes[i : i+1])
			if i > 0 && nodes[i-1].isName() {
				whole = nodes[i-1 : i+1]
			}
			edits = append(edits, whole.replaceWith(" "+text[n.from+1:n.to-1]), whole.replaceWith("0"))
		}
	}
	return edits
}

// removeAdjacentNodes returns a pass that removes length adjacent nodes of one unit, such as a qualifier, or an operator with its
// operand.
func removeAdjacentNodes(length int) pass {
	return func(text string) []edit {
		var edits []edit
		for _, nodes := range iterateSequences(parseNodes(text)) {
			for _, u := range splitUnits(nodes) {
				for i := 0; i+length <= len(u); i++ {
					if run := u[i : i+length]; run.last().text != ";" || length == len(u) {
						edits = append(edits, run.replaceWith(""))
					}
				}
			}
		}
		return edits
	}
}
