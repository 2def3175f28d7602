package passes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/ir"
)

// Partitioning says what goes from the device to the host.
type Partitioning struct {
	// Allowed lets a custom op that the device cannot run fall back.
	Allowed bool
	// Forbidden makes any fallback an error.
	Forbidden bool
	// Forced names the ops that fall back although the device has them: by their name in the IR, in
	// the imported model, or in the registry.
	Forced []string
	// MinBlockSize and NeedsProduct send to the host a block of the device's that is not worth its transfers.
	MinBlockSize int
	NeedsProduct bool
	// Report is told of each op that falls back.
	Report func(Fallback)
}

// A Fallback is one op that misses a kernel of its device's.
type Fallback struct{ Op, Origin, Reason string }

func nameOf(n *ir.Node) string {
	if n.Op == ir.Custom {
		return n.Name
	}
	return n.Op.String()
}

func (p *Partitioning) forces(n *ir.Node) bool {
	return slices.ContainsFunc(p.Forced, func(name string) bool {
		within := n.Op == ir.Attention && (strings.EqualFold(name, "Softmax") || strings.EqualFold(name, "MatMul"))
		return within || strings.EqualFold(name, nameOf(n)) || strings.HasSuffix(n.Origin, "("+name+")")
	})
}

// Partition gathers what runs on the host into as few Calls as the dependencies allow, since each
// costs a transfer in both directions and a wait.
func Partition(g *ir.Graph, options *Options) *ir.Graph {
	if options.Host == nil {
		return g
	}
	p := partitioner{Options: options, graph: g, reasons: map[*ir.Node]string{}}
	for _, n := range g.Nodes {
		p.classify(n)
	}
	p.number()
	if p.demoteBlocks() {
		p.number()
	}
	if len(p.reasons) == 0 {
		return g
	}
	for _, n := range g.Nodes {
		if reason := p.reasons[n]; reason != "" && options.Partition.Forbidden {
			options.Fail(&diag.ModelError{Node: n.Origin, Op: nameOf(n), Problem: "it would run on the CPU, as " + reason,
				Fix: "leave out -require_full_compilation"})
		} else if reason != "" && options.Partition.Report != nil && !isView(n) {
			options.Partition.Report(Fallback{nameOf(n), n.Origin, reason})
		}
	}
	return p.rebuild()
}

type partitioner struct {
	*Options
	graph   *ir.Graph
	reasons map[*ir.Node]string // of the nodes on the host
	// blocks numbers the stretches of work in order: the even ones on the device, the odd on the host.
	blocks map[*ir.Node]int
}

// everywhere reports whether n comes from no input, so that each side can have its own copy.
func everywhere(n *ir.Node) bool { n = viewed(n); return n.Op.Class() == ir.Source && n.Op != ir.Input }

// anchored reports whether n must stay in the graph that it is in.
func anchored(n *ir.Node) bool {
	return n.Op == ir.Input || n.Op.Class() == ir.Control && n.Op != ir.Custom
}

func (p *partitioner) classify(n *ir.Node) {
	switch {
	case anchored(n) || everywhere(n):
	case p.Partition.forces(n):
		p.reasons[n] = "the target forces it to"
	case n.Op == ir.Custom || n.Op.Class() == ir.Primitive && n.Op != ir.Gather: // these cannot be spelled out
		_, objection := p.Choose(n)
		if objection == nil {
			return
		}
		if p.reasons[n] = objection.Error(); n.Op == ir.Custom && !p.Partition.Allowed {
			p.Fail(&diag.ModelError{Node: n.Origin, Op: n.Name, Problem: "the GPU cannot run it, as " + p.reasons[n],
				Fix: `give it a Compose or a CUDA kernel, or let it fall back with the target "cuda, cpu"`})
		}
	}
}

// number puts each node in the earliest block of its side. A node that defines a symbol comes after
// all before it and before all after it, since they may depend on it without saying so.
func (p *partitioner) number() {
	p.blocks = map[*ir.Node]int{}
	floor, latest := 0, 0
	for _, n := range p.graph.Nodes {
		block := floor
		for _, arg := range n.Args {
			block = max(block, p.blocks[arg])
		}
		if len(n.Defines) > 0 && n.Op != ir.Input {
			block = latest + latest%2
			floor = block
		}
		if onHost := p.reasons[n] != ""; n.Op != ir.Result && onHost != (block%2 == 1) {
			block++
		}
		p.blocks[n], latest = block, max(latest, block)
	}
}

func (p *partitioner) members() [][]*ir.Node {
	var members [][]*ir.Node
	for _, n := range p.graph.Nodes {
		for len(members) <= p.blocks[n] {
			members = append(members, nil)
		}
		members[p.blocks[n]] = append(members[p.blocks[n]], n)
	}
	return members
}

// demoteBlocks sends to the host the device's blocks that the target finds too slight.
func (p *partitioner) demoteBlocks() (changed bool) {
	for block, nodes := range p.members() {
		nodes = slices.DeleteFunc(nodes, func(n *ir.Node) bool { return block%2 == 1 || anchored(n) || everywhere(n) })
		size := len(slices.DeleteFunc(slices.Clone(nodes), isView))
		var reason string
		switch {
		case slices.ContainsFunc(nodes, func(n *ir.Node) bool { return n.Op == ir.Custom && !p.Host.Runs(n) }):
			continue
		case size < p.Partition.MinBlockSize:
			reason = fmt.Sprintf("its block has %d ops, and -min_block_size is %d", size, p.Partition.MinBlockSize)
		case p.Partition.NeedsProduct && !slices.ContainsFunc(nodes, isProduct):
			reason = "its block has no matmul or convolution"
		default:
			continue
		}
		for _, n := range nodes {
			p.reasons[n], changed = reason, true
		}
	}
	return changed
}

func (p *partitioner) rebuild() *ir.Graph {
	users, outer := p.graph.Users(), map[*ir.Node]*ir.Node{}
	var order []*ir.Node
	for block, nodes := range p.members() {
		if block%2 == 1 {
			order = append(order, p.call(nodes, users, outer)...)
			continue
		}
		for _, n := range nodes {
			outer[n] = n.With(lookUp(outer, n.Args)...)
			order = append(order, outer[n])
		}
	}
	return ir.NewGraph(lookUp(outer, p.graph.Inputs), lookUp(outer, p.graph.Outputs), order, p.graph.Checks)
}

func lookUp(copies map[*ir.Node]*ir.Node, nodes []*ir.Node) []*ir.Node {
	found := make([]*ir.Node, len(nodes))
	for i, n := range nodes {
		found[i] = copies[n]
	}
	return found
}

// call wraps one block of the host's, and returns the nodes that stand for its results outside.
func (p *partitioner) call(nodes []*ir.Node, users map[*ir.Node][]*ir.Node, outer map[*ir.Node]*ir.Node) []*ir.Node {
	inner := map[*ir.Node]*ir.Node{}
	var params, args, exported []*ir.Node
	attr := ir.Attr{Name: "cpu"}
	for _, n := range nodes {
		for _, arg := range n.Args {
			switch {
			case inner[arg] != nil:
			case everywhere(arg):
				inner[arg] = arg
			default:
				inner[arg] = ir.New(ir.Input, arg.Type, ir.Attr{})
				params, args = append(params, inner[arg]), append(args, outer[arg])
			}
		}
		inner[n] = n.With(lookUp(inner, n.Args)...)
		if slices.ContainsFunc(users[n], func(user *ir.Node) bool { return user == nil || p.blocks[user] != p.blocks[n] }) {
			exported, attr.Results = append(exported, n), append(attr.Results, n.Type)
		}
	}
	attr.Bodies = []*ir.Graph{ir.NewGraph(params, lookUp(inner, exported), lookUp(inner, nodes), nil)}
	call := ir.New(ir.Call, ir.Type{}, attr, args...)
	for i, n := range exported {
		outer[n] = call.Result(i)
	}
	return lookUp(outer, exported)
}
