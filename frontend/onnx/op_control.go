package onnx

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/onnxproto"
)

var controlOperators = table{
	"If":   many(branch).noting("the branches give tensors of the same ranks, unless shapes decide the condition"),
	"Loop": many(loop).noting("the state keeps its ranks, unless it holds a sequence; then the number of iterations is fixed"),
	"Scan": many(scan).noting("opset 8's `sequence_lens` is not supported"),
}

func branch(n *node) []value {
	sequences := false
	run := func(name string) func() []value {
		return func() []value {
			results := n.subgraph(name)
			sequences = sequences || slices.ContainsFunc(results, n.scope.isSequence)
			return results
		}
	}
	results := frontend.If(n.in(0), run("then_branch"), run("else_branch"))
	n.refuse(sequences && !slices.ContainsFunc(results, n.scope.isSequence), "choosing between sequences during a run")
	return results
}

func loop(n *node) []value {
	state := n.inputs[min(2, len(n.inputs)):]
	if slices.ContainsFunc(state, n.scope.isSequence) {
		return n.unroll(state)
	}
	var trips frontend.Size
	if n.given(0) {
		trips = n.size(0)
	}
	final, stacked := frontend.Loop(trips, n.optional(1), state, n.iterate)
	return slices.Concat(final, stacked)
}

func (n *node) iterate(iteration value, state []value) frontend.Step {
	declared := n.graph("body").Inputs
	needLength(declared, 2+len(state), "the body's list of inputs")
	counters := []value{asDeclared(iteration, declared[0]), asDeclared(scalar(true), declared[1])}
	results := n.subgraph("body", slices.Concat(counters, state)...)
	needResults(results, 1+len(state))
	step := frontend.Step{State: results[1 : 1+len(state)], Outputs: results[1+len(state):]}
	if n.given(1) || !n.given(0) {
		step.Continue = results[0]
	}
	return step
}

// unroll traces each iteration of a loop, which is the only way for it to grow a sequence.
func (n *node) unroll(state []value) []value {
	holds := func(condition value) bool {
		return condition.IsZero() || fixed(condition.Reshape().Dims()[0], "the condition of a loop over a sequence") != 0
	}
	trips := maxParts
	if n.given(0) {
		trips = min(fixed(n.size(0), "the length of a loop over a sequence"), maxParts)
	}
	step := frontend.Step{State: state, Continue: n.optional(1)}
	var outputs [][]value
	for i := 0; i < trips && holds(step.Continue); i++ {
		n.refuse(i == maxParts-1, "so long a loop over a sequence")
		if step = n.iterate(scalar(int64(i)), step.State); i == 0 {
			outputs = make([][]value, len(step.Outputs))
		}
		for j, output := range step.Outputs {
			outputs[j] = append(outputs[j], output)
		}
	}
	results := slices.Clone(step.State)
	for _, each := range outputs {
		results = append(results, frontend.Stack(0, each...))
	}
	return results
}

// asDeclared makes a scalar a vector of one element, for a body that takes it so.
func asDeclared(x value, in onnxproto.Input) value {
	if len(in.Shape) == 1 {
		return x.Reshape(1)
	}
	return x
}

func needResults(results []value, least int) {
	if len(results) < least {
		frontend.Failf("the body has %d outputs, but it needs at least %d", len(results), least)
	}
}

func scan(n *node) []value {
	if n.opset >= 9 {
		return n.scanOver(n.inputs, "scan_input_directions")
	}
	if n.given(0) {
		frontend.Failf("sequence_lens is not supported")
	}
	// In opset 8 every input and output has a batch axis in front.
	_, stacked := frontend.Loop(n.in(1).Size(0), value{}, nil, func(item value, _ []value) frontend.Step {
		return frontend.Step{Outputs: n.scanOver(takeEach(n.inputs[1:], item), "directions")}
	})
	return stacked
}

func takeEach(values []value, position value) []value {
	taken := make([]value, len(values))
	for i, x := range values {
		taken[i] = x.Take(0, position)
	}
	return taken
}

func (n *node) scanOver(inputs []value, directions string) []value {
	count := n.positive("num_scan_inputs")
	if count > len(inputs) {
		frontend.Failf("num_scan_inputs is %d, but there are %d inputs", count, len(inputs))
	}
	state, series := inputs[:len(inputs)-count], slices.Clone(inputs[len(inputs)-count:])
	axes, backward := n.perAxis("scan_input_axes", count, 0), n.perAxis(directions, count, 0)
	for i, x := range series {
		series[i] = flipIf(backward[i] != 0, x.MoveAxis(axes[i], 0))
		series[i] = series[i].RequireEqual(series[i].Size(0), series[0].Size(0), "the scanned inputs to have one length")
	}
	final, stacked := frontend.Loop(series[0].Size(0), value{}, state, func(time value, state []value) frontend.Step {
		results := n.subgraph("body", slices.Concat(state, takeEach(series, time))...)
		needResults(results, len(state))
		return frontend.Step{State: results[:len(state)], Outputs: results[len(state):]}
	})
	axes, backward = n.perAxis("scan_output_axes", len(stacked), 0), n.perAxis("scan_output_directions", len(stacked), 0)
	for i, y := range stacked {
		stacked[i] = flipIf(backward[i] != 0, y).MoveAxis(0, axes[i])
	}
	return slices.Concat(final, stacked)
}

func flipIf(backward bool, x value) value {
	if backward {
		return x.Flip(0)
	}
	return x
}
