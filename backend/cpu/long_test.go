package cpu

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

func TestLongReductionsHaveTheSameBitsInAnyLayout(t *testing.T) {
	for seed := range uint64(60) {
		r := newRig(t, seed)
		shape := pick(r, []int{1, 1, 1, 140001}, []int{1, 3, 7, 10000}, []int{2, 40, 9, 33}, []int{1, 5, 100, 3}, []int{30, 3, 150, 2}, []int{1, 9, 2, 2100}, []int{3, 20, 2, 48})
		dtype, combine := pick(r, tensor.Float32, tensor.Float64, tensor.Float64, tensor.Int32, tensor.Uint8), pick(r, ir.Add, ir.Add, ir.Max, ir.Min)
		scattered := r.strided(plan.External, dtype, 4, shape...)
		reduce := func(o plan.Operand) *plan.Step {
			c := newCode(shape...)
			c.load(o)
			return r.plain(&plan.Step{Op: ir.Reduce, Attr: ir.Attr{Combine: combine}, Reduced: 2, Prologue: &c.Program}, dtype, shape[:2]...)
		}
		s, dense := reduce(scattered), reduce(r.holding(plan.External, r.read(scattered).Data))
		r.check(s, map[tensor.DType]float64{tensor.Float32: 1e-7, tensor.Float64: 1e-11}[dtype])
		if d := (&device{kernels: kernel.Available()[0], limit: 1}); !bytes.Equal(r.run(d, s).Bytes(), r.run(d, dense).Bytes()) {
			t.Errorf("seed %d: the bits depend on the layout", seed)
		}
	}
}

func TestLongRowsAreSortedSelectedAndScanned(t *testing.T) {
	nan, infinity := float32(math.NaN()), float32(math.Inf(1))
	for seed := range uint64(80) {
		r := newRig(t, seed)
		length, dtype := pick(r, 130, 2048, 5003), pick(r, tensor.Float32, tensor.Float32, pick(r, dtypes...))
		in := r.dense(plan.External, dtype, 2, length)
		if dtype == tensor.Float32 {
			values, kind := must(tensor.Data[float32](r.data[0])), r.IntN(4)
			for i, x := range values {
				odd := pick(r, nan, -nan, infinity, -infinity, 0, float32(math.Copysign(0, -1)), 1, x)
				values[i] = []float32{x, float32(i / 3), odd, pick(r, nan, nan, nan, nan, nan, x)}[kind]
			}
		}
		r.check(&plan.Step{Op: ir.ArgSort, Attr: ir.Attr{Descending: r.IntN(2) == 0}, Inputs: []plan.Operand{in},
			Output: r.dense(plan.External, tensor.Int64, 2, pick(r, 1, 5, 48, 49, 100, length))}, 0)
		if dtype != tensor.Bool {
			r.check(r.scan(ir.Add, in, 1), 0)
		}
	}
}

func TestAScatterOfRowsHasOneIndexForEach(t *testing.T) {
	for seed := range uint64(20) {
		r := newRig(t, seed)
		outer, inner, indices := pick(r, 1, 2), pick(r, 3, 70), make([]int64, 2*500)
		for i := range indices {
			indices[i] = r.Int64N(11)
		}
		index := r.holding(plan.External, must(tensor.Of(indices[:outer*500], outer, 500, 1)))
		s := &plan.Step{Op: ir.Scatter, Attr: ir.Attr{Combine: pick(r, ir.Invalid, ir.Add, ir.Max), Axes: []int{1}},
			Inputs: []plan.Operand{index, r.dense(plan.External, tensor.Int32, outer, 500, inner)}, Output: r.dense(plan.External, tensor.Int32, outer, 11, inner)}
		r.check(s, 0)
	}
}

func TestALongScatteredSumKeepsItsPrecisionAndItsBitsInEveryForm(t *testing.T) {
	const terms, inner = 1 << 14, 8
	r := newRig(t, 1)
	targets := make([]int64, terms)
	for i := range targets {
		targets[i] = int64(i / 10000)
	}
	byRow := must(tensor.Of(targets, 1, terms, 1))
	byElement := evaluate(ir.NewConst(byRow).Broadcast(sym.Ints(1, terms, inner))).Data
	updates := r.holding(plan.External, must(tensor.Of(slices.Repeat([]float32{0.1}, terms*inner), 1, terms, inner)))
	computed, out := newCode(1, terms, inner), r.dense(plan.External, tensor.Float32, 1, 3, inner)
	computed.load(updates)
	var first []byte
	for i, s := range []*plan.Step{
		{Inputs: []plan.Operand{r.holding(plan.External, byRow), updates}},
		{Inputs: []plan.Operand{r.holding(plan.External, byElement), updates}},
		{Inputs: []plan.Operand{r.holding(plan.External, byRow)}, Prologue: &computed.Program},
	} {
		s.Op, s.Attr, s.Output = ir.Scatter, ir.Attr{Combine: ir.Add, Axes: []int{1}}, out
		r.check(s, 1e-6)
		if got := r.run(&device{kernels: kernel.Available()[0], limit: 1}, s).Bytes(); i == 0 {
			first = slices.Clone(got)
		} else if !slices.Equal(got, first) {
			t.Errorf("form %d has other bits", i)
		}
	}
}

func TestAScatterComputesItsRows(t *testing.T) {
	for seed := range uint64(40) {
		r := newRig(t, seed)
		outer, count, inner, dtype := pick(r, 1, 2), pick(r, 1, 40, 300), pick(r, 8, 70, 300), pick(r, tensor.Float32, tensor.Int32)
		if count == 40 {
			inner = pick(r, inner, 2100)
		}
		indices := make([]int64, count)
		for i := range indices {
			indices[i] = r.Int64N(4)
		}
		if r.IntN(2) == 0 {
			slices.Sort(indices)
		}
		r.check(&plan.Step{Op: ir.Scatter, Attr: ir.Attr{Combine: pick(r, ir.Add, ir.Max), Axes: []int{1}}, Prologue: &r.movement(dtype, []int{outer, count, inner}).Program,
			Inputs: []plan.Operand{r.holding(plan.External, must(tensor.Of(indices, 1, count, 1)))}, Output: r.dense(plan.External, dtype, outer, 5, inner)}, 2e-6)
	}
}

func TestABagAddsTheRowsOfItsTableWhereTheyLie(t *testing.T) {
	for seed := range uint64(20) {
		r := newRig(t, seed)
		count, inner := pick(r, 64, 900), pick(r, 8, 24, 64, 184, 33)
		targets, picks := make([]int64, count), make([]int64, count)
		for i := range targets {
			targets[i], picks[i] = r.Int64N(4)*r.Int64N(3), r.Int64N(50)
		}
		slices.Sort(targets)
		list, table, c := r.holding(plan.External, must(tensor.Of(picks, count))), r.dense(plan.External, tensor.Float32, 50, inner), newCode(1, count, inner)
		list.Strides, table.Strides = sym.Ints(0, 1, 0), sym.Ints(0, 0, 1)
		index, rows := c.load(list), c.load(table)
		c.Code[rows].Args, c.Code[rows].Stride = []int{index}, sym.Int(inner)
		s := &plan.Step{Op: ir.Scatter, Attr: ir.Attr{Combine: ir.Add, Axes: []int{1}}, Ascending: true, Prologue: &c.Program,
			Inputs: []plan.Operand{r.holding(plan.External, must(tensor.Of(targets, 1, count, 1)))}, Output: r.dense(plan.External, tensor.Float32, 1, 7, inner)}
		r.check(s, 2e-6)
		d := &device{kernels: kernel.Available()[0], limit: 1}
		picked := slices.Clone(r.run(d, s).Bytes())
		if s.Ascending = false; !slices.Equal(picked, r.run(d, s).Bytes()) {
			t.Errorf("%d rows of %d have other bits when they are copied first", count, inner)
		}
	}
}

func TestConsecutiveNumbersAreFoundInARunningCount(t *testing.T) {
	for seed := range uint64(60) {
		r := newRig(t, seed)
		counts, numbers := make([]int32, pick(r, 1, 40, 20000)), make([]int32, pick(r, 1, 33, 5000))
		rarity, leap, total := pick(r, 1, 6, 100), pick[int32](r, 1, 1, 4), int32(0)
		for i := range counts {
			if r.IntN(rarity) == 0 {
				total += 1 + r.Int32N(leap)
			}
			counts[i] = total
		}
		first := pick[int32](r, -3, 0, 1, total-2)
		for i := range numbers {
			numbers[i] = first + int32(i)
		}
		row := func(values []int32) plan.Operand {
			return r.holding(plan.External, must(tensor.Of(values, 1, len(values))))
		}
		r.check(&plan.Step{Op: ir.Search, Attr: ir.Attr{Combine: pick(r, ir.Less, ir.LessEqual)}, Compute: tensor.Int32,
			Inputs: []plan.Operand{row(counts), row(numbers)}, Output: r.dense(plan.External, tensor.Int64, 1, len(numbers))}, 0)
	}
}
