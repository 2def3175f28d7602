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
	{"diag", "internal/format/text", "internal/number", "internal/sym", "internal/host/scratchfile", "internal/host/stopwatch", "internal/checks/architecture"},
	{"target", "internal/host/atomicfile", "internal/host/hostmemory", "internal/format/lookalike"},
	{"tensor"},
	{"internal/checks/testkit", "internal/number/floats", "internal/ir", "internal/format/onnxproto"},
	{"internal/checks/irtest", "internal/checks/pipetest", "internal/plan", "internal/ir/reference", "internal/ir/registry", "internal/ir/rows", "internal/program"},
	{"internal/program/quantize"},
	{"internal/trace", "internal/format/store", "lower", "backend"},
	{"frontend", "internal/executor", "backend/cpu", "backend/cuda", "internal/format/diskcache"},
	{"frontend/internal/compose", "internal/builder/capture", "internal/builder", "internal/checks/gputest"},
	{"frontend/nn", "frontend/custom"},
	{"frontend/onnx", "frontend/pt2", "frontend/gorgonia", "engine"},
	{"jit", "aot", "export", "internal/demo", "cmd/trident/internal/compare", "cmd/trident/internal/inspect", "cmd/trident/internal/trtexec"},
	{"frontend/onnxgo", "frontend/internal/modeltest", "internal/checks/corpus", "optimize", "serve"},
	{"pipeline"},
	{"cmd/trident/internal/cli"},
	{"cmd", "parity_test", "bench", "examples", "internal/checks/api", "cmd/trident/internal/manual"},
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
