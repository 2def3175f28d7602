// Package reference evaluates the IR in the plainest way, one node at a time, accumulating in
// float64. It folds constants, and it is the oracle that the back ends are tested against.
package reference

import (
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// failure carries an error out of the evaluation.
type failure struct{ error }

func must[T any](value T, err error) T {
	if err != nil {
		panic(failure{err})
	}
	return value
}

func catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case failure:
		*err = r.error
	default:
		panic(r)
	}
}

// Run evaluates a graph on host tensors. sizes holds the values of the inputs' symbols by ID, with
// room for the symbols that nodes define.
func Run(g *ir.Graph, sizes []int64, inputs ...*tensor.Tensor) (outputs []*tensor.Tensor, err error) {
	defer catch(&err)
	return evaluator{sizes}.graph(g, inputs), nil
}

// Node evaluates one node that is not a Control, given the values of its operands.
func Node(n *ir.Node, sizes []int64, args ...*tensor.Tensor) (result *tensor.Tensor, err error) {
	defer catch(&err)
	return evaluator{sizes}.node(n, args), nil
}

type evaluator struct{ sizes []int64 }

func (e evaluator) graph(g *ir.Graph, inputs []*tensor.Tensor) []*tensor.Tensor {
	values := map[*ir.Node][]*tensor.Tensor{}
	gather := func(nodes []*ir.Node) []*tensor.Tensor {
		var tensors []*tensor.Tensor
		for _, n := range nodes {
			tensors = append(tensors, values[n]...)
		}
		return tensors
	}
	for i, n := range g.Inputs {
		values[n] = inputs[i : i+1]
		ir.Learn(e.sizes, n.Defines, n.Shape, inputs[i].Shape())
	}
	for _, n := range g.Nodes {
		switch args := gather(n.Args); {
		case n.Op == ir.Input:
		case n.Op.Class() == ir.Control:
			values[n] = e.control(n, args)
			for i, r := range n.Results {
				ir.Learn(e.sizes, n.Defines, r.Shape, values[n][i].Shape())
			}
		default:
			values[n] = []*tensor.Tensor{e.node(n, args)}
		}
	}
	for _, c := range g.Checks {
		if !c.HoldsAt(e.sizes) {
			panic(failure{fmt.Errorf("%s needs %v", c.Origin, c)})
		}
	}
	return gather(g.Outputs)
}

func (e evaluator) control(n *ir.Node, args []*tensor.Tensor) []*tensor.Tensor {
	switch n.Op {
	case ir.Result:
		return args[n.Axis() : n.Axis()+1]
	case ir.Measure:
		e.sizes[n.Defines[0].ID] = ints(args[0])[0]
		return nil
	case ir.Survey:
		return e.survey(n, args)
	case ir.If:
		return e.graph(n.Bodies[1-ints(args[0])[0]], args[1:])
	case ir.While:
		return e.loop(n, args)
	case ir.Custom:
		if composed := args[n.Axis():]; len(composed) > 0 {
			return composed
		}
	case ir.Call:
		return e.graph(n.Bodies[0], args)
	}
	panic(failure{fmt.Errorf("the reference evaluator cannot run %v %q", n.Op, n.Name)})
}

func (e evaluator) survey(n *ir.Node, args []*tensor.Tensor) (results []*tensor.Tensor) {
	if n.Sizes[0].Eval(e.sizes) != 0 {
		results = e.graph(n.Bodies[0], args)
		e.sizes[n.Defines[0].ID] = ints(results[0])[0]
		return results
	}
	e.sizes[n.Defines[0].ID] = n.Sizes[1].Eval(e.sizes)
	for _, r := range n.Results {
		results = append(results, must(tensor.New(r.DType, sym.EvalAll(r.Shape, e.sizes)...)))
	}
	return results
}

func (e evaluator) loop(n *ir.Node, args []*tensor.Tensor) []*tensor.Tensor {
	carried := n.Axis()
	state, captured := args[:1+carried], args[1+carried:]
	stacked := make([][]byte, len(n.Results))
	var last []*tensor.Tensor
	trips := int64(0)
	for ; trips < n.Sizes[0].Eval(e.sizes) && ints(state[0])[0] != 0; trips++ {
		iteration := must(tensor.Of([]int64{trips}))
		last = e.graph(n.Bodies[0], slices.Concat([]*tensor.Tensor{iteration}, state[1:], captured))
		state = last[:1+carried]
		for i := carried; i < len(stacked); i++ {
			stacked[i] = append(stacked[i], last[1+i].Bytes()...)
		}
	}
	results := slices.Clone(state[1:])
	for i := carried; i < len(stacked); i++ {
		shape := sym.EvalAll(n.Results[i].Shape[1:], e.sizes)
		if last != nil {
			shape = last[1+i].Shape()
		}
		results = append(results, must(tensor.FromBytes(n.Results[i].DType, stacked[i], append([]int{int(trips)}, shape...)...)))
	}
	return results
}

func (e evaluator) node(n *ir.Node, args []*tensor.Tensor) *tensor.Tensor {
	shape, sizes := sym.EvalAll(n.Shape, e.sizes), sym.EvalAll(n.Sizes, e.sizes)
	switch n.Op {
	case ir.Const:
		return n.Data
	case ir.Size:
		return must(tensor.Of([]int64{int64(sizes[0])}))
	case ir.Seed: // the default
		return must(tensor.Of([]uint64{0}))
	case ir.Iota:
		out := must(tensor.New(tensor.Int64, shape...))
		values := ints(out)
		for i := range values {
			values[i] = int64(i)
		}
		return out
	case ir.ToFloat8:
		return toFloat8(args[0])
	case ir.FromFloat8:
		return fromFloat8(args[0])
	case ir.Gather:
		return gatherElements(args[0], args[1], n.Axis())
	case ir.Suppress:
		return suppress(args[0], args[1], floats(args[2])[0], args[3:]...)
	case ir.Attention:
		return attention(n, args, shape, e.sizes)
	case ir.PackedMatMul:
		return packedMatMul(n, args, shape)
	case ir.GroupedMatMul:
		return groupedMatMul(n, args, shape)
	case ir.NormMatMul:
		return normMatMul(n, args, shape)
	case ir.Moments:
		return moments(n, args[0], shape)
	case ir.Fourier:
		return fourier(args[0], shape)
	case ir.Recurrent:
		return args[slices.Index(n.Args, n.Looped())]
	case ir.GroupNorm:
		grouped := must(args[0].Reshape(shape[0], sizes[0], product(shape[1:])/sizes[0]))
		return must(normalize(n, grouped).Reshape(shape...))
	case ir.Norm, ir.Softmax, ir.LogSoftmax:
		return normalize(n, args[0])
	}
	switch {
	case n.InFloat8():
		return compute(floatForms, n, []*tensor.Tensor{fromFloat8(args[0]), fromFloat8(args[1])}, shape)
	case n.Op.Class() == ir.Movement:
		return move(n, args, shape, sizes)
	case n.Op == ir.Cast || n.Op == ir.Bitcast || n.Op == ir.Saturate || n.Op == ir.CheckIndex || n.Op == ir.Select:
		return special(n, args, sizes)
	case args[0].DType().IsFloat():
		return compute(floatForms, n, args, shape)
	case args[0].DType() == tensor.Uint64:
		return compute(uintForms, n, args, shape)
	}
	return compute(intForms, n, args, shape)
}

func widen[T float64 | int64 | uint64](t *tensor.Tensor, dtype tensor.DType) []T {
	return must(tensor.Data[T](must(t.Convert(dtype))))
}

func floats(t *tensor.Tensor) []float64 { return widen[float64](t, tensor.Float64) }
func ints(t *tensor.Tensor) []int64     { return widen[int64](t, tensor.Int64) }

func narrow[T float64 | int64 | uint64](values []T, dtype tensor.DType, shape []int) *tensor.Tensor {
	return must(must(tensor.Of(values, shape...)).Convert(dtype))
}

func product(sizes []int) int {
	n := 1
	for _, size := range sizes {
		n *= size
	}
	return n
}

func rowMajor(shape []int) []int {
	strides := make([]int, len(shape))
	for axis := range shape {
		strides[axis] = product(shape[axis+1:])
	}
	return strides
}

// each visits every position of a shape in row-major order, with its offset under strides.
func each(shape, strides []int, visit func(i, offset int)) {
	index, offset := make([]int, len(shape)), 0
	for i := range product(shape) {
		visit(i, offset)
		for axis := len(shape) - 1; axis >= 0; axis-- {
			index[axis]++
			offset += strides[axis]
			if index[axis] < shape[axis] {
				break
			}
			offset -= strides[axis] * shape[axis]
			index[axis] = 0
		}
	}
}
