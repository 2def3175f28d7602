// Package passes holds the rewrites of the IR, a file for each. Package lower orders them.
package passes

import (
	"cmp"
	"math"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/program/quantize"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// Options says what a graph is lowered for.
type Options struct {
	// Choose asks the device's table of tactics.
	Choose func(*ir.Node) (tactic string, objection error)
	// SpelledOut, if not nil, is told of each coarse op that no tactic accepts.
	SpelledOut func(Fallback)
	// Narrow, if not 0, is the type that float32 matmuls, convolutions and attention take operands in.
	Narrow tensor.DType
	// TF32 says that the device rounds the operands of float32 products to 11 bits.
	TF32 bool
	// Ranges holds, by origin, the input's range for each layer that is to run in 8 bits.
	Ranges map[string]quantize.Range
	// Float8 says that those are floats, not integers.
	Float8 bool
	// LargestWeight, if not 0, takes the place of 127 for those layers' weights.
	LargestWeight int
	// Pinned holds, by origin, the layers that stay in float32 whatever Narrow is.
	Pinned map[string]bool
	// Packing, unless it is zero, is how the weights of matmuls are rounded, but for those in Unpacked.
	Packing  ir.Packing
	Unpacked map[string]bool
	// MergeSiblings is for a device on which one wide product beats several narrow ones.
	MergeSiblings bool
	// FoldsNorms lists the operand types in which a product takes over the norm in front of it.
	FoldsNorms []tensor.DType
	// Host is for the CPU, if that is not the device. Partition says what goes to it.
	Host      *Options
	Partition Partitioning
	// Updates holds, for each of the graph's last outputs, the position of the input that it overwrites.
	Updates []int
	// InBody says that the graph is the body of a control.
	InBody bool
	// Observe, if not nil, sees the graph after each pass.
	Observe func(pass string, g *ir.Graph)

	err error
}

// Runs reports whether the device has a tactic for a node.
func (o *Options) Runs(n *ir.Node) bool {
	_, objection := o.Choose(n)
	return objection == nil
}

// Fail records that the graph cannot be lowered. The first error stands.
func (o *Options) Fail(err error) { o.err = cmp.Or(o.err, err) }

// Err returns what Fail recorded.
func (o *Options) Err() error { return o.err }

// rewrite applies a rule that does not need the original node. What the rule makes inherits the
// origin of the node that it replaces.
func rewrite(g *ir.Graph, rule func(*ir.Node) *ir.Node) *ir.Graph {
	return g.Rewrite(func(n, _ *ir.Node) *ir.Node {
		start := ir.NextSerial()
		return inherit(rule(n), n.Origin, start)
	})
}

func inherit(n *ir.Node, origin string, start int64) *ir.Node {
	if n != nil && n.Serial > start && n.Origin == "" && origin != "" {
		n.Origin = origin
		for _, arg := range n.Args {
			inherit(arg, origin, start)
		}
	}
	return n
}

// is reports whether every element of n is exactly value.
func is(n *ir.Node, value float64) bool {
	v, ok := n.Uniform()
	return ok && v == value
}

// isNear reports whether every element of n is value, as far as n's type can hold it.
func isNear(n *ir.Node, value float64) bool {
	v, ok := n.Uniform()
	rounded, _ := ir.NewScalar(n.DType, value).Uniform()
	return ok && math.Abs(v-rounded) <= 2e-7*math.Abs(value)
}

// eitherWay tries the two operands of a commutative op in both orders.
func eitherWay(n *ir.Node, op ir.Op, match func(a, b *ir.Node) bool) bool {
	return n.Op == op && (match(n.Args[0], n.Args[1]) || match(n.Args[1], n.Args[0]))
}

// isView reports whether n only picks elements of its one operand.
func isView(n *ir.Node) bool {
	return n.Op.Class() == ir.Movement && n.Op != ir.Pad && n.Op != ir.Concat
}

// viewed returns what n is a view of.
func viewed(n *ir.Node) *ir.Node {
	for isView(n) {
		n = n.Args[0]
	}
	return n
}

// unexpanded returns what n repeats.
func unexpanded(n *ir.Node) *ir.Node {
	if n.Op == ir.Expand {
		return n.Args[0]
	}
	return n
}

// isStretch reports whether n is an Expand only because two sizes are not known to be equal.
func isStretch(n *ir.Node) bool {
	return n.Op == ir.Expand && slices.EqualFunc(n.Args[0].Shape, n.Shape, func(from, to sym.Expr) bool { return from == to || from != sym.One })
}

// retyped returns a copy of n with other operands and another element type.
func retyped(n *ir.Node, dtype tensor.DType, args ...*ir.Node) *ir.Node {
	n = n.With(args...)
	n.DType = dtype
	return n
}

func isProduct(n *ir.Node) bool {
	return n.Op == ir.MatMul || n.Op == ir.PackedMatMul || n.Op == ir.GroupedMatMul || n.Op == ir.Conv || n.Op == ir.Attention
}

// factors returns the operands of a product that are multiplied: all but attention's bias and mask,
// the ends of runs, and packed weights.
func factors(n *ir.Node) []*ir.Node {
	switch {
	case n.Bits > 0:
		return n.Args[:1]
	case n.Op == ir.GroupedMatMul:
		return n.Args[:2]
	}
	return n.Args[:min(len(n.Args), 3)]
}
