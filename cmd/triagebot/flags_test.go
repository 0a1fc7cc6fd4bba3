package main

import (
	"os"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/google/go-cmp/cmp"
)

// describeCommands returns a line for node and for each command below it, with its arguments and flags.
func describeCommands(node *kong.Node) []string {
	words := []string{strings.TrimSpace(node.FullPath()) + ":"}
	for _, argument := range node.Positional {
		words = append(words, "<"+argument.Name+">")
	}
	for _, flag := range node.Flags {
		words = append(words, "--"+flag.Name)
		if flag.Short != 0 {
			words = append(words, "-"+string(flag.Short))
		}
	}
	lines := []string{strings.Join(words, " ")}
	for _, child := range node.Children {
		lines = append(lines, describeCommands(child)...)
	}
	return lines
}

// kong derives names from Go fields, so renaming a field without a name tag would change the command line.
// Edit testdata/commands.golden only to add a command or a flag.
func TestCommandAndFlagNamesAreStable(t *testing.T) {
	expected, err := os.ReadFile("testdata/commands.golden")
	if err != nil {
		t.Fatal(err)
	}
	actual := describeCommands(newParser(new(cli)).Model.Node)
	if diff := cmp.Diff(strings.Split(strings.TrimSpace(string(expected)), "\n"), actual); diff != "" {
		t.Errorf("the command line differs from testdata/commands.golden (-expected +actual):\n%s", diff)
	}
}
