package passes

import (
	"math"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// AssignPrecision fixes the points at which float32 values are rounded to a 16-bit type, before
// anything is fused.
//
// The operands of matmuls, convolutions and attention are rounded, and so are the residual sums
// between them. Everything else, and so every accumulator, statistic and softmax, stays float32.
// A value is rounded where it is computed, and all of its users see the rounded value, so that it
// is stored once, in 16 bits. Only outputs and the operands of pinned layers keep their bits.
func AssignPrecision(g *ir.Graph, options *Options) *ir.Graph {
	if options.Narrow == 0 {
		return g
	}
	r := newRounder(options.Narrow)
	reduced, exact, users := map[*ir.Node]bool{}, map[*ir.Node]bool{}, g.Users()
	inexact := map[*ir.Node]bool{} // the results of reduced and of 8-bit products
	for _, n := range g.Nodes {
		switch {
		case (n.Op == ir.Saturate || n.Op == ir.ToFloat8) && n.Args[0].Op == ir.Mul:
			if x := sharedInput(n, users); x != nil {
				r.mark(x) // it is stored for its other users
			}
		case isProduct(n) && ir.IsByte(n.Args[0].DType), n.Op == ir.Cast && inexact[n.Args[0]],
			n.Op == ir.Mul && (n.Args[0].Op == ir.Cast || n.Args[0].InFloat8()) && inexact[n.Args[0]]:
			inexact[n] = true
		case n.DType != tensor.Float32:
		case isProduct(n) && options.Pinned[n.Origin]:
			for _, x := range factors(n) {
				exact[viewed(x)] = true
			}
		case isProduct(n) && n.Args[0].DType == tensor.Float32 && !slices.ContainsFunc(factors(n), r.overflows):
			reduced[n], inexact[n] = true, true
			for _, x := range factors(n) {
				r.mark(x)
			}
		case (n.Op == ir.Norm || n.Op == ir.GroupNorm) && sumsProduct(n.Args[0], inexact, 3):
			r.mark(n.Args[0]) // a transformer's residual stream
		case n.Op == ir.Reduce && len(users[n.Args[0]]) > 1 && activates(n.Args[0], inexact, 8):
			r.mark(n.Args[0]) // an image that is pooled and then scaled, and so is stored
		case n.Op == ir.Add && inexact[convBehind(n.Args[0])] && inexact[convBehind(n.Args[1])]:
			// Only the later of two convolutions can have the sum fused in. The other is stored.
			r.mark(slices.MinFunc(n.Args, func(a, b *ir.Node) int { return int(convBehind(a).Serial - convBehind(b).Serial) }))
		}
	}
	for _, n := range g.Outputs {
		exact[viewed(n)] = true
	}
	return g.Rewrite(func(n, original *ir.Node) *ir.Node {
		if reduced[original] {
			n = r.withNarrowFactors(n)
		}
		if r.rounded[original] && !exact[original] {
			return r.narrow(n).Cast(tensor.Float32)
		}
		return n
	})
}

type rounder struct {
	dtype    tensor.DType
	rounded  map[*ir.Node]bool
	narrowed map[*ir.Node]*ir.Node
}

func newRounder(dtype tensor.DType) rounder {
	return rounder{dtype, map[*ir.Node]bool{}, map[*ir.Node]*ir.Node{}}
}

func (r rounder) withNarrowFactors(product *ir.Node) *ir.Node {
	args := slices.Clone(product.Args)
	for i, x := range factors(product) {
		args[i] = r.narrow(x)
	}
	return product.With(args...)
}

// picks reports whether n only picks among its operands' elements, so that rounding passes through.
func picks(n *ir.Node) bool {
	return n.Op.Class() == ir.Movement || n.Op == ir.Reduce && (n.Combine == ir.Max || n.Combine == ir.Min)
}

func (r rounder) mark(n *ir.Node) {
	if n = viewed(n); r.rounded[n] || n.Op.Class() == ir.Source || n.Op == ir.Result {
		return
	}
	r.rounded[n] = true
	for _, arg := range n.Args {
		if picks(n) {
			r.mark(arg)
		}
	}
}

func (r rounder) narrow(n *ir.Node) *ir.Node {
	if r.narrowed[n] == nil {
		switch {
		case n.Op == ir.Cast && n.Args[0].DType == r.dtype:
			r.narrowed[n] = n.Args[0]
		case picks(n):
			args := make([]*ir.Node, len(n.Args))
			for i, arg := range n.Args {
				args[i] = r.narrow(arg)
			}
			r.narrowed[n] = retyped(n, r.dtype, args...)
		default:
			r.narrowed[n] = n.Cast(r.dtype)
			r.narrowed[n].Origin = n.Origin
		}
	}
	return r.narrowed[n]
}

// overflows reports whether n is a constant that float16 cannot hold.
func (r rounder) overflows(n *ir.Node) bool {
	if n = viewed(n); n.Op != ir.Const || r.dtype != tensor.Float16 {
		return false
	}
	values, _ := tensor.Data[float32](n.Data)
	return slices.ContainsFunc(values, func(v float32) bool { return math.Abs(float64(v)) > 65504 })
}

// sharedInput returns the value that is scaled and rounded to 8 bits, if something else reads it too.
func sharedInput(rounded *ir.Node, users map[*ir.Node][]*ir.Node) *ir.Node {
	x := rounded.Args[0].Args[0]
	if rounded.Op == ir.ToFloat8 && x.Op == ir.Sub && viewed(x.Args[1]).Op == ir.Const && len(users[x]) == 1 {
		x = x.Args[0] // less its centres
	}
	if len(users[x]) > 1 {
		return x
	}
	return nil
}

// sumsProduct reports whether n is a sum, at most depth deep, with one of the products among its terms.
func sumsProduct(n *ir.Node, products map[*ir.Node]bool, depth int) bool {
	n = viewed(n)
	return products[n] || n.Op == ir.Add && depth > 0 &&
		slices.ContainsFunc(n.Args, func(term *ir.Node) bool { return sumsProduct(term, products, depth-1) })
}

// activates reports whether n is elementwise arithmetic, at most depth deep, on one of the convolutions.
func activates(n *ir.Node, products map[*ir.Node]bool, depth int) bool {
	return n.Op == ir.Conv && products[n] || (n.Op.Class() == ir.Elementwise || isStretch(n)) && n.DType == tensor.Float32 && depth > 0 &&
		slices.ContainsFunc(n.Args, func(arg *ir.Node) bool { return activates(arg, products, depth-1) })
}

// convBehind returns the convolution that n comes from by arithmetic with constants, or nil.
func convBehind(n *ir.Node) *ir.Node {
	for n.Op.Class() == ir.Elementwise && len(n.Args) == 2 && viewed(n.Args[1]).Op == ir.Const || n.Op == ir.Cast && n.Args[0].DType == tensor.Int32 || isStretch(n) {
		n = n.Args[0]
	}
	if n.Op == ir.Conv {
		return n
	}
	return nil
}
