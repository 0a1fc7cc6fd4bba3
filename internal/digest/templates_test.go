package digest

import (
	"io"
	"testing"
	"text/template"

	"github.com/backend-triage/triagebot/internal/templatetest"
	"github.com/backend-triage/triagebot/storage"
)

func TestEveryTemplateBranchRenders(t *testing.T) {
	instrumented, functions := templatetest.Instrument(t, templateFiles, "*.tmpl")
	templates := template.Must(template.New("").Funcs(functions).ParseFS(instrumented, "*.tmpl"))
	requireNoError := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	renderMail := func(v templateData) {
		t.Helper()
		requireNoError(templates.ExecuteTemplate(io.Discard, "text.tmpl", v))
		requireNoError(templates.ExecuteTemplate(io.Discard, "html.tmpl", v))
	}
	d, err := Build(newBusyWeekInput())
	requireNoError(err)
	renderMail(templateData{
		d, Links{DashboardURL: "https://triage.example.org", UnsubscribeURL: "https://example.org/unsubscribe"},
	})
	// Without any URL, the mail shows case IDs.
	for _, section := range d.Sections {
		for _, row := range section.Rows {
			for _, other := range row.Others {
				other.URL = ""
			}
		}
	}
	renderMail(templateData{d, Links{}})
	for _, isUnsubscribed := range []bool{false, true} {
		requireNoError(templates.ExecuteTemplate(io.Discard, "unsubscribe.tmpl", &storage.Subscriber{Unsubscribed: isUnsubscribed}))
	}
}
