package inspect

import (
	_ "embed"
	"html/template"
	"io"
	"path/filepath"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageStyle string
	//go:embed graph.js
	graphScript string
	//go:embed page.js
	pageScript string

	page = template.Must(template.New("page").Parse(pageHTML))
)

// WritePage writes one HTML file that needs no other. Text from the model reaches it only as JSON,
// which the template escapes and the scripts put in text nodes.
func (r *Report) WritePage(w io.Writer, stages *Stages) error {
	return page.Execute(w, map[string]any{
		"Title":  filepath.Base(r.File),
		"Style":  template.CSS(pageStyle),
		"Script": template.JS(graphScript + pageScript),
		"Data":   map[string]any{"report": r, "stages": stages.all},
	})
}
