package pt2

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
)

var recurrentOperators = map[string]operator{
	"lstm":          stacked(longShortTerm),
	"gru":           stacked(gated),
	"rnn_tanh":      stacked(elman(false)),
	"rnn_relu":      stacked(elman(true)),
	"lstm_cell":     oneStep(longShortTerm),
	"gru_cell":      oneStep(gated),
	"rnn_tanh_cell": oneStep(elman(false)),
	"rnn_relu_cell": oneStep(elman(true)),
}

// A recurrence runs one direction of one layer, and returns its outputs and its last states.
type recurrence func(r compose.Recurrent, x frontend.Value, states []frontend.Value) (frontend.Value, []frontend.Value)

func longShortTerm(r compose.Recurrent, x frontend.Value, states []frontend.Value) (frontend.Value, []frontend.Value) {
	mustCount(spread(states), 2)
	r.Gates = "ifco"
	y, hidden, cell := r.LSTM(x, states[0], states[1])
	return y, []frontend.Value{hidden, cell}
}

func gated(r compose.Recurrent, x frontend.Value, states []frontend.Value) (frontend.Value, []frontend.Value) {
	mustCount(spread(states), 1)
	r.Gates = "run"
	y, hidden := r.GRU(x, states[0])
	return y, []frontend.Value{hidden}
}

func elman(rectified bool) recurrence {
	return func(r compose.Recurrent, x frontend.Value, states []frontend.Value) (frontend.Value, []frontend.Value) {
		mustCount(spread(states), 1)
		r.Rectified = rectified
		y, hidden := r.RNN(x, states[0])
		return y, []frontend.Value{hidden}
	}
}

func oneStep(run recurrence) operator {
	return func(c *call) any {
		dtype := c.resultType()
		r := compose.Recurrent{Input: c.promoted(2), Hidden: c.promoted(3), InputBias: c.optional("b_ih", dtype), HiddenBias: c.optional("b_hh", dtype)}
		_, states := run(r, c.promoted(0).Unsqueeze(0), c.tensors("hx"))
		return states
	}
}

// directions deals the flat list of weights out to each direction of each layer, in that order.
func (c *call) directions(perLayer int) []compose.Recurrent {
	weights, count, each := c.tensors("params"), c.integer("num_layers")*perLayer, 2
	if c.flag("has_biases", false) {
		each = 4
	}
	if count < 1 || count > len(weights) || len(weights) != count*each && len(weights) != count*(each+1) {
		frontend.Failf("%d weights do not suit %d layers", len(weights), count/perLayer)
	}
	var directions []compose.Recurrent
	for own := range slices.Chunk(weights, len(weights)/count) {
		r := compose.Recurrent{Input: own[0], Hidden: own[1], Backward: len(directions)%perLayer == 1}
		if each == 4 {
			r.InputBias, r.HiddenBias = own[2], own[3]
		}
		if len(own) > each {
			r.Projection = own[each]
		}
		directions = append(directions, r)
	}
	return directions
}

func stacked(run recurrence) operator {
	return func(c *call) any {
		c.ignore("dropout")
		c.mustNotTrain(c.flag("train", false) && c.floatOr("dropout", 0) != 0)
		time, perLayer := c.integerOr("batch_first", 0), 1+min(max(c.integerOr("bidirectional", 0), 0), 1)
		x, initial := c.self().MoveAxis(time, 0), c.tensors("hx")
		var outputs []frontend.Value
		last := make([][]frontend.Value, len(initial))
		for i, r := range c.directions(perLayer) {
			y, states := run(r, x, mapSlice(initial, func(all frontend.Value) frontend.Value { return all.Index(0, i) }))
			for kind, state := range states {
				last[kind] = append(last[kind], state)
			}
			if outputs = append(outputs, y); len(outputs) == perLayer {
				x, outputs = frontend.Cat(-1, outputs...), nil
			}
		}
		final := mapSlice(last, func(states []frontend.Value) frontend.Value { return frontend.Stack(0, states...) })
		for i, output := range c.outputs { // exporting gives an LSTM's states a fourth axis that they lack in a run
			c.misrecorded = c.misrecorded || c.node.needed[i] && len(c.graph.Tensors[output.name()].Sizes) > 3
		}
		return append([]frontend.Value{x.MoveAxis(0, time)}, final...)
	}
}
