package optimize

import (
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/frontend"
)

const batchDim = "batch"

// A column is the sizes that one axis had, call by call.
type column struct {
	*Axis
	index    int
	declared frontend.Axis
	sizes    []int
}

// inferInputs returns the ranges of a model's axes, and the relations that held in every call.
func inferInputs(signature frontend.Signature, r *recording, batching bool) []Input {
	inputs := make([]Input, len(signature.Inputs))
	var columns []column // of the axes that the model leaves open
	for i, declared := range signature.Inputs {
		inputs[i] = Input{Name: declared.Name, DType: r.dtypes[i], Axes: make([]Axis, len(r.sightings[0].shapes[i]))}
		for axis := range inputs[i].Axes {
			c := column{&inputs[i].Axes[axis], axis, frontend.Axis{Dynamic: true}, r.each(func(s sighting) int { return s.shapes[i][axis] })}
			sorted := slices.Sorted(slices.Values(c.sizes))
			c.Min, c.Opt, c.Max = sorted[0], sorted[len(sorted)/2], sorted[len(sorted)-1]
			if !declared.AnyRank {
				c.declared = declared.Shape[axis]
			}
			if c.declared.Dynamic && c.Max > 0 {
				columns = append(columns, c)
			}
		}
	}
	if batching {
		relateBatch(columns, r.each(func(s sighting) int { return s.batch }))
	}
	relateOthers(columns)
	return inputs
}

func (r *recording) each(size func(sighting) int) []int {
	sizes := make([]int, len(r.sightings))
	for i, s := range r.sightings {
		sizes[i] = size(s)
	}
	return sizes
}

// relateBatch finds the axes that grow with the batch. That is an axis 0 which follows the sizes
// that the samples state, or else the first.
func relateBatch(columns []column, stated []int) {
	follows := func(c column) bool { return c.index == 0 && inStep(c.sizes, stated) }
	unit, first := 0, slices.IndexFunc(columns, follows)
	if first >= 0 {
		unit = gcd(stated...)
	} else if first = slices.IndexFunc(columns, func(c column) bool { return c.index == 0 }); first < 0 {
		return
	}
	leader := columns[first]
	group := filter(columns, func(c column) bool {
		// A batch that never varied gives no evidence, so what is equal to it and in a batch's place is taken.
		alike := c.index == 0 || c.declared.Name != "" && c.declared.Name == leader.declared.Name
		return inStep(c.sizes, leader.sizes) || alike && slices.Equal(c.sizes, leader.sizes)
	})
	relate(group, batchDim, unit)
	for _, c := range group {
		c.Min = min(c.Min, c.Scale)
	}
}

func relateOthers(columns []column) {
	taken := map[string]bool{"": true, batchDim: true}
	for _, leader := range columns {
		group := filter(columns, func(c column) bool { return c.Dim == "" && inStep(c.sizes, leader.sizes) })
		if len(group) < 2 {
			continue
		}
		name := slices.MinFunc(group, func(a, b column) int { return a.Max - b.Max }).declared.Name
		for n := 0; taken[name]; n++ {
			name = fmt.Sprint("n", n)
		}
		taken[name] = true
		relate(group, name, 0)
	}
}

// relate makes axes that are in step multiples of one dim. A factor that they all share, as when
// every batch was even, is chance, unless it is more than the unit that the stated batches share.
func relate(group []column, dim string, unit int) {
	for _, c := range group {
		unit = gcd(unit, gcd(c.sizes...))
	}
	for _, c := range group {
		c.Dim, c.Scale = dim, gcd(c.sizes...)/unit
	}
}

// inStep reports whether two lists of sizes vary, and always in the same ratio.
func inStep(a, b []int) bool {
	if slices.Min(a) == slices.Max(a) || slices.Min(b) == slices.Max(b) {
		return false
	}
	unitA, unitB := gcd(a...), gcd(b...)
	return slices.EqualFunc(a, b, func(x, y int) bool { return x/unitA == y/unitB })
}

func gcd(numbers ...int) (divisor int) {
	for _, n := range numbers {
		for n != 0 {
			divisor, n = n, divisor%n
		}
	}
	return divisor
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// withBatchUpTo returns a copy of the inputs in which the batch reaches at least a size.
func withBatchUpTo(inputs []Input, batch int) []Input {
	inputs = slices.Clone(inputs)
	for i := range inputs {
		inputs[i].Axes = slices.Clone(inputs[i].Axes)
		for axis, a := range inputs[i].Axes {
			if a.Dim == batchDim {
				inputs[i].Axes[axis].Max = max(a.Max, batch*a.Scale)
			}
		}
	}
	return inputs
}

// usualBatch returns the median batch, but at least 1, and whether the inputs have a batch.
func usualBatch(inputs []Input) (int, bool) {
	for _, in := range inputs {
		for _, a := range in.Axes {
			if a.Dim == batchDim {
				return max(a.Opt/a.Scale, 1), true
			}
		}
	}
	return 1, false
}
