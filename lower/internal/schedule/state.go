package schedule

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// This file writes to the inputs that a graph changes. Every other buffer is written once, so a lazy
// value may read it at any time. One of these is first vacated: what still needs its old contents is stored.

// mutation is the scheduler's record of the inputs that change.
type mutation struct {
	nodes   []*ir.Node
	lastUse map[*ir.Node]int // the position in nodes of a node's last user; beyond them for an output
	// readers has an entry for each buffer that may be overwritten: the nodes whose values load from it.
	readers map[*plan.Buffer][]*ir.Node
	now     int // the position of the node that is being scheduled
}

func (s *scheduler) expectUpdates(g *ir.Graph, updates []int) {
	s.nodes, s.lastUse, s.readers = g.Nodes, map[*ir.Node]int{}, map[*plan.Buffer][]*ir.Node{}
	for _, input := range updates {
		s.readers[s.plan.Inputs[input].Buffer] = nil
	}
	for i, n := range g.Nodes {
		for _, arg := range n.Args {
			s.lastUse[arg] = i
		}
	}
	for i, n := range g.Outputs {
		s.lastUse[n] = len(g.Nodes) + i
	}
}

func (s *scheduler) mutable(b *plan.Buffer) bool {
	_, found := s.readers[b]
	return found
}

// advance goes on to the next node, noting which of the buffers that change the last one reads.
func (s *scheduler) advance() {
	n := s.nodes[s.now]
	if s.now++; len(s.readers) == 0 || s.values[n].term == nil {
		return
	}
	for _, t := range s.values[n].terms() {
		if t.Kind == plan.Load && s.mutable(t.Buffer) {
			s.readers[t.Buffer] = append(s.readers[t.Buffer], n)
		}
	}
}

func (v lazy) loads(b *plan.Buffer) bool {
	return slices.ContainsFunc(v.terms(), func(t *term) bool { return t.Kind == plan.Load && t.Buffer == b })
}

// vacate stores the values that read b, and that something after the present step uses.
func (s *scheduler) vacate(b *plan.Buffer) {
	for _, n := range s.readers[b] {
		if v := s.values[n]; s.lastUse[n] > s.now && v.loads(b) {
			s.values[n] = loadOf(s.copy(v, v.memoryOrder()))
		}
	}
	s.readers[b] = nil
}

// whole returns v as an operand, if it is all of a buffer in row-major order.
func (v lazy) whole() (plan.Operand, bool) {
	o, ok := v.stored()
	if !ok || o.Offset != sym.Zero || !o.IsDense(o.Shape) || o.Buffer.Count != sym.Product(o.Shape) {
		return o, false
	}
	return plan.Whole(o.Buffer, o.Shape), true
}

// writable returns v in dense memory that a step with the given inputs may change in place.
func (s *scheduler) writable(v lazy, inputs []plan.Operand) plan.Operand {
	o, whole := v.whole()
	if !whole || !s.mutable(o.Buffer) {
		return s.copy(v, ir.Axes(len(v.shape)))
	}
	for i, in := range inputs {
		if in.Buffer == o.Buffer {
			inputs[i] = s.copy(loadOf(in), ir.Axes(len(in.Shape)))
		}
	}
	s.vacate(o.Buffer)
	return o
}

// finish stores the graph's results, and then overwrites the inputs that its other outputs replace.
func (s *scheduler) finish(outputs []*ir.Node, updates []int) {
	results := len(outputs) - len(updates)
	for _, n := range outputs[:results] {
		s.plan.Outputs = append(s.plan.Outputs, s.output(s.values[n]))
	}
	for i, n := range outputs[results:] {
		v, to, order := s.values[n], s.plan.Inputs[updates[i]], ir.Axes(n.Rank())
		if o, whole := v.whole(); whole && o.Buffer == to.Buffer {
			continue
		}
		if v.loads(to.Buffer) {
			v = loadOf(s.copy(v, order))
		}
		s.now = len(s.nodes) + results + i
		s.vacate(to.Buffer)
		s.write(v, to, order)
	}
}

// overwritten reports whether any of the steps writes to an input of the plan that producer reads.
// producer cannot then take the place of the last of them.
func overwritten(producer *plan.Step, steps []*plan.Step) (found bool) {
	producer.Reads(func(b *plan.Buffer) {
		found = found || b.Role == plan.External && slices.ContainsFunc(steps, func(step *plan.Step) bool { return step != nil && step.Output.Buffer == b })
	})
	return found
}
