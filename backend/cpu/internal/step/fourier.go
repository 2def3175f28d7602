package step

import (
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
	"github.com/trident-compiler/trident/internal/number"
)

// A pair is a complex number. Go's own would be multiplied in float64.
type pair struct{ re, im float32 }

func (x pair) plus(y pair) pair  { return pair{x.re + y.re, x.im + y.im} }
func (x pair) minus(y pair) pair { return pair{x.re - y.re, x.im - y.im} }
func (x pair) times(y pair) pair { return pair{x.re*y.re - x.im*y.im, x.re*y.im + x.im*y.re} }

// A fourier is Stockham's fast transform of each row. Each task holds a few.
type fourier struct {
	in, out *program.Loop
	grid    grid
	roots   []pair
}

func bindFourier(c *Compiled, sizes []int64) Bound {
	f := &fourier{in: c.prologue.Bind(sizes, nil).MergeRows(), out: c.bindEpilogue(sizes)}
	length := f.in.Shape[f.in.ColAxis]
	f.grid = grid{f.in.Count() / length, length, max(1, program.TileSize/length), length}
	f.roots = pairsAt(kernel.Dense(number.RootsOfUnity[float32](length/2), 0), length/2)
	return f
}

func pairsAt(t kernel.Tile, count int) []pair { return unsafe.Slice((*pair)(t.P), count) }

func (f *fourier) run(m *Machine) { m.spread(f, f.grid.count(), m.threadsFor(64*f.in.Count())) }

func (f *fourier) work(w *worker) {
	length, points := f.grid.cols, len(f.roots)
	results, spare := kernel.Dense(space[float32](w, 0, min(f.grid.height, f.grid.rows)*length), length), space[pair](w, 1, 2*points)
	for task := range w.tasks() {
		b := f.grid.block(task)
		values := w.Fetch(f.in, b, results)
		for i := range b.Rows {
			from, to, other := pairsAt(values.At(i, 0), points), spare[:points], spare[points:]
			for done := 1; done < points; from, to, other = to, other, to {
				done *= f.pass(to, from, done)
			}
			copy(pairsAt(results.At(i, 0), points), from)
		}
		w.Store(f.out, b, results)
	}
}

// pass joins transforms of done points into longer ones, and returns how many it joined at a time.
func (f *fourier) pass(to, from []pair, done int) (radix int) {
	rest := len(from) / done
	if rest%4 == 0 {
		f.joinFours(to, from, done)
		return 4
	}
	for radix = 2; rest%radix != 0; {
		radix++
	}
	apart := len(from) / radix
	var x [13]pair
	for first := 0; first < apart; first += done {
		for k := range done {
			for r := range radix {
				x[r] = from[first+k+r*apart].times(f.roots[r*k*(rest/radix)])
			}
			if radix == 2 {
				to[2*first+k], to[2*first+k+done] = x[0].plus(x[1]), x[0].minus(x[1])
				continue
			}
			for q := range radix {
				sum := x[0]
				for r := 1; r < radix; r++ {
					sum = sum.plus(x[r].times(f.roots[r*q%radix*apart]))
				}
				to[first*radix+k+q*done] = sum
			}
		}
	}
	return radix
}

func (f *fourier) joinFours(to, from []pair, done int) {
	apart := len(from) / 4
	x0, x1, x2, x3 := from[:apart], from[apart:][:apart], from[2*apart:][:apart], from[3*apart:][:apart]
	for k := range done {
		turn := k * (apart / done)
		w1, w2, w3 := f.roots[turn], f.roots[2*turn], f.roots[3*turn]
		for j, at := k, k; j < len(x0); j, at = j+done, at+4*done {
			a, b, c, d := x0[j], x1[j].times(w1), x2[j].times(w2), x3[j].times(w3)
			even, odd, near, far := a.plus(c), b.plus(d), a.minus(c), pair{b.im - d.im, d.re - b.re}
			to[at], to[at+done], to[at+2*done], to[at+3*done] = even.plus(odd), near.plus(far), even.minus(odd), near.minus(far)
		}
	}
}
