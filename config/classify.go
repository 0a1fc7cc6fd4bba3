package config

import "errors"

// Model is a language model behind OpenAI's chat API. It is off while URL is empty.
type Model struct {
	URL           string   `toml:"url"`
	Name          string   `toml:"name"`
	KeyFile       string   `toml:"key_file"`
	KeyEnv        string   `toml:"key_env"`
	Timeout       Duration `toml:"timeout"`
	DailyRequests int      `toml:"daily_requests"`
	Reasoning     bool     `toml:"reasoning"`
}

// Key returns the API key, which some servers do not need.
func (m Model) Key() Secret { return Secret{Key: "key", File: m.KeyFile, Env: m.KeyEnv} }

func (m Model) validate() error {
	switch {
	case m == Model{}:
	case m.URL == "" || m.Name == "":
		return errors.New(`[model] needs a url, such as "http://127.0.0.1:8000/v1", and a name`)
	case m.DailyRequests < 0:
		return errors.New("[model] daily_requests must not be negative")
	}
	return nil
}

// Target adds a backend to the catalogue, or words and paths to a known one.
type Target struct {
	ID         string              `toml:"id"`
	Name       string              `toml:"name"`
	Triple     string              `toml:"triple"`
	GNU        string              `toml:"gnu"`
	Device     bool                `toml:"device"`
	Arches     []string            `toml:"arches"`
	Names      []string            `toml:"names"`
	Ambiguous  []string            `toml:"ambiguous"`
	Registers  []string            `toml:"registers"`
	Features   map[string][]string `toml:"features"`
	CPUs       []string            `toml:"cpus"`
	Paths      []string            `toml:"paths"`
	Symbols    []string            `toml:"symbols"`
	Intrinsics []string            `toml:"intrinsics"`
	Words      []string            `toml:"words"`
}
