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
	"SplitToSequence":    one(splitToSequence).noting("the number of parts is fixed; no sequence is an input or output of a graph"),
}

func (n *node) findSequence(input int) ([]value, bool) {
	for s := n.scope; s != nil && input < len(n.Inputs); s = s.outer {
		if sequence, ok := s.sequences[n.Inputs[input]]; ok {
			return sequence, true
		}
	}
	return nil, false
}

func (n *node) sequence(input int) []value {
	sequence, ok := n.findSequence(input)
	if !ok {
		frontend.Failf("input %d must be a sequence that is built in this graph", input)
	}
	return sequence
}

// giveSequence makes a sequence the node's output, and returns the zero Value to stand for it.
func (n *node) giveSequence(sequence []value) value {
	n.scope.sequences[n.Outputs[0]] = sequence
	return value{}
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
