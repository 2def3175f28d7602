package onnx

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/trace"
)

// mustCarry stops the trace of a loop that does more to a sequence than the cheap ways allow.
type mustCarry struct{}

func (mustCarry) Error() string { return "a loop must carry its sequences" }

// stackable reports whether every iteration of a body adds tensors of the shape that the sequence's have.
func stackable(start, added sequence, body trace.Body) bool {
	isLocal := func(size dim) bool { return body.IsLocal(trace.Dim(size).Expr()) }
	stacks := added.stacks()
	return !start.isPacked() && !added.isPacked() && haveOneShape(append(start.stacks(), stacks...)) &&
		!slices.ContainsFunc(stacks, func(x value) bool { return slices.ContainsFunc(x.Shape(), isLocal) })
}

// A carrier takes a list of values through control flow, with each sequence as the two tensors of a packing.
type carrier struct {
	*node
	kinds map[int]kind // of the sequences, by position in the list
}

// learn widens the kinds to cover a list, and reports whether that changed any.
func (c *carrier) learn(values []value) (changed bool) {
	if c.kinds == nil {
		c.kinds = map[int]kind{}
	}
	for i, v := range values {
		if s, ok := c.scope.sequences[v]; ok {
			before := c.kinds[i]
			c.kinds[i] = before.with(s.kind())
			changed = changed || before.dtype != c.kinds[i].dtype || !slices.Equal(before.sizes, c.kinds[i].sizes)
		}
	}
	return changed
}

func (c *carrier) pack(values []value) (tensors []value) {
	for i, v := range values {
		k, wanted := c.kinds[i]
		c.refuse(wanted != c.scope.isSequence(v), "turning a tensor into a sequence, or back,")
		if !wanted {
			tensors = append(tensors, v)
			continue
		}
		p := c.scope.sequences[v].packedAs(k)
		tensors = append(tensors, p.elements, p.table)
	}
	return tensors
}

func (c *carrier) unpack(tensors []value) (values []value) {
	for len(tensors) > 0 {
		if k, isSequence := c.kinds[len(values)]; isSequence {
			values, tensors = append(values, c.give(sequence{packed: packing{k, tensors[0], tensors[1]}})), tensors[2:]
		} else {
			values, tensors = append(values, tensors[0]), tensors[1:]
		}
	}
	return values
}

// carryingLoop is a loop whose body may read its sequences, and append what and when it likes.
func (n *node) carryingLoop(trips frontend.Size, start []value) []value {
	c := carrier{node: n}
	c.learn(start)
	// An empty sequence does not say what it will hold, so a first trace finds that out.
	frontend.Loop(trips, value{}, nil, func(iteration value, _ []value) frontend.Step {
		c.learn(n.iterate(iteration, start).State)
		return frontend.Step{}
	})
	for {
		widened := false
		final, stacked := frontend.Loop(trips, n.optional(1), c.pack(start), func(iteration value, tensors []value) frontend.Step {
			step := n.iterate(iteration, c.unpack(tensors))
			widened = c.learn(step.State) || widened
			step.State = c.pack(step.State)
			return step
		})
		if !widened {
			return append(c.unpack(final), stacked...)
		}
	}
}
