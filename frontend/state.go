package frontend

import (
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
)

// State returns a tensor that lasts from one call of a session to the next. In a model it stands
// for what the call before left, and [Value.Becomes] says what this one leaves.
//
// Make it once, like a [Weight]. initial gives its type, its shape and the values that a session
// starts from, and must not change afterwards. If that is nil or on a GPU, State returns the zero Value.
func State(name string, initial *tensor.Tensor) (state Value) {
	if initial == nil || initial.Device() != nil || initial.DType() == 0 {
		return Value{}
	}
	var tooManyAxes error
	defer trace.Catch(&tooManyAxes)
	return Value(trace.NewState(name, initial))
}

// Becomes returns next, and makes it the value that x has after the call. x is a [State], or an
// input of the model, which is then changed in the caller's tensor. x itself still stands for the
// old value.
//
// An output must depend on the result, if only through [Value.After]. Where next is x with some
// elements put in, as by [Value.PutAt], only those are written.
func (x Value) Becomes(next Value) Value {
	if next.DType() != x.DType() || next.Rank() != x.Rank() {
		Failf("%v cannot become %v: the type and the shape must stay the same", x, next)
	}
	var demands trace.Demands
	same := conform(&demands, next.node(), x.node().Shape, "%v to have the shape of %v, which it replaces", next, x)
	return Value(trace.NewUpdate(x.node(), finish(same, demands...).node()))
}

// After returns x, made to depend on results of [Value.Becomes] that nothing else uses.
func (x Value) After(updates ...Value) Value {
	if len(updates) == 0 {
		return x
	}
	return Value(trace.After(x.node(), nodesOf(updates)))
}
