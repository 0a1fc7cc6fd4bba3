package llvmir

import (
	"slices"
	"strconv"
	"strings"
)

func (p *parser) parseModule() {
	layoutText := ""
	for p.token.kind != endToken {
		start := p.token.span.Start
		switch {
		case p.accept("target"):
			key := p.advance()
			p.expect("=")
			if value := p.expectKind(stringToken, "a string"); key.is("triple") {
				p.module.Triple = value
			} else {
				layoutText = value
			}
		case p.token.is("define"), p.token.is("declare"):
			p.parseFunction()
		case p.accept("attributes"):
			p.parseAttributeGroup()
		case p.token.kind == localToken:
			p.parseTypeDefinition()
		case p.token.kind == globalToken:
			p.parseGlobal()
		case p.token.kind == metadataToken:
			p.parseMetadataDefinition()
		case p.token.is("source_filename"), p.token.is("module"), p.token.is("uselistorder"), p.token.is("uselistorder_bb"),
			p.token.is("^"), strings.HasPrefix(p.token.text, "$"):
		default:
			p.fail("a top-level entity")
		}
		p.skipLine(start)
	}
	layout, err := ParseDataLayout(layoutText)
	if err != nil {
		panic(syntaxError(err.Error()))
	}
	p.module.Layout = layout
	p.expandAttributeGroups()
}

func (p *parser) parseGlobal() {
	start := p.token.span.Start
	global := &Global{Name: p.advance().text}
	global.Unsupported = p.try(func() {
		p.expect("=")
		global.Properties = p.parseAttributes(func() bool {
			return p.token.is("global") || p.token.is("constant") || p.token.is("alias") || p.token.is("ifunc")
		})
		global.Constant = p.accept("constant")
		if !global.Constant {
			p.expect("global")
		}
		global.Type = p.parseSizedType()
		if !global.Properties.Has("external", "extern_weak") {
			global.Initializer = p.parseValue(global.Type)
		}
		for !p.token.startsLine {
			if p.advance().is("align") {
				global.Alignment = p.parseCount()
			}
		}
	})
	p.skipLine(start)
	global.Span = Span{start, p.previousEnd}
	p.module.Globals = append(p.module.Globals, global)
}

func (p *parser) parseFunction() {
	keyword := p.advance()
	function := &Function{}
	for next := p.token; !next.startsLine && function.Name == ""; next = scanToken(p.text, next.span.End) {
		if next.kind == globalToken {
			function.Name = next.text
		}
	}
	function.Unsupported = p.try(func() { p.parseFunctionHeader(function) })
	p.skipLine(keyword.span.Start)
	if keyword.is("define") {
		blocks := p.parseBlocks(function)
		if function.Unsupported == "" {
			function.Blocks = blocks
		}
	}
	function.Span = Span{keyword.span.Start, p.previousEnd}
	p.module.Functions = append(p.module.Functions, function)
	p.module.functionsByName[function.Name] = function
}

var linkages = []string{"private", "internal", "available_externally", "linkonce", "linkonce_odr", "weak", "weak_odr", "extern_weak"}

func (p *parser) parseFunctionHeader(function *Function) {
	for p.token.kind == metadataToken { // A declaration's attachments precede its result type.
		p.advance()
	}
	for _, attribute := range p.parseAttributes(p.isAtType) {
		switch {
		case slices.Contains(linkages, attribute.Name):
			function.Linkage = attribute.Name
		case isConvention(attribute.Name):
			function.Convention = attribute.Name
		case !slices.Contains([]string{"dso_local", "hidden", "protected", "dllimport", "dllexport", "external"}, attribute.Name):
			function.ReturnAttributes = append(function.ReturnAttributes, attribute)
		}
	}
	function.Type = &Type{Kind: FunctionKind, Element: p.parseSizedType()}
	p.expectKind(globalToken, "a function name")
	p.expect("(")
	p.parseList(")", func() {
		if p.accept("...") {
			function.Type.Variadic = true
			return
		}
		parameter := Parameter{Type: p.parseSizedType(), Attributes: p.parseAttributes(p.isAtValue)}
		if p.token.kind == localToken {
			parameter.Name = p.advance().text
		}
		function.Parameters = append(function.Parameters, parameter)
		function.Type.Fields = append(function.Type.Fields, parameter.Type)
	})
	function.Attributes = p.parseAttributes(func() bool {
		return p.token.is("personality") || p.token.is("prefix") || p.token.is("prologue")
	})
	p.groupUsers = append(p.groupUsers, &function.Attributes)
}

func (p *parser) parseBlocks(function *Function) []*Block {
	var blocks []*Block
	for !p.accept("}") {
		switch {
		case p.token.kind == endToken:
			p.fail(`"}"`)
		case p.peek().is(":"):
			label := p.advance()
			blocks = append(blocks, &Block{Name: label.text, Span: Span{label.span.Start, p.advance().span.End}})
		case p.token.kind == groupToken, p.token.is("uselistorder"):
			p.skipLine(p.token.span.Start)
		default:
			if len(blocks) == 0 {
				blocks = append(blocks, &Block{Name: computeEntryName(function), Span: p.token.span})
			}
			block := blocks[len(blocks)-1]
			block.Instructions = append(block.Instructions, p.parseInstruction())
			block.Span.End = p.previousEnd
		}
	}
	return blocks
}

// computeEntryName returns the implicit number of an entry block that has no label.
func computeEntryName(function *Function) string {
	number := 0
	for _, parameter := range function.Parameters {
		if parameter.Name == "" || parameter.Name == strconv.Itoa(number) {
			number++
		}
	}
	return strconv.Itoa(number)
}

func (p *parser) findNode(name string) *Metadata {
	if p.nodes[name] == nil {
		p.nodes[name] = &Metadata{}
	}
	return p.nodes[name]
}

func (p *parser) parseMetadataDefinition() {
	node := p.findNode(p.advance().text)
	p.expect("=")
	p.accept("distinct")
	// A node with an unsupported operand stays empty, like a specialized node.
	p.try(func() { *node = *p.parseMetadata() })
}

func (p *parser) parseMetadata() *Metadata {
	p.enterNesting()
	defer func() { p.depth-- }()
	if p.accept("null") {
		return &Metadata{}
	}
	if p.token.kind != metadataToken {
		return &Metadata{Value: p.parseTypedValue()}
	}
	first, node := p.advance(), &Metadata{}
	switch {
	case strings.HasPrefix(p.text[first.span.Start:], `!"`):
		node.String = first.text
	case first.text == "":
		p.expect("{")
		p.parseList("}", func() { node.Operands = append(node.Operands, p.parseMetadata()) })
	case p.token.is("("):
		p.skipParentheses(func(token) {})
	default:
		return p.findNode(first.text)
	}
	return node
}
