package ir

import (
	"slices"

	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A Cell is the arithmetic of one time step of a Recurrent, whose Name it is.
type Cell string

// The cells, as PyTorch defines them.
const (
	LSTM      Cell = "lstm" // its gates are input, forget, cell and output; its states, hidden and cell
	GRU       Cell = "gru"  // its gates are reset, update and new
	ElmanTanh Cell = "tanh"
	ElmanRelu Cell = "relu"
)

// Gates returns how many gates the cell has, or 0 if it is not a cell.
func (c Cell) Gates() int { return map[Cell]int{LSTM: 4, GRU: 3, ElmanTanh: 1, ElmanRelu: 1}[c] }

// States returns how many vectors the cell carries.
func (c Cell) States() int { return map[Cell]int{LSTM: 2, GRU: 1, ElmanTanh: 1, ElmanRelu: 1}[c] }

// A Direction is one of the independent passes of a Recurrent, whose operands are those of each in turn.
//
// The result is float32 [directions, time + states, batch, hidden]: the outputs, and then the last
// states. Axes holds the position of each gate in the weights, and Sizes each direction's step
// through time, 1 or -1. As traced, a last operand holds that same result, computed by a loop; it
// defines the op, and lowering keeps one of the two.
type Direction[T any] struct {
	Projected T // float32 [time, batch, gates*hidden]: the input's part of the gates
	Weights   T // [gates*hidden, hidden]
	Bias      T // float32 [gates*hidden]
	State     T // float32 [states, batch, hidden]
	Lengths   T // int64 [batch]; beyond its length a sequence gives zeros, and keeps its state
}

const perDirection = 5

// Directions groups the operands of a Recurrent, or of its step.
func Directions[T any](operands []T) (all []Direction[T]) {
	for ; len(operands) >= perDirection; operands = operands[perDirection:] {
		all = append(all, Direction[T]{operands[0], operands[1], operands[2], operands[3], operands[4]})
	}
	return all
}

// Operands undoes [Directions].
func (d Direction[T]) Operands() []T { return []T{d.Projected, d.Weights, d.Bias, d.State, d.Lengths} }

// Looped returns the operand that computes a Recurrent by a loop, or nil.
func (n *Node) Looped() *Node {
	if len(n.Args)%perDirection == 0 {
		return nil
	}
	return n.Args[len(n.Args)-1]
}

func inferRecurrent(n *Node) (Type, bool) {
	cell, directions := Cell(n.Name), Directions(n.Args)
	time, batch, hidden := n.Args[0].Shape[0], n.Shape[2], n.Shape[3]
	gates, states := hidden.Mul(sym.Int(cell.Gates())), sym.Int(cell.States())
	result := Type{tensor.Float32, []sym.Expr{sym.Int(len(directions)), time.Add(states), batch, hidden}}
	is := func(x *Node, dtype tensor.DType, shape ...sym.Expr) bool {
		return x.DType == dtype && compatible(x.Shape, shape)
	}
	fits := cell.Gates() > 0 && slices.Equal(slices.Sorted(slices.Values(n.Axes)), Axes(cell.Gates())) && len(n.Sizes) == len(directions) &&
		(n.Looped() == nil || is(n.Looped(), result.DType, result.Shape...))
	for _, d := range directions {
		fits = fits && is(d.Projected, tensor.Float32, time, batch, gates) && is(d.Weights, directions[0].Weights.DType, gates, hidden) &&
			is(d.Bias, tensor.Float32, gates) && is(d.State, tensor.Float32, states, batch, hidden) && is(d.Lengths, tensor.Int64, batch)
	}
	return result, fits
}
