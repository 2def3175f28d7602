package schedule

import (
	"encoding/binary"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// This file makes each node a lazy value.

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
		return s.gather(n, args[0], args[1])
	}
	return loadOf(s.step(n, args))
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
