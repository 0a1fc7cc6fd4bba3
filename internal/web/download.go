package web

import (
	"errors"
	"net/http"

	"github.com/backend-triage/triagebot/internal/replay"
)

// serveReproducer sends an archive of a case's files and its replay script.
func (s *server) serveReproducer(w http.ResponseWriter, r *http.Request) {
	detail, err := s.loadCaseDetail(r.URL.Query())
	var archive []byte
	if err == nil {
		archive, err = replay.BuildArchive(detail.Case)
	}
	if errors.Is(err, replay.ErrNoReproducer) {
		err = newHTTPError(http.StatusNotFound, "This case has no reproducer.")
	}
	if err != nil {
		s.writeError(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "application/gzip")
	w.Header().Set("Content-Disposition", `attachment; filename="`+replay.FormatArchiveName(detail.Case.ID)+`"`)
	_, _ = w.Write(archive) // fails only if the client has disconnected
}
