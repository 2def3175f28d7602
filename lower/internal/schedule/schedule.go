// Package schedule turns a graph into a plan: it decides what is stored, in which layout, and what
// is fused with what.
//
// Each node becomes a lazy value. Elementwise ops grow it, and movement ops change the strides of
// its loads, so neither costs a step. It is stored only when something needs it in memory, or when
// several steps would otherwise compute it. A layout is just the strides that it is stored with.
package schedule

import (
	"cmp"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

const (
	maxTerms     = 48 // in one lazy value; it bounds kernel size, and keeps scheduling linear
	maxLazyParts = 4  // of a Concat that is read through selects
)

// A Device is what a graph is scheduled for.
type Device struct {
	Choose func(*ir.Node) (tactic string, objection error)
	Host   *Device // runs the bodies of Calls; nil if this is the host
}

type scheduler struct {
	*Device
	mutation
	users    map[*ir.Node][]*ir.Node
	chains   map[*ir.Node]*chain
	products map[*ir.Node]normalizingProduct
	plan     *plan.Plan
	segment  *plan.Segment
	values   map[*ir.Node]lazy
	results  map[*ir.Node][]plan.Operand // of control nodes
	copies   map[*term][]plan.Operand    // the layouts that a value has been stored in
	writer   map[*plan.Buffer]*plan.Step // within the current segment
	origin   string                      // the latest that a node had, for a step that has none
}

// Plan schedules a graph that the passes have run on. Its last outputs overwrite the inputs at the
// positions in updates, and are not outputs of the plan.
func Plan(g *ir.Graph, device *Device, updates ...int) *plan.Plan {
	s := &scheduler{Device: device, plan: &plan.Plan{}, values: map[*ir.Node]lazy{}, results: map[*ir.Node][]plan.Operand{}, copies: map[*term][]plan.Operand{}}
	s.startSegment()
	for _, n := range g.Inputs {
		s.plan.Inputs = append(s.plan.Inputs, s.external(n.Type))
		s.values[n] = loadOf(s.plan.Inputs[len(s.plan.Inputs)-1])
	}
	s.expectUpdates(g, updates)
	s.users, s.chains, s.products = g.Users(), findChains(g), map[*ir.Node]normalizingProduct{}
	shared := findShared(g, s.users)
	for _, n := range g.Nodes {
		switch s.origin = cmp.Or(n.Origin, s.origin); {
		case n.Op == ir.Input:
		case n.Op == ir.Custom && s.Host != nil:
			s.customKernel(n)
		case n.Op.Class() == ir.Control && n.Op != ir.Result:
			s.control(n)
		default:
			v := s.value(n)
			if v.origin = n.Origin; shared[n] {
				v = s.storeNarrow(v)
			}
			if _, isWeight := v.roundedConstant(); shared[n] && !v.trivial() && !isWeight || len(v.terms()) > maxTerms {
				order := v.memoryOrder()
				if slices.Contains(g.Outputs, n) {
					order = ir.Axes(n.Rank())
				}
				v = loadOf(s.store(v, order))
			}
			s.values[n] = v
		}
		s.advance()
	}
	s.finish(g.Outputs, updates)
	assignChecks(s.plan, g.Checks)
	fuseEpilogues(s.plan, s.Host != nil)
	for _, segment := range s.plan.Segments {
		for _, step := range segment.Steps {
			coalesceStep(step)
		}
	}
	if s.Host != nil {
		fuseGates(s.plan)
		fuseSequels(s.plan)
		for _, segment := range s.plan.Segments {
			s.passTotals(segment.Steps)
			bundle(segment.Steps)
		}
	}
	return s.plan
}

// findShared returns the nodes whose uses do not all end up in one elementwise expression.
func findShared(g *ir.Graph, users map[*ir.Node][]*ir.Node) map[*ir.Node]bool {
	shared, group := map[*ir.Node]bool{}, map[*ir.Node]*ir.Node{}
	for _, n := range slices.Backward(g.Nodes) {
		all := slices.DeleteFunc(slices.Clone(users[n]), func(user *ir.Node) bool { return user != nil && user.Op == ir.Moments }) // it reads neither operand
		apart := slices.ContainsFunc(all, func(user *ir.Node) bool {
			return user == nil || user.Op.Class() != ir.Elementwise || group[user] != group[all[0]]
		})
		if shared[n], group[n] = apart && len(all) > 1, n; !apart && len(all) > 0 {
			group[n] = group[all[0]]
		}
	}
	return shared
}

func (s *scheduler) startSegment() {
	s.segment, s.writer = &plan.Segment{}, map[*plan.Buffer]*plan.Step{}
	s.plan.Segments = append(s.plan.Segments, s.segment)
}

func (s *scheduler) emit(step *plan.Step) {
	step.Origin = cmp.Or(step.Origin, s.origin, "an output")
	s.segment.Steps = append(s.segment.Steps, step)
	for _, o := range step.Outputs() {
		s.writer[o.Buffer] = step
	}
}

func (s *scheduler) control(n *ir.Node) {
	c := &plan.Control{Node: n}
	for i, arg := range n.Args {
		o := s.dense(s.values[arg])
		outlives := n.Op == ir.While && i <= n.Axis() && s.mutable(o.Buffer)    // as the result of a loop that does not run
		if o.Buffer.Role == plan.Constant || o.Offset != sym.Zero || outlives { // a body expects aligned memory of the engine's
			o = s.copy(loadOf(o), ir.Axes(arg.Rank()))
		}
		c.Inputs = append(c.Inputs, o)
	}
	for _, t := range n.Results {
		c.Outputs = append(c.Outputs, s.external(t))
	}
	device := s.Device
	if n.Op == ir.Call {
		device = s.Host
	}
	for _, body := range n.Bodies {
		c.Bodies = append(c.Bodies, Plan(body, device))
	}
	s.results[n], s.segment.Then = c.Outputs, c
	s.startSegment()
}

// assignChecks puts each check in the first segment that knows all of its symbols.
func assignChecks(p *plan.Plan, checks []ir.Check) {
	knownFrom := map[int]int{}
	for i, segment := range p.Segments[:len(p.Segments)-1] {
		for _, s := range segment.Then.Node.Defines {
			knownFrom[s.ID] = i + 1
		}
	}
	for _, c := range checks {
		first := 0
		for _, s := range sym.Symbols(c.A, c.B) {
			first = max(first, knownFrom[s.ID])
		}
		p.Segments[first].Checks = append(p.Segments[first].Checks, c)
	}
}
