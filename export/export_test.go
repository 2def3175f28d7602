package export_test

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/export"
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

var writeGolden = flag.Bool("write-golden", false, "write the golden files that are missing")

func examples(t *testing.T, shapes ...[]int) (all []*tensor.Tensor) {
	for _, shape := range shapes {
		all = append(all, kit.Random(t, shape...))
	}
	return all
}

func compiled(t *testing.T, p *export.Program) *engine.Engine {
	return kit.Open(export.Compile(p, nil, export.WithTarget(target.Target{Device: target.CPU})))(t)
}

// weighClips sums each three frames, and scales each sum by its clip's weight and a constant.
func weighClips(t *testing.T) *export.Program {
	gain, clips := f.Weight("gain", kit.Vector[float32](t, 1, 10)), export.NewDim("clips", 1, 4)
	model := f.Named(func(frames, weights f.Value) f.Value {
		return frames.Reshape(-1, 3).Sum(1).Mul(weights).Unsqueeze(1).Mul(gain).Reshape(-1)
	}, "frames", "weights", "scores")
	return kit.Must(export.Export(model, examples(t, []int{6}, []int{2}), export.Shapes{"frames": {0: clips.Mul(3)}, "weights": {0: clips}}))(t)
}

func checkWeighClips(t *testing.T, p *export.Program) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		e := kit.Open(export.Compile(p, export.WithTarget(on)))(t)
		outputs := kit.Must(e.Run(t.Context(), kit.Vector[float32](t, 1, 2, 3, 4, 5, 6, 7, 8, 9), kit.Vector[float32](t, 1, 2, -1)))(t)
		kit.Same(t, outputs, kit.Vector[float32](t, 6, 60, 30, 300, -24, -240))
		kit.Refused[*diag.ShapeError](t, kit.Err(e.Run(t.Context(), examples(t, []int{7}, []int{2})...)), "must have the form 3*clips", "such as 6 or 9")
		kit.Refused[*diag.ShapeError](t, kit.Err(e.Run(t.Context(), examples(t, []int{6}, []int{3})...)), "give both the same clips")
		kit.Refused[*diag.ShapeError](t, kit.Err(e.Run(t.Context(), examples(t, []int{15}, []int{5})...)), `"frames" axis 0 (3*clips) is 15, but it was compiled for 3..12`)
	})
}

func TestASavedProgramPrintsAndRunsAsTheOriginal(t *testing.T) {
	p, path := weighClips(t), filepath.Join(t.TempDir(), "a model.program")
	kit.OK(t, p.Save(path))
	loaded := kit.Must(export.Load(path))(t)
	if text := loaded.String(); text != p.String() || !strings.Contains(text, "dim clips: 1..4") {
		t.Errorf("it was\n%v\nand is\n%v", p, loaded)
	}
	checkWeighClips(t, loaded)
	kit.Refused[*diag.FileError](t, kit.Err(engine.Load(t.Context(), path)), "not a Trident engine, but an exported program")
}

func TestAProgramOfEachFormatStillRuns(t *testing.T) {
	const path = "testdata/v2.program"
	if _, err := os.Stat(path); *writeGolden && errors.Is(err, fs.ErrNotExist) {
		kit.OK(t, weighClips(t).Save(path))
	}
	checkWeighClips(t, kit.Must(export.Load(path))(t))
	checkWeighClips(t, kit.Must(export.Load("testdata/v1.program"))(t))
}

func TestADerivedDimTakesOnlySizesOfItsForm(t *testing.T) {
	odd := export.Shapes{"x": {0: export.NewDim("d", 1, 5).Mul(2).Add(1)}}
	e := compiled(t, kit.Must(export.Export(func(x f.Value) f.Value { return x.Slice(0, 1, x.Size(0), 2) }, examples(t, []int{5}), odd))(t))
	if dims := e.Outputs()[0].Dims; !slices.Equal(dims, []string{"d"}) {
		t.Errorf("the output is %v", dims)
	}
	for size := range 14 {
		if _, err := e.Run(t.Context(), kit.Random(t, size)); (err == nil) != (size%2 == 1 && 3 <= size && size <= 11) {
			t.Errorf("size %d: %v", size, err)
		}
	}
}

func TestAutoMayTurnOutStaticAndDynamicMayNot(t *testing.T) {
	model, x := func(x f.Value) f.Value { return x.Narrow(0, 0, 3).Reshape(12, -1) }, examples(t, []int{5, 4, 1})
	pinned := func(x f.Value) f.Value { return model(x).RequireEqual(x.Size(1), 4, "four columns") }
	e := compiled(t, kit.Must(export.Export(pinned, x, export.Shapes{"x": {0: export.Dynamic(), 1: export.Auto(), 2: export.Static()}}))(t))
	if r := e.Profiles()[0][0]; !slices.Equal(r.Min, []int{3, 4, 1}) || !slices.Equal(r.Max, []int{engine.Unbounded, 4, 1}) {
		t.Errorf("the range is %v", r)
	}
	refusal := kit.Refusal[*diag.ShapeError](t, kit.Err(export.Export(pinned, x, export.Shapes{"x": {0: export.Auto(), 1: export.Dynamic()}})),
		"four columns", `export.Shapes{"x": {0: export.Auto(), 1: export.Static()}}`)
	if refusal.Kind != diag.Pinned || refusal.Axis != 1 {
		t.Errorf("got %#v", refusal)
	}
}

func TestThePastedFixForADerivedDimWorks(t *testing.T) {
	model := f.Named(func(frames, labels f.Value) (f.Value, f.Value) { return frames.Narrow(0, 0, 50), labels }, "frames", "labels")
	clips := export.NewDim("clips", 1, 8)
	kit.Refused[*diag.ShapeError](t,
		kit.Err(export.Export(model, examples(t, []int{49, 3}, []int{2}), export.Shapes{"frames": {0: clips.Mul(24).Add(1), 1: export.NewDim("c", 1, 3)}, "labels": {0: clips}})),
		"(24*clips + 1) has the range 25..193, but the model works only for 73..193",
		`export.Shapes{"frames": {0: export.NewDim("clips", 3, 8).Mul(24).Add(1), 1: export.NewDim("c", 1, 3)}, "labels": {0: export.NewDim("clips", 3, 8)}}`,
		`with an example of shape [73 3] for "frames"`, `with an example of shape [3] for "labels"`)
	compiled(t, kit.Must(export.Export(model, examples(t, []int{73, 3}, []int{3}),
		export.Shapes{"frames": {0: export.NewDim("clips", 3, 8).Mul(24).Add(1), 1: export.NewDim("c", 1, 3)}, "labels": {0: export.NewDim("clips", 3, 8)}}))(t))
}

func TestABadDimIsATypedError(t *testing.T) {
	d := export.NewDim("d", 1, 8)
	for phrase, shapes := range map[string]export.Shapes{
		`no input "y"`:                                          {"y": {0: d}},
		"the input has 2 axes":                                  {"x": {2: d}},
		"min 9 is above its max 2":                              {"x": {0: export.NewDim("d", 9, 2)}},
		"is 4 in the example, which 3*d":                        {"x": {0: d.Mul(3)}},
		"by a positive factor":                                  {"x": {0: d.Mul(-1)}},
		"only one from NewDim":                                  {"x": {0: export.Auto().Add(1)}},
		`is 3..11, but input "x" axis 0 is 1..8`:                {"x": {0: d, 1: export.NewDim("d", 1, 9).Add(2)}},
		`axis 1 is 6 in the example, but input "x" axis 0 is 4`: {"x": {0: d, 1: d}},
	} {
		kit.Refused[*diag.ShapeError](t, kit.Err(export.Export(f.Value.Relu, examples(t, []int{4, 6}), shapes)), phrase)
	}
}

func TestANilOrZeroProgramIsAnError(t *testing.T) {
	for _, p := range []*export.Program{nil, {}} {
		if kit.Err(export.Compile(p)) == nil || p.Save(filepath.Join(t.TempDir(), "p")) == nil || p.String() == "" {
			t.Errorf("%#v was accepted", p)
		}
	}
}
