package onnx_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend/onnx"
	"github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/tensor"
)

// fixedModel takes x of a shape, and gives y.
func fixedModel(shape []int, parts ...part) []byte {
	axes := make([]any, len(shape))
	for i, size := range shape {
		axes[i] = size
	}
	return modelOf(13, append(parts, input("x", f32, axes...), outputs("y"))...)
}

func reshapes(targets ...[]int64) (parts []part) {
	from := "x"
	for i, target := range targets {
		name := fmt.Sprint("r", i)
		parts = append(parts, ints(name+"_shape", target...), node("Reshape", from+","+name+"_shape", name))
		from = name
	}
	return append(parts, node("Identity", from, "y"))
}

func withSize(shape []int, axis, size int) []int {
	shape = slices.Clone(shape)
	shape[axis] = size
	return shape
}

func TestDynamicPutsTheAxisWhereItWas(t *testing.T) {
	for _, c := range []struct {
		shape      []int
		axis, size int
		targets    [][]int64
		want       []int
	}{
		{[]int{1, 8, 1, 1}, 0, 3, [][]int64{{1, 8}}, []int{3, 8}},
		{[]int{1, 8, 1, 1}, 0, 3, [][]int64{{1, -1}}, []int{3, 8}},
		{[]int{1, 5, 6}, 0, 3, [][]int64{{5, 6}, {1, 5, 2, 3}}, []int{3, 5, 2, 3}},
		{[]int{4, 2, 3}, 0, 5, [][]int64{{4, -1}}, []int{5, 6}},
		{[]int{48, 3}, 0, 24, [][]int64{{2, 24, 3}}, []int{1, 24, 3}},
		{[]int{48, 3}, 0, 24, [][]int64{{2, -1, 3}}, []int{2, 12, 3}},
		{[]int{48, 3}, 0, 96, [][]int64{{-1, 48, 3}}, []int{2, 48, 3}},
		{[]int{5, 4, 3}, 1, 2, [][]int64{{20, 3}, {5, 4, 3}}, []int{5, 2, 3}},
	} {
		model := parse(t, fixedModel(c.shape, reshapes(c.targets...)...), onnx.Dynamic("x", c.axis))
		x, err := tensor.Random(1, f32, withSize(c.shape, c.axis, c.size)...)
		check(t, err)
		want, err := x.Reshape(c.want...)
		check(t, err)

		got, err := runLazily(t, model, x)
		check(t, err)
		wantClose(t, got, []*tensor.Tensor{want})
		got, err = compile(t, model, aot.Input{Min: x.Shape(), Max: withSize(c.shape, c.axis, 4*c.size)}).Run(t.Context(), x)
		check(t, err)
		wantClose(t, got, []*tensor.Tensor{want})
	}
}

func TestVideoModelExportedAtTwoClipsRunsOne(t *testing.T) {
	model := parse(t, fixedModel([]int{6, 1},
		ints("clips", 2, 3, 1), ints("frames", 6, 1), ints("zero", 0), ints("one", 1), ints("three", 3),
		node("Reshape", "x,clips", "t"), node("Slice", "t,one,three,one", "later"), node("Slice", "t,zero,one,one", "first"),
		node("Concat", "later,first", "shifted", attribute("axis", 1)), node("Reshape", "shifted,frames", "back"),
		node("Sub", "back,x", "y")), onnx.Dynamic("x", 0))
	e := compile(t, model, aot.Input{Min: []int{3, 1}, Max: []int{9, 1}})
	got, err := e.Run(t.Context(), parseTensor(t, "float32[3,1] 1 2 4", 0))
	check(t, err)
	wantClose(t, got, parseTensors(t, "float32[3,1] 1 2 -3"))
	_, err = e.Run(t.Context(), parseTensor(t, "float32[4,1]", 0))
	_ = wantError[*diag.ShapeError](t, err, "Reshape")
}

func TestDynamicStretchesAConstantThatIsTheSameForEachItem(t *testing.T) {
	token := initializer("token", parseTensor(t, "float32[2,2] 7 8 7 8", 0))
	model := parse(t, fixedModel([]int{2, 1}, token, node("Concat", "token,x", "y", attribute("axis", 1))), onnx.Dynamic("x", 0))
	wantResults(t, model, "float32[3,1] 1 2 3", "float32[3,3] 7 8 1 7 8 2 7 8 3")
}

func TestDynamicNamesTheNodeInTheWay(t *testing.T) {
	culprit := func(op, inputs string) part { return node(op, inputs, "y", onnxtest.Name("culprit")) }
	for name, c := range map[string]struct {
		shape []int
		axis  int
		parts []part
	}{
		"constant that broadcasts": {[]int{2, 3}, 0, []part{initializer("w", parseTensor(t, "float32[2,3]", 0)), culprit("Add", "x,w")}},
		"expansion":                {[]int{2, 3}, 0, []part{ints("s", 2, 3), culprit("Expand", "x,s")}},
		"end of a slice":           {[]int{8, 3}, 0, []part{ints("from", 0), ints("to", 7), culprit("Slice", "x,from,to")}},
		"indices":                  {[]int{2, 3}, 0, []part{ints("i", 0, 0), culprit("Gather", "x,i")}},
		"split of a width":         {[]int{3, 8}, 1, []part{ints("s", 3, 2, 4), culprit("Reshape", "x,s")}},
		"two places":               {[]int{1, 3}, 0, []part{ints("s", 1, 1, 3), culprit("Reshape", "x,s")}},
		"reshape as a transpose":   {[]int{1, 5, 3}, 0, []part{ints("s", 5, 1, 3), culprit("Reshape", "x,s")}},
		"size of a resize":         {[]int{1, 4}, 1, []part{ints("s", 1, 8), culprit("Resize", "x,,,s")}},
	} {
		t.Run(name, func(t *testing.T) {
			model := parse(t, fixedModel(c.shape, c.parts...), onnx.Dynamic("x", c.axis))
			_, err := aot.Compile(model, aot.Input{Min: withSize(c.shape, c.axis, 1), Max: withSize(c.shape, c.axis, 16)}, aot.WithTarget(onCPU))
			_ = wantError[*diag.ModelError](t, err, `"culprit"`, "baked", "fix:")
		})
	}
}

func TestDynamicNeedsAnAxisThatExists(t *testing.T) {
	data := fixedModel([]int{2}, node("Relu", "x", "y"))
	_, err := onnx.Parse(data, onnx.Dynamic("frames", 0))
	_ = wantError[*diag.ShapeError](t, err, `"frames"`, `"x"`)
	_, err = onnx.Parse(data, onnx.Dynamic("x", 1))
	_ = wantError[*diag.ShapeError](t, err, "no axis 1")
}
