package trace

import (
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/reference"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// maxDeduced is the most elements whose values tracing follows. Shapes, pads and axes are far smaller.
const maxDeduced = 128

// maxEvaluated is the most elements in a tensor that tracing computes on request. A few bytes of a
// model can describe any number of them.
const maxEvaluated = 1 << 25

// contents is what tracing knows of a small tensor: its data, or its elements in terms of sizes.
type contents struct {
	data     *tensor.Tensor
	elements []fraction
}

// deduce works out the contents of n from those of its operands, if it can.
func deduce(n *ir.Node) *contents {
	switch {
	case n.Op == ir.Const:
		return &contents{data: n.Data}
	case n.Op == ir.Size:
		return &contents{elements: []fraction{whole(n.Sizes[0])}}
	case n.Op == ir.Input || n.Op == ir.Seed || n.Op.Class() == ir.Control || !isSmall(n):
		return nil
	}
	data := make([]*tensor.Tensor, len(n.Args))
	for i, arg := range n.Args {
		known := notesOf(arg).contents
		if known == nil || known.elements == nil && !isSmall(arg) {
			return nil
		}
		data[i] = known.data
	}
	if !slices.Contains(data, nil) {
		if result, err := reference.Node(n, nil, data...); err == nil {
			return &contents{data: result}
		}
		return nil // a bad index, which the run reports if it gets there
	}
	elements := deduceElements(n, data)
	if elements == nil {
		return nil
	}
	return &contents{data: asData(n, elements), elements: elements}
}

func isSmall(n *ir.Node) bool {
	_, static := sym.Static(n.Exprs())
	return static && !slices.ContainsFunc(n.Shape, func(e sym.Expr) bool { return e.UpperBound() > maxDeduced }) &&
		n.Count().UpperBound() <= maxDeduced && n.Rank() <= 8
}

func deduceElements(n *ir.Node, data []*tensor.Tensor) []fraction {
	args := make([][]fraction, len(n.Args))
	for i, arg := range n.Args {
		if args[i] = elementsOf(arg); args[i] == nil {
			return nil
		}
	}
	switch {
	case n.Op.Class() == ir.Elementwise:
		out := make([]fraction, len(args[0]))
		for i := range out {
			var ok bool
			if out[i], ok = apply(n.Op, n.DType, args[0][i], args[len(args)/2][i], args[len(args)-1][i]); !ok {
				return nil
			}
		}
		return out
	case n.Op == ir.Reduce && n.Count() == sym.One && len(args[0]) > 0:
		total := args[0][0]
		for _, next := range args[0][1:] {
			var ok bool
			if total, ok = apply(n.Combine, n.DType, total, next, next); !ok {
				return nil
			}
		}
		return []fraction{total}
	case n.Op.Class() == ir.Movement:
		return rearrange(n, args, nil)
	case (n.Op == ir.Gather || n.Op == ir.Scatter && n.Combine == ir.Invalid) && data[1] != nil:
		return rearrange(n, args, data[1])
	}
	return nil
}

// rearrange evaluates an op that only moves elements, by running it on their positions.
func rearrange(n *ir.Node, args [][]fraction, index *tensor.Tensor) []fraction {
	var pool []fraction
	operands := make([]*tensor.Tensor, len(args))
	for i, elements := range args {
		positions := make([]int64, len(elements))
		for j := range positions {
			positions[j] = int64(len(pool) + j)
		}
		pool = append(pool, elements...)
		operands[i], _ = tensor.Of(positions, sym.EvalAll(n.Args[i].Shape, nil)...)
	}
	if index != nil {
		operands[1] = index
	}
	onPositions := *n
	onPositions.DType = tensor.Int64
	moved, err := reference.Node(&onPositions, nil, operands...)
	if err != nil {
		return nil
	}
	positions, _ := tensor.Data[int64](moved)
	out := make([]fraction, len(positions))
	for i, p := range positions {
		out[i] = pool[p]
	}
	return out
}

func elementsOf(n *ir.Node) []fraction {
	switch known := notesOf(n).contents; {
	case known == nil:
		return nil
	case known.elements != nil:
		return known.elements
	default:
		return fractionsOf(known.data)
	}
}

func asData(n *ir.Node, elements []fraction) *tensor.Tensor {
	if n.DType.IsFloat() {
		return tensorOf(n, elements, func(f fraction) (float64, bool) { return f.asReal().Const() })
	}
	return tensorOf(n, elements, func(f fraction) (int64, bool) { return f.num.Const() })
}

func tensorOf[T int64 | float64](n *ir.Node, elements []fraction, valueOf func(fraction) (T, bool)) *tensor.Tensor {
	values := make([]T, len(elements))
	for i, f := range elements {
		var constant bool
		if values[i], constant = valueOf(f); !constant {
			return nil
		}
	}
	wide, _ := tensor.Of(values, sym.EvalAll(n.Shape, nil)...)
	data, _ := wide.Convert(n.DType)
	return data
}

// respell returns shape arithmetic as the sizes that it comes to, so that it never runs.
func respell(n *ir.Node) *ir.Node {
	known := notesOf(n).contents
	if known == nil || n.Op.Class() == ir.Source || n.DType != tensor.Int64 && n.DType != tensor.Int32 && n.DType != tensor.Bool {
		return nil
	}
	if known.data != nil {
		return ir.NewConst(known.data)
	}
	parts := make([]*ir.Node, len(known.elements))
	for i, f := range known.elements {
		parts[i] = ir.NewSize(f.num).Reshape(sym.One)
	}
	return ir.NewConcat(0, parts...).Reshape(n.Shape...).Cast(n.DType)
}

// Sizes returns the elements of an integer or bool tensor, if they are known in terms of sizes.
func Sizes(n *ir.Node) ([]sym.Expr, bool) {
	if n.DType.IsFloat() {
		return nil, false
	}
	elements := elementsOf(n)
	if elements != nil {
		markRead(n)
	}
	sizes := make([]sym.Expr, len(elements))
	for i, f := range elements {
		sizes[i] = f.num
	}
	return sizes, elements != nil
}

// Constant returns n's data if it is the same in every call.
func Constant(n *ir.Node) (*tensor.Tensor, bool) {
	if info := notesOf(n); info.contents != nil || !info.detached {
		if info.contents == nil || info.contents.data == nil {
			return nil, false
		}
		markRead(n)
		return info.contents.data, true
	}
	data, _ := Specialize(n, func(*tensor.Tensor) bool { return false })
	return data, data != nil
}

// Specialize returns n's data, making the trace depend on the examples that it comes from, if
// they are all acceptable. Otherwise it returns what stands in the way.
func Specialize(n *ir.Node, acceptable func(*tensor.Tensor) bool) (data *tensor.Tensor, obstacle string) {
	var inputs []*ir.Node
	var examples []*tensor.Tensor
	reach([]*ir.Node{n}, func(*ir.Node) bool { return true }, func(m *ir.Node) {
		example := notesOf(m).example
		_, static := sym.Static(m.Exprs())
		switch {
		case example != nil && static && acceptable(example):
			inputs, examples = append(inputs, m), append(examples, example)
		case m.Op == ir.Input && m.Name != "":
			obstacle = fmt.Sprintf("the values of input %q", m.Name)
		case m.Op == ir.Seed:
			obstacle = "random numbers"
		case obstacle == "" && (!static || m.Op == ir.Input || m.Op.Class() == ir.Control):
			obstacle = "sizes or values that change from call to call"
		case obstacle == "" && m.Op != ir.Const && m.Count().UpperBound() > maxEvaluated:
			obstacle = "a tensor that is too large to evaluate while tracing"
		}
	})
	if obstacle != "" {
		return nil, obstacle
	}
	markRead(n)
	for i, example := range examples {
		var err error
		if examples[i], err = example.Host(); err != nil {
			Fail(err)
		}
		notesOf(inputs[i]).guarded = true
	}
	results, err := reference.Run(Collect(inputs, []*ir.Node{n}), nil, examples...)
	if err != nil {
		Fail(err)
	}
	return results[0], ""
}

// markRead records that the trace depends on the values of n, and so on those of the weights behind it.
// Such a weight loses its name in the graph: replacing it would leave what was made of it as it is.
func markRead(n *ir.Node) {
	if !notesOf(n).read.Load() {
		for _, arg := range n.Args {
			markRead(arg)
		}
		notesOf(n).read.Store(true)
	}
}
