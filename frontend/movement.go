package frontend

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/internal/trace"
)

var minusOne = sym.Int(-1)

// Reshape gives x another shape with as many elements. One size may be -1, to be worked out.
func (x Value) Reshape(shape ...Size) Value {
	n, sizes := x.node(), exprsOf(shape)
	asked := shapeText(slices.Clone(sizes))
	if axis := slices.Index(sizes, minusOne); axis >= 0 {
		sizes[axis] = sym.One
		if slices.Contains(sizes, minusOne) || slices.Contains(sizes, sym.Zero) {
			Failf("cannot work out the -1 in %v for %v", asked, x)
		}
		sizes[axis] = n.Count().Div(sym.Product(sizes))
	} else if slices.ContainsFunc(sizes, isSigned) {
		inferAtRunTime(sizes, n.Count())
	}
	var demands trace.Demands
	demands.Add(n.Count(), ir.Equals, sym.Product(sizes), "%v and the shape %v to have the same number of elements", n.Type, asked)
	nonNegative(&demands, sizes)
	return finish(n.Reshape(sizes...), demands...)
}

// isSigned reports whether a size was read from data, and may be negative.
func isSigned(size sym.Expr) bool {
	return !size.AtLeast(sym.Zero) && slices.ContainsFunc(sym.Symbols(size), func(s sym.Symbol) bool { return s.Min < 0 })
}

// inferAtRunTime fills in the -1 of a shape that is read from data, whichever size it turns out to be.
func inferAtRunTime(sizes []sym.Expr, count sym.Expr) {
	rest := sym.One
	for _, size := range sizes {
		rest = rest.Mul(size.Max(size.Neg()))
	}
	for i, size := range sizes {
		sizes[i] = size.Max(size.Less(sym.Zero).Mul(count.Div(rest.Max(sym.One))))
	}
}

func nonNegative(demands *trace.Demands, sizes []sym.Expr) {
	for _, size := range sizes {
		demands.Add(size, ir.AtLeast, sym.Zero, "the size %v not to be negative", size)
	}
	total := 1.0
	for _, size := range sizes {
		least, _ := size.Bounds()
		total *= float64(max(least, 1))
	}
	if total > sym.Unbounded {
		Failf("a tensor of shape %v is too large", shapeText(sizes))
	}
}

// Flatten merges the axes from first to last, both included.
func (x Value) Flatten(first, last int) Value {
	if x.Rank() == 0 {
		return x.Reshape(1)
	}
	first, last = x.axis(first), x.axis(last)
	if first > last {
		Failf("axis %d comes after axis %d", first, last)
	}
	shape := x.node().Shape
	return finish(x.node().Reshape(slices.Concat(shape[:first], []sym.Expr{sym.Product(shape[first : last+1])}, shape[last+1:])...))
}

// Squeeze removes axes, whose size must be 1.
func (x Value) Squeeze(axes ...int) Value {
	var demands trace.Demands
	shape := slices.Clone(x.node().Shape)
	for _, axis := range slices.Backward(x.axes(axes, x.Rank())) {
		demands.Add(shape[axis], ir.Equals, sym.One, "axis %d of %v to have size 1", axis, x)
		shape = slices.Delete(shape, axis, axis+1)
	}
	return finish(x.node().Reshape(shape...), demands...)
}

// Unsqueeze inserts axes of size 1, at these positions in the result.
func (x Value) Unsqueeze(axes ...int) Value {
	shape := slices.Clone(x.node().Shape)
	for _, axis := range x.axes(axes, x.Rank()+len(axes)) {
		shape = slices.Insert(shape, axis, sym.One)
	}
	return finish(x.node().Reshape(shape...))
}

// Permute makes x's axis order[i] axis i.
func (x Value) Permute(order ...int) Value {
	if len(x.axes(order, x.Rank())) != x.Rank() {
		Failf("%v is no order of the axes of %v", order, x)
	}
	positions := make([]int, len(order))
	for i, axis := range order {
		positions[i] = x.axis(axis)
	}
	return finish(x.node().Transpose(positions...))
}

// Transpose exchanges two axes.
func (x Value) Transpose(a, b int) Value { return finish(x.node().Swap(x.axis(a), x.axis(b))) }

// MoveAxis moves one axis to another position, keeping the order of the rest.
func (x Value) MoveAxis(from, to int) Value {
	from, to = x.axis(from), x.axis(to)
	return x.Permute(slices.Insert(slices.Delete(ir.Axes(x.Rank()), from, from+1), to, from)...)
}

// Expand repeats the axes of size 1, and adds leading axes. A size of -1 keeps an axis as it is.
func (x Value) Expand(shape ...Size) Value {
	n, sizes := x.node(), exprsOf(shape)
	added := len(sizes) - n.Rank()
	if added < 0 {
		Failf("cannot expand %v to %v, which has fewer axes", x, shapeText(sizes))
	}
	for axis, size := range n.Shape {
		if sizes[added+axis] == minusOne {
			sizes[added+axis] = size
		}
	}
	var demands trace.Demands
	nonNegative(&demands, sizes)
	n = stretch(&demands, n, sizes)
	return finish(n, demands...)
}

// Tile repeats all of x along each axis. There is one count for each axis.
func (x Value) Tile(counts ...Size) Value {
	repeats := exprsOf(counts)
	if len(repeats) != x.Rank() {
		Failf("%d counts were given for %v", len(repeats), x)
	}
	for axis, count := range repeats {
		if count != sym.One {
			x = x.Unsqueeze(axis)
			x = x.Expand(dims(ir.WithSize(x.node().Shape, axis, count))).Flatten(axis, axis+1)
		}
	}
	return x
}

// Narrow takes length elements of an axis, from start. They must all exist.
func (x Value) Narrow(axis int, start, length Size) Value {
	axis = x.axis(axis)
	size, count := x.node().Shape[axis], exprOf(length)
	first := fromEnd(exprOf(start), size)
	var demands trace.Demands
	const reason = "axis %d of %v to hold a run of %v from position %v"
	demands.Add(first, ir.AtLeast, sym.Zero, reason, axis, x, count, start)
	demands.Add(size, ir.AtLeast, first.Add(count), reason, axis, x, count, start)
	nonNegative(&demands, []sym.Expr{count})
	return finish(x.node().Slice(axis, first, count, sym.One), demands...)
}

// fromEnd resolves a position that counts from the end where it is negative.
func fromEnd(position, size sym.Expr) sym.Expr {
	const beyond = 1 << 60 // exporters write "to the end" as an end of int64, where sums overflow
	position = position.Max(sym.Int(-beyond)).Min(sym.Int(beyond))
	return position.Add(size.Mul(position.Less(sym.Zero)))
}

// Index takes one position of an axis, and removes the axis.
func (x Value) Index(axis int, position Size) Value { return x.Narrow(axis, position, 1).Squeeze(axis) }

// Slice is Python's x[start:end:step] along an axis: negative positions count from the end, and
// positions beyond it are cut back. Use math.MaxInt and math.MinInt for the two ends.
func (x Value) Slice(axis int, start, end, step Size) Value {
	axis = x.axis(axis)
	size, stride := x.node().Shape[axis], exprOf(step)
	var demands trace.Demands
	magnitude := stride.Max(stride.Neg()).Min(sym.Int(sym.Unbounded))
	demands.Add(magnitude, ir.AtLeast, sym.One, "a step other than 0")
	backward := stride.Less(sym.Zero)
	clamp := func(position Size) sym.Expr {
		return fromEnd(exprOf(position), size).Max(backward.Neg()).Min(size.Sub(backward))
	}
	first, last := clamp(start), clamp(end)
	count := sym.Select(backward, first.Sub(last), last.Sub(first)).CeilDiv(magnitude).Max(sym.Zero)
	return finish(x.node().Slice(axis, first, count, sym.Select(backward, magnitude.Neg(), magnitude)), demands...)
}

// Flip reverses an axis.
func (x Value) Flip(axis int) Value {
	size := x.Size(axis).size()
	return finish(x.node().Slice(x.axis(axis), size.Sub(sym.One), size, minusOne))
}

// Split cuts an axis into parts of the given sizes, which must add up to its own.
func (x Value) Split(axis int, sizes ...Size) []Value {
	lengths, total := dims(exprsOf(sizes)), DimOf(0)
	for _, length := range lengths {
		total = total.Add(length)
	}
	x = x.RequireEqual(x.Size(axis), total, "the parts to add up to the size of the axis, "+x.Size(axis).String())
	parts, start := make([]Value, len(lengths)), DimOf(0)
	for i, length := range lengths {
		parts[i], start = x.Narrow(axis, start, length), start.Add(length)
	}
	return parts
}

// Pad adds copies of a scalar before and after an axis. A negative amount removes elements.
func (x Value) Pad(axis int, before, after Size, filler Operand) Value {
	scalar := finish(operand(filler, x.DType())).Reshape()
	padded := x.node().Pad(x.axis(axis), exprOf(before), exprOf(after), scalar.node())
	var demands trace.Demands
	nonNegative(&demands, padded.Shape)
	return finish(padded, demands...)
}

// Windows replaces an axis by the windows that fit in it, one every step positions. The size
// elements of each, dilation positions apart, go on a new last axis. Nothing is copied.
func (x Value) Windows(axis int, size, step, dilation Size) Value {
	axis = x.axis(axis)
	var demands trace.Demands
	for _, parameter := range exprsOf([]Size{size, step, dilation}) {
		demands.Add(parameter, ir.AtLeast, sym.One, "a positive window size, step and dilation")
	}
	extent := DimOf(size).Sub(1).Mul(dilation).Add(1).size()
	demands.Add(x.node().Shape[axis], ir.AtLeast, extent, "a window of %v to fit in axis %d of %v", extent, axis, x)
	return finish(x.node().Windows(axis, exprOf(size), exprOf(step), exprOf(dilation)), demands...)
}

// conform gives n a shape that it must turn out to have, so that later ops see one expression.
func conform(demands *trace.Demands, n *ir.Node, shape []sym.Expr, reason string, args ...any) *ir.Node {
	if n.Rank() != len(shape) {
		Failf("needs "+reason, args...)
	}
	for axis, size := range shape {
		demands.Add(n.Shape[axis], ir.Equals, size, reason, args...)
	}
	return n.Reshape(shape...)
}

// Cat joins tensors along an axis. Their other sizes must be equal.
func Cat(axis int, parts ...Value) Value {
	if len(parts) == 0 {
		Failf("there is nothing to join")
	}
	first := parts[0]
	axis = first.axis(axis)
	var demands trace.Demands
	var nodes []*ir.Node
	for _, p := range parts {
		n := operand(p, first.DType())
		shape := ir.WithSize(first.node().Shape, axis, p.Size(axis).size())
		if n = conform(&demands, n, shape, "%v and %v to differ only in axis %d", first, p, axis); shape[axis] != sym.Zero {
			nodes = append(nodes, n)
		}
	}
	if len(nodes) == 0 {
		return first
	}
	return finish(ir.NewConcat(axis, nodes...), demands...)
}

// Stack joins tensors of one shape along a new axis.
func Stack(axis int, parts ...Value) Value {
	parts = slices.Clone(parts)
	for i, p := range parts {
		parts[i] = p.Unsqueeze(axis)
	}
	return Cat(axis, parts...)
}
