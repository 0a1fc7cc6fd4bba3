package lit

import (
	"errors"
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxLineBytes bounds a RUN line, and with it the shell parser's recursion.
	maxLineBytes       = 16 << 10
	maxDefinitionCount = 64
	nullDevice         = "/dev/null"
)

var errShellSyntax = errors.New("shell syntax other than pipes, redirections, && and ;")

// A call is one program of a pipeline.
type call struct {
	words                 []string
	stdin, stdout, stderr string
	appendsStdout         bool
	appendsStderr         bool
	// mergesStderr sends the error stream to the output's destination. pipesStderr sends it to the pipe although the output is
	// redirected, as in "2>&1 >/dev/null".
	mergesStderr, pipesStderr bool
}

// parsePipelines returns the pipelines of line, all of which must succeed.
func parsePipelines(line string) ([][]call, error) {
	if len(line) > maxLineBytes {
		return nil, fmt.Errorf("a RUN line of more than %d bytes", maxLineBytes)
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return nil, err
	}
	var pipelines [][]call
	for _, statement := range file.Stmts {
		if pipelines, err = appendStatement(pipelines, statement, false); err != nil {
			return nil, err
		}
	}
	return pipelines, nil
}

func appendStatement(pipelines [][]call, statement *syntax.Stmt, isPiped bool) (_ [][]call, err error) {
	if statement.Background || statement.Negated {
		return nil, errShellSyntax
	}
	switch node := statement.Cmd.(type) {
	case *syntax.BinaryCmd:
		if node.Op != syntax.Pipe && node.Op != syntax.AndStmt {
			return nil, errShellSyntax
		}
		if pipelines, err = appendStatement(pipelines, node.X, isPiped); err != nil {
			return nil, err
		}
		return appendStatement(pipelines, node.Y, node.Op == syntax.Pipe)
	case *syntax.CallExpr:
		c, err := parseCall(node, statement.Redirs)
		if !isPiped {
			pipelines = append(pipelines, nil)
		}
		pipelines[len(pipelines)-1] = append(pipelines[len(pipelines)-1], c)
		return pipelines, err
	}
	return nil, errShellSyntax
}

func parseCall(node *syntax.CallExpr, redirects []*syntax.Redirect) (call, error) {
	var c call
	if len(node.Assigns) > 0 {
		return c, errShellSyntax
	}
	for _, word := range node.Args {
		text, err := unquoteWord(word.Parts, false)
		if err != nil {
			return c, err
		}
		c.words = append(c.words, text)
	}
	for _, redirect := range redirects {
		if err := c.addRedirect(redirect); err != nil {
			return c, err
		}
	}
	return c, nil
}

func (c *call) addRedirect(redirect *syntax.Redirect) error {
	operand, err := unquoteWord(redirect.Word.Parts, false)
	isStderr, isAppended := redirect.N != nil && redirect.N.Value == "2", redirect.Op == syntax.AppOut
	switch isOutput := redirect.Op == syntax.RdrOut || isAppended; {
	case redirect.Op == syntax.RdrIn:
		c.stdin = operand
	case isOutput && isStderr:
		c.stderr, c.appendsStderr = operand, isAppended
	case isOutput:
		c.stdout, c.appendsStdout = operand, isAppended
		c.pipesStderr, c.mergesStderr = c.mergesStderr, false
	case redirect.Op == syntax.DplOut && isStderr && operand == "1":
		c.mergesStderr = true
	case redirect.Op == syntax.RdrAll, redirect.Op == syntax.DplOut && redirect.N == nil && operand != "2":
		c.stdout, c.mergesStderr = operand, true
	default:
		return errShellSyntax
	}
	return err
}

// unquoteWord removes the quotes and escapes of a word. Like lit, it leaves "$name" as it is.
func unquoteWord(parts []syntax.WordPart, isQuoted bool) (string, error) {
	var word strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			word.WriteString(removeEscapes(part.Value, isQuoted))
		case *syntax.SglQuoted:
			word.WriteString(part.Value)
		case *syntax.DblQuoted:
			inner, err := unquoteWord(part.Parts, true)
			if err != nil {
				return "", err
			}
			word.WriteString(inner)
		case *syntax.ParamExp:
			if !part.Short || part.Param == nil {
				return "", errShellSyntax
			}
			word.WriteString("$" + part.Param.Value)
		default:
			return "", errShellSyntax
		}
	}
	return word.String(), nil
}

// removeEscapes resolves backslashes. Between double quotes they escape only a quote or a backslash.
func removeEscapes(text string, isQuoted bool) string {
	var result strings.Builder
	for index := 0; index < len(text); index++ {
		if text[index] == '\\' && index+1 < len(text) && (!isQuoted || text[index+1] == '"' || text[index+1] == '\\') {
			index++
		}
		result.WriteByte(text[index])
	}
	return result.String()
}
