package onnx

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
)

// A sequence exists only while tracing, as a list of tensors. That serves what exporters make of
// Python's lists.
var sequenceOperators = table{
	"ConcatFromSequence": one(concatFromSequence),
	"SequenceAt":         one(sequenceAt),
	"SequenceConstruct":  one(func(n *node) value { return n.giveSequence(n.inputs) }),
	"SequenceEmpty":      one(func(n *node) value { return n.giveSequence(nil) }),
	"SequenceErase":      one(sequenceErase),
	"SequenceInsert":     one(sequenceInsert),
	"SequenceLength":     one(func(n *node) value { return scalar(int64(len(n.sequence(0)))) }),
	"SplitToSequence":    one(splitToSequence).noting("the number of parts is fixed; no sequence is an input or output of the model"),
}

func (n *node) sequence(input int) []value {
	sequence, ok := n.scope.sequences[n.optional(input)]
	if !ok {
		frontend.Failf("input %d must be a sequence", input)
	}
	return sequence
}

// giveSequence returns a new Value that stands for a sequence.
func (n *node) giveSequence(sequence []value) value {
	token := scalar(false)
	n.scope.sequences[token] = sequence
	return token
}

func sequenceAt(n *node) value {
	sequence := n.sequence(0)
	return sequence[compose.Position(firstOr(n.structure("", 1), 0), len(sequence))]
}

func sequenceErase(n *node) value {
	sequence := slices.Clone(n.sequence(0))
	at := compose.Position(firstOr(n.structure("", 1), -1), len(sequence))
	return n.giveSequence(slices.Delete(sequence, at, at+1))
}

func sequenceInsert(n *node) value {
	sequence := slices.Clone(n.sequence(0))
	at := firstOr(n.structure("", 2), len(sequence))
	if at != len(sequence) {
		at = compose.Position(at, len(sequence))
	}
	return n.giveSequence(slices.Insert(sequence, at, n.in(1)))
}

func concatFromSequence(n *node) value {
	if n.flag("new_axis") {
		return frontend.Stack(n.int("axis", 0), n.sequence(0)...)
	}
	return frontend.Cat(n.int("axis", 0), n.sequence(0)...)
}

func splitToSequence(n *node) value {
	x, axis := n.in(0), n.int("axis", 0)
	switch {
	case !n.given(1) && n.int("keepdims", 1) == 0:
		return n.giveSequence(unstack(x, axis))
	case n.given(1) && n.in(1).Rank() > 0:
		return n.giveSequence(x.Split(axis, n.in(1).Dims()))
	}
	length := firstOr(n.sizes("", 1), dimOne)
	parts := make([]value, partCount(x.Size(axis).CeilDiv(length)))
	for i := range parts {
		parts[i] = x.Slice(axis, length.Mul(i), length.Mul(i+1), 1)
	}
	return n.giveSequence(parts)
}
