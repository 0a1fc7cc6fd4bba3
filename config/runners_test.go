package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/config"
)

func TestRemoteSettings(t *testing.T) {
	const validSettings = `state = "state"
[runners]
listen = "0.0.0.0:4222"
url = "tls://bot.example.org:4222"
[[runner]]
name = "big"
jobs = ["compile"]
[[board]]
name = "small"
address = "board.example.org:22"
user = "bot"
key_file = "board.key"
host_key = "ssh-ed25519 AAAA"
arch = "riscv64"
[[device]]
name = "gpu"
api = "cuda"
target = "nvptx"
files = ["/dev/nvidia0"]
[explorer]
url = "https://explorer.example.org"
[[explorer.toolchain]]
name = "llvm-trunk"
version = "23.0.0git"
compilers = { llc = "llctrunk" }
`
	file := filepath.Join(t.TempDir(), "bot.toml")
	load := func(text string) (config.Settings, error) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return config.Load(file)
	}
	if settings, err := load(validSettings); err != nil || settings.Boards[0].KeyFile != filepath.Join(filepath.Dir(file), "board.key") {
		t.Fatalf("%v, %+v", err, settings.RemoteSettings)
	}
	for _, c := range [][3]string{
		{`state = "state"`, "", "needs state"},
		{"tls://", "nats://", "needs the url"},
		{"0.0.0.0:4222", "4222", "listen must be"},
		{`"big"`, `"a.>"`, "lower-case letters"},
		{`"big"`, `"small"`, "given to two"},
		{`["compile"]`, `["gpu"]`, "needs jobs"},
		{":22", "", "with a port"},
		{`host_key = "ssh-ed25519 AAAA"`, "", "host_key"},
		{"riscv64", "aarch64", "arm64"},
		{`"cuda"`, `"opencl"`, "needs match"},
		{"/dev/nvidia0", "/dev/../etc", "under /dev"},
		{"23.0.0git", "trunk", "needs a version"},
		{"llvm-trunk", "trunk", "must start with"},
	} {
		if _, err := load(strings.Replace(validSettings, c[0], c[1], 1)); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q for %q: got %v, expected %q", c[1], c[0], err, c[2])
		}
	}
}
