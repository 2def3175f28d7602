package frontend

import (
	"slices"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
)

func (x Value) asCondition() Value { return finish(operand(x, tensor.Bool)).Reshape() }

func results(n *ir.Node) []Value {
	finish(n)
	values := make([]Value, len(n.Results))
	for i := range values {
		values[i] = finish(n.Result(i))
	}
	return values
}

// If runs one of two branches, which may use any value around them. The condition is one bool.
// Where it is known while tracing, from constants or from shapes, only its branch is traced.
// The branches' results must agree in number and type. A branch that does not fit the sizes
// fails only the calls that take it.
func If(condition Value, then, otherwise func() []Value) []Value {
	condition = condition.asCondition()
	branches := []func() []Value{then, otherwise}
	truth, fromSizes := trace.Sizes(condition.node())
	if fromSizes && truth[0].IsConst() {
		return branches[1-truth[0].Typical()]()
	}
	var bodies [2]trace.Body
	var faults [2]*diag.ModelError
	for i, branch := range branches {
		bodies[i] = trace.Now()
		faults[i] = trace.Attempt(func() { bodies[i].Outputs = nodesOf(branch()) })
	}
	switch {
	case faults[0] != nil && faults[1] != nil:
		trace.Resume(faults[0])
	case faults[0] != nil:
		return onlyBranch(bodies[1], condition.Measure(0, 1), 0, "its condition to be false, as the other branch cannot run: "+faults[0].Node+": "+faults[0].Problem)
	case faults[1] != nil:
		return onlyBranch(bodies[0], condition.Measure(0, 1), 1, "its condition to be true, as the other branch cannot run: "+faults[1].Node+": "+faults[1].Problem)
	}
	yes, no := bodies[0].Outputs, bodies[1].Outputs
	if !slices.EqualFunc(yes, no, func(a, b *ir.Node) bool { return a.DType == b.DType && a.Rank() == b.Rank() }) {
		if !fromSizes {
			data, _ := trace.Specialize(condition.node(), isShortList)
			if data == nil {
				Failf("the branches' results differ in number, type or rank")
			}
			return If(Const(data), then, otherwise)
		}
		// An engine has one rank for each tensor, so the range must keep to one branch.
		usual := truth[0].Typical()
		return onlyBranch(bodies[1-usual], dim(truth[0]), usual, "every call to take the same branch, as their ranks differ")
	}
	captured := bodies[1].Captures(bodies[0].Captures(nil))
	n := ir.New(ir.If, ir.Type{}, ir.Attr{Bodies: []*ir.Graph{bodies[0].Graph(captured), bodies[1].Graph(captured)}},
		append([]*ir.Node{condition.node()}, captured...)...)
	for i, a := range yes {
		shape := slices.Clone(a.Shape)
		for axis, other := range no[i].Shape {
			if shape[axis] != other || bodies[0].IsLocal(other) {
				shape[axis] = trace.Define(n, 0, min(max(shape[axis].UpperBound(), other.UpperBound()), sym.Unbounded))
			}
		}
		n.Results = append(n.Results, ir.Type{DType: a.DType, Shape: shape})
	}
	return results(n)
}

// onlyBranch returns a branch's results in line, and fails the calls that would take the other.
func onlyBranch(body trace.Body, truth Dim, want int64, reason string) (values []Value) {
	for _, n := range body.Outputs {
		values = append(values, finish(n).RequireEqual(truth, want, reason))
	}
	return values
}

// A Step is what one iteration of a [Loop] gives.
type Step struct {
	// State is the next iteration's state. Its types and ranks must not change, but its sizes may.
	State []Value
	// Outputs are stacked over the iterations, along a new first axis.
	Outputs []Value
	// Continue is one bool that ends the loop when it is false. The zero Value means true.
	Continue Value
}

// Loop runs body at most trips times, or without limit if trips is nil, and not at all if start,
// one bool, is false; the zero Value means true. body gets the iteration, an int64 scalar, and the
// state, and may use any value around it. It may be traced more than once.
func Loop(trips Size, start Value, state []Value, body func(iteration Value, state []Value) Step) (final, stacked []Value) {
	limit := sym.Int(sym.Unbounded)
	if trips != nil {
		limit = exprOf(trips).Max(sym.Zero).Min(limit)
	}
	start = orTrue(start)
	varying := map[[2]int]bool{} // by position in the state, and axis
	traced, step := traceIteration(state, varying, body)
	for widen(varying, traced.Params[1:], step.State) {
		traced, step = traceIteration(state, varying, body)
	}

	captured := traced.Captures(nil)
	n := ir.NewWhile(limit, len(state), traced.Graph(captured), nil, slices.Concat(nodesOf([]Value{start}), nodesOf(state), captured)...)
	count := limit
	if !isTrue(start) || !isTrue(step.Continue) {
		count = trace.Define(n, 0, limit.UpperBound())
	}
	for i, v := range slices.Concat(traced.Params[1:], nodesOf(step.Outputs)) {
		shape := slices.Clone(v.Shape)
		for axis, size := range shape {
			if traced.IsLocal(size) {
				shape[axis] = trace.Define(n, 0, sym.Unbounded)
			}
		}
		if i >= len(state) {
			shape = slices.Insert(shape, 0, count)
		}
		n.Results = append(n.Results, ir.Type{DType: v.DType, Shape: shape})
	}
	values := results(n)
	return values[:len(state):len(state)], values[len(state):]
}

func orTrue(condition Value) Value {
	if condition.IsZero() {
		return Full(tensor.Bool, true)
	}
	return condition.asCondition()
}

func isTrue(condition Value) bool {
	truth, known := trace.Sizes(condition.node())
	return known && truth[0] == sym.One
}

func traceIteration(state []Value, varying map[[2]int]bool, body func(Value, []Value) Step) (trace.Body, Step) {
	traced := trace.Body{Start: ir.NextSerial()}
	params := []Value{finish(ir.New(ir.Input, ir.Type{DType: tensor.Int64}, ir.Attr{}))}
	for i, v := range state {
		n := ir.New(ir.Input, ir.Type{DType: v.DType(), Shape: slices.Clone(v.node().Shape)}, ir.Attr{})
		for axis := range n.Shape {
			if varying[[2]int{i, axis}] {
				n.Shape[axis] = trace.Define(n, 0, sym.Unbounded)
			}
		}
		params = append(params, finish(n))
	}
	step := body(params[0], slices.Clone(params[1:]))
	step.Continue = orTrue(step.Continue)
	traced.Params, traced.Outputs = nodesOf(params), nodesOf(slices.Concat([]Value{step.Continue}, step.State, step.Outputs))
	return traced, step
}

// widen marks the axes of the state that an iteration changes, and reports whether any is new.
func widen(varying map[[2]int]bool, before []*ir.Node, after []Value) bool {
	if len(after) != len(before) {
		Failf("the loop's state has %d values, but an iteration gives %d", len(before), len(after))
	}
	known := len(varying)
	for i, n := range before {
		if after[i].DType() != n.DType || after[i].Rank() != n.Rank() {
			Failf("an iteration turns the state %v into %v: its type and rank must not change", n.Type, after[i])
		}
		for axis, size := range after[i].node().Shape {
			if size != n.Shape[axis] {
				varying[[2]int{i, axis}] = true
			}
		}
	}
	return len(varying) > known
}
