package schedule

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// gather stores its data in a layout that suits the index.
func (s *scheduler) gather(n *ir.Node, table, index lazy) lazy {
	data := s.strided(table)
	if last := n.Rank() - 1; n.Axis() < last && index.repeatsAlong([]int{last}) && n.Count().Typical() > 2*n.Args[0].Count().Typical() && !takesWholeRuns(data, index, n.Axis()) {
		data = s.rows(table) // each row is read many times, so it pays to have its elements together
	}
	if channels := n.Axis() - 1; s.Host != nil && samplesPlanes(n, index) {
		data = s.store(table, append(without(ir.Axes(n.Rank()), channels), channels))
	}
	gathered := loadOf(data)
	gathered.Stride, gathered.Strides = data.Strides[n.Axis()], ir.WithSize(data.Strides, n.Axis(), sym.Zero)
	gathered.operands, gathered.shape = []*term{index.term}, n.Shape
	return gathered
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
