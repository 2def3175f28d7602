package ir

import (
	"errors"
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// Accepts reports whether op takes operands of a type.
func (op Op) Accepts(d tensor.DType) bool {
	set := ops[op].accepts
	return set&floats != 0 && d.IsFloat() || set&integers != 0 && d.IsInteger() || set&bools != 0 && d == tensor.Bool
}

// Verify checks that g is closed, ordered and well typed.
func (g *Graph) Verify() error {
	seen := make(map[*Node]bool, len(g.Nodes))
	unseen := func(n *Node) bool { return !seen[n] }
	for i, n := range g.Nodes {
		err := verifyNode(n)
		if slices.ContainsFunc(n.Args, unseen) {
			err = errors.New("an operand does not come before it")
		}
		if n.Op == Input && !slices.Contains(g.Inputs, n) {
			err = errors.New("it is not among the graph's inputs")
		}
		if err != nil {
			return fmt.Errorf("node %d (%v, from %s): %w", i, n.Op, n.Origin, err)
		}
		seen[n] = true
	}
	if slices.ContainsFunc(g.Inputs, unseen) || slices.ContainsFunc(g.Outputs, unseen) {
		return errors.New("an input or output is not among the nodes")
	}
	return nil
}

func verifyNode(n *Node) (err error) {
	// Rebuilding a node indexes its attributes, which a damaged file may have left short.
	defer func() {
		if recover() != nil {
			err = errors.New("its attributes do not suit its operands")
		}
	}()
	if arity := n.Op.Info().Arity; n.Op == Invalid || arity >= 0 && len(n.Args) != arity {
		return fmt.Errorf("it has %d operands", len(n.Args))
	}
	if len(n.Args) > 0 && n.Op.Class() != Control && !n.Op.Accepts(n.Args[0].DType) {
		return fmt.Errorf("it does not take %v", n.Args[0].DType)
	}
	for _, body := range n.Bodies {
		if err := body.Verify(); err != nil {
			return err
		}
	}
	want, fits := inferType(n)
	if !fits {
		return fmt.Errorf("its operands %v do not fit together", typesOf(n.Args))
	}
	// Sizes are compared only where they are constant: narrower bounds simplify the others differently.
	if want.DType != n.DType || !compatible(want.Shape, n.Shape) {
		return fmt.Errorf("its type is %v, but its operands give %v", n.Type, want)
	}
	return nil
}

func compatible(a, b []sym.Expr) bool {
	return slices.EqualFunc(a, b, func(x, y sym.Expr) bool { return x == y || !x.IsConst() || !y.IsConst() })
}

func typesOf(nodes []*Node) []Type {
	types := make([]Type, len(nodes))
	for i, n := range nodes {
		types[i] = n.Type
	}
	return types
}

// inferType returns the type that n should have, and whether its operands fit together.
func inferType(n *Node) (Type, bool) {
	switch n.Op.Class() {
	case Source:
		if n.Op == Const {
			return NewConst(n.Data).Type, true
		}
		return n.Type, n.DType.Size() > 0 && (n.Op != Size || len(n.Sizes) == 1) && (n.Op != Iota || n.Rank() == 1)
	case Elementwise:
		return inferElementwise(n)
	case Control:
		return inferControl(n)
	}
	x := n.Args[0]
	offAxis := func(a, b *Node) bool { return compatible(WithSize(a.Shape, n.Axis(), b.Shape[n.Axis()]), b.Shape) }
	switch n.Op {
	case Reshape:
		return Type{x.DType, n.Shape}, compatible([]sym.Expr{x.Count()}, []sym.Expr{n.Count()})
	case Transpose:
		return x.Transpose(n.Axes...).Type, slices.Equal(slices.Sorted(slices.Values(n.Axes)), Axes(x.Rank()))
	case Expand:
		return Type{x.DType, n.Shape}, slices.EqualFunc(x.Shape, n.Shape, func(a, b sym.Expr) bool {
			return !Check{Relation: Stretches, A: a, B: b}.Refuted()
		})
	case Slice:
		return x.Slice(n.Axis(), n.Sizes[0], n.Shape[n.Axis()], n.Sizes[1]).Type, true
	case Windows:
		return x.Windows(n.Axis(), n.Shape[x.Rank()], n.Sizes[0], n.Sizes[1]).Type, true
	case Pad:
		return Type{x.DType, n.Shape}, offAxis(x, n) && len(n.Sizes) == 1 && n.Args[1].Same(Type{DType: x.DType})
	case Concat:
		return NewConcat(n.Axis(), n.Args...).Type, !slices.ContainsFunc(n.Args, func(p *Node) bool { return p.DType != x.DType || !offAxis(p, x) })
	case Gather:
		return Type{x.DType, n.Args[1].Shape}, n.Args[1].DType == tensor.Int64 && offAxis(x, n.Args[1])
	case Scatter:
		index, updates := n.Args[1], n.Args[2]
		return x.Type, index.DType == tensor.Int64 && offAxis(x, index) && updates.DType == x.DType && compatible(index.Shape, updates.Shape)
	case Reduce:
		return x.Reduce(n.Combine, n.Axes...).Type, slices.IsSorted(n.Axes) && slices.Contains([]Op{Add, Mul, Max, Min}, n.Combine)
	case ArgSort:
		count := n.Shape[n.Rank()-1]
		return NewArgSort(x, count, false).Type, !count.AtLeast(x.Shape[x.Rank()-1].Add(sym.One))
	case Search:
		values, last := n.Args[1], x.Rank()-1
		return Type{tensor.Int64, values.Shape}, x.DType == values.DType && x.Rank() == values.Rank() &&
			compatible(x.Shape[:last], values.Shape[:last]) && (n.Combine == Less || n.Combine == LessEqual)
	case Fourier:
		axis, result := x.Rank()-2, x.Type
		points, _ := x.Shape[axis].Const()
		if n.Rank() == x.Rank() && n.Shape[axis] == sym.Int(points+1) {
			result.Shape = WithSize(x.Shape, axis, n.Shape[axis])
		}
		return result, x.DType == tensor.Float32 && x.Shape[axis+1] == sym.Int(2) && FitsFourier(int(points))
	case GroupNorm:
		groups, _ := n.Sizes[0].Const()
		return x.Type, x.Rank() > 2 && groups > 0 && x.Shape[1].MultipleOf(int(groups))
	case Recurrent:
		return inferRecurrent(n)
	case Suppress:
		return n.Args[1].Type, x.Rank() == 3 && compatible(append(slices.Clone(n.Shape), sym.Int(4)), x.Shape) &&
			(len(n.Args) == 3 || len(n.Args) == 4 && n.Args[3].Same(Type{DType: tensor.Int64}))
	case MatMul:
		b, last := n.Args[1], x.Rank()-1
		return NewMatMul(n.DType, x, b).Type, multiplies(x, b) &&
			compatible(slices.Delete(slices.Clone(x.Shape), last-1, last), b.Shape[:last])
	case Conv:
		w := n.Args[1]
		return NewConv(n.DType, x, w, n.Geometry).Type, multiplies(x, w) && x.Rank() == w.Rank() &&
			compatible(x.Shape[1:2], []sym.Expr{w.Shape[1].Mul(sym.Int(n.Geometry.Groups))})
	case PackedMatMul:
		return inferPacked(n)
	case GroupedMatMul:
		return inferGrouped(n)
	case NormMatMul:
		return inferNormMatMul(n)
	case Moments:
		return NewMoments(n.Args[1]).Type, n.Args[1].Op == NormMatMul && n.Args[1].Args[0] == x
	case Attention:
		return inferAttention(n)
	}
	return x.Type, x.Rank() > 0 // Scan, Norm and the softmaxes
}

func multiplies(a, b *Node) bool {
	return a.DType == b.DType || a.DType == tensor.Uint8 && b.DType == tensor.Int8 || a.DType == tensor.Float32 && IsNarrow(b.DType)
}

func inferElementwise(n *Node) (Type, bool) {
	last := n.Args[len(n.Args)-1]
	for i, arg := range n.Args {
		dtype := last.DType
		if n.Op == Select && i == 0 {
			dtype = tensor.Bool
		}
		if arg.DType != dtype || !compatible(arg.Shape, last.Shape) {
			return Type{}, false
		}
	}
	switch n.Op {
	case Cast:
		return Type{n.DType, last.Shape}, n.DType.Size() > 0
	case Bitcast:
		return Type{n.DType, last.Shape}, n.DType.Size() == last.DType.Size()
	case Saturate:
		return Type{n.DType, last.Shape}, IsByte(n.DType)
	case ToFloat8:
		return last.ToFloat8().Type, last.DType == tensor.Float32
	case FromFloat8:
		return last.FromFloat8().Type, last.DType == tensor.Uint8
	case CheckIndex:
		return last.Type, last.DType == tensor.Int64 && len(n.Sizes) == 1
	}
	return Apply(n.Op, n.Args...).Type, true
}

func inferControl(n *Node) (Type, bool) {
	sameKind := func(a, b []Type) bool {
		return slices.EqualFunc(a, b, func(s, t Type) bool { return s.DType == t.DType && compatible(s.Shape, t.Shape) })
	}
	calls := func(body *Graph, args []*Node) bool {
		return sameKind(typesOf(body.Inputs), typesOf(args)) && sameKind(typesOf(body.Outputs), n.Results)
	}
	condition := Type{DType: tensor.Bool}
	switch n.Op {
	case Result:
		return n.Args[0].Results[n.Axis()], true
	case Measure:
		return Type{}, n.Args[0].Same(Type{DType: tensor.Int64}) && len(n.Defines) == 1
	case Survey:
		return Type{}, len(n.Defines) == 1 && len(n.Sizes) == 2 && calls(n.Bodies[0], n.Args) && n.Results[0].Same(Type{DType: tensor.Int64})
	case If:
		return Type{}, n.Args[0].Same(condition) && calls(n.Bodies[0], n.Args[1:]) && calls(n.Bodies[1], n.Args[1:])
	case Custom:
		composed := n.Args[n.Axis():]
		return Type{}, len(n.Results) > 0 && (len(composed) == 0 || sameKind(typesOf(composed), n.Results))
	case Call:
		return Type{}, calls(n.Bodies[0], n.Args)
	case While:
		body, carried := n.Bodies[0], n.Axis()
		return Type{}, len(n.Sizes) == 1 && n.Args[0].Same(condition) && body.Outputs[0].Same(condition) &&
			len(body.Outputs) == 1+len(n.Results) && sameKind(typesOf(body.Inputs[1:]), typesOf(n.Args[1:])) &&
			sameKind(typesOf(body.Inputs[1:1+carried]), typesOf(body.Outputs[1:1+carried]))
	}
	return Type{}, true
}
