package passes

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/irtest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/reference"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

const halvedWidth = 16

// scaledConstant has random elements, of which every period-th is scaled.
func scaledConstant(scale float32, period int, shape ...int) *ir.Node {
	random, values := rand.New(rand.NewPCG(uint64(period), uint64(len(shape)))), make([]float32, sym.Product(sym.Ints(shape...)).Typical())
	for i := range values {
		if values[i] = float32(random.NormFloat64()); i%period == 0 {
			values[i] *= scale
		}
	}
	return irtest.Const(values, shape...)
}

func normOf(x *ir.Node) *ir.Node {
	return ir.New(ir.Norm, x.Type, ir.Attr{Centered: true, Scalar: 1e-5}, x)
}

func TestTF32TakesFloat16OnlyWithinItsRange(t *testing.T) {
	x := irtest.Input(-1, halvedWidth)
	times := func(x *ir.Node, scale float32, period int) *ir.Node {
		return ir.NewMatMul(tensor.Float32, x, scaledConstant(scale, period, halvedWidth, halvedWidth))
	}
	layer := func(x *ir.Node) *ir.Node { return times(x, 0.25, 1) }
	gained := func(scale float32) *ir.Node {
		return ir.Apply(ir.Mul, normOf(x), scaledConstant(scale, 1, halvedWidth).Broadcast(x.Shape))
	}
	attend := func(v *ir.Node) *ir.Node {
		heads := func(x *ir.Node) *ir.Node { return x.Unsqueeze(0).Unsqueeze(0) }
		return ir.Attending{Q: heads(gained(1)), K: heads(normOf(x)), V: heads(v), Scale: 0.25}.Node(tensor.Float32).Reshape(x.Shape...)
	}
	pinned := layer(normOf(x))
	pinned.Origin = "pinned"
	for name, c := range map[string]struct {
		output *ir.Node
		halved int
	}{
		"an input":               {layer(x), 0},
		"a residual sum":         {layer(ir.Apply(ir.Add, x, normOf(x))), 0},
		"an exponential":         {layer(ir.Apply(ir.Exp, normOf(x))), 0},
		"a pinned layer":         {pinned, 0},
		"two layers":             {layer(ir.Apply(ir.Gelu, layer(gained(1)))), 2},
		"attention":              {layer(attend(layer(normOf(x)))), 3},
		"attention to an input":  {layer(attend(x)), 0},
		"large gains":            {layer(gained(1e4)), 0},
		"small gains":            {layer(gained(1e-5)), 0},
		"small weights":          {times(normOf(x), 1e-5, 1), 0},
		"one small column":       {times(normOf(x), 1e-5, halvedWidth), 0},
		"one column of zeros":    {times(normOf(x), 0, halvedWidth), 1},
		"a weight that is NaN":   {times(normOf(x), float32(math.NaN()), 1000), 0},
		"results that are large": {layer(times(normOf(x), 2000, 1)), 1},
	} {
		before := irtest.Graph(c.output)
		after := HalveTF32(before, &Options{Choose: acceptAll, TF32: true, Pinned: map[string]bool{"pinned": true}})
		kit.OK(t, after.Verify())
		halved := slices.DeleteFunc(slices.Clone(after.Nodes), func(n *ir.Node) bool { return !isProduct(n) || n.Args[0].DType != tensor.Float16 })
		if len(halved) != c.halved {
			t.Errorf("%s: want %d products of float16 in\n%v", name, c.halved, after)
		}
	}
}

// A norm's result is largest for an input with one element, and a product's for one that points along its weights.
func TestNoValueExceedsItsBound(t *testing.T) {
	for seed := range uint64(200) {
		random, x := rand.New(rand.NewPCG(seed, 0)), irtest.Input(halvedWidth, halvedWidth)
		weights := scaledConstant(9, 1+random.IntN(40), halvedWidth, halvedWidth)
		values := []*ir.Node{normOf(x), ir.New(ir.Norm, x.Type, ir.Attr{}, x)}
		pick := func() *ir.Node { return values[random.IntN(len(values))] }
		for range 8 {
			a := pick()
			values = append(values, []*ir.Node{
				ir.Apply([]ir.Op{ir.Add, ir.Sub, ir.Mul, ir.Max}[random.IntN(4)], a, pick()),
				ir.Apply([]ir.Op{ir.Gelu, ir.Tanh, ir.Sigmoid, ir.Neg}[random.IntN(4)], a),
				ir.Apply(ir.Div, a, a.Like(0.3)),
				ir.NewMatMul(tensor.Float32, a, weights),
				ir.NewMatMul(tensor.Float32, a, weights.Swap(0, 1)),
				a.Swap(0, 1),
				a.Slice(1, sym.Zero, sym.One, sym.One).Broadcast(a.Shape),
				ir.NewConcat(1, a.Slice(1, sym.Zero, sym.Int(3), sym.One), pick().Slice(1, sym.Zero, sym.Int(halvedWidth-3), sym.One)),
			}[random.IntN(8)])
		}
		g, all, spike := irtest.Graph(values...), newMagnitudes(), make([]float32, halvedWidth*halvedWidth)
		for row := range halvedWidth {
			spike[row*halvedWidth] = 1e9
		}
		for _, input := range []*ir.Node{irtest.Const(spike, halvedWidth, halvedWidth), weights, weights.Swap(0, 1)} {
			for i, result := range kit.Must(reference.Run(g, nil, kit.Must(reference.Constant(input))(t)))(t) {
				elements := kit.Must(tensor.Data[float32](result))(t)
				if largest, bound := float64(max(slices.Max(elements), -slices.Min(elements))), all.of(values[i]).top; !(largest <= bound*1.0001) || math.IsInf(bound, 0) {
					t.Fatalf("output %d reaches %g, and its bound is %g, in\n%v", i, largest, bound, g)
				}
			}
		}
	}
}
