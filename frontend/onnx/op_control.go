package onnx

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
	"github.com/trident-compiler/trident/internal/trace"
)

var controlOperators = table{
	"If":   many(branch).noting("the branches give tensors of the same ranks, unless shapes decide the condition and the ranks of the model's outputs do not depend on it"),
	"Loop": many(loop).noting("the state keeps its ranks. A sequence that the body reads, or gives tensors of varying shapes or number, is copied in each iteration"),
	"Scan": many(scan).noting("opset 8's `sequence_lens` is not supported"),
}

func branch(n *node) []value {
	names, condition := [2]string{"else_branch", "then_branch"}, n.in(0)
	n.graph(names[0])
	n.graph(names[1])
	truth, fromSizes := trace.Sizes(trace.Value(condition).Node())
	if fromSizes = fromSizes && len(truth) == 1; fromSizes {
		if holds, known := n.scope.cases.Answer(dim(trace.DimOf(truth[0]))); known {
			condition = scalar(holds)
		}
	}
	var traced [2][]value
	choose := func(finish func([]value) []value) []value {
		arm := func(i int) func() []value {
			return func() []value {
				traced[i] = n.subgraph(names[i])
				return finish(traced[i])
			}
		}
		return frontend.If(condition, arm(1), arm(0))
	}
	results := choose(slices.Clone)
	if fromSizes && traced[0] != nil && traced[1] != nil && !compose.SameRanks(traced[0], traced[1]) {
		n.scope.cases.Ask(dim(trace.DimOf(truth[0])), describe(n.Node), "every call to take the same branch, as their ranks differ")
	}
	if slices.ContainsFunc(results, n.scope.isSequence) || !slices.ContainsFunc(slices.Concat(traced[:]...), n.scope.isSequence) {
		return results
	}
	c := carrier{node: n}
	c.learn(traced[0])
	c.learn(traced[1])
	return c.unpack(choose(c.pack))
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
	if !slices.ContainsFunc(state, n.scope.isSequence) {
		final, stacked := frontend.Loop(trips, n.optional(1), state, n.iterate)
		return slices.Concat(final, stacked)
	}
	var results []value
	_, tooSimple := trace.Intercept[mustCarry](func() {
		if static && count <= maxUnrolled {
			results = n.unroll(count, state)
		} else {
			results = n.appendingLoop(trips, state)
		}
	})
	if tooSimple {
		return n.carryingLoop(trips, state)
	}
	return results
}

// iteration traces a loop's body, whose random operators draw other numbers each time.
func (n *node) iteration(number value, inputs ...value) []value {
	defer func(outer []value) { n.scope.iterations = outer }(n.scope.iterations)
	n.scope.iterations = append(n.scope.iterations, number)
	return n.subgraph("body", inputs...)
}

func (n *node) iterate(iteration value, state []value) frontend.Step {
	declared := n.graph("body").Inputs
	needLength(declared, 2+len(state), "the body's list of inputs")
	counters := []value{asDeclared(iteration, declared[0]), asDeclared(scalar(true), declared[1])}
	results := n.iteration(iteration, slices.Concat(counters, state)...)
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
		state, body := slices.Clone(start), trace.Now()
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
			n.refuse(isSequence != n.scope.isSequence(v), "turning a tensor into a sequence, or back,")
			if isSequence && (added.earlier != v || !stackable(n.scope.sequences[v], added, body)) {
				trace.Fail(mustCarry{})
			}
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
		if condition.IsZero() {
			return true
		}
		truth, static := condition.Reshape().Dims()[0].Static()
		if !static {
			trace.Fail(mustCarry{})
		}
		return truth != 0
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
		results := n.iteration(time, slices.Concat(state, takeEach(series, time))...)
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
