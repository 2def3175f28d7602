package onnx

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/onnxproto"
)

var controlOperators = table{
	"If":   many(branch).noting("the branches give tensors of the same ranks, unless shapes decide the condition"),
	"Loop": many(loop).noting("the state is tensors, whose ranks do not change"),
	"Scan": many(scan).noting("opset 8's `sequence_lens` is not supported"),
}

func branch(n *node) []value {
	return frontend.If(n.in(0),
		func() []value { return n.subgraph("then_branch") },
		func() []value { return n.subgraph("else_branch") })
}

func loop(n *node) []value {
	var trips frontend.Size
	if n.given(0) {
		trips = n.size(0)
	}
	declared, state := n.graph("body").Inputs, n.inputs[min(2, len(n.inputs)):]
	needLength(declared, 2+len(state), "the body's list of inputs")
	final, stacked := frontend.Loop(trips, n.optional(1), state, func(iteration value, state []value) frontend.Step {
		counters := []value{asDeclared(iteration, declared[0]), asDeclared(scalar(true), declared[1])}
		results := n.subgraph("body", slices.Concat(counters, state)...)
		needResults(results, 1+len(state))
		step := frontend.Step{State: results[1 : 1+len(state)], Outputs: results[1+len(state):]}
		if n.given(1) || !n.given(0) {
			step.Continue = results[0]
		}
		return step
	})
	return slices.Concat(final, stacked)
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
