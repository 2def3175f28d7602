package corpus

import (
	"fmt"
	"math"
	"math/rand/v2"

	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// Random returns a small graph with two dynamic dims. Its ops are continuous and keep values near
// 1, so that a rounding error stays small, and each is valid at every size in range.
func Random(seed uint64) Case {
	model := func(x f.Value) (f.Value, f.Value) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 1)), values: []f.Value{x}}
		for range 3 + g.IntN(10) {
			if y := g.apply(g.pick()); y.Rank() > 0 && y.Rank() <= 5 && atMost(y.Len(), 20000) {
				g.values = append(g.values, y)
			}
		}
		return g.values[len(g.values)-1], g.pick()
	}
	return Case{fmt.Sprint("random ", seed), model, X(Dim{"n", 1, 5}, 4, Dim{"s", 1, 9}, []int{3, 8, 16}[seed%3])}
}

func atMost(d f.Dim, limit int) bool {
	_, most := d.Bounds()
	return most <= limit
}

type generator struct {
	*rand.Rand
	values []f.Value
}

// pick prefers recent values, which makes chains, but not always, which makes shared ones.
func (g *generator) pick() f.Value {
	return g.values[max(g.IntN(len(g.values)), g.IntN(len(g.values)), g.IntN(len(g.values)))]
}

// like returns another value of x's shape.
func (g *generator) like(x f.Value) f.Value {
	for range 4 {
		if y := g.pick(); fmt.Sprint(y) == fmt.Sprint(x) {
			return y
		}
	}
	return x.Flip(g.IntN(x.Rank()))
}

func (g *generator) apply(x f.Value) f.Value {
	axis := g.IntN(x.Rank())
	size := x.Size(axis)
	n, static := size.Static()
	switch op := g.IntN(24); {
	case op == 0:
		return []func(f.Value) f.Value{f.Value.Tanh, f.Value.Relu, f.Value.Gelu, f.Value.Silu, f.Value.Neg}[g.IntN(5)](x)
	case op == 1:
		return x.Add(g.like(x)).Mul(0.7)
	case op == 2:
		return x.Mul(g.like(x).Sigmoid())
	case op == 3:
		return x.Sub(x.Mean(axis).Unsqueeze(axis).Mul(0.5))
	case op == 4:
		return x.MaxOf(axis)
	case op == 5:
		return x.Permute(g.Perm(x.Rank())...)
	case op == 6:
		return x.Flatten(axis, axis+g.IntN(x.Rank()-axis))
	case op == 7 && static && n%2 == 0:
		return x.Reshape(x.Shape()[:axis], 2, -1, x.Shape()[axis+1:])
	case op == 8:
		return x.Slice(axis, []f.Size{0, size.Div(2), -1}[g.IntN(3)], math.MaxInt, 1+g.IntN(2))
	case op == 9:
		return f.Cat(axis, x, g.like(x).Narrow(axis, 0, 1), g.like(x))
	case op == 10:
		return x.Pad(axis, g.IntN(3), g.IntN(3), 0.25)
	case op == 11:
		return x.Softmax(axis)
	case op == 12:
		return x.Standardize(axis, 0.1).Add(0.5) // unshifted, equal values give zeros, against which no error is small
	case op == 13:
		return x.Take(axis, f.Range(0, size.Add(1), 1).Mul(3).Rem(size))
	case op == 14:
		return x.CumSum(axis).Div(size)
	case op == 15:
		return x.Unsqueeze(axis).Expand(x.Shape()[:axis], 3, x.Shape()[axis:])
	case op == 16:
		return f.Where(f.Range(0, x.Size(-1), 1).Rem(2).Equal(0), x, g.like(x))
	case op == 17:
		return x.Pad(axis, 1, 1, 0).Windows(axis, 3, 1+g.IntN(2), 1).Mean(-1)
	case op <= 20 && static:
		columns := []int{5, 8, 32}[g.IntN(3)]
		return x.MoveAxis(axis, -1).MatMul(weight(g.Uint64(), columns, n).Transpose(0, 1)).Add(weight(g.Uint64(), columns)).Tanh()
	case op == 21 && x.Rank() >= 2:
		return f.Attention(x, g.like(x), g.like(x), f.AttentionOptions{Causal: g.IntN(2) == 0, Scale: 0.1})
	case op == 22 && x.Rank() == 4 && static:
		return conv(x.MoveAxis(axis, 1), g.Uint64(), 8, 1+2*g.IntN(2), 1+g.IntN(2), 1)
	}
	return x.Add(f.Full(tensor.Float32, size).Reciprocal())
}
