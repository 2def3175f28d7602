package program

import (
	"slices"

	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// A Loop is a program at concrete sizes. Its axes may be rearranged until it first runs.
type Loop struct {
	Shape []int
	// RowAxis and ColAxis are the axes that a tile spans.
	RowAxis, ColAxis int

	spacing int   // between the rows of a Block
	seams   []int // columns that no tile of a Block spans
	code    *Code
	steps   []step
	views   []*view
	output  *view // or nil
	target  int   // the buffer of output
}

// A step is an instruction at concrete sizes.
type step struct {
	*instr
	kind   plan.Kind // the instruction's, unless a Head has taken its work
	skip   bool
	view   *view
	guards []guard
	stride int // of a Load's index
	limit  int // of a CheckIndex
}

type view struct {
	offset  int
	strides []int
}

type guard struct {
	*view
	limit int
}

// Bind returns the loop over the program's shape. If there is an output, the loop stores to it.
func (c *Code) Bind(sizes []int64, output *plan.Operand) *Loop {
	l := &Loop{Shape: sym.EvalAll(c.source.Shape, sizes), spacing: 1, code: c, steps: make([]step, len(c.instrs))}
	bind := func(v plan.View) *view {
		bound := &view{int(v.Offset.Eval(sizes)), sym.EvalAll(v.Strides, sizes)}
		for axis, size := range l.Shape {
			if size == 1 {
				bound.strides[axis] = 0
			}
		}
		l.views = append(l.views, bound)
		return bound
	}
	for i := range c.instrs {
		in := &c.instrs[i]
		s := step{instr: in, kind: in.Kind, stride: int(in.Stride.Eval(sizes)), limit: int(in.Limit.Eval(sizes))}
		if in.HasView() {
			s.view = bind(in.View)
		}
		for _, g := range in.Guards {
			s.guards = append(s.guards, guard{bind(g.View), int(g.Limit.Eval(sizes))})
		}
		l.steps[i] = s
	}
	if output != nil {
		l.output, l.target = bind(output.View), output.Buffer.ID
	}
	return l
}

// Count returns the number of positions.
func (l *Loop) Count() int { return Product(l.Shape) }

// Cost estimates the work at each position, in cheap operations.
func (l *Loop) Cost() int {
	cost := 1
	for _, s := range l.steps {
		if cost++; s.kind == plan.Apply && s.Op.Info().Costly {
			cost += 8
		}
	}
	return cost
}

// Product multiplies sizes.
func Product(sizes []int) int {
	product := 1
	for _, size := range sizes {
		product *= size
	}
	return product
}

// Merge replaces the axes from start up to end by as few as visit the same elements in the same
// order, but by at least one, and returns their new end. Tiles then span the last two axes.
func (l *Loop) Merge(start, end int) int {
	l.Shape = slices.Insert(l.Shape, start, 1)
	for _, v := range l.views {
		v.strides = slices.Insert(v.strides, start, 0)
	}
	for axis := end; axis > start; axis-- {
		outer, inner := axis-1, axis
		uneven := func(v *view) bool { return v.strides[outer] != v.strides[inner]*l.Shape[inner] }
		switch {
		case l.Shape[inner] == 1:
			l.remove(inner)
		case l.Shape[outer] == 1 || !slices.ContainsFunc(l.views, uneven):
			l.Shape[inner] *= l.Shape[outer]
			l.remove(outer)
		default:
			continue
		}
		end--
	}
	l.RowAxis, l.ColAxis = len(l.Shape)-2, len(l.Shape)-1
	return end + 1
}

// MergeRows makes the loop a matrix whose columns are its last axis.
func (l *Loop) MergeRows() *Loop {
	l.Merge(0, len(l.Shape)-1)
	l.findSeams()
	return l
}

// SpaceRows makes the rows of each Block of a matrix lie spacing apart.
func (l *Loop) SpaceRows(spacing int) *Loop {
	l.spacing = spacing
	axis := l.RowAxis
	for ; axis > 0 && spacing%l.Shape[axis] == 0; axis-- {
		spacing /= l.Shape[axis]
	}
	if l.Shape[axis]%spacing != 0 { // no axis steps that far, so tiles get one row each
		spacing = l.Shape[axis]
	}
	l.split(axis, spacing)
	l.RowAxis, l.ColAxis = axis, len(l.Shape)-1
	return l
}

// split makes two axes of one, the second of which has the given size.
func (l *Loop) split(axis, size int) {
	l.Shape = slices.Replace(l.Shape, axis, axis+1, l.Shape[axis]/size, size)
	for _, v := range l.views {
		v.strides = slices.Insert(v.strides, axis, v.strides[axis]*size)
	}
}

func (l *Loop) remove(axis int) {
	l.Shape = slices.Delete(l.Shape, axis, axis+1)
	for _, v := range l.views {
		v.strides = slices.Delete(v.strides, axis, axis+1)
	}
}

func (l *Loop) moveToEnd(axis int) {
	rotate := func(items []int) {
		item := items[axis]
		copy(items[axis:], items[axis+1:])
		items[len(items)-1] = item
	}
	rotate(l.Shape)
	for _, v := range l.views {
		rotate(v.strides)
	}
}

// Scattered counts the loads that are neither dense nor constant along an axis.
func (l *Loop) Scattered(axis int) int {
	count := 0
	for _, s := range l.steps {
		if s.kind == plan.Load && s.view.strides[axis] != 0 && s.view.strides[axis] != 1 {
			count++
		}
	}
	return count
}

// SharesIndices reports whether the loop gathers, and along an axis nothing else varies.
func (l *Loop) SharesIndices(axis int) bool {
	gathers := false
	for _, s := range l.steps {
		if s.kind == plan.Load && len(s.Args) > 0 {
			gathers = true
		} else if s.view != nil && s.view.strides[axis] != 0 {
			return false
		}
	}
	return gathers
}

// shortRow is a length that is not worth a kernel's setting up.
const shortRow = 8

// Arrange orders the axes of a loop whose positions may be visited in any order: the columns go
// where the output is dense, and the rows where a transposed load is. It reports whether memory is dense
// along the rows too, as for such a load or for pairs, in which case tiles should span them.
func (l *Loop) Arrange() (spanRows bool) {
	l.Merge(0, len(l.Shape))
	l.endWithDenseOutput()
	l.joinPairs()
	l.endWithDenseOutput()
	rows, last := -1, len(l.Shape)-1
	for _, s := range l.steps {
		if s.kind == plan.Load && s.view.strides[last] != 0 && s.view.strides[last] != 1 {
			rows = max(rows, denseAxis(s.view, last))
		}
	}
	if rows >= 0 {
		l.moveToEnd(rows)
		l.moveToEnd(last - 1)
	}
	if last > 0 && l.Shape[last] < shortRow && l.Shape[last-1] > shortRow {
		l.moveToEnd(last - 1)
	}
	if l.MergeRows(); rows < 0 {
		l.fillTiles()
		l.findSeams()
	}
	return rows >= 0 || l.output.strides[l.RowAxis] == 1
}

func (l *Loop) endWithDenseOutput() {
	if axis := slices.Index(l.output.strides, 1); axis >= 0 {
		l.moveToEnd(axis)
	}
}

// denseAxis returns the axis along which a view is dense, or -1. Failing that, it takes one along which
// the view reads a part of complex numbers, if the columns lie far apart.
func denseAxis(v *view, cols int) int {
	axis := slices.Index(v.strides, 1)
	if axis < 0 && max(v.strides[cols], -v.strides[cols]) > shortRow {
		return slices.Index(v.strides, 2)
	}
	return axis
}

// joinPairs makes a loop that only moves pairs of four-byte elements move each pair as one.
func (l *Loop) joinPairs() {
	s, last := &l.steps[0], len(l.Shape)-1
	parted := func(v *view) bool {
		return v.strides[last] != 1 || v.offset%2 != 0 || slices.ContainsFunc(v.strides[:last], func(stride int) bool { return stride%2 != 0 })
	}
	if len(l.steps) > 1 || s.kind != plan.Load || s.size != 4 || len(s.guards) > 0 || l.Shape[last] != 2 || last == 0 || slices.ContainsFunc(l.views, parted) {
		return
	}
	l.remove(last)
	for _, v := range l.views {
		v.offset /= 2
		for axis := range v.strides {
			v.strides[axis] /= 2
		}
	}
	s.instr = &instr{Instr: s.Instr, size: 8, move: l.code.movePairs}
}

// fillTiles makes small tiles larger with a run of the nearest axis that is long, so that memory is still read
// about in order. The run becomes the rows, as where each token has a few heads, or the columns if those are short.
func (l *Loop) fillTiles() {
	const longestRun = 128
	rows, cols := l.Shape[l.RowAxis], l.Shape[l.ColAxis]
	least, most := 2*rows, TileSize/cols
	pairs := rows == 2 && l.output.strides[l.RowAxis] == 1
	short := cols < shortRow || pairs && cols <= TileSize/longestRun
	if short {
		least, most = 4*shortRow, longestRun
	} else if pairs {
		return // which have moves of their own
	}
	for outer := l.RowAxis - 1; outer >= 0 && rows < least && Product(l.Shape[outer+1:]) <= TileSize; outer-- {
		for run := most; run >= least; run-- {
			if l.Shape[outer]%run == 0 {
				l.split(outer, run)
				if l.moveToEnd(outer + 1); !short {
					l.moveToEnd(len(l.Shape) - 2)
				}
				l.RowAxis, l.ColAxis = len(l.Shape)-2, len(l.Shape)-1
				return
			}
		}
	}
}
