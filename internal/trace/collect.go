package trace

import (
	"cmp"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
)

// reach visits the nodes that roots depend on, through operands and through symbols, while inside holds.
func reach(roots []*ir.Node, inside func(*ir.Node) bool, visit func(*ir.Node)) {
	seen := map[*ir.Node]bool{}
	for stack := slices.Clone(roots); len(stack) > 0; {
		n := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if n == nil || seen[n] || !inside(n) {
			continue
		}
		seen[n] = true
		visit(n)
		stack = append(append(append(stack, n.Args...), owners(n)...), notesOf(n).after...)
	}
}

// owners returns the nodes outside n that define symbols which n uses.
func owners(n *ir.Node) []*ir.Node {
	exprs, checks, local := n.Exprs(), slices.Clone(notesOf(n).checks), map[int]bool{}
	var scan func(*ir.Node)
	scan = func(n *ir.Node) {
		for _, s := range n.Defines {
			local[s.ID] = true
		}
		for _, body := range n.Bodies {
			checks = append(checks, body.Checks...)
			for _, inner := range body.Nodes {
				exprs = append(exprs, inner.Exprs()...)
				scan(inner)
			}
		}
	}
	scan(n)
	for _, c := range checks {
		exprs = append(exprs, c.A, c.B)
	}
	var nodes []*ir.Node
	for _, s := range sym.Symbols(exprs...) {
		if owner, ok := s.Owner.(*ir.Node); ok && !local[s.ID] {
			nodes = append(nodes, owner)
		}
	}
	return nodes
}

// Collect returns the graph between a model's inputs and outputs.
func Collect(inputs, outputs []*ir.Node) *ir.Graph {
	g := Body{Params: inputs, Outputs: outputs}.Graph(nil)
	for _, n := range g.Nodes {
		if n.Op == ir.Input && !slices.Contains(g.Inputs, n) {
			Failf("the model uses a value from another trace, or from inside a branch or loop")
		}
	}
	return g
}

// A Body is a branch or a loop's body as it was traced. It owns the nodes made after Start.
type Body struct {
	Start           int64
	Params, Outputs []*ir.Node
}

// Now returns a body that starts here.
func Now() Body { return Body{Start: ir.NextSerial()} }

// owns reports whether n goes into the body. What comes from constants alone is copied in, so that
// a weight is still a constant there.
func (b Body) owns(n *ir.Node) bool { return n.Serial > b.Start || notesOf(n).detached }

// Captures appends to captured the outer values that the body uses.
func (b Body) Captures(captured []*ir.Node) []*ir.Node {
	capture := func(nodes []*ir.Node) {
		for _, n := range nodes {
			if !b.owns(n) && !slices.Contains(captured, n) {
				captured = append(captured, n)
			}
		}
	}
	capture(b.Outputs)
	reach(b.Outputs, b.owns, func(n *ir.Node) {
		refuseState(n)
		capture(n.Args)
	})
	return captured
}

// IsLocal reports whether a size holds a symbol that is defined inside the body.
func (b Body) IsLocal(size sym.Expr) bool {
	return slices.ContainsFunc(sym.Symbols(size), func(s sym.Symbol) bool {
		owner, ok := s.Owner.(*ir.Node)
		return ok && owner.Serial > b.Start
	})
}

// Graph returns a closed copy of the body, whose inputs are its parameters and then captured.
func (b Body) Graph(captured []*ir.Node) *ir.Graph {
	var nodes []*ir.Node
	reach(slices.Concat(b.Params, b.Outputs), b.owns, func(n *ir.Node) { nodes = append(nodes, n) })
	slices.SortFunc(nodes, func(a, b *ir.Node) int {
		return cmp.Or(cmp.Compare(a.Serial, b.Serial), cmp.Compare(notesOf(a).made, notesOf(b).made))
	})

	copies := make(map[*ir.Node]*ir.Node, len(nodes))
	lookUp := func(originals []*ir.Node) []*ir.Node {
		found := make([]*ir.Node, len(originals))
		for i, n := range originals {
			found[i] = copies[n]
		}
		return found
	}
	for _, n := range captured {
		copies[n] = ir.New(ir.Input, n.Type, ir.Attr{})
	}
	var checks []ir.Check
	stated := map[ir.Check]bool{}
	for _, n := range nodes {
		c := n.With(lookUp(n.Args)...)
		c.Trace, copies[n] = nil, c
		if n.Op == ir.Const && notesOf(n).read.Load() {
			c.Name = ""
		}
		for _, check := range notesOf(n).checks {
			if key := (ir.Check{Relation: check.Relation, A: check.A, B: check.B}); !stated[key] {
				stated[key], check.Origin = true, n.Origin
				checks = append(checks, check)
			}
		}
	}
	return ir.NewGraph(lookUp(slices.Concat(b.Params, captured)), lookUp(b.Outputs), lookUp(nodes), checks)
}
