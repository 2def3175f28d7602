package onnx

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
)

// A factor is an axis, or one of the axes that were merged into it, at the exported size and now.
type factor struct {
	was int
	now dim
}

func unchanged(size int) factor { return factor{size, frontend.DimOf(size)} }

// A layout is a reshape's result as it was exported. In row-major order, axis i spans the element
// counts from edges[i] to edges[i+1], and a factor of the input spans such a stretch too. Where
// that stretch lies says which axis of the result must take the factor's new size.
type layout struct {
	sizes, edges []int
	inferred     int // the axis that the model gives as -1, or -1
}

func staticShape(x value) (sizes []int, ok bool) {
	for _, size := range x.Shape() {
		n, static := size.Static()
		if !static || n == 0 {
			return nil, false
		}
		sizes = append(sizes, n)
	}
	return sizes, true
}

// adaptReshape replaces a constant shape by one that follows the input's.
func (r *refit) adaptReshape(c change) {
	before, ok := staticShape(c.old.inputs[0])
	after, alsoOK := staticShape(c.old.results[0])
	if !ok || !alsoOK || !c.given(1) || !c.baked(1) {
		return
	}
	x, inferred := c.in(0), slices.Index(c.in(1).Dims(), frontend.DimOf(-1))
	l := layout{sizes: after, edges: []int{1}, inferred: inferred}
	for i, size := range after {
		l.edges = append(l.edges, l.edges[i]*size)
	}
	var factors []factor
	for axis, size := range before {
		whole := factor{size, x.Size(axis)}
		if parts := r.factors[whole]; parts != nil {
			factors = append(factors, parts...)
		} else {
			factors = append(factors, whole)
		}
	}

	parts, covered, start := make([][]factor, len(after)), slices.Clone(l.edges), 1
	for i, f := range factors {
		end := start * f.was
		if f != unchanged(f.was) {
			axis, part := r.place(l, factors, i, start)
			if axis < 0 {
				return
			}
			parts[axis] = append(parts[axis], unchanged(start/covered[axis]), part)
			covered[axis] = start * part.was
		}
		start = end
	}
	sizes := make([]dim, len(after))
	for axis := range sizes {
		sizes[axis] = r.merge(append(parts[axis], unchanged(l.edges[axis+1]/covered[axis])))
	}
	c.inputs[1] = vectorOfSizes(sizes)
}

// merge returns the size of an axis, and remembers its parts for the reshape that takes it apart.
func (r *refit) merge(parts []factor) dim {
	parts = slices.DeleteFunc(parts, func(f factor) bool { return f == unchanged(1) })
	whole := unchanged(1)
	for _, f := range parts {
		whole = factor{whole.was * f.was, whole.now.Mul(f.now)}
	}
	if known, seen := r.factors[whole]; seen && len(parts) > 1 && !slices.Equal(known, parts) {
		r.factors[whole] = nil
	} else if len(parts) > 1 {
		r.factors[whole] = parts
	}
	return whole.now
}

// place returns the axis of the result that takes a changed factor, and the part that it takes.
// The axis is negative where the model's own -1 has that job.
func (r *refit) place(l layout, factors []factor, i, start int) (axis int, part factor) {
	f := factors[i]
	end := start * f.was
	if f.was == 1 {
		return l.placeSingle(factors, i, start), f
	}
	if j := l.inferred; j >= 0 && l.edges[j] >= start && l.edges[j] < end && l.edges[j+1] <= end && l.sizes[j] != f.was {
		return -1, f
	}
	for axis := range l.sizes {
		first, last := l.edges[axis], l.edges[axis+1]
		switch {
		case last <= start || start%first != 0:
		case last%end == 0:
			return axis, f
		case end%last == 0 && last%start == 0 && (axis == l.inferred || r.isBatch(f)):
			// Only growing the outermost part keeps each item of a batch to itself.
			return axis, factor{last / start, f.now.Div(end / last)}
		}
	}
	inTheWay("its shape, which splits the axis in a way that does not say which part grows", frontend.DimOf(f.was))
	return 0, f
}

func (r *refit) isBatch(f factor) bool {
	return slices.ContainsFunc(r.freed, func(a freedAxis) bool { return a.axis == 0 && a.size == f.was })
}

// placeSingle places a factor that was 1. It spans nothing, so only the axes around it can tell.
func (l layout) placeSingle(factors []factor, i, start int) int {
	var slots []int // the result's axes of size 1 at the factor's place
	elsewhere := 0  // how many more the result has than the input, in other places
	for axis, size := range l.sizes {
		if size == 1 && l.edges[axis] == start {
			slots = append(slots, axis)
		} else if size == 1 {
			elsewhere++
		}
	}
	ahead, together, edge := 0, 0, 1 // the input's axes of size 1 at that place
	for j, f := range factors {
		if f.was == 1 && edge != start {
			elsewhere--
		} else if f.was == 1 {
			together++
			if j < i {
				ahead++
			}
		}
		edge *= f.was
	}
	inside := slices.IndexFunc(l.edges, func(edge int) bool { return edge > start }) - 1
	switch {
	case slices.Contains(slots, l.inferred) && len(slots) != together:
		return l.inferred
	case len(slots) == together:
		return slots[ahead]
	case len(slots) == 1:
		return slots[0]
	case len(slots) > 0 || elsewhere > 0:
	case inside >= 0 && start%l.edges[inside] == 0 && (start == 1 || l.edges[inside] < start || inside == l.inferred):
		return inside
	case l.inferred >= 0 && l.edges[l.inferred+1] == start:
		return l.inferred
	}
	inTheWay("its shape, which has more than one place for the axis", dimOne)
	return 0
}
