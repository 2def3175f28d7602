package compose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A Recurrent is one direction of one recurrent layer. Its methods take x as [time, batch, input]
// and states as [batch, hidden], and return the output at every time and the last states.
// Whatever is optional may be the zero Value.
type Recurrent struct {
	Input, Hidden         frontend.Value // weights: [gates*hidden, input] and [gates*hidden, hidden]
	InputBias, HiddenBias frontend.Value // optional: [gates*hidden]
	// Gates is the order of the gates in the weights. An LSTM has input, forget, cell and output:
	// "ifco" in PyTorch. A GRU has reset, update and new: "run" in PyTorch.
	Gates string
	// Activations replace the defaults: Tanh for an RNN, Sigmoid and Tanh for a GRU, and Sigmoid,
	// Tanh and Tanh for an LSTM.
	Activations []func(frontend.Value) frontend.Value
	Rectified   bool // an RNN's default is Relu
	Backward    bool
	Lengths     frontend.Value // optional: [batch]. Beyond its length, a sequence gives zeros.

	Peepholes  frontend.Value // optional, for an LSTM: [3*hidden], for the input, output and forget gates
	Projection frontend.Value // optional, for an LSTM: [output, hidden]
	// Products, which are optional and for an LSTM, stand for those by Input and by Hidden.
	Products   [2]func(frontend.Value) frontend.Value
	Coupled    bool // an LSTM forgets as much as it takes in
	ResetFirst bool // a GRU resets its state before the weights see it, unlike PyTorch's
}

func affine(x, weight, bias value) value {
	y := x.MatMul(weight.Transpose(0, 1))
	if bias.IsZero() {
		return y
	}
	return y.Add(bias)
}

func (r Recurrent) project(which int, x, weight, bias value) value {
	if r.Products[which] == nil {
		return affine(x, weight, bias)
	}
	return accumulate(bias, r.Products[which](x))
}

func (r Recurrent) activation(i int, fallback func(value) value) func(value) value {
	if i < len(r.Activations) {
		return r.Activations[i]
	}
	return fallback
}

// gate returns one gate's part of an axis that holds them all.
func (r Recurrent) gate(all value, axis int, name string) value {
	if all.IsZero() {
		return all
	}
	size := all.Size(axis).Div(len(r.Gates))
	return all.Narrow(axis, size.Mul(strings.Index(r.Gates, name)), size)
}

// run applies cell at each time. The inputs of all times are projected first, in one large product.
func (r Recurrent) run(kind ir.Cell, x value, state []value, cell func(projected value, state []value) []value) (value, []value) {
	projected, steps := r.project(0, x, r.Input, r.InputBias), x.Size(0)
	for i, s := range state {
		state[i] = s.Expand(x.Size(1), -1)
	}
	final, stacked := frontend.Loop(steps, value{}, state, func(time value, state []value) frontend.Step {
		if r.Backward {
			time = time.Neg().Add(steps.Sub(1))
		}
		next := cell(projected.Take(0, time), state)
		output := next[0]
		if !r.Lengths.IsZero() {
			running := time.Less(r.Lengths.Cast(tensor.Int64)).Unsqueeze(1)
			output = frontend.Where(running, output, 0)
			for i := range next {
				next[i] = frontend.Where(running, next[i], state[i])
			}
		}
		return frontend.Step{State: next, Outputs: []value{output}}
	})
	y := stacked[0]
	if r.Backward {
		y = y.Flip(0)
	}
	unusual := len(r.Activations) > 0 || !r.Peepholes.IsZero() || !r.Projection.IsZero() || r.Coupled || r.ResetFirst || r.Products[1] != nil
	if unusual || workingType(x) != tensor.Float32 || slices.ContainsFunc(state, func(s value) bool { return !slices.Equal(s.Shape(), y.Shape()[1:]) }) {
		return y, final
	}
	both := r.asOneOp(kind, projected, state, frontend.Cat(0, y, frontend.Stack(0, final...))).Cast(x.DType())
	for i := range final {
		final[i] = both.Index(0, steps.Add(i))
	}
	return both.Narrow(0, 0, steps), final
}

// asOneOp tells a device what the loop computes, which it may have a kernel for.
func (r Recurrent) asOneOp(kind ir.Cell, projected value, state []value, looped value) value {
	attr := ir.Attr{Name: string(kind), Axes: []int{0}, Sizes: []sym.Expr{sym.One}}
	if order := map[ir.Cell]string{ir.LSTM: "ifco", ir.GRU: "run"}[kind]; order != "" {
		attr.Axes = nil
		for _, gate := range order {
			attr.Axes = append(attr.Axes, strings.IndexRune(r.Gates, gate))
		}
	}
	if r.Backward {
		attr.Sizes[0] = sym.Int(-1)
	}
	wide := func(v value) *ir.Node { return nodeOf(v.Cast(tensor.Float32)) }
	d := ir.Direction[*ir.Node]{
		Projected: wide(projected), Weights: nodeOf(r.Hidden), State: wide(frontend.Stack(0, state...)),
		Bias:    wide(cmp.Or(r.HiddenBias, frontend.Full(tensor.Float32, 0)).Expand(projected.Size(2))),
		Lengths: nodeOf(cmp.Or(r.Lengths, projected.Size(0).Value()).Cast(tensor.Int64).Expand(projected.Size(1))),
	}
	result := wide(looped.Unsqueeze(0))
	return valueOf(ir.New(ir.Recurrent, result.Type, attr, append(d.Operands(), result)...)).Squeeze(0)
}

// RNN is Elman's plain layer.
func (r Recurrent) RNN(x, hidden frontend.Value) (y, lastHidden frontend.Value) {
	kind, usual := ir.ElmanTanh, value.Tanh
	if r.Rectified {
		kind, usual = ir.ElmanRelu, value.Relu
	}
	y, final := r.run(kind, x, []value{hidden}, func(projected value, state []value) []value {
		return []value{r.activation(0, usual)(projected.Add(affine(state[0], r.Hidden, r.HiddenBias)))}
	})
	return y, final[0]
}

// GRU is the gated recurrent unit.
func (r Recurrent) GRU(x, hidden frontend.Value) (y, lastHidden frontend.Value) {
	open, squash := r.activation(0, value.Sigmoid), r.activation(1, value.Tanh)
	y, final := r.run(ir.GRU, x, []value{hidden}, func(projected value, state []value) []value {
		h := state[0]
		recurrent := affine(h, r.Hidden, r.HiddenBias)
		both := projected.Add(recurrent)
		reset, update := open(r.gate(both, 1, "r")), open(r.gate(both, 1, "u"))
		remembered := reset.Mul(r.gate(recurrent, 1, "n"))
		if r.ResetFirst {
			remembered = affine(reset.Mul(h), r.gate(r.Hidden, 0, "n"), r.gate(r.HiddenBias, 0, "n"))
		}
		fresh := squash(r.gate(projected, 1, "n").Add(remembered))
		return []value{fresh.Add(update.Mul(h.Sub(fresh)))}
	})
	return y, final[0]
}

// LSTM is the long short-term memory.
func (r Recurrent) LSTM(x, hidden, cell frontend.Value) (y, lastHidden, lastCell frontend.Value) {
	open, squash, emit := r.activation(0, value.Sigmoid), r.activation(1, value.Tanh), r.activation(2, value.Tanh)
	y, final := r.run(ir.LSTM, x, []value{hidden, cell}, func(projected value, state []value) []value {
		gates := projected.Add(r.project(1, state[0], r.Hidden, r.HiddenBias))
		opening := func(name string, c value) value {
			if r.Peepholes.IsZero() {
				return open(r.gate(gates, 1, name))
			}
			return open(r.gate(gates, 1, name).Add(r.Peepholes.Reshape(3, -1).Index(0, strings.Index("iof", name)).Mul(c)))
		}
		input, forget := opening("i", state[1]), opening("f", state[1])
		if r.Coupled {
			forget = input.Neg().Add(1)
		}
		c := forget.Mul(state[1]).Add(input.Mul(squash(r.gate(gates, 1, "c"))))
		h := opening("o", c).Mul(emit(c))
		if !r.Projection.IsZero() {
			h = affine(h, r.Projection, value{})
		}
		return []value{h, c}
	})
	return y, final[0], final[1]
}
