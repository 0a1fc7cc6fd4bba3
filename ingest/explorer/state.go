package explorer

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
)

// clientState is the site's "client state". Links made through its API may lack any field.
type clientState struct {
	Sessions []struct {
		Filename, Language, Source string
		Compilers                  []compiler
		Executors                  []struct{ Compiler compiler }
		ConformanceView            struct{ Compilers []compiler }
	}
	Trees []struct {
		Files     []struct{ Filename, LangID, Content string }
		Compilers []compiler
	}
}

type compiler struct {
	ID, Options string
	Filters     struct{ Execute bool }
	Overrides   []override
}

func convertPanes(compilers []compiler) []pane {
	all := make([]pane, len(compilers))
	for i, c := range compilers {
		all[i] = pane{c.ID, c.Options, c.Filters.Execute, c.Overrides}
	}
	return all
}

// AddState adds to m the session in data, as the short link API of host returns it.
func AddState(m *ingest.Message, host string, data []byte) error {
	return addState(m, host, data, maxStateSize)
}

func addState(m *ingest.Message, host string, data []byte, limit int) error {
	if len(data) > maxStateSize {
		return ErrTooLarge
	}
	var s clientState
	// A field of another type is skipped, such as "conformanceview": false.
	err := json.Unmarshal(data, &s)
	if _, otherType := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !otherType {
		return errCorrupt
	}
	var editors []editor
	for _, session := range s.Sessions {
		compilers := slices.Concat(session.Compilers, session.ConformanceView.Compilers)
		for _, executor := range session.Executors {
			executor.Compiler.Filters.Execute = true
			compilers = append(compilers, executor.Compiler)
		}
		editors = append(editors, editor{session.Filename, session.Language, session.Source, convertPanes(compilers)})
	}
	for _, tree := range s.Trees {
		shared := convertPanes(tree.Compilers)
		for _, file := range tree.Files {
			editors = append(editors, editor{file.Filename, file.LangID, file.Content, shared})
		}
	}
	return addAttachments(m, host, editors, limit)
}

// decodeClientState decodes the standard or URL-safe base64, and the optional zlib compression, of a clientstate link.
func decodeClientState(payload string, limit int) ([]byte, error) {
	if plain, err := url.PathUnescape(payload); err == nil {
		payload = plain
	}
	payload = strings.NewReplacer("-", "+", "_", "/").Replace(payload)
	payload = payload[:len(payload)-len(strings.TrimLeft(payload, base64Alphabet))]
	data, err := base64.RawStdEncoding.DecodeString(payload)
	if err != nil || len(data) == 0 {
		return nil, errCorrupt
	}
	const deflate = 8
	if data[0]&0x0f != deflate {
		return data, nil
	}
	inflated, err := zlib.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(inflated, int64(limit)+1))
	}
	switch {
	case err != nil:
		return nil, errCorrupt
	case len(data) > limit:
		return nil, ErrTooLarge
	}
	return data, nil
}
