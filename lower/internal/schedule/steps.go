package schedule

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// step emits the step of an op that needs one, in the form that plan.Step describes.
func (s *scheduler) step(n *ir.Node, args []lazy) plan.Operand {
	step := &plan.Step{Op: n.Op, Attr: n.Attr, Origin: n.Origin, Compute: n.Args[0].DType}
	step.Tactic, _ = s.Choose(n) // the passes have left only what the device accepts
	order := ir.Axes(n.Rank())   // of the result in memory
	switch n.Op {
	case ir.Reduce:
		return s.reduce(step, n, s.storeNarrow(args[0]))
	case ir.Scatter:
		return s.scatter(step, n, args)
	case ir.Recurrent:
		return s.recurrent(step, n, args)
	case ir.Scan:
		return s.scan(step, n, s.storeNarrow(args[0]))
	case ir.Fourier:
		return s.fourier(step, n, s.storeNarrow(args[0]))
	case ir.GroupNorm:
		order = append(without(order, 1), 1)
		step.Prologue = s.repeatable(s.storeNarrow(args[0])).permute(order).program()
	case ir.Norm, ir.Softmax, ir.LogSoftmax:
		last := n.Rank() - 1
		order = append(without(args[0].memoryOrder(), last), last)
		step.Prologue = s.storeNarrow(args[0]).permute(order).program()
	case ir.MatMul:
		step.Inputs = []plan.Operand{s.rows(args[0]), s.weights(args[1])}
	case ir.NormMatMul:
		return s.normMatMul(step, n, args)
	case ir.Moments:
		product := s.products[n.Args[1]]
		moments := s.allocate(n.DType, n.Shape, product.order)
		product.step.MoreOutputs = []plan.Operand{regroup(moments, product.step.Shape[0], sym.Int(2))}
		return moments
	case ir.PackedMatMul, ir.GroupedMatMul:
		if step.Inputs = []plan.Operand{s.rows(args[0])}; n.Bits == 0 {
			step.Inputs = append(step.Inputs, s.weights(args[1]))
		}
		for _, arg := range args[len(step.Inputs):] {
			step.Inputs = append(step.Inputs, s.dense(arg))
		}
	case ir.Conv:
		order = append(without(order, 1), 1)
		x, w := s.store(args[0], order), s.weights(args[1])
		x, w = x.Transposed(order), w.Transposed(order)
		x.Strides = plan.Dense(x.Shape).Strides
		step.Inputs = []plan.Operand{x, w}
	case ir.Attention:
		order = []int{0, 2, 1, 3}
		step.Inputs = []plan.Operand{s.rows(args[0]), s.rows(args[1]), s.rows(args[2])}
		for _, arg := range args[3:] {
			step.Inputs = append(step.Inputs, withoutRepeats(arg, s.rows))
		}
	default:
		return s.rowwise(step, n, args)
	}
	result := s.allocate(n.DType, n.Shape, order)
	s.produce(step, result.Buffer, plan.Permuted(n.Shape, order))
	return result
}

func without(axes []int, unwanted ...int) []int {
	return slices.DeleteFunc(slices.Clone(axes), func(axis int) bool { return slices.Contains(unwanted, axis) })
}

// produce emits a step that stores its results as they are.
func (s *scheduler) produce(step *plan.Step, b *plan.Buffer, shape []sym.Expr) {
	step.Shape, step.Output = shape, plan.Whole(b, shape)
	step.Epilogue = &plan.Program{Shape: shape, Code: []plan.Instr{{Kind: plan.Produced, DType: b.DType}}}
	s.emit(step)
}

// rows returns v in memory, with stride 1 along its last axis.
func (s *scheduler) rows(v lazy) plan.Operand {
	last := len(v.shape) - 1
	o, ok := v.stored()
	if !ok || o.Strides[last] != sym.One && v.shape[last] != sym.One {
		o = s.store(v, append(without(v.memoryOrder(), last), last))
	}
	o.Strides = ir.WithSize(o.Strides, last, sym.One)
	return o
}

// weights is strided, but leaves the rounding of a float32 constant to the device.
func (s *scheduler) weights(v lazy) plan.Operand {
	if o, ok := v.roundedConstant(); ok {
		return o
	}
	return s.strided(v)
}

// A normalizingProduct is the step of a NormMatMul, and the order of axes in which it takes its rows.
type normalizingProduct struct {
	step  *plan.Step
	order []int
}

// normMatMul takes its rows in the order that they lie in, as a Norm would.
func (s *scheduler) normMatMul(step *plan.Step, n *ir.Node, args []lazy) plan.Operand {
	last := n.Rank() - 1
	x := s.rows(args[0])
	order := append(without(loadOf(x).memoryOrder(), last), last)
	matrix := []sym.Expr{sym.Product(n.Shape[:last]), x.Shape[last]}
	rows, ok := loadOf(x).permute(order).reshape(matrix)
	if !ok {
		rows = loadOf(regroup(s.store(loadOf(x), order), matrix...))
	}
	step.Inputs, s.products[n] = []plan.Operand{s.rows(rows), s.weights(args[1])}, normalizingProduct{step, order}
	for _, vector := range args[2:] {
		step.Inputs = append(step.Inputs, s.dense(vector))
	}
	result := s.allocate(n.DType, n.Shape, order)
	s.produce(step, result.Buffer, ir.WithSize(matrix, 1, n.Shape[last]))
	return result
}

func (s *scheduler) reduce(step *plan.Step, n *ir.Node, x lazy) plan.Operand {
	kept := without(x.memoryOrder(), n.Axes...)
	order := slices.Concat(kept, n.Axes)
	x, step.Reduced = x.permute(order), len(n.Axes)
	if len(kept) == 0 {
		x, _ = x.reshape(slices.Insert(x.shape, 0, sym.One))
	}
	step.Prologue = x.program()
	result := s.allocate(n.DType, n.Shape, order)
	s.produce(step, result.Buffer, x.shape[:len(x.shape)-step.Reduced])
	return result
}

// fourier keeps its operand's layout on a GPU, so that a transform along any axis needs no transposes.
func (s *scheduler) fourier(step *plan.Step, n *ir.Node, z lazy) plan.Operand {
	points, parts := n.Rank()-2, n.Rank()-1
	if s.Host == nil {
		joined := func(shape []sym.Expr) []sym.Expr {
			return append(slices.Clone(shape[:points]), sym.Product(shape[points:]))
		}
		z = s.reshape(z, joined(z.shape))
		order := append(without(z.memoryOrder(), points), points)
		step.Prologue = z.permute(order).program()
		result := s.allocate(n.DType, n.Shape, append(order, parts))
		s.produce(step, result.Buffer, plan.Permuted(joined(n.Shape), order))
		return result
	}
	order := append(without(z.memoryOrder(), parts), parts)
	step.Prologue, step.Axes, step.Sizes = z.permute(order).program(), []int{slices.Index(order, points)}, []sym.Expr{z.shape[points]}
	result := s.allocate(n.DType, n.Shape, order)
	s.produce(step, result.Buffer, plan.Permuted(n.Shape, order))
	return result
}

// scan leaves an axis where it lies; on a GPU, only if each row will have a thread to itself.
func (s *scheduler) scan(step *plan.Step, n *ir.Node, x lazy) plan.Operand {
	last, layout := n.Rank()-1, x.memoryOrder()
	order := append(without(layout, last), last)
	if s.Host != nil && layout[last] != last && sym.Product(n.Shape[:last]).Typical() < plan.ManyScannedRows {
		layout, x = order, loadOf(s.store(x, order))
	}
	result := s.allocate(n.DType, n.Shape, layout)
	step.Prologue, step.Output = x.permute(order).program(), around(result.Transposed(layout), slices.Index(layout, last))
	step.Shape = step.Output.Shape
	s.emit(step)
	return result
}

// around gives a dense operand the shape [outer, axis, inner].
func around(o plan.Operand, axis int) plan.Operand {
	return regroup(o, sym.Product(o.Shape[:axis]), o.Shape[axis], sym.Product(o.Shape[axis+1:]))
}

// regroup gives a dense operand another shape.
func regroup(o plan.Operand, shape ...sym.Expr) plan.Operand {
	return plan.Operand{Buffer: o.Buffer, Shape: shape, View: plan.View{Offset: o.Offset, Strides: plan.Dense(shape).Strides}}
}

func (s *scheduler) scatter(step *plan.Step, n *ir.Node, args []lazy) plan.Operand {
	step.Inputs = []plan.Operand{around(s.dense(unrepeated(args[1], n.Axis())), n.Axis())}
	step.Ascending = ascends(n.Args[1], n.Axis())
	// The CPU computes updates a tile of rows at a time, and each thread needs those of its own targets together.
	inRuns := step.Ascending && n.Combine != ir.Invalid && n.Axis() == n.Rank()-2 && step.Inputs[0].Shape[2] == sym.One && n.Shape[n.Rank()-1].AtLeast(sym.Int(8))
	if updates := args[2]; (s.Host != nil || inRuns) && s.readsOnlyFinished(updates) && (n.Combine == ir.Invalid || updates.keepsRows()) {
		step.Prologue = updates.program()
	} else {
		step.Inputs = append(step.Inputs, around(s.dense(updates), n.Axis()))
	}
	result := s.writable(args[0], step.Inputs)
	step.Output = around(result, n.Axis())
	step.Shape = step.Output.Shape
	s.emit(step)
	return result
}

// ascends reports whether an index is known never to fall along an axis, and only repeats along the others.
func ascends(index *ir.Node, axis int) bool {
	length := index.Shape[axis]
	if index.Op == ir.Expand {
		index = index.Args[0]
	}
	return index.Count() == sym.One || index.Shape[axis] == length && index.Count() == length && isSorted(index)
}

func isSorted(n *ir.Node) bool {
	switch n.Op {
	case ir.Reshape:
		return isSorted(n.Args[0])
	case ir.Search: // halving gives a larger value no earlier place, even in a row that is not sorted
		return n.Rank() == 1 && isSorted(n.Args[1])
	case ir.Const:
		values, err := tensor.Data[int64](n.Data)
		return err == nil && slices.IsSorted(values)
	}
	return n.Op == ir.Iota
}

// keepsRows reports whether v can be read in any order of its rows without wasting what is fetched.
func (v lazy) keepsRows() bool {
	return slices.IsSorted(slices.DeleteFunc(v.memoryOrder(), func(axis int) bool { return v.shape[axis] == sym.One }))
}

// readsOnlyFinished reports whether v is no step's epilogue, and reads nothing that may be overwritten.
func (s *scheduler) readsOnlyFinished(v lazy) bool {
	return s.producer(v) < 0 && !slices.ContainsFunc(v.terms(), func(t *term) bool { return t.Kind == plan.Load && s.mutable(t.Buffer) })
}

// unrepeated cuts v down to size 1 before an axis, and after it, if it only repeats on that side.
func unrepeated(v lazy, axis int) lazy {
	shape := slices.Clone(v.shape)
	for _, side := range [][]int{ir.Axes(axis), ir.Axes(len(shape))[axis+1:]} {
		if !v.repeatsAlong(side) {
			continue
		}
		for _, other := range side {
			shape[other] = sym.One
		}
	}
	v.shape = shape
	return v
}

func (s *scheduler) recurrent(step *plan.Step, n *ir.Node, args []lazy) plan.Operand {
	for _, d := range ir.Directions(args) {
		step.Compute, step.Inputs = d.Weights.DType, append(step.Inputs, s.rows(d.Projected), s.weights(d.Weights), s.dense(d.Bias), s.dense(d.State), s.dense(d.Lengths))
	}
	step.Shape, step.Output = n.Shape, s.allocate(n.DType, n.Shape, ir.Axes(n.Rank()))
	s.emit(step)
	return step.Output
}

// rowwise emits an ArgSort, Search or Suppress.
func (s *scheduler) rowwise(step *plan.Step, n *ir.Node, args []lazy) plan.Operand {
	last := n.Rank() - 1
	step.Shape = []sym.Expr{sym.Product(n.Shape[:last]), n.Shape[last]}
	for _, arg := range args {
		step.Inputs = append(step.Inputs, s.dense(arg))
	}
	if len(args) == 1 {
		step.Inputs[0] = regroup(step.Inputs[0], step.Shape[0], args[0].shape[last])
	}
	result := s.allocate(n.DType, n.Shape, ir.Axes(n.Rank()))
	step.Output = regroup(result, step.Shape...)
	s.emit(step)
	return result
}

// customKernel emits the step of a custom operator that has a kernel for the device.
func (s *scheduler) customKernel(n *ir.Node) {
	step := &plan.Step{Op: ir.Custom, Attr: n.Attr, Origin: n.Origin, Shape: n.Results[0].Shape}
	for _, arg := range n.Args {
		step.Inputs = append(step.Inputs, s.dense(s.values[arg]))
	}
	for _, t := range n.Results {
		s.results[n] = append(s.results[n], s.allocate(t.DType, t.Shape, ir.Axes(t.Rank())))
	}
	step.Output, step.MoreOutputs = s.results[n][0], s.results[n][1:]
	s.emit(step)
}
