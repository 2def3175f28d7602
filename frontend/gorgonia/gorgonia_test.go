package gorgonia_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	gg "gorgonia.org/gorgonia"
	gt "gorgonia.org/tensor"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend/gorgonia"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

type node = *gg.Node

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func random(seed uint64, shape ...int) *gt.Dense {
	return must(gorgonia.ToTensor(must(tensor.Random(seed, tensor.Float32, shape...))))
}

func weight(x node, name string, value *gt.Dense) node {
	return gg.NewTensor(x.Graph(), value.Dtype(), value.Dims(), gg.WithShape(value.Shape()...), gg.WithValue(value), gg.WithName(name))
}

func graphOf(f func(x node) (node, error), shape ...int) (gorgonia.Graph, error) {
	g := gg.NewGraph()
	x := gg.NewTensor(g, gg.Float32, len(shape), gg.WithShape(shape...), gg.WithName("x"))
	y, err := f(x)
	return gorgonia.Graph{ExprGraph: g, Inputs: gg.Nodes{x}, Outputs: gg.Nodes{y}}, err
}

type opCase struct {
	row []int // the input's shape, after the batch
	f   func(x node) (node, error)
}

func opCases() map[string]opCase {
	matrix, cube, image := []int{6}, []int{4, 6}, []int{4, 7, 6}
	cases := map[string]opCase{
		"mean":           {cube, func(x node) (node, error) { return gg.Mean(x, 1) }},
		"mean of batch":  {matrix, func(x node) (node, error) { return gg.Mean(x, 0) }},
		"sum of all":     {cube, func(x node) (node, error) { return gg.Sum(x) }},
		"max":            {cube, func(x node) (node, error) { return gg.Max(x, 2) }},
		"softmax":        {cube, func(x node) (node, error) { return gg.SoftMax(x) }},
		"inner softmax":  {cube, func(x node) (node, error) { return gg.SoftMax(x, 1) }},
		"column softmax": {[]int{1}, func(x node) (node, error) { return gg.SoftMax(x) }},
		"log softmax":    {matrix, func(x node) (node, error) { return gg.LogSoftMax(x) }},
		"leaky":          {matrix, func(x node) (node, error) { return gg.LeakyRelu(x, 0.1) }},
		"transpose":      {cube, func(x node) (node, error) { return gg.Transpose(x, 2, 0, 1) }},
		"concat":         {cube, func(x node) (node, error) { return gg.Concat(0, x, gg.Must(gg.Exp(x))) }},
		"index":          {cube, func(x node) (node, error) { return gg.Slice(x, nil, gg.S(2)) }},
		"strided":        {cube, func(x node) (node, error) { return gg.Slice(x, nil, nil, gg.S(0, 6, 2)) }},
		"all but a row":  {cube, func(x node) (node, error) { return gg.Slice(x, gg.S(1, x.Shape()[0])) }},
		"matvec":         {matrix, func(x node) (node, error) { return gg.Mul(x, weight(x, "v", random(2, 6))) }},
		"dot":            {nil, func(x node) (node, error) { return gg.Mul(x, gg.Must(gg.Tanh(x))) }},
		"outer":          {nil, func(x node) (node, error) { return gg.OuterProd(x, weight(x, "v", random(2, 6))) }},
		"batched":        {cube, func(x node) (node, error) { return gg.BatchedMatMul(x, gg.Must(gg.Tanh(x)), false, true) }},
		"tensordot": {cube, func(x node) (node, error) {
			return gg.Tensordot([]int{1}, []int{0}, x, weight(x, "w", random(2, 4, 3)))
		}},
		"broadcast":      {cube, func(x node) (node, error) { return gg.BroadcastAdd(x, weight(x, "b", random(2, 6)), nil, []byte{0, 1}) }},
		"constant batch": {matrix, func(x node) (node, error) { return gg.Add(x, weight(x, "ones", gt.Ones(gg.Float32, x.Shape()...))) }},
		"by indices": {matrix, func(x node) (node, error) {
			return gg.ByIndices(x, weight(x, "i", gt.New(gt.WithBacking([]int{4, 0, 2}))), 1)
		}},
		"im2col":       {image, func(x node) (node, error) { return gg.Im2Col(x, gt.Shape{3, 2}, []int{1, 0}, []int{2, 1}, []int{1, 2}) }},
		"max pool":     {image, func(x node) (node, error) { return gg.MaxPool2D(x, gt.Shape{3, 2}, []int{1, 0, 0, 1}, []int{2, 1}) }},
		"average pool": {image, func(x node) (node, error) { return gg.AveragePool2D(x, gt.Shape{3, 3}, []int{1, 1}, []int{2, 2}) }},
		"global pool":  {image, gg.GlobalAveragePool2D},
		"upsample":     {image, func(x node) (node, error) { return gg.Upsample2D(x, 2) }},
		"dropout":      {matrix, func(x node) (node, error) { return gg.Dropout(gg.Must(gg.Tanh(x)), 0.5) }},
		"convolution": {image, func(x node) (node, error) {
			return gg.Conv2d(x, weight(x, "w", random(2, 5, 4, 3, 2)), gt.Shape{3, 2}, []int{1, 0}, []int{2, 1}, []int{1, 2})
		}},
		"group norm": {image, func(x node) (node, error) {
			return gg.GroupNorm(x, weight(x, "scale", random(2, 1, 4, 1, 1)), weight(x, "bias", random(3, 1, 4, 1, 1)), 2, 4, 1e-5)
		}},
		"batch norm": {image, func(x node) (node, error) {
			y, _, _, op, err := gg.BatchNorm(x, weight(x, "scale", random(2, 1, 4, 1, 1)), weight(x, "bias", random(3, 1, 4, 1, 1)), 0.9, 1e-2)
			return y, errors.Join(err, op.SetStats(random(4, 4), must(gt.Square(random(5, 4)))))
		}},
	}
	for name, f := range map[string]func(node) (node, error){
		"abs": gg.Abs, "sign": gg.Sign, "ceil": gg.Ceil, "floor": gg.Floor, "sin": gg.Sin, "cos": gg.Cos, "exp": gg.Exp, "ln": gg.Log, "log2": gg.Log2,
		"neg": gg.Neg, "square": gg.Square, "sqrt": gg.Sqrt, "inverse": gg.Inverse, "inverse sqrt": gg.InverseSqrt, "cube": gg.Cube, "tanh": gg.Tanh,
		"sigmoid": gg.Sigmoid, "log1p": gg.Log1p, "expm1": gg.Expm1, "softplus": gg.Softplus, "rectify": gg.Rectify, "mish": gg.Mish,
	} {
		cases[name] = opCase{matrix, f}
	}
	for name, f := range map[string]func(a, b node) (node, error){"sub": gg.Sub, "product": gg.HadamardProd, "div": gg.HadamardDiv, "pow": gg.Pow} {
		cases[name] = opCase{matrix, func(x node) (node, error) { return f(gg.Must(gg.Exp(x)), gg.Must(gg.Sin(x))) }}
	}
	for name, f := range map[string]func(a, b node, retSame bool) (node, error){"lt": gg.Lt, "lte": gg.Lte, "gt": gg.Gt, "gte": gg.Gte, "eq": gg.Eq, "ne": gg.Ne} {
		cases[name] = opCase{matrix, func(x node) (node, error) { return f(gg.Must(gg.Floor(x)), gg.NewConstant(float32(0)), true) }}
	}
	return cases
}

func TestEachOpMatchesTheTapeMachineAtASizeThatWasNotTraced(t *testing.T) {
	for name, c := range opCases() {
		t.Run(name, func(t *testing.T) {
			build := func(batch int) (gorgonia.Graph, error) {
				g, err := graphOf(c.f, append([]int{batch}, c.row...)...)
				g.EvalMode = true
				return g, err
			}
			model, err := gorgonia.ImportDynamic(build)
			if err != nil {
				t.Fatal(err)
			}
			g := must(build(3))
			x := random(1, g.Inputs[0].Shape()...)
			lazy := jit.Compile(model, jit.WithTarget(target.Target{Device: target.CPU}))
			outputs, err := lazy.Run(t.Context(), must(gorgonia.FromTensor(x)))
			machine := gg.NewTapeMachine(g.ExprGraph, gg.EvalMode())
			if err := errors.Join(err, lazy.Close(), gg.Let(g.Inputs[0], x), machine.RunAll(), machine.Close()); err != nil {
				t.Fatal(err)
			}
			got, want := must(gorgonia.ToTensor(outputs[0])), g.Outputs[0].Value()
			if diff := cmp.Diff(want.Data(), got.Data(), cmpopts.EquateApprox(1e-5, 1e-5), cmpopts.EquateNaNs()); diff != "" || !got.Shape().Eq(want.Shape()) {
				t.Errorf("%v against %v: %s", got.Shape(), want.Shape(), diff)
			}
		})
	}
}

func TestWhatCannotBeTranslatedIsNamed(t *testing.T) {
	for want, f := range map[string]func(x node) (node, error){
		"sparsemaxOp":   func(x node) (node, error) { return gg.Sparsemax(x) },
		"training mode": func(x node) (node, error) { return gg.Dropout(x, 0.5) },
		"has no value": func(x node) (node, error) {
			return gg.Mul(x, gg.NewMatrix(x.Graph(), gg.Float32, gg.WithShape(6, 2), gg.WithName("w")))
		},
		"node w: its value is not the same": func(x node) (node, error) { return gg.Mul(x, weight(x, "w", random(uint64(x.Shape()[0]), 6, 2))) },
		"node b: its value is not the same": func(x node) (node, error) { return gg.Add(x, weight(x, "b", random(1, x.Shape()...))) },
		"not a whole multiple":              func(x node) (node, error) { return gg.Slice(x, gg.S(0, min(x.Shape()[0]-1, 8))) },
		"other nodes for a batch of 11": func(x node) (node, error) {
			if x.Shape()[0] > 8 {
				x = gg.Must(gg.Neg(x))
			}
			return gg.Exp(x)
		},
		"gorgonia: ": func(x node) (node, error) { return gg.Must(gg.Mul(x, x)), nil },
	} {
		_, err := gorgonia.ImportDynamic(func(batch int) (gorgonia.Graph, error) { return graphOf(f, batch, 6) })
		if _, unsupported := errors.AsType[*diag.UnsupportedError](err); err == nil || !strings.Contains(err.Error(), want) || unsupported != (want == "sparsemaxOp") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnImportKeepsItsWeightsAndFindsItsPorts(t *testing.T) {
	w := gt.New(gt.WithBacking([]float32{1, 2}))
	g := must(graphOf(func(x node) (node, error) { return gg.Add(x, weight(x, "w", w)) }, 2))
	var watched gg.Value
	gg.Read(g.Outputs[0], &watched)
	lazy := jit.Compile(must(gorgonia.Import(gorgonia.Graph{ExprGraph: g.ExprGraph})), jit.WithTarget(target.Target{Device: target.CPU}))
	w.Zero()
	outputs := must(lazy.Run(t.Context(), must(tensor.Of([]float32{10, 20}, 2))))
	if diff := cmp.Diff([]float32{11, 22}, must(tensor.Data[float32](outputs[0]))); diff != "" || len(outputs) != 1 || lazy.Close() != nil {
		t.Error(outputs, diff)
	}
}

func TestAnotherSizeOfAFixedGraphPointsToImportDynamic(t *testing.T) {
	model := must(gorgonia.Import(must(graphOf(gg.Neg, 2))))
	_, err := jit.Compile(model, jit.WithTarget(target.Target{Device: target.CPU})).Run(t.Context(), must(tensor.New(tensor.Float32, 3)))
	if shape := (*diag.ShapeError)(nil); !errors.As(err, &shape) || !strings.Contains(shape.Fix, "ImportDynamic") {
		t.Errorf("got the error %v", err)
	}
}

func TestTensorsShareMemoryWhereTheLayoutAllows(t *testing.T) {
	for name, c := range map[string]struct {
		view   func(*gt.Dense) gt.Tensor
		want   []int64
		shared bool
	}{
		"whole":      {func(d *gt.Dense) gt.Tensor { return d }, []int64{0, 1, 2, 3, 4, 5}, true},
		"rows":       {func(d *gt.Dense) gt.Tensor { return must(d.Slice(gg.S(1, 3))) }, []int64{2, 3, 4, 5}, true},
		"element":    {func(d *gt.Dense) gt.Tensor { return must(d.Slice(gg.S(2), gg.S(1))) }, []int64{5}, true},
		"column":     {func(d *gt.Dense) gt.Tensor { return must(d.Slice(nil, gg.S(1))) }, []int64{1, 3, 5}, false},
		"transposed": {func(d *gt.Dense) gt.Tensor { return must(d, d.T()) }, []int64{0, 2, 4, 1, 3, 5}, false},
	} {
		backing := []int{0, 1, 2, 3, 4, 5}
		ours := must(gorgonia.FromTensor(c.view(gt.New(gt.WithShape(3, 2), gt.WithBacking(backing)))))
		elements := must(tensor.Data[int64](ours))
		if diff := cmp.Diff(c.want, elements); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		if must(gorgonia.ToTensor(ours)).Zero(); elements[len(elements)-1] != 0 || (backing[5] == 0) != c.shared {
			t.Errorf("%s: after zeroing, the elements are %v and the source is %v", name, elements, backing)
		}
	}
	for _, bad := range []gt.Tensor{nil, (*gt.Dense)(nil), gt.New(gt.WithBacking([]string{"a"}))} {
		if _, err := gorgonia.FromTensor(bad); err == nil {
			t.Errorf("a %T was converted", bad)
		}
	}
}
