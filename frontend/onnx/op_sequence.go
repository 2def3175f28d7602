package onnx

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
)

var sequenceOperators = table{
	"ConcatFromSequence": one(concatFromSequence),
	"SequenceAt":         one(sequenceAt),
	"SequenceConstruct":  one(func(n *node) value { return n.give(sequence{items: n.from(0)}) }).noting("no sequence is an input or output of the model"),
	"SequenceEmpty":      one(func(n *node) value { return n.give(sequence{}) }),
	"SequenceErase":      one(sequenceErase).noting("the length is fixed"),
	"SequenceInsert":     one(sequenceInsert).noting("only at the end, if the length is dynamic"),
	"SequenceLength":     one(func(n *node) value { return n.readable(0).length().Value() }),
	"SplitToSequence":    one(splitToSequence).noting("if one size is given and the number of parts is dynamic, the parts are equal"),
}

// A sequence is what exporters make of a Python list. It exists only while tracing, as a head of
// dynamic length, and then a fixed number of items.
type sequence struct {
	head   value   // optional: tensors of one shape, along its first axis
	packed packing // optional, in place of head: tensors of any shapes
	items  []value
	// earlier is set in a loop's body. It stands for all that is in front of the iteration's own
	// items, which the body cannot read.
	earlier value
}

func (s sequence) length() dim {
	if s.isPacked() {
		return s.packed.table.Size(0).Add(len(s.items))
	}
	if s.head.IsZero() {
		return frontend.DimOf(len(s.items))
	}
	return s.head.Size(0).Add(len(s.items))
}

// stacked returns all the tensors along a new first axis.
func (s sequence) stacked() value {
	switch {
	case s.isPacked():
		return s.repacked().stacked()
	case s.head.IsZero():
		return frontend.Stack(0, s.items...)
	case len(s.items) == 0:
		return s.head
	}
	return frontend.Cat(0, s.head, frontend.Stack(0, s.items...))
}

// followedBy appends the tensors along the first axis of more.
func (s sequence) followedBy(more value) sequence {
	if s.length() != dimZero {
		more = frontend.Cat(0, s.stacked(), more)
	}
	return sequence{head: more, earlier: s.earlier}
}

// give returns a new Value that stands for a sequence.
func (n *node) give(s sequence) value {
	token := scalar(false)
	n.scope.sequences[token] = s
	return token
}

func (n *node) sequence(input int) sequence {
	s, ok := n.scope.sequences[n.optional(input)]
	if !ok {
		frontend.Failf("input %d must be a sequence", input)
	}
	return s
}

func (n *node) readable(input int) sequence {
	if !n.sequence(input).earlier.IsZero() {
		trace.Fail(mustCarry{})
	}
	return n.sequence(input)
}

// listed returns a copy of the items of a sequence of fixed length.
func (n *node) listed(input int) []value {
	n.refuse(!n.readable(input).head.IsZero() || n.sequence(input).isPacked(), "editing a sequence of dynamic length")
	return slices.Clone(n.sequence(input).items)
}

func sequenceAt(n *node) value {
	s := n.readable(0)
	if at, static := n.in(1).Static(); static && s.head.IsZero() && !s.isPacked() {
		return s.items[compose.Position(int(firstOr(asDoubles(at), 0)), len(s.items))]
	}
	if !s.isUniform() {
		return s.repacked().at(n.in(1).Reshape())
	}
	return s.stacked().Take(0, n.in(1).Reshape())
}

func sequenceErase(n *node) value {
	items := n.listed(0)
	at := compose.Position(firstOr(n.structure("", 1), -1), len(items))
	return n.give(sequence{items: slices.Delete(items, at, at+1)})
}

func sequenceInsert(n *node) value {
	if s := n.sequence(0); !n.given(2) {
		s.items = append(slices.Clip(s.items), n.in(1))
		return n.give(s)
	}
	items := n.listed(0)
	at := firstOr(n.structure("", 2), len(items))
	if at != len(items) {
		at = compose.Position(at, len(items))
	}
	return n.give(sequence{items: slices.Insert(items, at, n.in(1))})
}

func concatFromSequence(n *node) value {
	s, axis := n.readable(0), n.int("axis", 0)
	switch {
	case n.flag("new_axis"):
		return s.stacked().MoveAxis(0, axis)
	case s.isPacked():
		return s.repacked().joined(axis)
	case s.head.IsZero():
		return frontend.Cat(axis, s.items...)
	}
	axis = compose.Position(axis, s.head.Rank()-1)
	return frontend.Cat(axis, append([]value{s.head.MoveAxis(0, axis).Flatten(axis, axis+1)}, s.items...)...)
}

func splitToSequence(n *node) value {
	x := n.in(0)
	axis := compose.Position(n.int("axis", 0), x.Rank())
	if n.given(1) && n.in(1).Rank() > 0 {
		return n.give(splitBy(x, axis, n.in(1)))
	}
	length, shape := firstOr(n.sizes("", 1), dimOne), x.Shape()
	count, part := shape[axis].CeilDiv(length), []dim{length}
	if length == dimOne && n.int("keepdims", 1) == 0 { // PyTorch's unbind gives the 1, and relies on this all the same
		part = nil
	}
	if _, static := count.Static(); !static {
		return n.give(sequence{head: x.Reshape(shape[:axis], count, part, shape[axis+1:]).MoveAxis(axis, 0)})
	}
	items := make([]value, partCount(count))
	for i := range items {
		if items[i] = x.Slice(axis, length.Mul(i), length.Mul(i+1), 1); part == nil {
			items[i] = items[i].Squeeze(axis)
		}
	}
	return n.give(sequence{items: items})
}

func splitBy(x value, axis int, lengths value) sequence {
	if _, static := lengths.Len().Static(); static {
		return sequence{items: x.Split(axis, lengths.Dims())}
	}
	if length, uniform := trace.Value(lengths).Node().Uniform(); uniform {
		shape := x.Shape()
		return sequence{head: x.Reshape(shape[:axis], lengths.Len(), int(length), shape[axis+1:]).MoveAxis(axis, 0)}
	}
	return sequence{packed: packParts(x, axis, lengths.Cast(tensor.Int64))}
}
