package frontend

import (
	"math"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
)

// A Merge says how a scatter combines an update with what is there. Updates apply in order.
type Merge int

// The merges.
const (
	MergeReplace Merge = iota
	MergeAdd
	MergeMul
	MergeMax
	MergeMin
)

func (m Merge) op(dtype tensor.DType) ir.Op {
	if m < MergeReplace || m > MergeMin {
		Failf("Merge(%d) is not a merge", m)
	}
	if dtype == tensor.Bool {
		return [...]ir.Op{ir.Invalid, ir.Max, ir.Min, ir.Max, ir.Min}[m]
	}
	return [...]ir.Op{ir.Invalid, ir.Add, ir.Mul, ir.Max, ir.Min}[m]
}

// checkedFor returns x as indices into an axis. Negative ones count from the end, and one that is
// out of range fails the run.
func (x Value) checkedFor(size Dim) Value {
	if !x.DType().IsInteger() {
		Failf("indices must be integers, but they are %v", x)
	}
	n := x.node().Cast(tensor.Int64)
	return finish(ir.New(ir.CheckIndex, n.Type, ir.Attr{Sizes: []sym.Expr{size.size()}}, n))
}

// Take picks positions of an axis, which the axes of index replace: an embedding lookup is
// table.Take(0, ids). Here and in all indexing, a negative index counts from the end, and one
// outside the axis makes the run fail with a diag.IndexError.
func (x Value) Take(axis int, index Value) Value {
	axis = x.axis(axis)
	shape := x.Shape()
	if sizes, ok := trace.Sizes(index.node()); ok && len(sizes) == 1 && index.DType().IsInteger() {
		return x.Narrow(axis, dim(sizes[0]), 1).Reshape(shape[:axis], index.Shape(), shape[axis+1:])
	}
	return x.takeChecked(axis, index.checkedFor(shape[axis]))
}

func (x Value) takeChecked(axis int, index Value) Value {
	n, shape := x.node(), x.Shape()
	column := ones(n.Rank() - axis)
	column[0] = index.node().Count()
	spread := index.node().Reshape(column...).Broadcast(ir.WithSize(n.Shape, axis, column[0]))
	return gather(n, spread, axis).Reshape(shape[:axis], index.Shape(), shape[axis+1:])
}

func gather(data, index *ir.Node, axis int) Value {
	return finish(ir.New(ir.Gather, ir.Type{DType: data.DType, Shape: index.Shape}, ir.Attr{Axes: []int{axis}}, data, index))
}

// within cuts x down to the sizes of index, along every axis but one.
func (x Value) within(index Value, except int) Value {
	if index.Rank() != x.Rank() {
		Failf("the indices %v must have the rank of %v", index, x)
	}
	for axis, size := range index.Shape() {
		if axis != except {
			x = x.Narrow(axis, 0, size)
		}
	}
	return x
}

// TakeAlong is PyTorch's gather: along axis 1, out[i][j] = x[i][index[i][j]].
func (x Value) TakeAlong(axis int, index Value) Value {
	axis = x.axis(axis)
	return gather(x.within(index, axis).node(), index.checkedFor(x.Size(axis)).node(), axis)
}

// rowsAt returns the rows that coordinates pick from x with its first len(coordinates) axes merged.
func (x Value) rowsAt(coordinates []Value) Value {
	if len(coordinates) == 0 || len(coordinates) > x.Rank() {
		Failf("%d coordinates cannot index %v", len(coordinates), x)
	}
	rows := coordinates[0].checkedFor(x.Size(0))
	for i, c := range coordinates[1:] {
		rows = rows.Mul(x.Size(1 + i)).Add(c.checkedFor(x.Size(1 + i)))
	}
	return rows
}

// TakeAt is NumPy's x[a, b, ...] with one integer tensor for each leading axis. They broadcast
// together, and their shape replaces those axes.
func (x Value) TakeAt(coordinates ...Value) Value {
	rows := x.rowsAt(coordinates)
	return x.Flatten(0, len(coordinates)-1).takeChecked(0, rows)
}

// PutAt returns x with updates merged in where TakeAt would read. They broadcast to its result.
func (x Value) PutAt(merge Merge, updates Value, coordinates ...Value) Value {
	rows := x.rowsAt(coordinates)
	rest := x.Shape()[len(coordinates):]
	updates = updates.Expand(rows.Shape(), rest).Reshape(rows.Len(), rest)
	index := rows.Reshape(rows.Len(), dims(ones(len(rest)))).Expand(updates.Shape())
	return x.Flatten(0, len(coordinates)-1).scatter(0, index, updates, merge).Reshape(x.Shape())
}

func (x Value) scatter(axis int, index, updates Value, merge Merge) Value {
	attr := ir.Attr{Axes: []int{axis}, Combine: merge.op(x.DType())}
	return finish(ir.New(ir.Scatter, x.node().Type, attr, x.node(), index.node(), operand(updates, x.DType())))
}

// PutAlong is PyTorch's scatter: it returns x with updates merged in where TakeAlong would read.
func (x Value) PutAlong(axis int, merge Merge, index, updates Value) Value {
	axis = x.axis(axis)
	updates, index = updates.within(index, -1), index.checkedFor(x.Size(axis))
	if part := x.within(index, axis); part.node().Same(x.node().Type) {
		return x.scatter(axis, index, updates, merge)
	}
	coordinates := make([]Value, x.Rank())
	for other, size := range index.Shape() {
		if coordinates[other] = index; other != axis {
			coordinates[other] = index.positions(other).RequireAtLeast(x.Size(other), size, "the indices to fit in "+x.String())
		}
	}
	return x.PutAt(merge, updates, coordinates...)
}

// positions returns each element's position along an axis, in a shape that broadcasts to x's.
func (x Value) positions(axis int) Value {
	size := x.Size(axis).size()
	return finish(ir.NewIota(size).Reshape(ir.WithSize(ones(x.Rank()-axis), 0, size)...))
}

// NonZero returns the coordinates of the elements that are not zero, in row-major order, as one
// int64 vector for each axis. Their length depends on the data. A scalar counts as a vector.
func (x Value) NonZero() []Value {
	if x.Rank() == 0 {
		x = x.Reshape(1)
	}
	counter := tensor.Int64
	if _, most := x.Len().Bounds(); most < math.MaxInt32 {
		counter = tensor.Int32
	}
	// The j-th marked element is where the running count first passes j.
	ranks := x.Cast(tensor.Bool).Flatten(0, -1).Cast(counter).CumSum(0)
	count := ranks.Pad(0, 1, 0, 0).Narrow(0, x.Len(), 1).Reshape().Cast(tensor.Int64).Measure(0, x.Len())
	flat, coordinates := ranks.SearchSorted(Range(0, count, 1).Cast(counter), true), make([]Value, x.Rank())
	for axis := x.Rank() - 1; axis > 0; axis-- {
		coordinates[axis], flat = flat.Rem(x.Size(axis)), flat.Div(x.Size(axis))
	}
	coordinates[0] = flat
	return coordinates
}

// ArgSort returns the int64 positions that put an axis in order. It is stable, and NaN is largest.
func (x Value) ArgSort(axis int, descending bool) Value {
	n := x.Transpose(axis, -1).node()
	return finish(ir.NewArgSort(n, n.Shape[n.Rank()-1], descending)).Transpose(axis, -1)
}

// SearchSorted returns, for each value, how many elements along x's last axis are less than it; with
// orEqual, how many are at most it. x must ascend there, as ArgSort orders. It is a vector, or has the
// same leading axes as the values.
func (x Value) SearchSorted(values Value, orEqual bool) Value {
	if x.Rank() == 0 || x.Rank() > 1 && x.Rank() != values.Rank() {
		Failf("cannot search %v for %v: it must be a vector, or have their rank", x, values)
	}
	if x.Rank() == 1 && values.Rank() != 1 {
		return x.SearchSorted(values.Reshape(values.Len()), orEqual).Reshape(values.Shape())
	}
	before := ir.Less
	if orEqual {
		before = ir.LessEqual
	}
	sorted := x.Expand(values.Shape()[:values.Rank()-1], x.Size(-1))
	return finish(ir.NewSearch(sorted.node(), operand(values, x.DType()), before))
}

// TopK returns the k largest or smallest elements along an axis, best first, and their positions.
func (x Value) TopK(axis int, k Size, largest bool) (values, indices Value) {
	indices = x.ArgSort(axis, largest).Narrow(axis, 0, k)
	return gather(x.node(), indices.node(), x.axis(axis)), indices
}

// Suppress is greedy non-maximum suppression, in each of several groups. boxes is [groups, n, 4]:
// a low corner and then a high one, best box first. eligible is [groups, n] bools. The result says
// which eligible boxes overlap no better kept box by more than limit, as intersection over union.
func Suppress(boxes, eligible Value, limit Operand) Value { return suppress(boxes, eligible, limit) }

// SuppressAtMost is [Suppress], but stops when it has kept so many boxes of a group. most is a number or a scalar.
func SuppressAtMost(boxes, eligible Value, limit, most Operand) Value {
	return suppress(boxes, eligible, limit, Full(tensor.Int64, most).node())
}

func suppress(boxes, eligible Value, limit Operand, most ...*ir.Node) Value {
	if boxes.mustSuit(ir.Suppress); eligible.Rank() != 2 {
		Failf("eligible must have two axes, but it is %v", eligible)
	}
	var demands trace.Demands
	corners := conform(&demands, boxes.node().Cast(tensor.Float32), exprsOf([]Size{eligible.Shape(), 4}), "boxes %v to be four numbers for each of %v", boxes, eligible)
	scalar := Full(tensor.Float32, finish(operand(limit, boxes.DType())).Reshape()).node()
	args := append([]*ir.Node{corners, operand(eligible, tensor.Bool), scalar}, most...)
	return finish(ir.New(ir.Suppress, eligible.node().Type, ir.Attr{}, args...), demands...)
}
