package command_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/internal/command"
)

func parseForTestBot(body string) []command.Command {
	return command.Parse(body, "triagebot", "acme-triage[bot]")
}

func TestParse(t *testing.T) {
	retest, mute := command.Command{Verb: command.Retest}, command.Command{Verb: command.Mute}
	for body, expected := range map[string][]command.Command{
		"@triagebot retest": {retest},
		"> To stop it, reply with the line `@triagebot mute`.\n`@triagebot mute`":    {mute},
		"Thanks.\n\n`@triagebot mute`.\n":                                            {mute},
		"\uFEFFThanks.\r\n@TriageBot:\u00a0Retest, please!\r\n/acme-triage mute\r\n": {retest, mute},
		"triagebot: please mute this thread":                                         {mute},
		"@acme-triage[bot] unmute\n@triagebot help.":                                 {{Verb: command.Unmute}, {Verb: command.Help}},
		"> It says fixed.\n@triagebot retest":                                        {retest},
		"````\n```\n````\n<!-- note -->\n<precompiled>\n```x```\n@triagebot mute":    {mute},

		"@triagebot run\n@triagebot run `09aF`.": {{Verb: command.Run}, {Verb: command.Run, Revisions: []string{"09af"}}},
		"@triagebot target AMDGPU, x86 and x86":  {{Verb: command.Target, Targets: []string{"amdgpu", "x86"}}},
		"@triagebot retest with llvm-19,gcc-12 `-O1 -x c` -DA='b $HOME'": {{
			Verb: command.Retest, Toolchains: []string{"llvm-19", "gcc-12"}, Flags: []string{"-O1", "-x", "c", "-DA=b $HOME"},
		}},
	} {
		if diff := cmp.Diff(expected, parseForTestBot(body), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%q:\n%s", body, diff)
		}
	}
}

func TestNotCommands(t *testing.T) {
	const mute = "@triagebot mute\n"
	const footer = "This answer is automatic. To stop it, reply with the line `@triagebot mute`.\n"
	for _, body := range []string{
		"Try " + mute, "> " + mute, "    " + mute, "\t" + mute, "+" + mute,
		"`@triagebot retest`", "`@triagebot mute` stops it", "> `@triagebot mute`",
		footer, "> " + footer, strings.Replace("> "+footer, " `", "\n`", 1), strings.Replace(footer, " `", "\n`", 1),
		"@triagebot2 mute", "triagebot mute", "@triagebot is wrong here", "@triagebot", "@ mute",
		"```\n" + mute + "```", "~~~c\n```\n" + mute, "````\n```\n" + mute, "```\n```c\n" + mute, "```\n    ```\n" + mute,
		"<!--\n" + mute + "-->", "Log: <PRE>\n" + mute + "</pre>", "<blockquote>\n<blockquote></blockquote>\n" + mute,
		"-----Original Message-----\n" + mute, "---------- Forwarded message ---------\n" + mute,
		"From: Reporter\nSent: Monday\n\n" + mute, "diff --git a/x b/x\n" + mute,
		command.FormatUsage("triagebot"),
	} {
		if actual := parseForTestBot(body); len(actual) > 0 {
			t.Errorf("%q parsed as %+v, expected no command", body, actual)
		}
	}
}

func TestSyntaxErrors(t *testing.T) {
	for line, expected := range map[string]command.Problem{
		"target":                                command.InvalidTargets,
		"target <b>":                            command.InvalidTargets,
		"retest when you can":                   command.InvalidToolchains,
		"retest -DA='b":                         command.UnclosedQuote,
		"retest " + strings.Repeat("-O1 ", 300): command.LineTooLong,
		"run it again":                          command.InvalidRunArgument,
	} {
		actual := parseForTestBot("@triagebot " + line)
		if len(actual) != 1 || actual[0].Problem != expected || expected.Describe() == "" {
			t.Errorf("%q parsed as %+v, expected the problem %q with a description", line, actual, expected)
		}
	}
}

// The expected values are the keys that formats 1 and 2 stored, before hashing.
func TestKeysAreStable(t *testing.T) {
	for line, expected := range map[string]string{
		"mute":               `"id" {"mute" [] [] [] [] ""}`,
		"retest llvm-19 -O1": `"id" {"retest" ["llvm-19"] ["-O1"] [] [] ""}`,
		"target x86 arm":     `"id" {"target" [] [] ["x86" "arm"] [] ""}`,
		"bisect a b":         `"id" {"bisect" [] [] [] ["a" "b"] ""}`,
		"run it again":       `"id" {"run" [] [] [] [] "run takes nothing after it"}`,
	} {
		if parseForTestBot("@triagebot " + line)[0].Key("id") != ingest.HashContent(expected) {
			t.Errorf("the key of %q is not the hash of %s", line, expected)
		}
	}
}

func TestRequiredRole(t *testing.T) {
	for expected, lines := range map[command.Role][]string{
		command.Reporter:   {"mute", "unmute", "retest"},
		command.Maintainer: {"retest -O1", "retest llvm-19", "target x86", "help", "run", "bisect", "test 0a"},
	} {
		for _, line := range lines {
			if actual := parseForTestBot("@triagebot " + line)[0].RequiredRole(); actual != expected {
				t.Errorf("%q requires role %d, expected %d", line, actual, expected)
			}
		}
	}
}

func TestMuteState(t *testing.T) {
	roles := map[string]command.Role{"third-party": command.ThirdParty, "reporter": command.Reporter, "maintainer": command.Maintainer}
	for history, expected := range map[string]bool{
		"third-party mute":                                false,
		"reporter mute, third-party unmute":               true,
		"reporter mute, reporter unmute":                  false,
		"reporter mute, maintainer unmute":                false,
		"maintainer mute, reporter mute, reporter unmute": true,
		"maintainer mute, maintainer retest":              true,
		"maintainer mute, maintainer unmute":              false,
	} {
		var state command.MuteState
		for step := range strings.SplitSeq(history, ", ") {
			author, verb, _ := strings.Cut(step, " ")
			state = state.Apply(command.Command{Verb: command.Verb(verb)}, roles[author])
		}
		if state.IsMuted != expected {
			t.Errorf("after %q: IsMuted is %v, expected %v", history, state.IsMuted, expected)
		}
	}
}

// No text yields a command once it is quoted or fenced.
func FuzzParse(f *testing.F) {
	f.Add("@triagebot retest llvm-19 -DA=\"b c\"\n```\n<!--\n/triagebot target x86\n")
	f.Add(strings.Repeat("triagebot: mute\n", 20))
	f.Fuzz(func(t *testing.T, body string) {
		if actual := parseForTestBot(body); len(actual) > 10 {
			t.Errorf("parsed %d commands, expected at most 10", len(actual))
		}
		fence := strings.Repeat("`", 3+strings.Count(body, "`"))
		quoted := "> " + strings.NewReplacer("\n", "\n> ", "\r", "\r> ").Replace(body)
		for _, hidden := range []string{quoted, fence + "\n" + body + "\n" + fence} {
			if actual := parseForTestBot(hidden); len(actual) > 0 {
				t.Errorf("%q parsed as %+v, expected no command", hidden, actual)
			}
		}
	})
}
