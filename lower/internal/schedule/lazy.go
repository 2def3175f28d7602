package schedule

import (
	"cmp"
	"math"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A term is an instruction whose operands are other terms. It is immutable.
type term struct {
	plan.Instr
	operands []*term
}

// A lazy is a tensor that has not been stored: a way to compute each element from buffers.
type lazy struct {
	*term
	shape  []sym.Expr
	origin string
}

func loadOf(o plan.Operand) lazy {
	return lazy{term: &term{Instr: plan.Instr{Kind: plan.Load, DType: o.Buffer.DType, Buffer: o.Buffer, View: o.View}}, shape: o.Shape}
}

// stored returns v as an operand, if it is only a view of a buffer.
func (v lazy) stored() (plan.Operand, bool) {
	return plan.Operand{Buffer: v.Buffer, Shape: v.shape, View: v.View}, v.Kind == plan.Load && len(v.operands) == 0 && len(v.Guards) == 0
}

// roundedConstant returns the float32 constant that v only rounds to 16 bits, if it is that.
func (v lazy) roundedConstant() (plan.Operand, bool) {
	if v.Kind != plan.Apply || v.Op != ir.Cast || !ir.IsNarrow(v.DType) {
		return plan.Operand{}, false
	}
	o, ok := lazy{term: v.operands[0], shape: v.shape}.stored()
	return o, ok && o.Buffer.Role == plan.Constant && o.Buffer.DType == tensor.Float32
}

// terms returns the distinct terms of v, operands first.
func (v lazy) terms() []*term {
	var all []*term
	var visit func(*term)
	visit = func(t *term) {
		if !slices.Contains(all, t) {
			for _, operand := range t.operands {
				visit(operand)
			}
			all = append(all, t)
		}
	}
	visit(v.term)
	return all
}

// edit returns v over another shape, with change applied to a copy of each instruction.
func (v lazy) edit(shape []sym.Expr, change func(*plan.Instr)) lazy {
	terms := v.terms()
	copies := make([]*term, len(terms))
	for i, t := range terms {
		c := &term{Instr: t.Instr, operands: slices.Clone(t.operands)}
		c.Guards = slices.Clone(t.Guards)
		for j, operand := range t.operands {
			c.operands[j] = copies[slices.Index(terms, operand)]
		}
		change(&c.Instr)
		copies[i] = c
	}
	return lazy{copies[len(copies)-1], shape, v.origin}
}

// move applies a movement op, which changes each view and nothing else.
func (v lazy) move(shape []sym.Expr, change func(plan.View) plan.View) lazy {
	return v.edit(shape, func(instr *plan.Instr) {
		for _, view := range instr.Views() {
			*view = change(*view)
		}
	})
}

func (v lazy) permute(order []int) lazy {
	return v.move(plan.Permuted(v.shape, order), func(view plan.View) plan.View { return view.Permute(order) })
}

func (v lazy) reshape(shape []sym.Expr) (lazy, bool) {
	fits := true
	return v.move(shape, func(view plan.View) plan.View {
		view, ok := view.Reshape(v.shape, shape)
		fits = fits && ok
		return view
	}), fits
}

// place puts v at an offset along an axis of a larger shape, and returns the guard for where it is.
func (v lazy) place(shape []sym.Expr, axis int, start sym.Expr) (lazy, plan.Guard) {
	guard := plan.Guard{View: along(len(shape), axis, start.Neg()), Limit: v.shape[axis]}
	shifted := v.move(shape, func(view plan.View) plan.View { return view.Slice(axis, start.Neg(), sym.One) })
	return shifted.edit(shape, func(instr *plan.Instr) {
		if instr.Kind == plan.Load || instr.Op == ir.CheckIndex {
			instr.Guards = append(instr.Guards, guard)
		}
	}), guard
}

// along returns the view that counts along one axis, or along none if it is negative.
func along(rank, axis int, offset sym.Expr) plan.View {
	view := plan.View{Offset: offset, Strides: make([]sym.Expr, rank)}
	if axis >= 0 {
		view.Strides[axis] = sym.One
	}
	return view
}

// choose is inside where the guard admits a position, and outside elsewhere.
func choose(guard plan.Guard, inside, outside lazy) lazy {
	condition := &term{Instr: plan.Instr{Kind: plan.Inside, DType: tensor.Bool, Guards: []plan.Guard{guard}}}
	inside.term = &term{Instr: plan.Instr{Op: ir.Select, DType: inside.DType}, operands: []*term{condition, inside.term, outside.term}}
	return inside
}

// program lists v's instructions, each distinct one once.
func (v lazy) program() *plan.Program {
	p := &plan.Program{Shape: v.shape}
	position := map[*term]int{}
	for _, t := range v.terms() {
		instr := t.Instr
		instr.Guards = slices.Clone(instr.Guards)
		for _, operand := range t.operands {
			instr.Args = append(instr.Args, position[operand])
		}
		if position[t] = slices.IndexFunc(p.Code, func(other plan.Instr) bool { return sameInstr(&instr, &other) }); position[t] < 0 {
			position[t], p.Code = len(p.Code), append(p.Code, instr)
		}
	}
	return p
}

func sameInstr(a, b *plan.Instr) bool {
	return a.Kind == b.Kind && a.Op == b.Op && a.DType == b.DType && a.Buffer == b.Buffer && a.Bits == b.Bits &&
		a.Stride == b.Stride && a.Limit == b.Limit && slices.Equal(a.Args, b.Args) && a.Equal(b.View) &&
		slices.EqualFunc(a.Guards, b.Guards, func(g, h plan.Guard) bool { return g.Limit == h.Limit && g.Equal(h.View) })
}

// trivial reports whether computing v again costs no more than reading a stored copy would.
func (v lazy) trivial() bool {
	loads, arithmetic := 0, 0
	for _, t := range v.terms() {
		switch {
		case t.Kind == plan.Load:
			loads += 1 + len(t.operands)
		case t.Kind != plan.Apply, t.Op == ir.Select && t.operands[0].Kind == plan.Inside:
		case t.Op == ir.Cast && t.DType.Size() >= t.operands[0].DType.Size():
		case t.Op.Info().Costly:
			return false
		default:
			arithmetic++
		}
	}
	return loads == 1 && arithmetic == 0 || loads == 0 && arithmetic <= 8
}

// memoryOrder returns the axes from the outermost to the innermost, as v's main load has them.
// Storing a result in that order keeps a layout, such as channels last, from one step to the next.
func (v lazy) memoryOrder() []int {
	order, steps := ir.Axes(len(v.shape)), v.mainSteps()
	if steps == nil {
		return order
	}
	// The axes that the load spans are ranked among their own places. The others say nothing.
	places := slices.DeleteFunc(slices.Clone(order), func(axis int) bool { return steps[axis] == 0 })
	ranked := slices.SortedStableFunc(slices.Values(places), func(a, b int) int { return cmp.Compare(steps[b], steps[a]) })
	for i, place := range places {
		order[place] = ranked[i]
	}
	// An axis of size 1 goes first, where it is never taken for the columns.
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Compare(min(v.shape[a].UpperBound(), 2), min(v.shape[b].UpperBound(), 2))
	})
	return order
}

// mainSteps returns the steps of the load that spans the most axes, or nil if there is none. Among
// equals a temporary wins, since its layout was chosen, while an input's is only the caller's.
func (v lazy) mainSteps() (best []int64) {
	most := int64(0)
	for _, t := range v.terms() {
		if t.Kind != plan.Load {
			continue
		}
		steps, score := v.stepsOf(t), number.Truth(t.Buffer.Role == plan.Temporary)
		for _, step := range steps {
			score += 2 * number.Truth(step != 0)
		}
		if score > most {
			most, best = score, steps
		}
	}
	return best
}

// stepsOf returns how far a load typically moves along each axis, and 0 for those that it does not span.
func (v lazy) stepsOf(load *term) []int64 {
	steps := make([]int64, len(v.shape))
	for axis, stride := range load.Strides {
		if stride = cmp.Or(stride, load.Stride); v.shape[axis] != sym.One { // a gather moves by its index
			steps[axis] = max(stride.Typical(), -stride.Typical())
		}
	}
	return steps
}

// repeatsAlong reports whether v is the same all along some axes.
func (v lazy) repeatsAlong(axes []int) bool {
	return !slices.ContainsFunc(v.program().Views(), func(view *plan.View) bool {
		return slices.ContainsFunc(axes, func(axis int) bool { return v.shape[axis] != sym.One && view.Strides[axis] != sym.Zero })
	})
}

// orderForReshape returns a layout in which v can take another shape, as near as may be to the one it
// has: the axes that the reshape joins lie together, and those groups keep their order in memory.
func (v lazy) orderForReshape(shape []sym.Expr) []int {
	type group struct {
		axes []int
		step int64 // the least of its axes'
	}
	steps, groups := v.mainSteps(), []group{{step: math.MaxInt64}}
	for axis := range v.shape {
		last := &groups[len(groups)-1]
		if last.axes = append(last.axes, axis); steps != nil && steps[axis] != 0 {
			last.step = min(last.step, steps[axis])
		}
		for end := range len(shape) + 1 {
			if sym.Product(shape[:end]) == sym.Product(v.shape[:axis+1]) {
				groups = append(groups, group{step: math.MaxInt64})
				break
			}
		}
	}
	// A group that the load does not span stays behind the one before it.
	for i := 1; i < len(groups); i++ {
		if groups[i].step == math.MaxInt64 {
			groups[i].step = groups[i-1].step
		}
	}
	slices.SortStableFunc(groups, func(a, b group) int { return cmp.Compare(b.step, a.step) })
	var order []int
	for _, g := range groups {
		order = append(order, g.axes...)
	}
	return order
}
