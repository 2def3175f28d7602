package engine_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"
	"weak"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/engine"
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

const side = 1024

var wide = aot.Input{Min: []int{1, side}, Max: []int{4, side}}

// largeModel cuts its weights from one block of memory, as an importer does. It has one of each
// kind: packed, read as it is, a scalar, and some that a branch and a loop use.
func largeModel(t *testing.T) (model f.Model, block weak.Pointer[byte]) {
	rest := kit.Random(t, side*side+20*side).Bytes()
	block = weak.Make(unsafe.SliceData(rest))
	cut := func(name string, rows, cols int) f.Value {
		data := rest[:4*rows*cols]
		rest = rest[len(data):]
		return f.Weight(name, kit.Must(tensor.FromBytes(tensor.Float32, data, rows, cols))(t))
	}
	matrix, table, scale, shift := cut("matrix", side, side), cut("table", 16, side), cut("scale", 1, 1), cut("shift", 1, side)
	return func(x f.Value) (chosen, spread f.Value) {
		y := x.MatMul(matrix).Mul(scale)
		looped, _ := f.Loop(2, f.Value{}, []f.Value{y}, func(_ f.Value, state []f.Value) f.Step { return f.Step{State: []f.Value{state[0].Add(shift)}} })
		chosen = f.If(x.Abs().Reshape(-1).Sum(0).Greater(0), func() []f.Value { return looped }, func() []f.Value { return []f.Value{y.Sub(shift)} })[0]
		return chosen, x.Reshape(-1, 1, side).Add(table)
	}, block
}

// onDisk skips a test on a machine whose temporary folder is itself memory.
func onDisk(t *testing.T, e *engine.Engine) {
	report := kit.Must(e.Report())(t)
	if strings.Contains(strings.Join(report.Notes, " "), "is itself in memory") {
		t.Skip(report.Notes)
	}
	if !report.OriginalsOnDisk {
		t.Fatalf("%d bytes of original weights are in memory: %v", report.OriginalBytes, report.Notes)
	}
}

func TestALargeEngineLetsGoOfItsModelsMemory(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		model, block := largeModel(t)
		x := kit.Random(t, 3, side)
		lazy := jit.Compile(model, jit.WithTarget(on))
		want := run(t, lazy, x)
		kit.OK(t, lazy.Close())

		e := build(t, on, model, wide)
		onDisk(t, e)
		if runtime.GC(); block.Value() != nil {
			t.Error("the model's weights are still reachable")
		}
		kit.Same(t, run(t, e, x), want...)
	})
}

func TestALargeEngineHoldsWhatItsReportSays(t *testing.T) {
	model, _ := largeModel(t)
	path := filepath.Join(t.TempDir(), "large.engine")
	first := build(t, cpu, model, wide)
	kit.OK(t, errors.Join(first.Save(path), first.Close())) // or the next would share its weights

	before := usageOf(t, cpu).heap
	e := kit.Open(engine.Load(t.Context(), path))(t)
	onDisk(t, e)
	report, held := kit.Must(e.Report())(t), usageOf(t, cpu).heap-before
	if slack := int64(1 << 20); max(held, report.PackedBytes)-min(held, report.PackedBytes) > slack || report.PackedBytes > report.WeightBytes+slack {
		t.Errorf("it holds %d bytes, and reports %d packed from %d", held, report.PackedBytes, report.WeightBytes)
	}
}

func TestALargeEngineOutlivesTheFileThatItCameFrom(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		model, _ := largeModel(t)
		built, x, path := build(t, on, model, wide), kit.Random(t, 2, side), filepath.Join(t.TempDir(), "large.engine")
		kit.OK(t, built.Save(path))
		saved, loaded := kit.Must(os.ReadFile(path))(t), kit.Open(engine.Load(t.Context(), path))(t)
		kit.OK(t, os.WriteFile(path, []byte("something else"), 0o600))

		kit.Same(t, run(t, loaded, x), run(t, built, x)...)
		if kit.OK(t, loaded.Save(path)); !bytes.Equal(kit.Must(os.ReadFile(path))(t), saved) {
			t.Error("the loaded engine saves other bytes")
		}
		if !slices.ContainsFunc(loaded.Weights(), func(w engine.Port) bool { return w.Name == "table" && slices.Equal(w.Shape, []int{16, side}) }) {
			t.Errorf("its weights are %v", loaded.Weights())
		}
		zeros := kit.Must(tensor.New(tensor.Float32, 16, side))(t)
		refitted := run(t, kit.Open(loaded.Refit(t.Context(), map[string]*tensor.Tensor{"table": zeros}))(t), x)
		kit.Same(t, refitted[:1], run(t, built, x)[0])
		if !bytes.Equal(refitted[1].Bytes()[:4*side], x.Bytes()[:4*side]) {
			t.Error("the new table was not used")
		}
	})
}

func TestWithoutATemporaryFolderTheOriginalsStayInMemory(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"TMPDIR", "TMP"} {
		t.Setenv(name, filepath.Join(folder, "missing"))
	}
	if notes := kit.Must(build(t, cpu, mlp, rows).Report())(t).Notes; len(notes) > 0 {
		t.Errorf("a small model has the notes %q", notes)
	}
	model, _ := largeModel(t)
	e, x, path := build(t, cpu, model, wide), kit.Random(t, 1, side), filepath.Join(folder, "large.engine")
	if report := kit.Must(e.Report())(t); report.OriginalsOnDisk || !strings.Contains(strings.Join(report.Notes, " "), "set TMPDIR") {
		t.Errorf("on disk: %v, with the notes %q", report.OriginalsOnDisk, report.Notes)
	}
	kit.OK(t, e.Save(path))
	kit.Same(t, run(t, kit.Open(engine.Load(t.Context(), path))(t), x), run(t, e, x)...)
}
