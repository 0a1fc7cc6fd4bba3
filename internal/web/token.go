package web

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
)

const (
	// TokenFileName is the file in the state directory that contains the generated access token.
	TokenFileName = "dashboard.token"
	// minTokenLength is the length of 128 bits in base32, which rand.Text guarantees.
	minTokenLength = 26
)

// LoadOrCreateToken returns the access token in stateDirectory. It generates a new one, with mode 0600, if the file
// is missing, truncated or accessible to all users.
func LoadOrCreateToken(stateDirectory string) (string, error) {
	path := filepath.Join(stateDirectory, TokenFileName)
	token, err := readPrivateFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("reading the dashboard token: %w", err)
	}
	if len(token) >= minTokenLength {
		return token, nil
	}
	token = rand.Text()
	if err := writePrivateFile(path, token+"\n"); err != nil {
		return "", fmt.Errorf("writing the dashboard token: %w", err)
	}
	return token, nil
}

// writePrivateFile atomically replaces path with a file of mode 0600. renameio.WriteFile would keep the previous mode.
func writePrivateFile(path, content string) error {
	file, err := renameio.NewPendingFile(path, renameio.WithStaticPermissions(0o600), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	if _, err := file.WriteString(content); err != nil {
		return errors.Join(err, file.Cleanup())
	}
	return errors.Join(file.CloseAtomicallyReplace(), file.Cleanup())
}

// readPrivateFile returns the trimmed content of path, or "" if its mode grants access to all users.
func readPrivateFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Mode().Perm()&0o007 != 0 {
		return "", err
	}
	content, err := io.ReadAll(file)
	return strings.TrimSpace(string(content)), err
}

// FormatLoginLink returns the URL that logs a browser in to the dashboard at baseURL. If token is empty, the URL
// leads to the password form.
func FormatLoginLink(baseURL, token string) string {
	if token == "" {
		return baseURL + "/"
	}
	return baseURL + "/login?token=" + url.QueryEscape(token)
}
