package nn

import (
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
)

// RecurrentWeights are the weights of one direction of one recurrent layer, with its gates stacked
// in PyTorch's order. They load from the names of PyTorch's first layer.
type RecurrentWeights struct {
	Input      frontend.Value `nn:"weight_ih_l0"`        // [gates*hidden, input]
	Hidden     frontend.Value `nn:"weight_hh_l0"`        // [gates*hidden, hidden]
	InputBias  frontend.Value `nn:"bias_ih_l0,optional"` // [gates*hidden]
	HiddenBias frontend.Value `nn:"bias_hh_l0,optional"` // [gates*hidden]
}

func (w RecurrentWeights) direction(gates string, backward bool) compose.Recurrent {
	return compose.Recurrent{Input: w.Input, Hidden: w.Hidden, InputBias: w.InputBias, HiddenBias: w.HiddenBias, Gates: gates, Backward: backward}
}

func (w RecurrentWeights) zeros(x frontend.Value) frontend.Value {
	return frontend.Full(x.DType(), 0, x.Size(0), w.Hidden.Size(1))
}

// An LSTM is one direction of one long short-term memory layer, over [batch, length, input].
type LSTM struct {
	RecurrentWeights
	Backward bool // from the last position to the first
}

// Forward starts from zeros, and returns the hidden state at every position.
func (l LSTM) Forward(x frontend.Value) frontend.Value {
	y, _, _ := l.Resume(x, l.zeros(x), l.zeros(x))
	return y
}

// Resume starts from states of shape [batch, hidden], and also returns the last ones.
func (l LSTM) Resume(x, hidden, cell frontend.Value) (y, lastHidden, lastCell frontend.Value) {
	y, lastHidden, lastCell = l.direction("ifco", l.Backward).LSTM(x.Transpose(0, 1), hidden, cell)
	return y.Transpose(0, 1), lastHidden, lastCell
}

// A GRU is one direction of one layer of gated recurrent units, over [batch, length, input].
type GRU struct {
	RecurrentWeights
	Backward bool // from the last position to the first
}

// Forward starts from zeros, and returns the hidden state at every position.
func (g GRU) Forward(x frontend.Value) frontend.Value {
	y, _ := g.Resume(x, g.zeros(x))
	return y
}

// Resume starts from a state of shape [batch, hidden], and also returns the last one.
func (g GRU) Resume(x, hidden frontend.Value) (y, lastHidden frontend.Value) {
	y, lastHidden = g.direction("run", g.Backward).GRU(x.Transpose(0, 1), hidden)
	return y.Transpose(0, 1), lastHidden
}
