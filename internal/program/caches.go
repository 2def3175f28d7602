package program

import (
	"maps"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// WithNarrowCaches returns p with a 16-bit type for the graph's float32 state that only products read.
// It is for a device that rounds their operands to that type: a cache is then rounded as it is written,
// with the same results, rather than all of it in each call. State keeps the types that the model gave.
func (p *Program) WithNarrowCaches(dtype tensor.DType) *Program {
	if len(p.State) == 0 || dtype == 0 {
		return p
	}
	g, users, narrowed := p.Graph, p.Graph.Users(), map[*ir.Node]bool{}
	for i, state := range p.StateInputs() {
		held, next := map[*ir.Node]bool{}, len(g.Outputs)-len(p.State)+i
		if state.DType == tensor.Float32 && p.onlyMultiplied(state, next, users, held) && isRead(held, users) {
			maps.Copy(narrowed, held)
		}
	}
	converted := *p
	converted.Graph = g.Rewrite(func(n, original *ir.Node) *ir.Node {
		if !narrowed[original] && !slices.ContainsFunc(original.Args, func(arg *ir.Node) bool { return narrowed[arg] }) {
			return nil
		}
		if n = n.With(slices.Clone(n.Args)...); narrowed[original] {
			n.DType = dtype
		}
		for i, arg := range original.Args {
			if arg.DType == tensor.Float32 {
				n.Args[i] = n.Args[i].Cast(n.DType)
			}
		}
		return n
	})
	for i, input := range p.Updates {
		next := &converted.Graph.Outputs[len(p.Outputs)+i]
		*next = (*next).Cast(converted.Graph.Inputs[input].DType)
	}
	converted.Graph = ir.NewGraph(converted.Graph.Inputs, converted.Graph.Outputs, converted.Graph.Nodes, g.Checks)
	return &converted
}

// onlyMultiplied reports whether n's elements are only moved, into one output or into products that
// have no weights. It adds the nodes that hold them to held.
func (p *Program) onlyMultiplied(n *ir.Node, output int, users map[*ir.Node][]*ir.Node, held map[*ir.Node]bool) bool {
	held[n] = true
	for i, out := range p.Graph.Outputs {
		if out == n && i != output {
			return false
		}
	}
	return !slices.ContainsFunc(users[n], func(user *ir.Node) bool {
		switch {
		case user == nil, held[user]:
			return false
		case user.Op.Class() == ir.Movement, user.Op == ir.Gather, user.Op == ir.Scatter && user.Combine == ir.Invalid:
			return !p.onlyMultiplied(user, output, users, held)
		case user.Op == ir.Attention:
			return user.Attending().Bias == n
		}
		return user.Op != ir.MatMul || slices.ContainsFunc(user.Args, isConstant)
	})
}

func isRead(held map[*ir.Node]bool, users map[*ir.Node][]*ir.Node) bool {
	for n := range held {
		if slices.ContainsFunc(users[n], func(user *ir.Node) bool { return user != nil && !held[user] }) {
			return true
		}
	}
	return false
}

func isConstant(n *ir.Node) bool {
	for n.Op.Class() == ir.Movement {
		n = n.Args[0]
	}
	return n.Op == ir.Const
}
