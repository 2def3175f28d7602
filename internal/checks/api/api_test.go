package api

import (
	"flag"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
)

const (
	module = "github.com/trident-compiler/trident/"
	record = "../../../api/v1.txt"
)

var update = flag.Bool("update", false, "add what is new to the record")

// unpromised matches the packages that no other module can import, or whose own documentation says
// that programs have no use for them.
var unpromised = regexp.MustCompile(`(^|/)internal(/|$)|^(cmd|bench|examples|parity_test)(/|$)|^(lower|backend|backend/cpu)$`)

// contract matches what package cuda exports only for the engine.
var contract = regexp.MustCompile(`^pkg backend/cuda, func (New|Choose)\(`)

// publicFeatures reads the packages from the compiler's export data.
func publicFeatures(t *testing.T) (features []string) {
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", "{{.ImportPath}} {{.Export}}")
	for _, path := range strings.Fields(string(kit.Must(exec.CommandContext(t.Context(), "go", "list", module+"...").Output())(t))) {
		folder := strings.TrimPrefix(path, module)
		kit.Must(os.ReadDir("../../../" + folder))(t) // so that go test sees an edit, and does not reuse an old result
		if !unpromised.MatchString(folder) {
			list.Args = append(list.Args, path)
		}
	}
	list.Stderr = t.Output()
	for line := range strings.Lines(string(kit.Must(list.Output())(t))) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		open := func(string) (io.ReadCloser, error) { return os.Open(file) }
		features = append(features, featuresOf(kit.Must(importer.ForCompiler(token.NewFileSet(), "gc", open).Import(path))(t))...)
	}
	slices.Sort(features)
	return slices.DeleteFunc(features, contract.MatchString)
}

func without(features, others []string) []string {
	return slices.DeleteFunc(slices.Clone(features), func(feature string) bool { return slices.Contains(others, feature) })
}

func TestThePublicAPIIsTheRecordedOne(t *testing.T) {
	recorded := strings.FieldsFunc(string(kit.Must(os.ReadFile(record))(t)), func(r rune) bool { return r == '\n' || r == '\r' })
	current := publicFeatures(t)
	if broken := without(recorded, current); len(broken) > 0 {
		t.Errorf("these were removed or changed, which breaks programs. If that is meant, delete them from api/v1.txt:\n%s", strings.Join(broken, "\n"))
	}
	switch added := without(current, recorded); {
	case *update:
		kit.OK(t, os.WriteFile(record, []byte(strings.Join(slices.Sorted(slices.Values(append(recorded, added...))), "\n")+"\n"), 0o666))
	case len(added) > 0:
		t.Errorf("these are new. If they are to last, run go test ./internal/checks/api -update:\n%s", strings.Join(added, "\n"))
	}
}

func TestOnlyAChangeThatBreaksProgramsLosesAFeature(t *testing.T) {
	features := func(source string) []string {
		files := token.NewFileSet()
		file := kit.Must(parser.ParseFile(files, "", "package p;"+source, 0))(t)
		return featuresOf(kit.Must(new(types.Config).Check("p", files, []*ast.File{file}, nil))(t))
	}
	for _, c := range []struct {
		before, after string
		breaks        bool
	}{
		{"func F(a int) {}", "func F(b int) {}", false},
		{"func F(a int) {}", "func F(a ...int) {}", true},
		{"func F(a []int) {}", "func F(a ...int) {}", true},
		{"func F[T any](T) {}", "func F[T comparable](T) {}", true},
		{"const C = 1", "const C = 2", true},
		{"type T struct{ A int }", "type T struct{ A, B, c int }", false},
		{"type T struct{ A int }", "type T struct{ A int64 }", true},
		{"type T struct{ A int }", "type T struct{ A int; b []int }", true},
		{"type T interface{ A() }", "type T interface{ A(); B() }", true},
		{"type T interface{ A(); a() }", "type T interface{ A(); B(); a() }", false},
		{"type T interface{ int | bool }", "type T interface{ int | string }", true},
		{"type T int; func (T) M() {}", "type T int; func (*T) M() {}", true},
	} {
		if lost := without(features(c.before), features(c.after)); (len(lost) > 0) != c.breaks {
			t.Errorf("from %q to %q, it loses %q", c.before, c.after, lost)
		}
	}
}
