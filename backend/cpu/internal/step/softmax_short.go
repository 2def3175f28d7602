package step

import (
	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// mostShortClasses is the length up to which a row does not repay kernels of its own.
const mostShortClasses = 24

// A shortSoftmax transposes its rows, so that each has one lane of the elementwise kernels.
type shortSoftmax struct {
	kernels                      *kernel.Set
	max, sub, exp, add, div, log kernel.Func // log only for a LogSoftmax
}

func newShortSoftmax(kernels *kernel.Set, logarithm bool) *shortSoftmax {
	of := func(op ir.Op) kernel.Func { return kernels.Elementwise(op, tensor.Float32) }
	s := &shortSoftmax{kernels: kernels, max: of(ir.Max), sub: of(ir.Sub), exp: of(ir.Exp), add: of(ir.Add), div: of(ir.Div)}
	if logarithm {
		s.log = of(ir.Log)
	}
	return s
}

func (s *shortSoftmax) run(w *worker, dst, src kernel.Tile, rows, classes int) {
	x, powers := kernel.Dense(space[float32](w, 1, classes*rows), rows), kernel.Dense(space[float32](w, 2, classes*rows), rows)
	totals := kernel.Dense(space[float32](w, 3, rows), 0)
	fold := func(f kernel.Func, values kernel.Tile) {
		w.move(s.kernels, totals, values, 1, rows)
		w.call(f, totals, totals, values.At(1, 0), classes-1, rows)
	}
	w.move(s.kernels, x, src.Transposed(), classes, rows)
	fold(s.max, x)
	w.call(s.sub, x, x, totals, classes, rows)
	w.call(s.exp, powers, x, x, 1, classes*rows)
	if fold(s.add, powers); s.log != nil {
		w.call(s.log, totals, totals, totals, 1, rows)
		w.call(s.sub, x, x, totals, classes, rows)
	} else {
		w.call(s.div, x, powers, totals, classes, rows)
	}
	if classes < 8 { // too few for a block of a transpose, so the long side goes innermost
		w.move(s.kernels, dst.Transposed(), x, classes, rows)
	} else {
		w.move(s.kernels, dst, x.Transposed(), rows, classes)
	}
}
