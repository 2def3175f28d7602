package architecture

import (
	"slices"
	"strings"
	"testing"
)

// Gorgonia adds 18 MB to a program, and cu keeps one from starting without a driver.
func TestOnlyTheAdaptersLinkTheirLibraries(t *testing.T) {
	allowed := map[string][]string{
		"gorgonia.org/":                 {"frontend/gorgonia", "frontend/onnxgo", "frontend/internal/dense"},
		"gorgonia.org/gorgonia":         {"frontend/gorgonia"},
		"gorgonia.org/cu":               nil, // backend/cuda/cu is empty without its tag
		"github.com/owulveryck/onnx-go": {"frontend/onnxgo"},
	}
	packages := list(t, `{{join .Deps " "}}`)
	if !slices.Contains(packages["frontend/gorgonia"], "gorgonia.org/gorgonia") {
		t.Fatal("go list does not show what a package links")
	}
	for path, linked := range packages {
		for library, adapters := range allowed {
			if !slices.Contains(adapters, path) && slices.ContainsFunc(linked, func(p string) bool { return strings.HasPrefix(p, library) }) {
				t.Errorf("%s links %s", path, library)
			}
		}
	}
}
