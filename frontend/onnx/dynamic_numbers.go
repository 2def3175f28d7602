package onnx

import (
	"math"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/frontend"
)

// A frozen size may survive as a plain number: the divisor of a sum, or a pooling window. A number
// alone proves nothing, as 8 is also the root of a head's size, so a divisor counts only where it
// meets a sum over an axis that has changed, before or after it.

// A tally is what has happened to a value since the last op that would hide the mistake.
type tally struct {
	summed  []float64 // the exported lengths of the sums over changed axes
	divided []float64 // the constants that it was divided by
}

// linearOps pass a tally on.
var linearOps = strings.Fields(`Add Sub Mul Div Neg Sum Cast CastLike Identity Reshape Flatten Squeeze Unsqueeze Transpose Expand Concat
	Slice Gather Where MatMul Gemm ReduceSum ReduceSumSquare ReduceL1 CumSum`)

// checkNumbers refuses a node in which a frozen size is a number, and keeps the tally of its results.
func (r *refit) checkNumbers(c change, results []value) {
	if c.Op == "AveragePool" || c.Op == "MaxPool" || c.Op == "LpPool" {
		c.checkWindow()
	}
	if !slices.Contains(linearOps, c.Op) {
		return
	}
	var t tally
	for _, x := range c.inputs {
		t = tally{slices.Concat(t.summed, r.tallies[x].summed), slices.Concat(t.divided, r.tallies[x].divided)}
	}
	switch divisor, constant := c.divisor(); {
	case constant:
		t.divided = append(t.divided, divisor)
	case c.Op == "Div":
		return
	}
	if length, changed := c.summedLength(); changed {
		if t.summed = append(t.summed, length); length > 2 && c.Op != "MatMul" && c.Op != "Gemm" {
			t.summed = append(t.summed, length-1) // as a variance has it
		}
	}
	for _, length := range t.summed {
		if slices.ContainsFunc(t.divided, func(divisor float64) bool { return math.Abs(divisor-length) <= 1e-6*length }) {
			inTheWay("a divisor of a sum over it", frontend.DimOf(int(length)))
		}
	}
	slices.Sort(t.summed)
	slices.Sort(t.divided)
	for _, y := range results {
		r.tallies[y] = tally{slices.Compact(t.summed), slices.Compact(t.divided)}
	}
}

// divisor returns the one constant that the node divides by, if it does.
func (c change) divisor() (float64, bool) {
	for i, x := range c.inputs {
		if c.Op != "Mul" && (c.Op != "Div" || i != 1) || x.Len() != dimOne || !c.baked(i) {
			continue
		}
		data, _ := x.Static()
		if number := asDoubles(data)[0]; c.Op == "Div" {
			return number, true
		} else if number != 1 {
			return 1 / number, true
		}
	}
	return 0, false
}

// summedLength returns how many elements each of the node's sums had, and whether that has changed.
func (c change) summedLength() (length float64, changed bool) {
	var axes []int
	switch {
	case c.Op == "MatMul" || c.Op == "Gemm" && !c.flag("transA"):
		axes = []int{-1}
	case c.Op == "Gemm":
		axes = []int{0}
	case strings.HasPrefix(c.Op, "Reduce"):
		axes = axesOr(c.structure("axes", 1), c.in(0).Rank())
	}
	length = 1
	for _, axis := range axes {
		size, differs := c.was(0, axis)
		exported, static := size.Static()
		if !static {
			return 0, false
		}
		length, changed = length*float64(exported), changed || differs
	}
	return length, changed
}

// checkWindow refuses a window that was the whole of an axis, as exporters write an adaptive pooling.
func (c change) checkWindow() {
	for i, window := range c.ints("kernel_shape") {
		if size, changed := c.was(0, 2+i); changed && window > 1 && size == frontend.DimOf(window) && c.old.results[0].Size(2+i) == dimOne {
			inTheWay("its window", size)
		}
	}
}
