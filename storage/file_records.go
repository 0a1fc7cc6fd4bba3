package storage

import "github.com/backend-triage/triagebot/repro"

// fileRecord is the stored form of repro.File.
type fileRecord struct {
	Name    string     `json:"name"`
	Content textRecord `json:"content"`
}

func (s blobSet) encodeFile(file repro.File) fileRecord {
	return fileRecord{Name: file.Name, Content: s.encodeText(file.Content)}
}

func (r *blobReader) decodeFile(record fileRecord) repro.File {
	return repro.File{Name: record.Name, Content: r.decodeText(record.Content)}
}

// mapSlice applies convert to each element of values. It returns nil if there are none.
func mapSlice[From, To any](values []From, convert func(From) To) []To {
	if len(values) == 0 {
		return nil
	}
	converted := make([]To, len(values))
	for i := range values {
		converted[i] = convert(values[i])
	}
	return converted
}
