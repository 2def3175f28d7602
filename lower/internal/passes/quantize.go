package passes

import (
	"cmp"
	"maps"
	"math"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/program/quantize"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// Quantize turns each layer that has a calibrated range into a product of 8-bit integers.
//
// An input is rounded where it is computed, so that it is stored in 8 bits. Between convolutions a
// residual sum reads those 8 bits too, since a second copy would cost more than the product saves.
// A transformer's residual stream, whose outliers need the bits, is left alone.
func Quantize(g *ir.Graph, options *Options) *ir.Graph {
	if len(options.Ranges) == 0 {
		return g
	}
	weights := map[*ir.Node]*roundedWeights{}
	var rounding errgroup.Group
	rounding.SetLimit(runtime.GOMAXPROCS(0))
	for _, n := range g.Nodes {
		if _, calibrated := options.Ranges[n.Origin]; calibrated && (n.Op == ir.MatMul || n.Op == ir.Conv) && n.Args[0].DType == tensor.Float32 &&
			isConstantView(n.Args[1]) && options.multipliesIntegers(n, n.Args[0].Saturate(tensor.Int8), n.Args[1].Saturate(tensor.Int8)) {
			w := &roundedWeights{}
			weights[n] = w
			rounding.Go(func() error {
				if exact := quantize.WeightsOf(n, cmp.Or(options.LargestWeight, math.MaxInt8)); exact != nil {
					w.data, w.Weights = exact.Rounded(), exact
				}
				return nil
			})
		}
	}
	_ = rounding.Wait()
	maps.DeleteFunc(weights, func(_ *ir.Node, w *roundedWeights) bool { return w.Weights == nil })
	users, q := g.Users(), quantizer{}
	return g.Rewrite(func(n, original *ir.Node) *ir.Node {
		start := ir.NextSerial()
		if w := weights[original]; w != nil {
			x, step := q.round(n.Args[0], options.Ranges[n.Origin])
			steps := slices.Clone(w.Steps)
			for i := range steps {
				steps[i] *= step
			}
			scales, _ := tensor.Of(steps, len(steps))
			n = inherit(ir.Apply(ir.Mul, retyped(n, tensor.Int32, x, w.Operand(w.data)).Cast(tensor.Float32), alongChannels(ir.NewConst(scales), n)), n.Origin, start)
		}
		if conv := convBesideSums(users[original], weights); conv != nil && n.Op.Class() != ir.Source {
			x, step := q.round(n, options.Ranges[conv.Origin])
			n = inherit(ir.Apply(ir.Mul, x.Cast(tensor.Float32), n.Like(float64(step))), n.Origin, start)
			q[onGrid{n, x.DType, step}] = x
		}
		return n
	})
}

type roundedWeights struct {
	*quantize.Weights
	data *tensor.Tensor
}

// multipliesIntegers reports whether the device can do a product on these operands, in int32 sums
// that cannot overflow, unless the model's own would too.
func (o *Options) multipliesIntegers(product, x, w *ir.Node) bool {
	const maxDepth = (1 << 31) / (256 * 128)
	depth := termsOf(product).depth
	return (product.DType == tensor.Int32 && o.Host == nil || depth.IsConst() && depth.Typical() <= maxDepth) && o.Runs(retyped(product, tensor.Int32, x, w))
}

// alongChannels repeats a value for each output channel, or one for all, over a product's result.
func alongChannels(values, product *ir.Node) *ir.Node {
	_, axis := quantize.ChannelAxis(product)
	return values.Reshape(ir.WithSize(ones(product.Rank()), axis, values.Count())...).Broadcast(product.Shape)
}

func ones(rank int) []sym.Expr { return slices.Repeat([]sym.Expr{sym.One}, rank) }

// convBesideSums returns one of a value's users, if they are integer convolutions and sums.
func convBesideSums(users []*ir.Node, weights map[*ir.Node]*roundedWeights) (conv *ir.Node) {
	for _, user := range users {
		if weights[user] != nil && user.Op == ir.Conv {
			conv = user
		} else if user == nil || user.Op != ir.Add {
			return nil
		}
	}
	return conv
}

type onGrid struct {
	value *ir.Node
	dtype tensor.DType
	step  float32
}

// A quantizer rounds each value once for each grid.
type quantizer map[onGrid]*ir.Node

func (q quantizer) round(n *ir.Node, r quantize.Range) (*ir.Node, float32) {
	dtype, step := r.Grid()
	key := onGrid{n, dtype, step}
	switch {
	case q[key] != nil:
	case picks(n):
		args := make([]*ir.Node, len(n.Args))
		for i, arg := range n.Args {
			args[i], _ = q.round(arg, r)
		}
		q[key] = retyped(n, dtype, args...)
	default:
		q[key] = ir.Apply(ir.Mul, n, n.Like(1/float64(step))).Saturate(dtype)
		q[key].Origin = n.Origin
	}
	return q[key], step
}
