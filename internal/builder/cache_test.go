package builder

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/builder/capture"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/target"
)

func requestFor(t *testing.T, op func(frontend.Value, frontend.Operand) frontend.Value, weight float32, most int) *store.Contents {
	w := frontend.Const(kit.Vector(t, 1, weight))
	module := kit.Must(frontend.AsModule(func(x frontend.Value) frontend.Value { return op(x.Unsqueeze(1), w) }))(t)
	axes := []capture.Axis{{Mode: capture.Ranged, Min: 1, Opt: 2, Max: most}}
	p := kit.Must(capture.Program(t.Context(), module, capture.Request{Profiles: [][]capture.Input{{{Axes: axes}}}}))(t)
	return &store.Contents{Program: p, Target: "cuda", Device: "GPU", Compiler: "v1"}
}

// compiles plays a build that needs one kernel, and reports whether it had to make it.
func compiles(t *testing.T, request *store.Contents, loaded map[string][]byte) (bool, error) {
	c := newCache(request, loaded, kit.Must(Settle(target.Target{}))(t).disk)
	for range 2 {
		if value := kit.Must(c.Get("kernel", func() ([]byte, error) { return []byte("code"), nil }))(t); string(value) != "code" {
			t.Errorf("the kernel is %q", value)
		}
	}
	return c.produced.Load() == 1, c.persist()
}

func TestTheSameRequestHitsAndAnyChangeMisses(t *testing.T) {
	t.Setenv("TRIDENT_CACHE_DIR", t.TempDir())
	for name, change := range map[string]func(*store.Contents){
		"nothing":  func(*store.Contents) {},
		"graph":    func(c *store.Contents) { *c = *requestFor(t, frontend.Value.Mul, 2, 8) },
		"weights":  func(c *store.Contents) { *c = *requestFor(t, frontend.Value.Add, 3, 8) },
		"ranges":   func(c *store.Contents) { *c = *requestFor(t, frontend.Value.Add, 2, 9) },
		"target":   func(c *store.Contents) { c.Target = "cuda -workspace=1G" },
		"device":   func(c *store.Contents) { c.Device = "another GPU" },
		"compiler": func(c *store.Contents) { c.Compiler = "v2" },
	} {
		for _, cold := range []bool{true, false} {
			request := requestFor(t, frontend.Value.Add, 2, 8)
			if change(request); kit.Must(compiles(t, request, nil))(t) != cold {
				t.Errorf("with a change of %s, compiling was to be %v", name, cold)
			}
		}
	}
}

func TestNothingIsHashedWhereNothingIsLookedUp(t *testing.T) {
	// Hashing a request that has no program would panic.
	t.Setenv("TRIDENT_CACHE_DIR", t.TempDir())
	kit.OK(t, newCache(&store.Contents{}, nil, kit.Must(Settle(target.Target{}))(t).disk).persist())
	if kit.Must(compiles(t, &store.Contents{}, map[string][]byte{"kernel": []byte("code")}))(t) {
		t.Error("a kernel that the engine brought was compiled")
	}
	t.Setenv("TRIDENT_CACHE_DIR", "off")
	if !kit.Must(compiles(t, &store.Contents{}, nil))(t) {
		t.Error("a cache that is off had a kernel")
	}
}

func TestAFolderThatCannotBeWrittenStillGivesKernels(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	kit.OK(t, os.WriteFile(file, nil, 0o600))
	t.Setenv("TRIDENT_CACHE_DIR", file)
	if compiled, err := compiles(t, requestFor(t, frontend.Value.Add, 2, 8), nil); !compiled || err == nil {
		t.Errorf("compiled: %v; writing gave %v", compiled, err)
	}
}

func TestAFailureToCompileIsNotKept(t *testing.T) {
	c, failure := newCache(requestFor(t, frontend.Value.Add, 2, 8), nil, kit.Must(Settle(target.Target{}))(t).disk), errors.New("no compiler")
	if _, err := c.Get("kernel", func() ([]byte, error) { return nil, failure }); !errors.Is(err, failure) || len(c.values()) > 0 {
		t.Errorf("got %v, and the cache holds %v", err, c.values())
	}
}
