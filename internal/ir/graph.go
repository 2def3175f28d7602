package ir

import (
	"slices"

	"github.com/trident-compiler/trident/internal/sym"
)

// A Graph is closed: its nodes use only one another. A body receives what it captures as inputs.
// Symbols are the exception, since a body sees those of the graphs around it.
type Graph struct {
	Inputs  []*Node
	Outputs []*Node
	// Nodes holds every node after its operands, and after the nodes that define its symbols.
	Nodes  []*Node
	Checks []Check
}

// NewGraph returns the graph of what the outputs need. It keeps the relative order of the nodes in
// order, which must hold every node that defines a symbol.
func NewGraph(inputs, outputs, order []*Node, checks []Check) *Graph {
	g := &Graph{Inputs: inputs, Outputs: outputs, Checks: checks}
	roots := slices.Concat(inputs, outputs)
	for _, n := range order {
		if len(n.Defines) > 0 {
			roots = append(roots, n)
		}
	}
	live := map[*Node]bool{}
	walk(roots, live, func(*Node) {})
	order = slices.DeleteFunc(slices.Concat(inputs, order, outputs), func(n *Node) bool { return !live[n] })
	walk(order, map[*Node]bool{}, func(n *Node) { g.Nodes = append(g.Nodes, n) })
	return g
}

// walk visits, operands first, what roots reach and seen does not yet hold.
func walk(roots []*Node, seen map[*Node]bool, visit func(*Node)) {
	for _, n := range roots {
		if !seen[n] {
			seen[n] = true
			walk(n.Args, seen, visit)
			visit(n)
		}
	}
}

// Rewrite returns g with each node replaced by what rule returns for it. The rule sees a node
// whose operands have been replaced already, along with the original, and returns nil to keep it.
// It does not descend into bodies.
func (g *Graph) Rewrite(rule func(n, original *Node) *Node) *Graph {
	replaced := make(map[*Node]*Node, len(g.Nodes))
	lookUp := func(nodes []*Node) []*Node {
		out := make([]*Node, len(nodes))
		for i, n := range nodes {
			out[i] = replaced[n]
		}
		return out
	}
	for _, original := range g.Nodes {
		n := original
		if args := lookUp(n.Args); !slices.Equal(args, n.Args) {
			n = n.With(args...)
		}
		if better := rule(n, original); better != nil {
			n = better
		}
		replaced[original] = n
	}
	return NewGraph(lookUp(g.Inputs), lookUp(g.Outputs), lookUp(g.Nodes), g.Checks)
}

// Deep applies a transformation to the bodies within g, innermost first, and then to g.
func (g *Graph) Deep(transform func(*Graph) *Graph) *Graph {
	return transform(g.RewriteBodies(func(_ *Node, body *Graph) *Graph { return body.Deep(transform) }))
}

// RewriteBodies returns g with the bodies of its own nodes replaced.
func (g *Graph) RewriteBodies(replace func(owner *Node, body *Graph) *Graph) *Graph {
	if !slices.ContainsFunc(g.Nodes, func(n *Node) bool { return len(n.Bodies) > 0 }) {
		return g
	}
	return g.Rewrite(func(n, _ *Node) *Node {
		if len(n.Bodies) == 0 {
			return nil
		}
		n = n.With(n.Args...)
		n.Bodies = slices.Clone(n.Bodies)
		for i, body := range n.Bodies {
			n.Bodies[i] = replace(n, body)
		}
		return n
	})
}

// Each visits every node of g and of the bodies within it.
func (g *Graph) Each(visit func(*Node)) {
	for _, n := range g.Nodes {
		visit(n)
		for _, body := range n.Bodies {
			body.Each(visit)
		}
	}
}

// Users returns the nodes that use each node, once for each use. An output has a nil user.
func (g *Graph) Users() map[*Node][]*Node {
	users := make(map[*Node][]*Node, len(g.Nodes))
	for _, n := range g.Nodes {
		for _, arg := range n.Args {
			users[arg] = append(users[arg], n)
		}
	}
	for _, n := range g.Outputs {
		users[n] = append(users[n], nil)
	}
	return users
}

// Substitute returns g with its symbols replaced. A symbol that a node defines must become a symbol.
func (g *Graph) Substitute(replace func(sym.Symbol) sym.Expr) *Graph {
	exprs := func(in []sym.Expr) []sym.Expr {
		out := slices.Clone(in)
		for i, e := range in {
			out[i] = e.Substitute(replace)
		}
		return out
	}
	return g.Deep(func(g *Graph) *Graph {
		g = g.Rewrite(func(n, _ *Node) *Node {
			n = n.With(n.Args...)
			n.Shape, n.Sizes = exprs(n.Shape), exprs(n.Sizes)
			n.Results, n.Defines = slices.Clone(n.Results), slices.Clone(n.Defines)
			for i, r := range n.Results {
				n.Results[i].Shape = exprs(r.Shape)
			}
			for i, s := range n.Defines {
				n.Defines[i], _, _, _ = replace(s).Affine()
			}
			return n
		})
		g.Checks = slices.Clone(g.Checks)
		for i, c := range g.Checks {
			g.Checks[i].A, g.Checks[i].B = c.A.Substitute(replace), c.B.Substitute(replace)
		}
		return g
	})
}

// Learn sets, from a tensor's actual shape, those of the symbols that stand alone in its declared one.
func Learn(sizes []int64, symbols []sym.Symbol, declared []sym.Expr, actual []int) {
	for axis, e := range declared {
		s, scale, offset, _ := e.Affine()
		if scale == 1 && offset == 0 && slices.ContainsFunc(symbols, func(d sym.Symbol) bool { return d.ID == s.ID }) {
			sizes[s.ID] = int64(actual[axis])
		}
	}
}
