package aot_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/demo"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

var (
	onCPU = aot.WithTarget(target.Target{Device: target.CPU})
	join  = f.Named(func(a, b f.Value) f.Value { return f.Cat(1, a, b) }, "left", "right")
)

func TestOneCompileServesTheRangeAndNamesWhatIsOutside(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		e := kit.Open(aot.Compile(demo.NewQKV(12), aot.Input{Min: []int{1, 5, 12}, Opt: []int{4, 5, 12}, Max: []int{32, 5, 12}}, aot.WithTarget(on)))(t)
		compiles := engine.Compilations()
		for batch := 1; batch <= 32; batch++ {
			if y := kit.Must(e.Run(t.Context(), kit.Random(t, batch, 5, 12)))(t)[0]; !slices.Equal(y.Shape(), []int{batch, 6, 3, 12, 1}) {
				t.Fatalf("batch %d gave %v", batch, y)
			}
		}
		if s := e.Stats(); engine.Compilations() != compiles || s.Runs != 32 || s.Bindings != 32 {
			t.Errorf("running compiled or bound too much: %+v", s)
		}
		refusal := kit.Refusal[*diag.ShapeError](t, kit.Err(e.Run(t.Context(), kit.Random(t, 33, 5, 12))), `input "x" axis 0 is 33, but it was compiled for 1..32`)
		if refusal.Kind != diag.OutOfRange || refusal.Input != "x" || refusal.Axis != 0 || refusal.Min != 1 || refusal.Max != 32 {
			t.Errorf("got %#v", refusal)
		}
	})
}

func TestARangeMayHaveNoEnd(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		e := kit.Open(aot.Compile(demo.Linear(1, 16, 8), aot.Input{Min: []int{1, 1, 16}, Max: []int{engine.Unbounded, engine.Unbounded, 16}}, aot.WithTarget(on)))(t)
		x := kit.Random(t, 3, 70, 16)
		fixed := kit.Open(aot.Compile(demo.Linear(1, 16, 8), aot.Input{Shape: x.Shape()}, aot.WithTarget(on)))(t)
		kit.Same(t, kit.Must(e.Run(t.Context(), x))(t), kit.Must(fixed.Run(t.Context(), x))(t)...)
		kit.Must(e.Report())(t)
	})
}

func TestInputsGoByNameAndThenByPosition(t *testing.T) {
	e := kit.Open(aot.Compile(join, onCPU, nil, aot.Input{Shape: []int{2, 3}, DType: tensor.Int32},
		aot.Input{Name: "left", Min: []int{2, 1}, Max: []int{2, 9}, DType: tensor.Int32}))(t)
	in, ranges := e.Inputs(), e.Profiles()[0]
	if !slices.Equal(in[0].Shape, []int{2, -1}) || !slices.Equal(in[1].Shape, []int{2, 3}) || in[1].DType != tensor.Int32 || ranges[0].Opt[1] != 9 {
		t.Errorf("got the inputs %v with the ranges %v", in, ranges)
	}
}

func TestAxesWithOneNameMustAgree(t *testing.T) {
	rows := aot.Input{Min: []int{1, 2}, Max: []int{8, 2}, Dims: map[int]string{0: "rows"}}
	e := kit.Open(aot.Compile(join, onCPU, rows, rows))(t)
	kit.Refused[*diag.ShapeError](t, kit.Err(e.Run(t.Context(), kit.Random(t, 3, 2), kit.Random(t, 5, 2))),
		`input "right" axis 0 (rows) is 5, but input "left" axis 0 (rows) is 3`)
}

func TestProfilesShareWeightsAndArePickedByShape(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		model := demo.Linear(1, 16, 8)
		wide, long := aot.Profile{{Min: []int{1, 1, 16}, Max: []int{64, 4, 16}}}, aot.Profile{{Min: []int{1, 9, 16}, Max: []int{2, 99, 16}}}
		both := kit.Open(aot.Compile(model, aot.WithTarget(on), wide, long))(t)
		for i, x := range []*tensor.Tensor{kit.Random(t, 64, 4, 16), kit.Random(t, 2, 99, 16)} {
			alone := kit.Open(aot.Compile(model, aot.WithTarget(on), []aot.Profile{wide, long}[i]))(t)
			kit.Same(t, kit.Must(both.Run(t.Context(), x))(t), kit.Must(alone.Run(t.Context(), x))(t)...)
			if a, b := kit.Must(both.Report())(t).WeightBytes, kit.Must(alone.Report())(t).WeightBytes; a != b {
				t.Errorf("two profiles hold %d bytes of weights, and one %d", a, b)
			}
		}
		kit.Refused[*diag.ShapeError](t, kit.Err(both.Run(t.Context(), kit.Random(t, 64, 99, 16))),
			`profile 0: input "x" axis 1 is 99, not 1..4`, `profile 1: input "x" axis 0 is 64, not 1..2`)
	})
}

func TestABadRequestIsATypedErrorInTheUsersNames(t *testing.T) {
	fine := aot.Input{Name: "right", Shape: []int{2, 2}}
	for phrase, bad := range map[string]aot.Option{
		`no input "lfet"`:                        aot.Input{Name: "lfet"},
		`"left" axis 0 has min 3, opt 2`:         aot.Input{Min: []int{3, 2}, Max: []int{2, 2}},
		`"left" axis 1 has min -1`:               aot.Input{Shape: []int{2, -1}},
		"differ in rank":                         aot.Input{Min: []int{2}, Max: []int{2, 2}},
		"both a Shape and a range":               aot.Input{Shape: []int{2, 2}, Max: []int{2, 2}},
		`"right" is given twice`:                 fine,
		`the shape of input "left" is not known`: nil,
		"a name for axis 2":                      aot.Input{Shape: []int{2, 2}, Dims: map[int]string{2: "n"}},
	} {
		if e := kit.Refusal[*diag.ShapeError](t, kit.Err(aot.Compile(join, onCPU, fine, bad)), phrase); e.Kind != diag.BadRequest {
			t.Errorf("%s: the kind is %q", phrase, e.Kind)
		}
	}
}

func TestOnePastedFixMendsEveryRangeThatIsCut(t *testing.T) {
	crop := f.Named(func(x f.Value) f.Value { return x.Narrow(0, 0, 7).Narrow(1, 0, 5) }, "image")
	refusal := kit.Refusal[*diag.ShapeError](t, kit.Err(aot.Compile(crop, onCPU, aot.Input{Min: []int{1, 1}, Opt: []int{4, 9}, Max: []int{64, 64}})),
		"axis 0 has the range 1..64, but the model works only for 7..64", "works only for 5..64",
		`in the aot.Input for "image": Min: []int{7, 5}, Opt: []int{7, 9}, Max: []int{64, 64}`)
	if refusal.Kind != diag.RangeCut || !strings.HasPrefix(refusal.Node, "aot_test.go:") || len(refusal.Limits) != 2 {
		t.Errorf("got %#v", refusal)
	}
	kit.Open(aot.Compile(crop, onCPU, aot.Input{Min: []int{7, 5}, Opt: []int{7, 9}, Max: []int{64, 64}}))(t)
}

func TestASizeBakedIntoAReshapeIsBlamedOnItsLine(t *testing.T) {
	baked := func(x f.Value) f.Value { return x.Reshape(4, 6) }
	refusal := kit.Refusal[*diag.ShapeError](t, kit.Err(aot.Compile(baked, onCPU, aot.Input{Min: []int{1, 2, 3}, Max: []int{8, 2, 3}})),
		"aot_test.go:", "keep the axis static at 4", "Min: []int{4, 2, 3}, Opt: []int{4, 2, 3}, Max: []int{4, 2, 3}")
	if refusal.Kind != diag.Pinned {
		t.Errorf("the kind is %q", refusal.Kind)
	}
}

func TestASizeThatDependsOnDataHasANameInMessages(t *testing.T) {
	input := aot.Input{Shape: []int{3}}
	pairs := kit.Open(aot.Compile(func(x f.Value) f.Value { return x.NonZero()[0].Reshape(-1, 2) }, onCPU, input))(t)
	atRun := kit.Refusal[*diag.ShapeError](t, kit.Err(pairs.Run(t.Context(), kit.Vector[float32](t, 1, 1, 1))), "the size u0, which aot_test.go:", "is 3")
	atTrace := kit.Refusal[*diag.ModelError](t, kit.Err(aot.Compile(func(x f.Value) f.Value { return x.NonZero()[0].Transpose(0, 3) }, onCPU, input)),
		"[u0]", "u0 is a size that depends on data")
	if text := atRun.Error() + atTrace.Error(); strings.ContainsAny(text, "?#") {
		t.Errorf("a provisional name shows in:\n%s", text)
	}
}

func TestCancellingStopsABuild(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	_, err := aot.CompileContext(ctx, func(x f.Value) f.Value { cancel(); return x }, onCPU, aot.Input{Shape: []int{1}})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
