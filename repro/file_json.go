package repro

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"
)

// fileJSON is the JSON form of a File. A JSON string cannot hold invalid UTF-8, which encoding/json
// replaces with U+FFFD, so such content is also written as base64.
type fileJSON struct {
	Name          string `json:"name"`
	Content       string `json:"content"`
	ContentBase64 []byte `json:"content_base64,omitempty"`
	// These fields hide the methods of an embedded File from the structs that also embed fileJSON.
	MarshalJSON, UnmarshalJSON struct{} `json:"-"`
}

func newFileJSON(file File) fileJSON {
	record := fileJSON{Name: file.Name, Content: file.Content}
	if !utf8.ValidString(file.Content) {
		record.ContentBase64 = []byte(file.Content)
	}
	return record
}

func (f fileJSON) toFile() File {
	if f.ContentBase64 != nil {
		return File{Name: f.Name, Content: string(f.ContentBase64)}
	}
	return File{Name: f.Name, Content: f.Content}
}

// marshalUnescaped leaves HTML escaping to the calling encoder.
func marshalUnescaped[T any](record T) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(record)
	return buffer.Bytes(), err
}

// MarshalJSON encodes every byte of f.Content. A struct that embeds File needs its own MarshalJSON and UnmarshalJSON.
func (f File) MarshalJSON() ([]byte, error) { return marshalUnescaped(newFileJSON(f)) }

// UnmarshalJSON implements [json.Unmarshaler].
func (f *File) UnmarshalJSON(data []byte) error {
	var record fileJSON
	err := json.Unmarshal(data, &record)
	*f = record.toFile()
	return err
}

// regressionTestJSON is the JSON form of a RegressionTest. The keys of fileJSON replace those of the embedded File.
type regressionTestJSON struct {
	fileJSON
	regressionTestFields
}

type regressionTestFields RegressionTest

// MarshalJSON implements [json.Marshaler].
func (t RegressionTest) MarshalJSON() ([]byte, error) {
	return marshalUnescaped(regressionTestJSON{newFileJSON(t.File), regressionTestFields(t)})
}

// UnmarshalJSON implements [json.Unmarshaler].
func (t *RegressionTest) UnmarshalJSON(data []byte) error {
	var record regressionTestJSON
	err := json.Unmarshal(data, &record)
	*t = RegressionTest(record.regressionTestFields)
	t.File = record.toFile()
	return err
}

// sourceJSON is the JSON form of a Source. The keys of fileJSON replace those of the embedded File.
type sourceJSON struct {
	fileJSON
	sourceFields
}

type sourceFields Source

// MarshalJSON implements [json.Marshaler].
func (s Source) MarshalJSON() ([]byte, error) {
	return marshalUnescaped(sourceJSON{newFileJSON(s.File), sourceFields(s)})
}

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Source) UnmarshalJSON(data []byte) error {
	var record sourceJSON
	err := json.Unmarshal(data, &record)
	*s = Source(record.sourceFields)
	s.File = record.toFile()
	return err
}
