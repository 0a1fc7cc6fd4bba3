package config

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// load writes text to a settings file, and loads it by a relative path from the parent directory.
func load(t *testing.T, text string) (settings Settings, directory string, err error) {
	t.Helper()
	directory = t.TempDir()
	if err := os.WriteFile(filepath.Join(directory, "bot.toml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Chdir(filepath.Dir(directory))
	settings, err = Load(filepath.Join(filepath.Base(directory), "bot.toml"))
	return settings, directory, err
}

func TestLoad(t *testing.T) {
	const clean = `state = "state"

[[toolchain]]
name = "llvm-trunk"
path = "/opt/llvm-nightly"

[[toolchain]]
name = "gcc-trunk"
path = "builds/gcc"
`
	for name, text := range map[string]string{
		"clean":        clean,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":       "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"capitals":     strings.NewReplacer("state =", "State =", "name =", "NAME =").Replace(clean),
	} {
		t.Run(name, func(t *testing.T) {
			got, directory, err := load(t, text)
			if err != nil {
				t.Fatal(err)
			}
			expected := Settings{State: filepath.Join(directory, "state"), Toolchains: []Toolchain{
				{Name: "llvm-trunk", Path: "/opt/llvm-nightly"},
				{Name: "gcc-trunk", Path: filepath.Join(directory, "builds/gcc")},
			}}
			if diff := cmp.Diff(expected, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestEmptyFileGivesDefaults(t *testing.T) {
	got, _, err := load(t, "# nothing yet\n")
	if err != nil || !cmp.Equal(got, Settings{}) {
		t.Errorf("got %+v, %v; expected the defaults", got, err)
	}
}

func TestErrorsNameKeyAndLine(t *testing.T) {
	const trunk = "[[toolchain]]\nname = 'trunk'\npath = 'a'\n"
	for _, test := range []struct{ text, expected string }{
		{"\nstat = 'x'\n", `bot.toml:2: unknown key "stat"`},
		{"stat = 'x'\r\n" + trunk + "folder = 'b'\n", `bot.toml:5: unknown key "toolchain.folder"`},
		{"[[toolchains]]\nname = 'x'\n", `bot.toml:1: unknown key "toolchains"`},
		{"\n\nstate = 3\n", `bot.toml:3: key "state": it must be a string`},
		{"[[project]]\nmaintainers = 'a@example.org'\n", `bot.toml:2: key "project.maintainers": it must be a list`},
		{"[github]\napp_id = '12'\n", "it must be an integer"},
		{"[[project]]\n[[project.github]]\nrepositry = 'a/b'\n", "project.github takes repository, post, poll"},
		{"[smtp]\npassword = 'x'\n", "smtp takes address, tls, ca_file, user, password_file"},
		{"[web]\nstate = 'x'\n", "state belongs above the first table"},
		{"state = “x”\n", "straight quotes"},
		{"\nstate = /var/lib\n", "bot.toml:2: "},
		{trunk + "[[toolchain]]\npath = 'b'\n", "number 2 needs a name"},
		{"[[toolchain]]\nname = 'trunk'\n", `"trunk" needs a path`},
		{"[[toolchain]]\nname = 'a,b'\npath = 'a'\n", "must not contain a comma"},
		{trunk + trunk, `"trunk" is used twice`},
	} {
		if _, _, err := load(t, test.text); err == nil || !strings.Contains(err.Error(), test.expected) {
			t.Errorf("%q: got %v, expected %q", test.text, err, test.expected)
		}
	}
}

func TestSetupGuideExamplesLoad(t *testing.T) {
	guide, err := os.ReadFile("../docs/setup.md")
	if err != nil {
		t.Fatal(err)
	}
	files := regexp.MustCompile("(?s)```toml\n(state = .*?)```").FindAllStringSubmatch(string(guide), -1)
	if len(files) == 0 {
		t.Fatal("docs/setup.md has no complete settings file")
	}
	for _, file := range files {
		if settings, _, err := load(t, file[1]); err != nil || len(settings.Projects) == 0 {
			t.Errorf("%s\ngot %+v, %v", file[1], settings.Projects, err)
		}
	}
}
