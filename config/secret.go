package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// Secret is the location of a secret, given by a pair of keys such as token_file and token_env.
type Secret struct {
	// Key is the common prefix of the two keys.
	Key       string
	File, Env string
}

// IsSet reports whether either key is set.
func (s Secret) IsSet() bool { return s.File != "" || s.Env != "" }

// Read returns the secret without surrounding white space, or "" if neither key is set.
func (s Secret) Read() (string, error) {
	value, location := os.Getenv(s.Env), fmt.Sprintf("%s_env: the variable %s", s.Key, s.Env)
	switch {
	case !s.IsSet():
		return "", nil
	case s.File != "" && s.Env != "":
		return "", fmt.Errorf("set %s_file or %[1]s_env, not both", s.Key)
	case s.File != "":
		data, err := os.ReadFile(s.File)
		if err != nil {
			return "", fmt.Errorf("%s_file: %w; %s", s.Key, err, s.getFixHint(err))
		}
		value, location = string(data), fmt.Sprintf("%s_file: %s", s.Key, s.File)
	}
	value = strings.TrimSpace(strings.TrimPrefix(value, "\ufeff"))
	if value == "" {
		return "", fmt.Errorf("%s is empty; put the secret in it", location)
	}
	return value, nil
}

func (s Secret) getFixHint(err error) string {
	switch {
	case errors.Is(err, fs.ErrPermission):
		return "give the file to the user who runs the bot, or run as its owner"
	case strings.Contains(s.File, "/~/"):
		return "~ is not expanded, so write the absolute path"
	}
	return "name a file that holds the secret and nothing else"
}
