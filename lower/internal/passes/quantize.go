package passes

import (
	"cmp"
	"maps"
	"math"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/program/quantize"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// Quantize turns each layer that has a calibrated range into a product of 8-bit integers or floats.
//
// An input is rounded where it is computed, so that it is stored in 8 bits. Between convolutions a
// residual sum reads those integers too, since a second copy would cost more than the product saves.
// A transformer's residual stream, whose outliers need the bits, is left alone; and float8 is too coarse for any.
//
// An input with centres is rounded less those, and their exact product with the weights joins the bias.
func Quantize(g *ir.Graph, options *Options) *ir.Graph {
	if len(options.Ranges) == 0 {
		return g
	}
	top, round, sums := cmp.Or(options.LargestWeight, math.MaxInt8), (*quantize.Weights).Rounded, tensor.Int32
	if options.Float8 {
		top, round, sums = quantize.Float8Top, (*quantize.Weights).InFloat8, tensor.Float32
	}
	weights := map[*ir.Node]*roundedWeights{}
	var rounding errgroup.Group
	rounding.SetLimit(runtime.GOMAXPROCS(0))
	for _, n := range g.Nodes {
		if _, calibrated := options.Ranges[n.Origin]; calibrated && (n.Op == ir.MatMul || n.Op == ir.Conv) && n.Args[0].DType == tensor.Float32 &&
			isConstantView(n.Args[1]) && options.multipliesBytes(n) {
			w := &roundedWeights{}
			weights[n] = w
			rounding.Go(func() error {
				if exact := quantize.WeightsOf(n, top); exact != nil {
					w.data, w.Weights = round(exact), exact
					if means := options.Ranges[n.Origin].Means(); len(means) > 0 {
						w.restored = vector(exact.Times(means))
					}
				}
				return nil
			})
		}
	}
	_ = rounding.Wait()
	maps.DeleteFunc(weights, func(_ *ir.Node, w *roundedWeights) bool { return w.Weights == nil })
	users, q := g.Users(), quantizer{options.Float8, map[onGrid]*ir.Node{}}
	restored := map[*ir.Node]linear{}
	for n, w := range weights {
		if w.restored != nil {
			l := findBias(n, users)
			l.bias = ir.Apply(ir.Add, l.bias, w.restored)
			restored[l.last] = l
		}
	}
	return g.Rewrite(func(n, original *ir.Node) *ir.Node {
		start := ir.NextSerial()
		if w := weights[original]; w != nil {
			x, step := q.round(n.Args[0], options.Ranges[n.Origin])
			steps := slices.Clone(w.Steps)
			for i := range steps {
				steps[i] *= step
			}
			n = inherit(ir.Apply(ir.Mul, retyped(n, sums, x, w.Operand(w.data)).Cast(tensor.Float32), alongChannels(vector(steps), n)), n.Origin, start)
		}
		if options.Float8 && n.Op == ir.Gelu && onlyFeeds(original, weights, users) {
			n = inherit(ir.Apply(ir.RoughGelu, n.Args[0]), n.Origin, start) // the exact one would take longer than the product before it
		}
		if l, ok := restored[original]; ok {
			n = inherit(l.withBias(n), original.Origin, start)
		}
		if conv := convBesideSums(original, weights, users); conv != nil && !options.Float8 && n.Op.Class() != ir.Source {
			x, step := q.round(n, options.Ranges[conv.Origin])
			n = inherit(ir.Apply(ir.Mul, x.Cast(tensor.Float32), n.Like(float64(step))), n.Origin, start)
			q.rounded[onGrid{n, x.DType, step, nil}] = x
		}
		return n
	})
}

type roundedWeights struct {
	*quantize.Weights
	data     *tensor.Tensor
	restored *ir.Node // what the centres of the input would have added to each column, or nil
}

func vector(values []float32) *ir.Node {
	data, _ := tensor.Of(values, len(values)) // the shape is that of as many values
	return ir.NewConst(data)
}

// multipliesBytes reports whether a layer can be rounded to 8 bits. Float8 in groups is too slight to gain.
func (o *Options) multipliesBytes(layer *ir.Node) bool {
	if o.Float8 {
		return layer.Op == ir.MatMul || layer.Geometry.Groups == 1
	}
	return o.multipliesIntegers(layer, layer.Args[0].Saturate(tensor.Int8), layer.Args[1].Saturate(tensor.Int8))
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
func convBesideSums(n *ir.Node, weights map[*ir.Node]*roundedWeights, users map[*ir.Node][]*ir.Node) (conv *ir.Node) {
	for _, user := range users[n] {
		if weights[user] != nil && user.Op == ir.Conv {
			conv = user
		} else if !isSum(user, users) {
			return nil
		}
	}
	return conv
}

// isSum reports whether n is an Add, or stretches its operand for nothing else.
func isSum(n *ir.Node, users map[*ir.Node][]*ir.Node) bool {
	return n != nil && (n.Op == ir.Add || isStretch(n) && !slices.ContainsFunc(users[n], func(user *ir.Node) bool { return !isSum(user, users) }))
}

type onGrid struct {
	value   *ir.Node
	dtype   tensor.DType
	step    float32
	centres *ir.Node // of the value's shape, or nil
}

// A quantizer rounds each value once for each grid.
type quantizer struct {
	float8  bool
	rounded map[onGrid]*ir.Node
}

// round returns a value in 8 bits, and their step.
func (q quantizer) round(n *ir.Node, r quantize.Range) (*ir.Node, float32) {
	x := onGrid{value: n}
	if x.dtype, x.step = r.Grid(); q.float8 {
		x.dtype, x.step = tensor.Uint8, r.Float8Step()
	}
	if len(r.Centres) > 0 {
		x.centres = vector(r.Means()).Broadcast(n.Shape)
	}
	return q.roundAtSource(x), x.step
}

func (q quantizer) roundAtSource(x onGrid) *ir.Node {
	n := x.value
	switch {
	case q.rounded[x] != nil:
	case x.centres != nil && n.Op == ir.Reshape:
		q.rounded[x] = retyped(n, x.dtype, q.roundAtSource(onGrid{n.Args[0], x.dtype, x.step, x.centres.Reshape(n.Args[0].Shape...)}))
	case x.centres != nil && n.Op == ir.Transpose:
		q.rounded[x] = retyped(n, x.dtype, q.roundAtSource(onGrid{n.Args[0], x.dtype, x.step, x.centres.Transpose(plan.Inverse(n.Axes)...)}))
	case x.centres == nil && n.Op.Class() == ir.Movement, picks(n) && !q.float8: // the bits of floats do not compare as their values do
		args := make([]*ir.Node, len(n.Args))
		for i, arg := range n.Args {
			args[i] = q.roundAtSource(onGrid{arg, x.dtype, x.step, nil})
		}
		q.rounded[x] = retyped(n, x.dtype, args...)
	default:
		if x.centres != nil {
			n = ir.Apply(ir.Sub, n, x.centres)
		}
		n = ir.Apply(ir.Mul, n, n.Like(1/float64(x.step)))
		if q.rounded[x] = n.Saturate(x.dtype); q.float8 {
			q.rounded[x] = n.ToFloat8()
		}
		q.rounded[x].Origin = x.value.Origin
	}
	return q.rounded[x]
}

// onlyFeeds reports whether a value is read by nothing but the layers, perhaps through views.
func onlyFeeds(n *ir.Node, layers map[*ir.Node]*roundedWeights, users map[*ir.Node][]*ir.Node) bool {
	return !slices.ContainsFunc(users[n], func(user *ir.Node) bool {
		return layers[user] == nil && (user == nil || !isView(user) || !onlyFeeds(user, layers, users))
	})
}
