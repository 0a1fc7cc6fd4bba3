package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const allSourcesSettings = `[github]
token_env = "TOKEN"
[smtp]
address = "smtp.example.org:587"
from = "triagebot@example.org"
[[project]]
name = "compiler"
[[project.github]]
repository = "Example/Compiler"
[[project.bugzilla]]
url = "https://bugzilla.example.org/"
product = "gcc"
key_file = "bugzilla.secret"
[[project.imap]]
address = "imap.example.org:993"
user = "triagebot"
password_file = "imap.secret"
`

func TestOnlyGitHubPostsByDefault(t *testing.T) {
	settings, directory, err := load(t, allSourcesSettings)
	if err != nil {
		t.Fatal(err)
	}
	project := settings.Projects[0]
	repository, bugzilla, mailbox := project.GitHub[0], project.Bugzilla[0], project.IMAP[0]
	actual := strings.Join([]string{
		repository.Name(), repository.Post, bugzilla.Name(), bugzilla.Post, mailbox.Name(), mailbox.Post,
		mailbox.TLS, settings.SMTP.TLS,
	}, " ")
	const expected = "github:example/compiler auto bugzilla:bugzilla.example.org/gcc review " +
		"imap:triagebot@imap.example.org:993/INBOX review tls starttls"
	if actual != expected || mailbox.PasswordFile != filepath.Join(directory, "imap.secret") {
		t.Errorf("defaults are %q with password file %s, expected %q and a file in %s",
			actual, mailbox.PasswordFile, expected, directory)
	}
}

func TestProjectErrorsNameTheKey(t *testing.T) {
	for _, test := range []struct{ old, new, expected string }{
		{`user =`, "post = 'yes'\nuser =", `[[project.imap]]: post is "yes"`},
		{`user =`, "poll = 'soon'\nuser =", `not a positive duration`},
		{`user =`, "poll = 60\nuser =", `"60" is not a positive duration`},
		{`user =`, "tls = 'none'\nuser =", "only for a server on loopback"},
		{`user =`, "password = 'hunter2'\nuser =", `unknown key "project.imap.password"`},
		{`user = "triagebot"`, "", "a login needs user"},
		{`:993`, "", "needs a host and a port"},
		{`https://bug`, "http://bug", "must start with https://"},
		{`key_file = "bugzilla.secret"`, "", "commenting needs key_file"},
		{`Example/Compiler`, "https://github.com/example/compiler", `must be like "llvm/llvm-project"`},
		{`token_env = "TOKEN"`, "", "[github] needs app_id"},
		{`token_env = "TOKEN"`, "app_id = 1", "both app_id and private_key_file"},
		{`from = "triagebot@example.org"`, "", "[smtp]: from"},
		{`[[project.bugzilla]]`, "[[project.github]]\nrepository = 'example/compiler'\n[[project.bugzilla]]", "given twice"},
		{`name = "compiler"`, "", "needs a name"},
		{`name = "compiler"`, "name = 'compiler'\npost_verdicts = ['fixd']", `post_verdicts: "fixd" is not a verdict`},
		{`[[project.imap]]`, "[[project.digest]]\n[[project.imap]]", "to is missing"},
		{`[[project.imap]]`, "[[project.digest]]\nto = ['a@example.org', 'A <A@example.org>']\n[[project.imap]]", "given twice"},
		{`[[project.imap]]`, "[[project.digest]]\nto = ['a@example.org']\nday = 'Montag'\n[[project.imap]]", `day "Montag"`},
		{`[[project.imap]]`, "[[project.digest]]\nto = ['a@example.org']\ntime = '8am'\n[[project.imap]]", `time "8am"`},
		{`[[project.imap]]`, "[[project.digest]]\nto = ['a@example.org']\ntime_zone = 'Berlin'\n[[project.imap]]", `time_zone "Berlin"`},
		{`[smtp]`, "[web]\nlisten = ':8080'\n[smtp]", "set password_file"},
		{`[smtp]`, "[web]\nurl = 'https://triage.example.org'\n[smtp]", "set password_file"},
		{`[smtp]`, "[web]\npublic_url = 'https://triage.example.org'\n[smtp]", "needs public_listen"},
	} {
		_, _, err := load(t, strings.Replace(allSourcesSettings, test.old, test.new, 1))
		if err == nil || !strings.Contains(err.Error(), test.expected) {
			t.Errorf("with %q for %q: error is %v, expected %q", test.new, test.old, err, test.expected)
		}
	}
}

func TestEmptyPostVerdictsIsNotTheDefault(t *testing.T) {
	for line, expectsDefault := range map[string]bool{"": true, "post_verdicts = []\n": false} {
		settings, _, err := load(t, strings.Replace(allSourcesSettings, "[[project.github]]", line+"[[project.github]]", 1))
		if err != nil {
			t.Fatal(err)
		}
		if isDefault := settings.Projects[0].PostVerdicts == nil; isDefault != expectsDefault {
			t.Errorf("with %q: PostVerdicts == nil is %v, expected %v", line, isDefault, expectsDefault)
		}
	}
}

func TestSecret(t *testing.T) {
	file := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(file, []byte("\ufefffrom a file\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SET", "from a variable")
	t.Setenv("BLANK", " ")
	for secret, expected := range map[Secret]string{
		{File: file}:                           "from a file",
		{Env: "SET"}:                           "from a variable",
		{Key: "token", Env: "BLANK"}:           "token_env: the variable BLANK is empty; put the secret in it",
		{Key: "token", Env: "SET", File: file}: "set token_file or token_env, not both",
	} {
		actual, err := secret.Read()
		if err != nil {
			actual = err.Error()
		}
		if actual != expected {
			t.Errorf("%+v: read %q, expected %q", secret, actual, expected)
		}
	}
}
