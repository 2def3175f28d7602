package compose

import (
	"slices"
	"strings"

	"github.com/trident-compiler/trident/frontend"
)

// A factor is a tensor with a label for each axis. The axes under an ellipsis have the labels -1,
// -2 and so on, from its end, so that they line up as in broadcasting.
type factor struct {
	value
	labels []rune
}

// Einsum evaluates an equation such as "bhqd,bhkd->bhqk", multiplying the operands from left to right.
func Einsum(equation string, operands ...frontend.Value) frontend.Value {
	left, right, explicit := strings.Cut(strings.ReplaceAll(equation, " ", ""), "->")
	terms := strings.Split(left, ",")
	if len(terms) != len(operands) {
		frontend.Failf("the equation %q does not have %d operands", equation, len(operands))
	}
	factors, uses, hidden := make([]factor, len(terms)), map[rune]int{}, 0
	for i, term := range terms {
		unnamed := operands[i].Rank() - len(strings.Replace(term, "...", "", 1))
		factors[i], hidden = factor{operands[i], labelsOf(term, unnamed)}, max(hidden, unnamed)
		if len(factors[i].labels) != operands[i].Rank() {
			frontend.Failf("the term %q does not suit %v", term, operands[i])
		}
		for _, label := range factors[i].labels {
			uses[label]++
		}
	}
	result := labelsOf(right, hidden)
	if !explicit {
		for label, n := range uses {
			if n == 1 || label < 0 {
				result = append(result, label)
			}
		}
		slices.Sort(result)
	}
	product := factors[0].diagonals()
	for i, next := range factors[1:] {
		later := slices.Clone(result)
		for _, f := range factors[i+2:] {
			later = append(later, f.labels...)
		}
		product = product.times(next.diagonals(), later)
	}
	return product.keeping(result).arranged(result)
}

func labelsOf(term string, unnamed int) []rune {
	before, after, found := strings.Cut(term, "...")
	labels := []rune(before)
	for i := unnamed; found && i > 0; i-- {
		labels = append(labels, rune(-i))
	}
	return append(labels, []rune(after)...)
}

// diagonals leaves one axis for each label that f repeats.
func (f factor) diagonals() factor {
	for second, label := range f.labels {
		if first := slices.Index(f.labels, label); first < second {
			size := f.Size(first)
			x := f.RequireEqual(size, f.Size(second), "axes with one label to have one size").MoveAxis(second, -1).MoveAxis(first, -1)
			labels := append(slices.Delete(slices.Delete(slices.Clone(f.labels), second, second+1), first, first+1), label)
			return factor{x.Flatten(-2, -1).Slice(-1, 0, size.Mul(size), size.Add(1)).Reshape(x.Shape()[:x.Rank()-1]), labels}.diagonals()
		}
	}
	return f
}

// keeping sums over the axes whose labels are not wanted.
func (f factor) keeping(wanted []rune) factor {
	var axes []int
	var labels []rune
	for axis, label := range f.labels {
		if slices.Contains(wanted, label) {
			labels = append(labels, label)
		} else {
			axes = append(axes, axis)
		}
	}
	return factor{f.Sum(axes...), labels}
}

func (f factor) arranged(labels []rune) value {
	order := make([]int, len(labels))
	for i, label := range labels {
		if order[i] = slices.Index(f.labels, label); order[i] < 0 {
			frontend.Failf("no operand has the result's label %q", label)
		}
	}
	return f.Permute(order...)
}

// times is one matrix product, which sums over the shared labels that are not needed later.
func (f factor) times(g factor, later []rune) factor {
	f, g = f.keeping(slices.Concat(later, g.labels)), g.keeping(slices.Concat(later, f.labels))
	var batch, rows, summed, columns []rune
	for _, label := range f.labels {
		switch {
		case !slices.Contains(g.labels, label):
			rows = append(rows, label)
		case slices.Contains(later, label):
			batch = append(batch, label)
		default:
			summed = append(summed, label)
		}
	}
	for _, label := range g.labels {
		if !slices.Contains(f.labels, label) {
			columns = append(columns, label)
		}
	}
	a, b := f.arranged(slices.Concat(batch, rows, summed)), g.arranged(slices.Concat(batch, summed, columns))
	lead, left, right := len(batch), a.Shape(), b.Shape()
	rowSizes, columnSizes := left[lead:lead+len(rows)], right[lead+len(summed):]
	depth := frontend.Broadcast(frontend.Full(a.DType(), 0, left[lead+len(rows):]), frontend.Full(a.DType(), 0, right[lead:lead+len(summed)]))[0]
	a = a.Expand(left[:lead], rowSizes, depth.Shape()).Reshape(left[:lead], Product(rowSizes), depth.Len())
	b = b.Expand(right[:lead], depth.Shape(), columnSizes).Reshape(right[:lead], depth.Len(), Product(columnSizes))
	var y value
	if len(summed) == 0 {
		y = a.Mul(b)
	} else {
		y = a.MatMul(b)
	}
	return factor{y.Reshape(y.Shape()[:lead], rowSizes, columnSizes), slices.Concat(batch, rows, columns)}
}
