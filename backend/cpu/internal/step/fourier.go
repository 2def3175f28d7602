package step

import (
	"math"
	"math/cmplx"
	"slices"
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
)

// A fourier is Stockham's fast transform. A task transposes a few rows, so that they lie along the
// lanes of a vector, and each point is a vector of real parts and then one of imaginary parts.
// A butterfly for which there is no kernel is, with its turns, a small matrix product.
type fourier struct {
	kernels       *kernel.Set
	in, out       *program.Loop
	grid          grid // of the results
	points, lanes int
	passes        []butterflies
	// unmix, for a real signal, has two matrices for each bin: for the transform there, and at its mirror.
	unmix []float32
}

// butterflies join transforms of done points, radix at a time. Each of those points has its turns, or a matrix.
type butterflies struct {
	radix, done int
	kernel      func(*kernel.Pass)
	factors     []float32
}

func bindFourier(c *Compiled, sizes []int64) Bound {
	f := &fourier{kernels: c.kernels, in: c.prologue.Bind(sizes, nil).MergeRows(), out: c.bindEpilogue(sizes)}
	length, results, lanes := f.in.Shape[f.in.ColAxis], f.out.Shape[f.out.ColAxis], kernel.PassLanes
	if c.kernels.Butterflies == nil {
		lanes = min(kernel.MaxLanes, c.kernels.Panel)
	}
	f.points, f.lanes = length/2, lanes
	f.grid = grid{f.in.Count() / length, results, lanes * max(1, program.TileSize/lanes/results), results}
	for done := 1; done < f.points; done *= f.passes[len(f.passes)-1].radix {
		f.passes = append(f.passes, newButterflies(c.kernels, f.points/done, done))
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

func newButterflies(kernels *kernel.Set, rest, done int) butterflies {
	radices := []int{4, 2, 3, 5, 7, 11, 13}
	if kernels.Butterflies == nil {
		radices = []int{8, 6, 5, 4, 3, 2, 7, 11, 13}
	}
	radix := radices[slices.IndexFunc(radices, func(r int) bool { return rest%r == 0 })]
	b, roots := butterflies{radix: radix, done: done, kernel: kernels.Butterflies[radix]}, make([]complex64, done*radix)
	for i := range roots {
		roots[i] = complex64(root(i, len(roots)))
	}
	if b.kernel != nil {
		for k := range done {
			for r := 1; r < radix; r++ {
				b.factors = append(b.factors, real(roots[r*k]), imag(roots[r*k]))
			}
		}
		return b
	}
	b.factors = make([]float32, done*4*radix*radix)
	for k := range done {
		for q := range radix {
			realRow, imaginaryRow := b.factors[(2*k*radix+q)*2*radix:], b.factors[((2*k+1)*radix+q)*2*radix:]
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
	w.product = kernel.Product{}
	results := kernel.Dense(space[float32](w, 2, f.grid.height*f.grid.cols), f.grid.cols)
	for task := range w.tasks() {
		b := f.grid.block(task)
		signals := w.Fetch(f.in, program.Block{Row: b.Row, Rows: b.Rows, Cols: 2 * f.points}, results)
		for row := 0; row < b.Rows; row += f.lanes {
			f.transform(w, results.At(row, 0), signals.At(row, 0), min(f.lanes, b.Rows-row))
		}
		w.Store(f.out, b, results)
	}
}

// transform takes at most one row for each lane.
func (f *fourier) transform(w *worker, results, signals kernel.Tile, rows int) {
	room := 2*(f.points+1)*f.lanes + kernel.MaxLanes // for one more point, and for the whole vectors that a product reads
	from, to := kernel.Dense(space[float32](w, 0, room), f.lanes), kernel.Dense(space[float32](w, 1, room), f.lanes)
	w.move(f.kernels, from, signals.Transposed(), 2*f.points, rows)
	w.product.Cols = rows
	for _, pass := range f.passes {
		f.join(w, pass, to, from)
		from, to = to, from
	}
	if f.unmix != nil {
		f.separate(w, to, from)
		from = to
	}
	w.move(f.kernels, results, from.Transposed(), rows, f.grid.cols)
}

// every returns the rows of a tile that lie a step apart.
func every(step int, t kernel.Tile) kernel.Tile {
	return kernel.Tile{P: t.P, Row: step * t.Row, Col: t.Col}
}

func (f *fourier) join(w *worker, b butterflies, to, from kernel.Tile) {
	apart := f.points / b.radix
	if b.kernel != nil {
		w.pass = kernel.Pass{Dst: to.P, Src: from.P, Turns: unsafe.Pointer(&b.factors[0]), Apart: apart, Done: b.done, Groups: apart / b.done}
		b.kernel(&w.pass)
		return
	}
	p, matrices := &w.product, kernel.Dense(b.factors, 2*b.radix)
	p.Depth = b.radix
	for i := range 2 * apart {
		point, part := i/2, i%2
		k := point % b.done
		for q := 0; q < b.radix; q += p.Rows {
			p.Rows, p.Dst, p.Partial = nextRows(b.radix-q), every(2*b.done, to.At(2*((point-k)*b.radix+k+q*b.done)+part, 0)), kernel.Tile{}
			for given := range 2 {
				p.A, p.B = matrices.At((2*k+part)*b.radix+q, given*b.radix), every(2*apart, from.At(2*point+given, 0))
				f.kernels.Multiply(p)
				p.Partial = p.Dst
			}
		}
	}
}

// separate tells the even samples' spectrum from the odd ones' by its symmetry.
func (f *fourier) separate(w *worker, to, from kernel.Tile) {
	w.move(f.kernels, from.At(2*f.points, 0), from, 2, f.lanes) // the transform is periodic
	if f.kernels.Separate != nil {
		w.pass = kernel.Pass{Dst: to.P, Src: from.P, Turns: unsafe.Pointer(&f.unmix[0]), Apart: f.points, Done: f.points + 1}
		f.kernels.Separate(&w.pass)
		return
	}
	p, matrices := &w.product, kernel.Dense(f.unmix, 2)
	p.Rows, p.Depth = 2, 2
	for k := range f.points + 1 {
		p.Dst, p.A, p.B, p.Partial = to.At(2*k, 0), matrices.At(4*k, 0), from.At(2*k, 0), kernel.Tile{}
		f.kernels.Multiply(p)
		p.A, p.B, p.Partial = matrices.At(4*k+2, 0), from.At(2*(f.points-k), 0), p.Dst
		f.kernels.Multiply(p)
	}
}
