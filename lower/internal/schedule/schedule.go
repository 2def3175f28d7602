// Package schedule turns a graph into a plan: it decides what is stored, in which layout, and what
// is fused with what.
//
// Each node becomes a lazy value. Elementwise ops grow it, and movement ops change the strides of
// its loads, so neither costs a step. It is stored only when something needs it in memory, or when
// several steps would otherwise compute it. A layout is just the strides that it is stored with.
package schedule

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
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
	shared := findShared(g)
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
func findShared(g *ir.Graph) map[*ir.Node]bool {
	users, shared, group := g.Users(), map[*ir.Node]bool{}, map[*ir.Node]*ir.Node{}
	for _, n := range slices.Backward(g.Nodes) {
		all := slices.DeleteFunc(users[n], func(user *ir.Node) bool { return user != nil && user.Op == ir.Moments }) // it reads neither operand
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

func (s *scheduler) newBuffer(role plan.Role, dtype tensor.DType, count sym.Expr) *plan.Buffer {
	b := &plan.Buffer{ID: len(s.plan.Buffers), Role: role, DType: dtype, Count: count}
	s.plan.Buffers = append(s.plan.Buffers, b)
	return b
}

func (s *scheduler) external(t ir.Type) plan.Operand {
	return plan.Whole(s.newBuffer(plan.External, t.DType, t.Count()), t.Shape)
}

// allocate returns a temporary whose axes lie in memory in the given order.
func (s *scheduler) allocate(dtype tensor.DType, shape []sym.Expr, order []int) plan.Operand {
	view := plan.Dense(plan.Permuted(shape, order)).Permute(plan.Inverse(order))
	return plan.Operand{Buffer: s.newBuffer(plan.Temporary, dtype, sym.Product(shape)), Shape: shape, View: view}
}

func (s *scheduler) emit(step *plan.Step) {
	step.Origin = cmp.Or(step.Origin, s.origin, "an output")
	s.segment.Steps = append(s.segment.Steps, step)
	for _, o := range step.Outputs() {
		s.writer[o.Buffer] = step
	}
}

// write emits the step that computes v into an operand whose axes lie in the given order.
func (s *scheduler) write(v lazy, to plan.Operand, order []int) {
	v = v.permute(order)
	s.emit(&plan.Step{Op: plan.Map, Origin: v.origin, Shape: v.shape, Epilogue: v.program(),
		Output: plan.Operand{Buffer: to.Buffer, Shape: v.shape, View: to.Permute(order)}})
}

// copy stores v in a buffer of its own.
func (s *scheduler) copy(v lazy, order []int) plan.Operand {
	o := s.allocate(v.DType, v.shape, order)
	s.write(v, o, order)
	return o
}

// store returns v in memory, dense in the given order of axes, copying it only if it is not yet.
func (s *scheduler) store(v lazy, order []int) plan.Operand {
	candidates := s.copies[v.term]
	if o, ok := v.stored(); ok {
		candidates = append(candidates, o)
	}
	for _, o := range candidates {
		if slices.Equal(o.Shape, v.shape) && o.Permute(order).IsDense(plan.Permuted(o.Shape, order)) {
			return o
		}
	}
	o := s.copy(v, order)
	s.copies[v.term] = append(s.copies[v.term], o)
	return o
}

// dense returns v in memory, in row-major order.
func (s *scheduler) dense(v lazy) plan.Operand {
	o := s.store(v, ir.Axes(len(v.shape)))
	o.Strides = plan.Dense(o.Shape).Strides
	return o
}

// strided returns v in memory, in any layout.
func (s *scheduler) strided(v lazy) plan.Operand {
	if o, ok := v.stored(); ok {
		return o
	}
	return withoutRepeats(v, func(v lazy) plan.Operand { return s.store(v, v.memoryOrder()) })
}

// withoutRepeats stores v once along the axes on which it repeats.
func withoutRepeats(v lazy, store func(lazy) plan.Operand) plan.Operand {
	distinct := v
	distinct.shape = slices.Clone(v.shape)
	for axis, size := range v.shape {
		if v.repeatsAlong([]int{axis}) {
			distinct.shape[axis] = size.Min(sym.One)
		}
	}
	o := store(distinct)
	o.Shape, o.View = v.shape, o.Expand(distinct.shape, v.shape)
	return o
}

// repeatable returns v in a form whose elements are cheap to read many times.
func (s *scheduler) repeatable(v lazy) lazy {
	if v.trivial() {
		return v
	}
	return loadOf(s.strided(v))
}

// output gives v a buffer that the caller provides. Outputs are written only in the last segment,
// when their shapes are known.
func (s *scheduler) output(v lazy) plan.Operand {
	o := s.dense(v)
	written := s.writer[o.Buffer] != nil && o.Buffer.Role == plan.Temporary
	if !written || o.Offset != sym.Zero || o.Buffer.Count != sym.Product(o.Shape) {
		o = s.copy(loadOf(o), ir.Axes(len(o.Shape)))
	}
	o.Buffer.Role = plan.External
	return o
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

func (s *scheduler) value(n *ir.Node) lazy {
	args := make([]lazy, len(n.Args))
	for i, arg := range n.Args {
		args[i] = s.values[arg]
	}
	switch {
	case n.Op == ir.Result:
		return loadOf(s.results[n.Args[0]][n.Axis()])
	case n.Op.Class() == ir.Source:
		return s.source(n)
	case n.Op.Class() == ir.Elementwise:
		t := &term{Instr: plan.Instr{Op: n.Op, DType: n.DType}}
		latest := slices.MaxFunc(args, func(a, b lazy) int { return s.producer(a) - s.producer(b) })
		for _, arg := range args {
			if at := s.producer(arg); at >= 0 && at != s.producer(latest) { // only one step can take this op as its epilogue
				arg = s.storeNarrow(arg)
			}
			t.operands = append(t.operands, arg.term)
		}
		if n.Op == ir.CheckIndex {
			t.Limit, t.Origin = n.Sizes[0], n.Origin
		}
		return lazy{term: t, shape: n.Shape}
	case n.Op.Class() == ir.Movement:
		return s.movement(n, args)
	case n.Op == ir.Gather:
		data := s.strided(args[0])
		if last := n.Rank() - 1; n.Axis() < last && args[1].repeatsAlong([]int{last}) && n.Count().Typical() > 2*n.Args[0].Count().Typical() && !takesWholeRuns(data, args[1], n.Axis()) {
			data = s.rows(args[0]) // each row is read many times, so it pays to have its elements together
		}
		if channels := n.Axis() - 1; s.Host != nil && samplesPlanes(n, args[1]) {
			data = s.store(args[0], append(without(ir.Axes(n.Rank()), channels), channels))
		}
		gathered := loadOf(data)
		gathered.Stride, gathered.Strides = data.Strides[n.Axis()], ir.WithSize(data.Strides, n.Axis(), sym.Zero)
		gathered.operands, gathered.shape = []*term{args[1].term}, n.Shape
		return gathered
	}
	return loadOf(s.step(n, args))
}

// takesWholeRuns reports whether a Gather picks long runs of neighbours, as the pixels of an image with its channels last are.
func takesWholeRuns(data plan.Operand, index lazy, axis int) bool {
	const longRun = 32
	order := loadOf(data).memoryOrder()
	inner := order[len(order)-1]
	return inner != axis && data.Strides[inner] == sym.One && data.Shape[inner].Typical() >= longRun && index.repeatsAlong([]int{inner})
}

// samplesPlanes reports whether a Gather reads the same many scattered places in each of several
// channels. A GPU fetches whole sectors, so it wants those channels to be neighbours.
func samplesPlanes(n *ir.Node, index lazy) bool {
	const manyChannels, manyPlaces = 8, 4096
	last := n.Rank() - 1
	computed := slices.ContainsFunc(index.terms(), func(t *term) bool { return t.Kind == plan.Load && t.Buffer.Role != plan.Constant })
	return n.Axis() == last && last > 0 && computed && index.repeatsAlong([]int{last - 1}) && n.Shape[last-1].Typical() >= manyChannels &&
		n.Shape[last].Typical() >= max(manyPlaces, n.Args[0].Shape[last].Typical()/2)
}

func (s *scheduler) source(n *ir.Node) lazy {
	instr := plan.Instr{Kind: plan.Position, DType: n.DType}
	switch {
	case n.Op == ir.Size:
		instr.View = along(0, -1, n.Sizes[0])
	case n.Op == ir.Iota:
		instr.View = along(1, 0, sym.Zero)
	case n.Data.Len() == 1:
		var bits [8]byte
		copy(bits[:], n.Data.Bytes())
		instr.Kind, instr.Bits = plan.Literal, binary.LittleEndian.Uint64(bits[:])
	default:
		b := s.newBuffer(plan.Constant, n.DType, n.Count())
		b.Data = n.Data
		return loadOf(plan.Whole(b, n.Shape))
	}
	return lazy{term: &term{Instr: instr}, shape: n.Shape}
}

func (s *scheduler) movement(n *ir.Node, args []lazy) lazy {
	x := args[0]
	switch n.Op {
	case ir.Reshape:
		return s.reshape(x, n.Shape)
	case ir.Transpose:
		return x.permute(n.Axes)
	case ir.Slice:
		return x.move(n.Shape, func(view plan.View) plan.View { return view.Slice(n.Axis(), n.Sizes[0], n.Sizes[1]) })
	case ir.Expand:
		if !s.onlyBiases(n) {
			x = s.repeatable(x)
		}
		return x.move(n.Shape, func(view plan.View) plan.View { return view.Expand(x.shape, n.Shape) })
	case ir.Windows:
		return s.repeatable(x).move(n.Shape, func(view plan.View) plan.View {
			within := view.Strides[n.Axis()].Mul(n.Sizes[1])
			view = view.Slice(n.Axis(), sym.Zero, n.Sizes[0])
			view.Strides = append(view.Strides, within)
			return view
		})
	case ir.Pad:
		inside, guard := s.repeatable(x).place(n.Shape, n.Axis(), n.Sizes[0])
		filler := s.repeatable(args[1]).move(n.Shape, func(view plan.View) plan.View { return along(n.Rank(), -1, view.Offset) })
		return choose(guard, inside, filler)
	}
	return s.concat(n, args)
}

// onlyBiases reports whether all that reads n is one attention, as its bias or mask. That stores it once, in the layout that it needs.
func (s *scheduler) onlyBiases(n *ir.Node) bool {
	users := s.users[n]
	return len(users) == 1 && users[0] != nil && users[0].Op == ir.Attention && slices.Index(users[0].Args, n) >= 3
}

// reshape stores x only if its loads cannot follow.
func (s *scheduler) reshape(x lazy, shape []sym.Expr) lazy {
	if v, ok := x.reshape(shape); ok {
		return v
	}
	if v, ok := loadOf(s.store(x, x.orderForReshape(shape))).reshape(shape); ok {
		return v
	}
	o := s.dense(x)
	o.Shape, o.Strides = shape, plan.Dense(shape).Strides
	return loadOf(o)
}

// producer returns the ID of the latest buffer in v whose step could take v as its epilogue, or -1.
func (s *scheduler) producer(v lazy) int {
	latest := -1
	for _, t := range v.terms() {
		if t.Kind == plan.Load && takesEpilogue(s.writer[t.Buffer]) && t.Buffer.Count == sym.Product(v.shape) {
			latest = max(latest, t.Buffer.ID)
		}
	}
	return latest
}

// storeNarrow is for a v that is about to cost a store. If v widens what has just been rounded to
// 16 bits, it stores that instead, at half the size.
func (s *scheduler) storeNarrow(v lazy) lazy {
	if v.Kind != plan.Apply || v.Op != ir.Cast || !ir.IsNarrow(v.operands[0].DType) || v.trivial() {
		return v
	}
	narrow := loadOf(s.strided(lazy{v.operands[0], v.shape, v.origin}))
	v.term = &term{Instr: v.Instr, operands: []*term{narrow.term}}
	return v
}
