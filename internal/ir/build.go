package ir

import (
	"slices"

	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// The constructors here work out a node's type and trust their operands. Package frontend checks
// what users pass, and Verify checks what passes and files hold.

// NewConst returns a constant.
func NewConst(t *tensor.Tensor) *Node {
	return New(Const, Type{t.DType(), sym.Ints(t.Shape()...)}, Attr{Data: t})
}

// NewScalar returns a constant of rank 0.
func NewScalar[T float64 | int64](dtype tensor.DType, value T) *Node {
	wide, _ := tensor.Of([]T{value})
	t, _ := wide.Convert(dtype)
	return NewConst(t)
}

// NewSize returns a size as an int64 scalar.
func NewSize(e sym.Expr) *Node {
	if n, ok := e.Const(); ok {
		return NewScalar(tensor.Int64, n)
	}
	return New(Size, Type{DType: tensor.Int64}, Attr{Sizes: []sym.Expr{e}})
}

// NewIota returns 0, 1, ..., n-1.
func NewIota(n sym.Expr) *Node { return New(Iota, Type{tensor.Int64, []sym.Expr{n}}, Attr{}) }

// Apply returns an elementwise op other than a conversion or CheckIndex.
func Apply(op Op, args ...*Node) *Node {
	t := args[len(args)-1].Type
	if op.Info().Compare {
		t.DType = tensor.Bool
	}
	return New(op, t, Attr{}, args...)
}

// Like returns a constant with n's type and shape.
func (n *Node) Like(value float64) *Node { return NewScalar(n.DType, value).Broadcast(n.Shape) }

// Cast converts n.
func (n *Node) Cast(dtype tensor.DType) *Node {
	if n.DType == dtype {
		return n
	}
	return New(Cast, Type{dtype, n.Shape}, Attr{}, n)
}

// Bitcast reads the bits of n as another type of that size.
func (n *Node) Bitcast(dtype tensor.DType) *Node {
	return New(Bitcast, Type{dtype, n.Shape}, Attr{}, n)
}

// Saturate rounds n to an 8-bit integer type.
func (n *Node) Saturate(dtype tensor.DType) *Node {
	return New(Saturate, Type{dtype, n.Shape}, Attr{}, n)
}

// Reshape gives n another shape.
func (n *Node) Reshape(shape ...sym.Expr) *Node {
	if slices.Equal(n.Shape, shape) {
		return n
	}
	return New(Reshape, Type{n.DType, shape}, Attr{}, n)
}

// Transpose makes n's axis order[i] axis i.
func (n *Node) Transpose(order ...int) *Node {
	if slices.IsSorted(order) {
		return n
	}
	shape := make([]sym.Expr, len(order))
	for i, axis := range order {
		shape[i] = n.Shape[axis]
	}
	return New(Transpose, Type{n.DType, shape}, Attr{Axes: order}, n)
}

// Swap exchanges two axes of n.
func (n *Node) Swap(a, b int) *Node {
	order := Axes(n.Rank())
	order[a], order[b] = b, a
	return n.Transpose(order...)
}

// Axes returns 0, 1, ..., rank-1.
func Axes(rank int) []int {
	axes := make([]int, rank)
	for i := range axes {
		axes[i] = i
	}
	return axes
}

// Unsqueeze inserts an axis of size 1.
func (n *Node) Unsqueeze(axis int) *Node {
	return n.Reshape(slices.Insert(slices.Clone(n.Shape), axis, sym.One)...)
}

// Broadcast adds leading axes to n and expands it.
func (n *Node) Broadcast(shape []sym.Expr) *Node {
	n = n.Reshape(slices.Concat(slices.Repeat([]sym.Expr{sym.One}, len(shape)-n.Rank()), n.Shape)...)
	if slices.Equal(n.Shape, shape) {
		return n
	}
	return New(Expand, Type{n.DType, shape}, Attr{}, n)
}

// WithSize returns a copy of shape in which one axis has another size.
func WithSize(shape []sym.Expr, axis int, size sym.Expr) []sym.Expr {
	shape = slices.Clone(shape)
	shape[axis] = size
	return shape
}

// Slice takes count elements along an axis.
func (n *Node) Slice(axis int, start, count, step sym.Expr) *Node {
	if start == sym.Zero && step == sym.One && count == n.Shape[axis] {
		return n
	}
	return New(Slice, Type{n.DType, WithSize(n.Shape, axis, count)}, Attr{Axes: []int{axis}, Sizes: []sym.Expr{start, step}}, n)
}

// WindowCount returns how many windows fit in an axis.
func WindowCount(length, size, step, dilation sym.Expr) sym.Expr {
	return length.Sub(size.Sub(sym.One).Mul(dilation)).Sub(sym.One).Div(step).Add(sym.One)
}

// Windows replaces an axis by its windows, whose elements go on a new last axis.
func (n *Node) Windows(axis int, size, step, dilation sym.Expr) *Node {
	shape := append(WithSize(n.Shape, axis, WindowCount(n.Shape[axis], size, step, dilation)), size)
	return New(Windows, Type{n.DType, shape}, Attr{Axes: []int{axis}, Sizes: []sym.Expr{step, dilation}}, n)
}

// Pad adds copies of a scalar at both ends of an axis. A negative amount removes elements.
func (n *Node) Pad(axis int, before, after sym.Expr, filler *Node) *Node {
	if before == sym.Zero && after == sym.Zero {
		return n
	}
	shape := WithSize(n.Shape, axis, n.Shape[axis].Add(before).Add(after))
	return New(Pad, Type{n.DType, shape}, Attr{Axes: []int{axis}, Sizes: []sym.Expr{before}}, n, filler)
}

// NewConcat joins parts along an axis.
func NewConcat(axis int, parts ...*Node) *Node {
	if len(parts) == 1 {
		return parts[0]
	}
	total := sym.Zero
	for _, p := range parts {
		total = total.Add(p.Shape[axis])
	}
	return New(Concat, Type{parts[0].DType, WithSize(parts[0].Shape, axis, total)}, Attr{Axes: []int{axis}}, parts...)
}

// Reduce folds the ascending axes, leaving them with size 1.
func (n *Node) Reduce(combine Op, axes ...int) *Node {
	if len(axes) == 0 {
		return n
	}
	shape := slices.Clone(n.Shape)
	for _, axis := range axes {
		shape[axis] = sym.One
	}
	return New(Reduce, Type{n.DType, shape}, Attr{Combine: combine, Axes: axes}, n)
}

// NewMatMul multiplies matrices that have the same batch axes.
func NewMatMul(result tensor.DType, a, b *Node) *Node {
	last := a.Rank() - 1
	return New(MatMul, Type{result, WithSize(a.Shape, last, b.Shape[last])}, Attr{}, a, b)
}

// NewConv returns a convolution.
func NewConv(result tensor.DType, x, w *Node, g *Geometry) *Node {
	shape := []sym.Expr{x.Shape[0], w.Shape[0]}
	for i, length := range x.Shape[2:] {
		padded := length.Add(sym.Int(g.Before[i] + g.After[i]))
		shape = append(shape, WindowCount(padded, w.Shape[2+i], sym.Int(g.Strides[i]), sym.Int(g.Dilations[i])))
	}
	return New(Conv, Type{result, shape}, Attr{Geometry: g}, x, w)
}

// NewArgSort returns the positions of the first count elements in the order along the last axis.
func NewArgSort(x *Node, count sym.Expr, descending bool) *Node {
	return New(ArgSort, Type{tensor.Int64, WithSize(x.Shape, x.Rank()-1, count)}, Attr{Descending: descending}, x)
}

// NewSearch returns, for each value, how many elements of its sorted row are before it.
func NewSearch(sorted, values *Node, before Op) *Node {
	return New(Search, Type{tensor.Int64, values.Shape}, Attr{Combine: before}, sorted, values)
}

// FitsFourier reports whether a Fourier takes so many points: few enough for a GPU's shared memory,
// and with only small prime factors. Other lengths are composed from these.
func FitsFourier(points int) bool {
	rest := points
	for factor := 2; factor <= 13 && rest > 0; factor++ {
		for rest%factor == 0 {
			rest /= factor
		}
	}
	return rest == 1 && points <= 4096
}

// NewWhile returns a loop that runs at most trips times, and while its bool condition holds.
//
//	operands       condition, carried..., captured...
//	body's inputs  iteration (int64), carried..., captured...
//	body's outputs condition, carried..., stacked...
//	results        carried..., stacked... (each with a new first axis for the iterations)
//
// An input of the body defines the sizes of a carried value that change between iterations.
func NewWhile(trips sym.Expr, carried int, body *Graph, results []Type, args ...*Node) *Node {
	return New(While, Type{}, Attr{Axes: []int{carried}, Sizes: []sym.Expr{trips}, Bodies: []*Graph{body}, Results: results}, args...)
}

// NewSurvey returns a control that runs a body on some of the graph's inputs, and reads the body's first
// output, an int64 scalar, into a symbol. At the sizes where asked is 0 it does neither: the symbol is
// then presumed, and the results hold nothing in particular. Only a pass makes it, ahead of all other nodes.
func NewSurvey(s sym.Symbol, asked, presumed sym.Expr, body *Graph) *Node {
	attr := Attr{Sizes: []sym.Expr{asked, presumed}, Bodies: []*Graph{body}, Results: typesOf(body.Outputs), Defines: []sym.Symbol{s}}
	return New(Survey, Type{}, attr, body.Inputs...)
}

// Result returns one of the results of n.
func (n *Node) Result(i int) *Node { return New(Result, n.Results[i], Attr{Axes: []int{i}}, n) }

// Uniform returns the value of all of n's elements, if n only repeats a constant of one element.
func (n *Node) Uniform() (float64, bool) {
	for n.Op == Reshape || n.Op == Expand || n.Op == Transpose || n.Op == Slice {
		n = n.Args[0]
	}
	if n.Op != Const || n.Data.Len() != 1 {
		return 0, false
	}
	wide, _ := n.Data.Convert(tensor.Float64)
	values, _ := tensor.Data[float64](wide)
	return values[0], true
}
