package architecture

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/trident-compiler/trident/"

// layers lists the packages from the bottom up. One may import only those of lower layers, and its
// own subpackages. A package that is not listed takes the place of its nearest listed parent.
var layers = [][]string{
	{"diag", "target", "internal/number", "internal/sym", "internal/atomicfile", "internal/scratchfile", "internal/architecture"},
	{"internal/environment", "internal/hostmemory", "internal/lookalike"},
	{"tensor"},
	{"internal/floats", "internal/ir", "internal/onnxproto"},
	{"internal/plan", "internal/reference", "internal/registry", "internal/rows", "internal/program"},
	{"internal/quantize"},
	{"internal/trace", "internal/store", "lower", "backend"},
	{"frontend", "backend/cpu", "backend/cuda", "internal/diskcache"},
	{"frontend/internal/compose", "internal/capture", "internal/executor", "internal/gputest", "internal/testkit"},
	{"frontend/nn", "frontend/custom"},
	{"frontend/onnx", "frontend/pt2", "frontend/gorgonia", "engine"},
	{"jit", "aot", "export", "internal/demo", "internal/inspect", "internal/trtexec"},
	{"frontend/onnxgo", "frontend/internal/modeltest", "internal/corpus", "optimize", "serve"},
	{"internal/cli"},
	{"cmd", "parity_test", "bench", "examples", "internal/api", "internal/manual"},
}

func place(path string) (root string, layer int) {
	for root = path; ; root = root[:strings.LastIndex(root, "/")] {
		if layer = slices.IndexFunc(layers, func(l []string) bool { return slices.Contains(l, root) }); layer >= 0 || !strings.Contains(root, "/") {
			return root, layer
		}
	}
}

func list(t *testing.T, format string) map[string][]string {
	out, err := exec.Command("go", "list", "-f", "{{.ImportPath}} "+format, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(line)
		packages[strings.TrimPrefix(words[0], module)] = words[1:]
	}
	if len(packages["engine"]) == 0 {
		t.Fatalf("go list printed:\n%s", out)
	}
	return packages
}

func TestImportsPointOneWay(t *testing.T) {
	for path, imports := range list(t, `{{join .Imports " "}}`) {
		root, layer := place(path)
		if layer < 0 {
			t.Errorf("%s is in no layer", path)
		}
		for _, imported := range imports {
			if imported == "C" {
				t.Errorf("%s uses cgo", path)
			}
			if imported, ours := strings.CutPrefix(imported, module); ours {
				if otherRoot, otherLayer := place(imported); otherLayer >= layer && otherRoot != root {
					t.Errorf("%s imports %s, which is not below it", path, imported)
				}
			}
		}
	}
}

func TestOnlyTheDriverPackageCallsForeignCode(t *testing.T) {
	for path, imports := range list(t, `{{join .Imports " "}}`) {
		if path != "backend/cuda/internal/driver" && slices.Contains(imports, "github.com/ebitengine/purego") {
			t.Errorf("%s imports purego", path)
		}
	}
}
