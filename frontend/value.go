package frontend

import (
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
)

// A Value is a tensor inside a model: an input, a constant, or the result of an op.
// It is immutable. The zero Value stands for an optional tensor that is absent.
type Value trace.Value

func finish(n *ir.Node, checks ...ir.Check) Value { return Value(trace.Finish(n, checks...)) }

func (x Value) node() *ir.Node {
	n := trace.Value(x).Node()
	if n == nil {
		Failf("a tensor is missing: a Value was never set")
	}
	return n
}

func nodesOf(values []Value) []*ir.Node {
	nodes := make([]*ir.Node, len(values))
	for i, v := range values {
		nodes[i] = v.node()
	}
	return nodes
}

// Const returns a constant that shares the memory of a host tensor, which must not change
// afterwards. If t is nil or on a GPU, it returns the zero Value.
func Const(t *tensor.Tensor) Value { return Weight("", t) }

// Weight is Const with a name, by which an engine's weights can be replaced.
func Weight(name string, t *tensor.Tensor) (weight Value) {
	if t == nil || t.Device() != nil || t.DType() == 0 {
		return Value{}
	}
	var tooManyAxes error
	defer trace.Catch(&tooManyAxes)
	n := ir.NewConst(t)
	n.Name = name
	return finish(n)
}

// Full returns a tensor whose elements are all value, a number or a scalar.
func Full(dtype tensor.DType, value Operand, shape ...Size) Value {
	if dtype.Size() == 0 {
		Failf("%v is not an element type", dtype)
	}
	if v, ok := value.(Value); ok {
		value = v.Cast(dtype)
	}
	return finish(operand(value, dtype)).Expand(shape...)
}

// Range returns the int64 values start, start+step, and so on, that come before end.
func Range(start, end, step Size) Value {
	first, stride := exprOf(start), exprOf(divisor(step))
	count := first.Sub(exprOf(end)).Div(stride).Neg().Max(sym.Zero)
	if stride.AtLeast(sym.One) {
		count = exprOf(end).Sub(first).CeilDiv(stride).Max(sym.Zero)
	}
	return finish(ir.NewIota(count)).Mul(dim(stride)).Add(dim(first))
}

// IsZero reports whether x is the zero Value.
func (x Value) IsZero() bool { return x == Value{} }

// DType returns the type of x's elements.
func (x Value) DType() tensor.DType { return x.node().DType }

// Rank returns the number of axes.
func (x Value) Rank() int { return x.node().Rank() }

// Size returns the size of an axis.
func (x Value) Size(axis int) Dim { return dim(x.node().Shape[x.axis(axis)]) }

// Shape returns the sizes of all axes.
func (x Value) Shape() []Dim { return dims(x.node().Shape) }

// Len returns the number of elements.
func (x Value) Len() Dim { return dim(x.node().Count()) }

// String returns x's type and shape, such as "float32[batch, 197, 768]".
func (x Value) String() string {
	if x.IsZero() {
		return "none"
	}
	return x.node().String()
}

// axis returns a position among x's axes, counted from the front.
func (x Value) axis(axis int) int { return x.axisAmong(axis, x.Rank()) }

func (x Value) axisAmong(axis, count int) int {
	if axis < -count || axis >= count {
		Failf("axis %d is out of range for %v", axis, x)
	}
	return (axis + count) % count
}

// axes returns distinct positions among count axes, in ascending order.
func (x Value) axes(axes []int, count int) []int {
	sorted := make([]int, len(axes))
	for i, axis := range axes {
		sorted[i] = x.axisAmong(axis, count)
	}
	if slices.Sort(sorted); len(slices.Compact(slices.Clone(sorted))) != len(axes) {
		Failf("axes %v name an axis of %v twice", axes, x)
	}
	return sorted
}

// Static returns x's elements if they are the same in every call.
func (x Value) Static() (t *tensor.Tensor, ok bool) { return trace.Constant(x.node()) }

// Specialize returns x's elements, for code whose structure depends on them, such as a list of
// axes. If they come from an input, jit compiles for that input's values, and again when they
// change; aot and export refuse the model, naming the input.
func (x Value) Specialize() *tensor.Tensor {
	if data, ok := x.Static(); ok {
		return data
	}
	data, obstacle := trace.Specialize(x.node(), func(*tensor.Tensor) bool { return true })
	if data == nil {
		trace.FailWithFix(fmt.Sprintf("an operand (%v) decides the structure of the model, but it depends on %s", x, obstacle),
			"make that operand a constant in the model, or use jit, which compiles for an input's values")
	}
	return data
}

// maxSizeList is the most elements that Dims takes. jit guards on inputs up to this length.
const maxSizeList = 64

func isShortList(t *tensor.Tensor) bool { return t.Rank() <= 1 && t.Len() <= maxSizeList }

// Dims returns the elements of an integer tensor as sizes. Arithmetic on shapes is worked out while
// tracing. Anything else is read during each run, except that jit compiles for the values of a
// short input.
func (x Value) Dims() []Dim {
	count, static := x.Len().Static()
	if x.DType().IsFloat() || !static || count > 1<<16 {
		Failf("a list of sizes must be integers, with a fixed length, but it is %v", x)
	}
	if sizes, ok := trace.Sizes(x.node()); ok {
		return dims(sizes)
	}
	if data, _ := trace.Specialize(x.node(), isShortList); data != nil {
		return Const(data).Dims()
	}
	flat, sizes := x.Cast(tensor.Int64).Clamp(-sym.Unbounded, sym.Unbounded).Reshape(-1), make([]Dim, count)
	for i := range sizes {
		sizes[i] = dim(trace.Measure(flat.Index(0, i).node(), -sym.Unbounded, sym.Unbounded))
	}
	return sizes
}

// Measure returns the only element of an integer tensor, held to least..most, as a size that is
// read during each run. It is how a size comes to depend on data.
func (x Value) Measure(least, most Size) Dim {
	if x.DType().IsFloat() {
		Failf("a size must be an integer, but it is %v", x)
	}
	lo, _ := exprOf(least).Bounds()
	hi := min(exprOf(most).UpperBound(), sym.Unbounded)
	clamped := x.Reshape().Cast(tensor.Int64).Clamp(DimOf(least), DimOf(most))
	return dim(trace.Measure(clamped.node(), min(lo, hi), hi))
}

// RequireEqual returns x, and makes whatever uses the result demand that two sizes are equal.
// The reason completes the sentence "the model needs ...".
func (x Value) RequireEqual(a, b Size, reason string) Value {
	return x.require(a, ir.Equals, b, reason)
}

// RequireAtLeast is like RequireEqual, for a >= b.
func (x Value) RequireAtLeast(a, b Size, reason string) Value {
	return x.require(a, ir.AtLeast, b, reason)
}

func (x Value) require(a Size, relation ir.Relation, b Size, reason string) Value {
	var demands trace.Demands
	demands.Add(exprOf(a), relation, exprOf(b), "%s", reason)
	return finish(x.node(), demands...)
}
