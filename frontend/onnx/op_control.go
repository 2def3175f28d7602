package onnx

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
)

var controlOperators = table{
	"If":   many(branch).noting("the branches give tensors of the same ranks, unless shapes decide the condition"),
	"Loop": many(loop).noting("the state keeps its ranks, and its sequences are only appended to, unless it has one and at most 64 iterations"),
	"Scan": many(scan).noting("opset 8's `sequence_lens` is not supported"),
}

func branch(n *node) []value {
	sequences, _, _ := false, n.graph("then_branch"), n.graph("else_branch")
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

// maxUnrolled is the longest loop over a sequence that is traced one iteration at a time.
const maxUnrolled = 64

func loop(n *node) []value {
	var trips frontend.Size
	count, static := 0, false
	if n.given(0) {
		trips = n.size(0)
		count, static = frontend.DimOf(trips).Static()
	}
	state, _ := n.from(2), n.graph("body")
	switch {
	case !slices.ContainsFunc(state, n.scope.isSequence):
		final, stacked := frontend.Loop(trips, n.optional(1), state, n.iterate)
		return slices.Concat(final, stacked)
	case static && count <= maxUnrolled:
		return n.unroll(count, state)
	}
	return n.appendingLoop(trips, state)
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

// appendingLoop is a loop that only appends to the sequences in its state. What it appends is
// stacked like its other outputs, and added to them afterwards.
func (n *node) appendingLoop(trips frontend.Size, start []value) []value {
	var grown []int // the sequences that the body appends to, by their position in the state
	tensors := slices.DeleteFunc(slices.Clone(start), n.scope.isSequence)
	final, stacked := frontend.Loop(trips, n.optional(1), tensors, func(iteration value, tensors []value) frontend.Step {
		state := slices.Clone(start)
		for i, v := range start {
			if n.scope.isSequence(v) {
				state[i] = n.give(sequence{earlier: v})
			} else {
				state[i], tensors = tensors[0], tensors[1:]
			}
		}
		step := n.iterate(iteration, state)
		grown = nil
		for i, v := range start {
			added, isSequence := n.scope.sequences[step.State[i]]
			n.refuse(isSequence != n.scope.isSequence(v) || isSequence && added.earlier != v, "replacing a sequence in a loop of this length")
			if added.length() != dimZero {
				grown, step.Outputs = append(grown, i), append(step.Outputs, added.stacked())
			}
		}
		step.State = slices.DeleteFunc(slices.Clone(step.State), n.scope.isSequence)
		return step
	})
	results, own := slices.Clone(start), len(stacked)-len(grown)
	for i, v := range start {
		if !n.scope.isSequence(v) {
			results[i], final = final[0], final[1:]
		}
	}
	for j, i := range grown {
		results[i] = n.give(n.scope.sequences[start[i]].followedBy(stacked[own+j].Flatten(0, 1)))
	}
	return append(results, stacked[:own]...)
}

// unroll traces each iteration of a loop, which can then do anything to its state.
func (n *node) unroll(trips int, state []value) []value {
	holds := func(condition value) bool {
		return condition.IsZero() || fixed(condition.Reshape().Dims()[0], "the condition of a short loop over a sequence") != 0
	}
	step := frontend.Step{State: state, Continue: n.optional(1)}
	var outputs [][]value
	for i := 0; i < trips && holds(step.Continue); i++ {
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
		return n.scanOver(n.from(0), "scan_input_directions")
	}
	if n.given(0) {
		frontend.Failf("sequence_lens is not supported")
	}
	// In opset 8 every input and output has a batch axis in front.
	_, stacked := frontend.Loop(n.in(1).Size(0), value{}, nil, func(item value, _ []value) frontend.Step {
		return frontend.Step{Outputs: n.scanOver(takeEach(n.from(1), item), "directions")}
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
