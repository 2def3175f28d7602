package trace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// NewState returns an input that no caller passes. Like a weight, it is shared by all traces.
func NewState(name string, initial *tensor.Tensor) Value {
	v := NewInput(name, ir.Type{DType: initial.DType(), Shape: sym.Ints(initial.Shape()...)}, nil)
	notesOf(v.node).initial = initial
	return v
}

// Initial returns the first value of a state, or nil for any other node.
func Initial(n *ir.Node) *tensor.Tensor { return notesOf(n).initial }

// NewUpdate returns next, marked as the next value of a state or an input.
func NewUpdate(target, next *ir.Node) Value {
	if target.Op != ir.Input {
		FailWithFix("only a state or an input of the model can become something else", "call Becomes on the Value that frontend.State returned")
	}
	if Initial(target) == nil {
		notesOf(target).changed = true
	}
	v := After(next, []*ir.Node{target})
	notesOf(v.node).replaces = target
	return v
}

// After returns n as a value that keeps others in the graph.
func After(n *ir.Node, others []*ir.Node) Value {
	origin, _ := caller()
	n = ir.New(ir.Reshape, n.Type, ir.Attr{}, n)
	annotate(n, origin)
	info := notesOf(n)
	// With known contents, what uses it would become a constant and no longer reach it.
	info.after, info.contents, info.detached = others, nil, false
	return Value{n}
}

// An Update is the next value of an input or a state.
type Update struct{ Target, Next *ir.Node }

// Updates returns what the outputs change: the inputs in their order, and then the states by name.
func Updates(inputs, outputs []*ir.Node) (updates []Update) {
	next, states := map[*ir.Node]*ir.Node{}, map[*ir.Node]bool{}
	reach(outputs, func(*ir.Node) bool { return true }, func(n *ir.Node) {
		switch target := notesOf(n).replaces; {
		case Initial(n) != nil:
			states[n] = true
		case next[target] != nil:
			FailWithFix(fmt.Sprintf("%q is given two next values, at %s and at %s", target.Name, next[target].Origin, n.Origin),
				"make all the changes first, and call Becomes once")
		case target != nil:
			next[target] = n
		}
	})
	sorted := slices.SortedFunc(maps.Keys(states), func(a, b *ir.Node) int { return cmp.Compare(a.Name, b.Name) })
	for i := 1; i < len(sorted); i++ {
		if sorted[i].Name == sorted[i-1].Name {
			FailWithFix(fmt.Sprintf("two states are called %q", sorted[i].Name), "give each a name of its own")
		}
	}
	for _, n := range slices.Concat(inputs, sorted) {
		if next[n] != nil {
			updates = append(updates, Update{n, next[n]})
		} else if states[n] || notesOf(n).changed {
			FailWithFix(fmt.Sprintf("no output depends on a next value for %q", n.Name),
				"use what its Becomes returns, or tie that to an output, as in y.After(state.Becomes(next))")
		}
	}
	return updates
}

// refuseState stops a body that makes or changes state.
func refuseState(n *ir.Node) {
	if info := notesOf(n); info.replaces != nil || info.initial != nil {
		FailWithFix("state cannot be made or changed inside a branch or loop", "return the next value from it, and call Becomes outside")
	}
}
