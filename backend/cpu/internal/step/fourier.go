package step

import (
	"math"
	"math/cmplx"
	"slices"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
)

// A fourier is Stockham's fast transform. A task transposes a few rows, so that they lie along the
// lanes of a vector, as a plane of real parts and then one of imaginary parts. Each butterfly, with
// its turns, is then a small matrix product.
type fourier struct {
	kernels *kernel.Set
	in, out *program.Loop
	grid    grid // of the results
	points  int
	passes  []butterflies
	// unmix, for a real signal, has two matrices for each bin: for the transform there, and at its mirror.
	unmix []float32
}

// butterflies join transforms of done points, radix at a time. Each of those points has a matrix.
type butterflies struct {
	radix, done int
	matrices    []float32
}

const fourierLanes = kernel.MaxLanes

func bindFourier(c *Compiled, sizes []int64) Bound {
	f := &fourier{kernels: c.kernels, in: c.prologue.Bind(sizes, nil).MergeRows(), out: c.bindEpilogue(sizes)}
	length, results := f.in.Shape[f.in.ColAxis], f.out.Shape[f.out.ColAxis]
	f.points, f.grid = length/2, grid{f.in.Count() / length, results, min(fourierLanes, c.kernels.Panel), results}
	for done := 1; done < f.points; done *= f.passes[len(f.passes)-1].radix {
		f.passes = append(f.passes, newButterflies(f.points/done, done))
	}
	for k := 0; results > length && k <= f.points; k++ {
		turn := root(k, length) / 2
		cos, sin := float32(real(turn)), imag(turn)
		f.unmix = append(f.unmix, float32(sin+0.5), cos, -cos, float32(sin+0.5), float32(0.5-sin), cos, cos, float32(sin-0.5))
	}
	return f
}

// root returns exp(-2πik/n), exactly where that lies on an axis.
func root(k, n int) complex128 {
	if k %= n; 4*k%n == 0 {
		return [4]complex128{1, -1i, -1, 1i}[4*k/n]
	}
	return cmplx.Rect(1, -2*math.Pi*float64(k)/float64(n))
}

func newButterflies(rest, done int) butterflies {
	radices := []int{8, 6, 5, 4, 3, 2, 7, 11, 13}
	radix := radices[slices.IndexFunc(radices, func(r int) bool { return rest%r == 0 })]
	b, roots := butterflies{radix, done, make([]float32, done*4*radix*radix)}, make([]complex64, done*radix)
	for i := range roots {
		roots[i] = complex64(root(i, len(roots)))
	}
	for k := range done {
		for q := range radix {
			realRow, imaginaryRow := b.matrices[(2*k*radix+q)*2*radix:], b.matrices[((2*k+1)*radix+q)*2*radix:]
			for r := range radix {
				w := roots[r*(k+q*done)%len(roots)]
				realRow[r], realRow[radix+r], imaginaryRow[r], imaginaryRow[radix+r] = real(w), -imag(w), imag(w), real(w)
			}
		}
	}
	return b
}

func (f *fourier) run(m *Machine) { m.spread(f, f.grid.count(), m.threadsFor(16*f.in.Count())) }

func (f *fourier) work(w *worker) {
	length, results := 2*f.points, f.grid.cols
	rows := kernel.Dense(space[float32](w, 0, f.grid.height*results), results)
	for task := range w.tasks() {
		from, to := kernel.Dense(space[float32](w, 1, results*fourierLanes), fourierLanes), kernel.Dense(space[float32](w, 2, results*fourierLanes), fourierLanes)
		b := f.grid.block(task)
		w.move(f.kernels, to, w.Fetch(f.in, program.Block{Row: b.Row, Rows: b.Rows, Cols: length}, rows).Transposed(), length, b.Rows)
		for part := range 2 {
			w.move(f.kernels, from.At(part*f.points, 0), every(2, to.At(part, 0)), f.points, b.Rows)
		}
		w.product = kernel.Product{Cols: b.Rows}
		for _, pass := range f.passes {
			f.join(&w.product, pass, to, from)
			from, to = to, from
		}
		if f.unmix != nil {
			f.separate(&w.product, to, from)
		} else {
			for part := range 2 {
				w.move(f.kernels, every(2, to.At(part, 0)), from.At(part*f.points, 0), f.points, b.Rows)
			}
		}
		w.move(f.kernels, rows, to.Transposed(), b.Rows, results)
		w.Store(f.out, b, rows)
	}
}

// every returns the rows of a tile that lie a step apart.
func every(step int, t kernel.Tile) kernel.Tile {
	return kernel.Tile{P: t.P, Row: step * t.Row, Col: t.Col}
}

func (f *fourier) join(p *kernel.Product, b butterflies, to, from kernel.Tile) {
	apart, matrices := f.points/b.radix, kernel.Dense(b.matrices, 2*b.radix)
	p.Depth, p.A, p.B, p.Dst = 2*b.radix, matrices, every(apart, from), every(b.done, to)
	for first := 0; first < apart; first += b.done {
		for k := range b.done {
			p.B.P = from.At(first+k, 0).P
			for part := range 2 {
				for q := 0; q < b.radix; q += p.Rows {
					p.Rows, p.A.P, p.Dst.P = nextRows(b.radix-q), matrices.At((2*k+part)*b.radix+q, 0).P, to.At(part*f.points+first*b.radix+k+q*b.done, 0).P
					f.kernels.Multiply(p)
				}
			}
		}
	}
}

// separate tells the even samples' spectrum from the odd ones' by its symmetry, and stores each bin's parts in turn.
func (f *fourier) separate(p *kernel.Product, to, from kernel.Tile) {
	matrices := kernel.Dense(f.unmix, 2)
	p.Rows, p.Depth, p.A, p.B, p.Dst = 2, 2, matrices, every(f.points, from), to
	for k := range f.points + 1 {
		p.Dst.P, p.A.P, p.B.P, p.Partial = to.At(2*k, 0).P, matrices.At(4*k, 0).P, from.At(k%f.points, 0).P, kernel.Tile{}
		f.kernels.Multiply(p)
		p.A.P, p.B.P, p.Partial = matrices.At(4*k+2, 0).P, from.At((f.points-k)%f.points, 0).P, p.Dst
		f.kernels.Multiply(p)
	}
}
