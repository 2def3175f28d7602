package onnx

import (
	"slices"
	"strings"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
)

var recurrentOperators = table{
	"GRU":  recurrent(gru, "Sigmoid", "Tanh"),
	"LSTM": recurrent(lstm, "Sigmoid", "Tanh", "Tanh"),
	"RNN":  recurrent(rnn, "Tanh"),
}

// A pass is one direction of a recurrent node.
type pass struct {
	*node
	compose.Recurrent
	direction int
	x         value
}

// own returns the direction's part of an optional input.
func (p pass) own(input int) value {
	if !p.given(input) {
		return value{}
	}
	return p.in(input).Index(0, p.direction)
}

func (p pass) initial(input int) value {
	if !p.given(input) {
		return frontend.Full(p.x.DType(), 0, 1, p.Hidden.Size(1))
	}
	if p.flag("layout") {
		return p.in(input).Index(1, p.direction)
	}
	return p.own(input)
}

func rnn(p pass) []value {
	y, hidden := p.RNN(p.x, p.initial(5))
	return []value{y, hidden}
}

func gru(p pass) []value {
	p.Gates, p.ResetFirst = "urn", !p.flag("linear_before_reset")
	y, hidden := p.GRU(p.x, p.initial(5))
	return []value{y, hidden}
}

func lstm(p pass) []value {
	p.Gates, p.Peepholes, p.Coupled = "iofc", p.own(7), p.flag("input_forget")
	y, hidden, cell := p.LSTM(p.x, p.initial(5), p.initial(6))
	return []value{y, hidden, cell}
}

func recurrent(layer func(pass) []value, defaults ...string) operator {
	return many(func(n *node) []value {
		directions := choice(n, "direction", "forward", map[string][]bool{"forward": {false}, "reverse": {true}, "bidirectional": {false, true}})
		x, activations := n.in(0), n.activations(slices.Repeat(defaults, len(directions)))
		if n.flag("layout") {
			x = x.Transpose(0, 1)
		}
		var parts [3][]value
		for i, backward := range directions {
			p := pass{node: n, direction: i, x: x}
			p.Recurrent = compose.Recurrent{
				Input: p.own(1), Hidden: p.own(2), Lengths: n.optional(4), Backward: backward,
			}
			if !n.hasUsualActivations(slices.Repeat(defaults, len(directions))) {
				p.Activations = activations[i*len(defaults):][:len(defaults)]
			}
			if n.given(3) {
				biases := p.own(3).Reshape(2, -1)
				p.InputBias, p.HiddenBias = biases.Index(0, 0), biases.Index(0, 1)
			}
			for j, result := range layer(p) {
				if j > 0 && n.given(4) { // a sequence of no steps ends on zeros, as in ONNX Runtime, and not on its first state
					result = frontend.Where(n.in(4).Greater(0).Unsqueeze(1), result, 0)
				}
				parts[j] = append(parts[j], result)
			}
		}
		var results []value
		for _, each := range parts {
			if len(each) == 0 {
				break
			}
			result := frontend.Stack(-3, each...)
			if n.flag("layout") {
				result = result.MoveAxis(-2, 0)
			}
			results = append(results, result)
		}
		return results
	})
}

// activations returns a recurrent node's functions. Those with parameters take them in turn from two lists.
func (n *node) activations(defaults []string) []func(value) value {
	names := n.attribute("activations").Strings
	if len(names) == 0 {
		names = defaults
	}
	needLength(names[:min(len(names), len(defaults))], len(defaults), "activations")
	alpha, beta := inTurn(n.attribute("activation_alpha").Floats), inTurn(n.attribute("activation_beta").Floats)
	functions := make([]func(value) value, len(names))
	for i, name := range names {
		f := namedActivation(name, alpha, beta)
		if functions[i] = f; n.has("clip") && (n.Op != "LSTM" || i%3 != 2) { // the cell's state is no gate's input
			limit := n.float("clip", 0)
			functions[i] = func(x value) value { return f(x.Clamp(-limit, limit)) }
		}
	}
	return functions
}

func (n *node) hasUsualActivations(defaults []string) bool {
	names := n.attribute("activations").Strings
	return !n.has("clip") && (len(names) == 0 || slices.EqualFunc(names, defaults, strings.EqualFold))
}
