package main

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/backend-triage/triagebot/config"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

func TestDaemonRefreshesOnlyWhatTheOperatorChose(t *testing.T) {
	var prefixes []string
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		prefixes = append(prefixes, r.URL.Query().Get("prefix"))
	}))
	defer server.Close()
	for _, test := range []struct {
		isInstalled bool
		setting     string
		expected    []string
	}{
		{false, "", nil},
		{true, "", []string{"opt/gcc-trunk-"}},
		{true, "nightly = []", nil},
		{true, `nightly = ["llvm-trunk"]`, []string{"opt/clang-assertions-trunk-"}},
	} {
		directory := t.TempDir()
		t.Setenv("XDG_DATA_HOME", directory)
		if name := (toolchain.PrebuiltName{Family: toolchain.GCC}); test.isInstalled {
			if err := errors.Join(os.MkdirAll(filepath.Join(name.GetVersionsDirectory(), "1"), 0o755),
				os.Mkdir(toolchain.InstallDir(), 0o755), os.Symlink("../prebuilt/gcc-trunk/1", name.GetLinkPath())); err != nil {
				t.Fatal(err)
			}
		}
		file := filepath.Join(directory, "bot.toml")
		if err := os.WriteFile(file, []byte("[prebuilt]\nurl = '"+server.URL+"'\n"+test.setting), 0o644); err != nil {
			t.Fatal(err)
		}
		settings, err := config.Load(file)
		if err != nil {
			t.Fatal(err)
		}
		prefixes = nil
		if refreshNightlies(t.Context(), settings.Prebuilt, slog.New(slog.DiscardHandler)); !slices.Equal(prefixes, test.expected) {
			t.Errorf("%+v: listed %v", test, prefixes)
		}
	}
}
