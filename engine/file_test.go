package engine_test

import (
	"encoding/binary"
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

var writeGolden = flag.Bool("write-golden", false, "write the golden files that are missing")

// everything uses each part of the file format: weights, geometry, bodies, checks and a size from data.
func everything(t *testing.T) *engine.Engine {
	filter := f.Weight("filter", kit.Must(tensor.Of([]float32{1, 10}, 1, 1, 2))(t))
	model := func(x f.Value) (pairs, chosen, positive f.Value) {
		pairs = x.Reshape(-1, 1, 2).Conv(filter, 1, f.Window{}).Reshape(-1)
		doubled, _ := f.Loop(2, f.Value{}, []f.Value{pairs}, func(_ f.Value, state []f.Value) f.Step { return f.Step{State: []f.Value{state[0].Mul(2)}} })
		chosen = f.If(x.Sum(0).Greater(0), func() []f.Value { return doubled }, func() []f.Value { return []f.Value{pairs.Neg()} })[0]
		return pairs, chosen, x.Greater(0).NonZero()[0]
	}
	return build(t, cpu, model, aot.Profile{{Min: []int{2}, Max: []int{4}}}, aot.Profile{{Shape: []int{8}}})
}

func checkEverything(t *testing.T, e *engine.Engine) {
	t.Helper()
	kit.Same(t, run(t, e, kit.Vector[float32](t, 1, 2, -3, 4)), kit.Vector[float32](t, 21, 37), kit.Vector[float32](t, 84, 148), kit.Vector[int64](t, 0, 1, 3))
	kit.Same(t, run(t, e, kit.Vector[float32](t, 1, -2)), kit.Vector[float32](t, -19), kit.Vector[float32](t, 19), kit.Vector[int64](t, 0))
	kit.Refused[*diag.ShapeError](t, kit.Err(e.Run(t.Context(), kit.Random(t, 3))), "a multiple of 2")
	kit.Refused[*diag.ShapeError](t, kit.Err(e.Run(t.Context(), kit.Random(t, 6))), "none of the engine's profiles")
}

// golden returns the files of each version of the format that have a suffix. With -write-golden it
// first saves an engine as the latest version, if that is missing.
func golden(t *testing.T, suffix string, build func(*testing.T) *engine.Engine) []string {
	paths := []string{"testdata/v1" + suffix, "testdata/v2" + suffix}
	if _, err := os.Stat(paths[len(paths)-1]); *writeGolden && errors.Is(err, fs.ErrNotExist) {
		kit.OK(t, build(t).Save(paths[len(paths)-1]))
	}
	return paths
}

// coarse uses each attribute that version 1 kept in one flag, and attention that it spelled out.
func coarse(t *testing.T) *engine.Engine {
	return build(t, cpu, func(x f.Value) (attended, centered, scaled, best f.Value) {
		shared := x.Narrow(1, 0, 2)
		_, best = x.TopK(3, 2, true)
		return f.Attention(x, shared, shared.Neg(), f.AttentionOptions{Causal: true}), x.Standardize(3, 1e-5), x.RMSNormalize(3, 1e-5), best
	}, aot.Input{Min: []int{1, 4, 1, 8}, Max: []int{1, 4, 9, 8}})
}

func TestAnOldEngineKeepsItsAttributesAndGetsTheNewKernels(t *testing.T) {
	fresh, x := coarse(t), kit.Random(t, 1, 4, 7, 8)
	kinds := func(e *engine.Engine) (all []string) {
		for _, step := range kit.Must(e.Report())(t).Steps {
			all = append(all, step.Kind)
		}
		slices.Sort(all)
		return all
	}
	for _, path := range golden(t, "-coarse.engine", coarse) {
		old := kit.Open(engine.Load(t.Context(), path))(t)
		kit.Same(t, run(t, old, x), run(t, fresh, x)...)
		if !slices.Equal(kinds(old), kinds(fresh)) {
			t.Errorf("%s has the steps %v, and a fresh engine %v", path, kinds(old), kinds(fresh))
		}
	}
}

func TestAnEngineOfEachFormatStillRuns(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		for _, path := range golden(t, ".engine", everything) {
			checkEverything(t, kit.Open(engine.Load(t.Context(), path, nil, engine.WithTarget(on)))(t))
		}
	})
}

func TestSavingALoadedEngineGivesTheSameFile(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		first, second := filepath.Join(t.TempDir(), "first"), filepath.Join(t.TempDir(), "second")
		kit.OK(t, build(t, on, mlp, rows).Save(first))
		loaded := kit.Open(engine.Load(t.Context(), first))(t)
		kit.OK(t, loaded.Save(second))
		if notes := kit.Must(loaded.Report())(t).Notes; len(notes) > 0 || !slices.Equal(kit.Must(os.ReadFile(first))(t), kit.Must(os.ReadFile(second))(t)) {
			t.Errorf("the files differ, or there are notes: %q", notes)
		}
	})
}

func TestALoadedEngineKeepsATacticThatTheGPUServes(t *testing.T) {
	gputest.Require(t)
	contents, path := kit.Must(store.Load("testdata/v1.engine", store.EngineFile))(t), filepath.Join(t.TempDir(), "e")
	contents.Target = "cuda -tactic=mma"
	kit.OK(t, store.Save(path, store.EngineFile, contents))
	if report := kit.Must(kit.Open(engine.Load(t.Context(), path))(t).Report())(t); report.Target.Tactic != target.MMA {
		t.Errorf("the target is %q, with the notes %q", report.Target, report.Notes)
	}
}

func TestAnEngineFromAnotherGPUAndVersionIsRebuiltAndSaysSo(t *testing.T) {
	contents, path := kit.Must(store.Load("testdata/v1.engine", store.EngineFile))(t), filepath.Join(t.TempDir(), "e")
	contents.Target, contents.Device, contents.Compiler = "cuda -gpu=99", "Another GPU (sm_86)", "v0.0.1"
	kit.OK(t, store.Save(path, store.EngineFile, contents))
	e := kit.Open(engine.Load(t.Context(), path))(t)
	checkEverything(t, e)
	report := kit.Must(e.Report())(t)
	notes := strings.Join(report.Notes, "\n")
	if !strings.Contains(notes, "built on Another GPU (sm_86), and has been rebuilt for "+report.Device) || !strings.Contains(notes, "built by Trident v0.0.1") {
		t.Errorf("the notes are:\n%s", notes)
	}
	// What the user asks for is never given up.
	if _, err := engine.Load(t.Context(), path, engine.WithTarget(target.Target{Device: target.CUDA, GPU: 99})); !errors.Is(err, cuda.ErrUnavailable) {
		t.Errorf("for a GPU that is not there: %v", err)
	}
}

func TestADamagedFileIsRefusedByName(t *testing.T) {
	whole, path := kit.Must(os.ReadFile("testdata/v1.engine"))(t), filepath.Join(t.TempDir(), "e")
	if err := kit.Refusal[*diag.FileError](t, kit.Err(engine.Load(t.Context(), path)), path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("for a missing file: %v", err)
	}
	flipped, newer := slices.Clone(whole), slices.Clone(whole)
	flipped[len(flipped)-80] ^= 1
	binary.LittleEndian.PutUint64(newer[8:], 99)
	for phrase, data := range map[string][]byte{"truncated": whole[:len(whole)/2], "checksum": flipped, "upgrade Trident": newer, "an empty file": nil,
		"a TensorRT engine, not a Trident engine": []byte("ftrt\x00"), "not a Trident engine": {8, 1}} {
		kit.OK(t, os.WriteFile(path, data, 0o600))
		kit.Refused[*diag.FileError](t, kit.Err(engine.Load(t.Context(), path)), path, phrase)
	}
}

func TestTheDiskCacheServesTheSameRequestOnly(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		folder := t.TempDir()
		t.Setenv("TRIDENT_CACHE_DIR", folder)
		compiles := func(most int) bool {
			e := build(t, on, f.Value.Neg, aot.Input{Min: []int{1}, Max: []int{most}})
			kit.Same(t, run(t, e, kit.Vector[float32](t, 1, -2)), kit.Vector[float32](t, -1, 2))
			return e.Stats().KernelsCompiled > 0
		}
		got := []bool{compiles(8), compiles(8), compiles(9)}
		entries := kit.Must(filepath.Glob(filepath.Join(folder, "*")))(t)
		for _, entry := range entries {
			kit.OK(t, os.Truncate(entry, 100))
		}
		got = append(got, compiles(8), compiles(8))
		// The CPU has nothing to compile, and so nothing to keep.
		if gpu := on.Device == target.CUDA; !slices.Equal(got, []bool{gpu, false, gpu, gpu, false}) || (len(entries) > 0) != gpu {
			t.Errorf("the builds that compiled: %v; the entries: %v", got, entries)
		}
	})
}
