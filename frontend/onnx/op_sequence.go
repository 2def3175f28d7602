package onnx

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
)

var sequenceOperators = table{
	"ConcatFromSequence": one(concatFromSequence),
	"SequenceAt":         one(sequenceAt),
	"SequenceConstruct":  one(func(n *node) value { return n.give(sequence{items: n.from(0)}) }).noting("no sequence is an input or output of the model"),
	"SequenceEmpty":      one(func(n *node) value { return n.give(sequence{}) }),
	"SequenceErase":      one(sequenceErase).noting("the length is fixed"),
	"SequenceInsert":     one(sequenceInsert).noting("only at the end, if the length is dynamic"),
	"SequenceLength":     one(func(n *node) value { return n.readable(0).length().Value() }),
	"SplitToSequence":    one(splitToSequence).noting("into equal parts, if their number is dynamic"),
}

// A sequence is what exporters make of a Python list. It exists only while tracing, as a head of
// dynamic length, and then a fixed number of items.
type sequence struct {
	head  value // optional: tensors of one shape, along its first axis
	items []value
	// earlier is set in a loop's body. It stands for all that is in front of the iteration's own
	// items, which the body cannot read.
	earlier value
}

func (s sequence) length() dim {
	if s.head.IsZero() {
		return frontend.DimOf(len(s.items))
	}
	return s.head.Size(0).Add(len(s.items))
}

// stacked returns all the tensors along a new first axis.
func (s sequence) stacked() value {
	switch {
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
	n.refuse(!n.sequence(input).earlier.IsZero(), "reading a sequence inside the loop that grows it")
	return n.sequence(input)
}

// listed returns a copy of the items of a sequence of fixed length.
func (n *node) listed(input int) []value {
	n.refuse(!n.readable(input).head.IsZero(), "editing a sequence of dynamic length")
	return slices.Clone(n.sequence(input).items)
}

func sequenceAt(n *node) value {
	s := n.readable(0)
	if at, static := n.in(1).Static(); static && s.head.IsZero() {
		return s.items[compose.Position(int(firstOr(asDoubles(at), 0)), len(s.items))]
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
		return n.give(sequence{items: x.Split(axis, n.in(1).Dims())})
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
