package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

func normal(source *rand.Rand, count int) []float32 {
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(source.NormFloat64())
	}
	return values
}

// eachAccelerated runs a test on each set that has assembly and that this processor can run.
func eachAccelerated(t *testing.T, test func(*testing.T, *Set, *rand.Rand)) {
	if len(accelerated()) == 0 {
		t.Skip("this processor has only the portable kernels")
	}
	for _, s := range accelerated() {
		t.Run(s.Name, func(t *testing.T) { test(t, s, rand.New(rand.NewPCG(1, 2))) })
	}
}

// agree runs a kernel of s and of the portable set over the same memory, and compares all of it,
// so that a store outside the tile is caught.
func agree(t *testing.T, s *Set, memory []float32, tolerance float64, run func(s *Set, memory []float32)) {
	t.Helper()
	got, want := slices.Clone(memory), slices.Clone(memory)
	run(s, got)
	run(portable, want)
	for i := range got {
		same := math.Float32bits(got[i]) == math.Float32bits(want[i]) || got[i] != got[i] && want[i] != want[i]
		if !same && !(math.Abs(float64(got[i]-want[i])) < tolerance) {
			t.Fatalf("element %d is %v, but the portable kernel gives %v", i, got[i], want[i])
		}
	}
}

func optionalTile(source *rand.Rand, rows, stride int) Tile {
	return []Tile{{}, Dense(normal(source, rows*stride), stride)}[source.IntN(2)]
}

func randomFinish(source *rand.Rand, rows, stride int) Finish {
	return Finish{
		nil, 0, optionalTile(source, 1, stride).P, optionalTile(source, 1, stride).P, optionalTile(source, rows, stride),
		Activation{source.IntN(Gated + 1), 0.25, 0.5, -0.5, 1},
	}
}

func TestEveryProductKernelMatchesThePortableOne(t *testing.T) {
	eachAccelerated(t, func(t *testing.T, s *Set, source *rand.Rand) {
		const stride = 70
		for _, rows := range []int{1, 2, 3, 4, 5, MaxRows, 2 * MaxRows} {
			for cols := 1; cols <= s.Panel; cols++ {
				depth := source.IntN(20)
				a, b := Dense(normal(source, rows*stride), stride), Dense(normal(source, 20*stride), stride)
				partial, finish := optionalTile(source, rows, stride), randomFinish(source, rows, stride)
				agree(t, s, normal(source, (rows+1)*stride), 1e-5, func(s *Set, dst []float32) {
					for col := 0; col < cols; col += s.Panel {
						s.Multiply(&Product{
							Dst: Dense(dst, stride).At(0, col), A: a, B: b.At(0, col), Rows: rows, Cols: min(s.Panel, cols-col), Depth: depth,
							Partial: partial.At(0, col), Finish: finish.At(0, col),
						})
					}
				})
			}
		}
	})
}

func TestConvolutionKernelsMatchThePortableOnes(t *testing.T) {
	eachAccelerated(t, func(t *testing.T, s *Set, source *rand.Rand) {
		const stride = 100
		src, weights := normal(source, 36*stride), normal(source, 3*stride)
		taps := []Tap{{0, 4 * stride}, {4 * stride, 0}, {12 * stride, 8 * stride}}
		pixels := func(data []float32) Tile { return Tile{unsafe.Pointer(&data[0]), 24 * stride, 4 * stride} }
		for channels := 1; channels < stride; channels++ {
			finish := randomFinish(source, 12, stride)
			agree(t, s, normal(source, 12*stride), 1e-5, func(s *Set, dst []float32) {
				s.Filter(&Window{Dense(dst, stride), Dense(src, 2*stride), unsafe.Pointer(&weights[0]), taps[channels%4:], 1 + channels%11, channels, 0, finish, 0, channels % 3})
			})
			agree(t, s, normal(source, 36*stride), 1e-4, func(s *Set, dst []float32) { s.Spread(&Patch{pixels(dst), pixels(src), channels}) })
			agree(t, s, normal(source, 36*stride), 1e-4, func(s *Set, dst []float32) { s.Collect(&Patch{pixels(dst), pixels(src), channels}) })
			agree(t, s, normal(source, 6*stride), 1e-5, func(s *Set, dst []float32) {
				f := &FilterRow{Dst: Dense(dst, stride), Src: Dense(src, stride), Len: channels}
				f.Select(channels % 6)
				s.Widen(f)
			})
		}
	})
}

func TestRowKernelsMatchThePortableOnes(t *testing.T) {
	eachAccelerated(t, func(t *testing.T, s *Set, source *rand.Rand) {
		for length := 1; length < 150; length++ {
			src := normal(source, 200)
			for i := range src[:length] {
				src[i] -= 6 // so that the elements beyond the row, or zeros for them, would show
			}
			agree(t, s, normal(source, 400), 1e-5, func(s *Set, dst []float32) {
				r := &Row{unsafe.Pointer(&dst[4]), unsafe.Pointer(&src[0]), length, -2, 0.5}
				dst[0], dst[1], dst[2], dst[3] = s.Sum(r)/float32(length), s.SumSquares(r)/float32(length), s.Largest(r), s.Exponentiate(r)
				r.Dst = unsafe.Pointer(&dst[200])
				s.Rescale(r)
			})
		}
	})
}

var (
	infinity = float32(math.Inf(1))
	special  = []float32{0, float32(math.Copysign(0, -1)), 1, -1, infinity, -infinity, float32(math.NaN()), math.MaxFloat32, -math.MaxFloat32, 1e-42}
)

func TestExactOpsMatchThePortableOnes(t *testing.T) {
	eachAccelerated(t, func(t *testing.T, s *Set, source *rand.Rand) {
		const stride = 100
		a, b := normal(source, 3*stride), normal(source, 3*stride)
		for i := range stride {
			a[i], b[i] = special[i%len(special)], special[i/len(special)]
		}
		for cols := 1; cols <= stride; cols++ {
			for _, op := range []ir.Op{ir.Add, ir.Sub, ir.Mul, ir.Div, ir.Max, ir.Min, ir.Neg, ir.Abs, ir.Sqrt, ir.Floor, ir.Ceil, ir.Round} {
				x, y := Dense(a, stride), Dense(b, stride)
				switch {
				case op.Info().Arity == 1:
					y = x
				case cols%3 == 0:
					x.Col = 0
				case cols%3 == 2:
					y.Col = 0
				}
				agree(t, s, normal(source, 3*stride), 0, func(s *Set, dst []float32) {
					s.Elementwise(op, tensor.Float32)(&Operands{Dst: Dense(dst, stride), A: x, B: y, Rows: 2, Cols: cols})
				})
			}
		}
	})
}

func TestKernelsOfMixedWidthsMatchThePortableOnes(t *testing.T) {
	eachAccelerated(t, func(t *testing.T, s *Set, source *rand.Rand) {
		const stride = 100
		a, b := normal(source, 2*stride), normal(source, 2*stride)
		for i := range stride {
			a[i], b[i] = special[i%len(special)], special[i/len(special)]
		}
		for cols := 1; cols <= stride; cols++ {
			x, y := Dense(a, stride), Dense(b, stride)
			x.Col, y.Col = 4*min(1, cols%3), 4*min(1, cols%4)
			agree(t, s, make([]float32, 16*stride), 0, func(s *Set, memory []float32) {
				part := func(i, size int) Tile { return Tile{unsafe.Pointer(&memory[2*i*stride]), size * stride, size} }
				run := func(f Func, dst, a, b, c Tile) { f(&Operands{dst, a, b, c, 2, cols}) }
				run(s.Elementwise([]ir.Op{ir.Equal, ir.Less, ir.LessEqual}[cols/4%3], tensor.Float32), part(0, 1), x, y, y)
				run(s.Select(4), part(1, 4), part(0, 1), x, y)
				run(s.Cast(tensor.Float32, tensor.Float16), part(2, 2), x, x, x)
				run(s.Cast(tensor.Float16, tensor.Float32), part(3, 4), part(2, 2), part(2, 2), part(2, 2))
				run(s.Select(8), part(6, 8), part(0, 1), Tile{x.P, 0, 2 * x.Col * (1 - cols/51)}, Tile{y.P, 0, 2 * y.Col * (1 - cols/51)})
				run(s.Accumulate(), part(4, 8), part(4, 8), y, y)
			})
		}
	})
}

func TestMovesMatchThePortableOne(t *testing.T) {
	eachAccelerated(t, func(t *testing.T, s *Set, source *rand.Rand) {
		const stride = 40
		src := Dense(normal(source, 2*stride*stride), stride)
		layouts := []Tile{src, src.Transposed(), {src.P, 4, 0}, {src.P, 8, 8 * stride}, {src.P, 12, 20}, {src.At(2, 0).P, 4, -8}}
		for range 600 {
			from, rows, cols := layouts[source.IntN(len(layouts))], 1+source.IntN(stride), 1+source.IntN(stride)
			agree(t, s, normal(source, stride*stride), 0, func(s *Set, dst []float32) {
				s.Move32(&Operands{Dst: Dense(dst, stride), A: from, Rows: rows, Cols: cols})
			})
			agree(t, s, normal(source, 2*stride*stride), 0, func(s *Set, dst []float32) {
				s.Move(8)(&Operands{Dst: Tile{Dense(dst, 0).P, 8 * stride, 8}, A: Tile{src.P, 8, 8 * stride}, Rows: rows, Cols: cols})
			})
		}
	})
}

func TestMovesOfPairsPutEachElementInItsPlace(t *testing.T) {
	eachAccelerated(t, func(t *testing.T, s *Set, source *rand.Rand) {
		const most = 40
		layouts := [][2]int{{1, 2}, {1, 3}, {2 * most, 1}, {2 * most, 2}} // strides of the rows and the columns
		for i := range most * len(layouts) * len(layouts) {
			cols, from, to := 1+i%most, layouts[i/most%len(layouts)], layouts[i/most/len(layouts)]
			src, got := normal(source, 4*most), normal(source, 4*most)
			want := slices.Clone(got)
			for j := range 2 * cols {
				want[j%2*to[0]+j/2*to[1]] = src[j%2*from[0]+j/2*from[1]]
			}
			s.Move32(&Operands{Dst: Tile{Dense(got, 0).P, 4 * to[0], 4 * to[1]}, A: Tile{Dense(src, 0).P, 4 * from[0], 4 * from[1]}, Rows: 2, Cols: cols})
			if !slices.Equal(got, want) {
				t.Fatalf("%d columns from strides %v to %v: got %v, want %v", cols, from, to, got, want)
			}
		}
	})
}

// ulps returns the error in units of the last place of a float32 near want.
func ulps(got float32, want float64) float64 {
	if rounded := float32(want); got == rounded || got != got && want != want {
		return 0
	}
	_, exponent := math.Frexp(max(math.Abs(want), 0x1p-126))
	return math.Abs(float64(got)-want) / math.Ldexp(1, exponent-24)
}

func TestTranscendentalsAreWithinAFewUlpsWhereverTheyLie(t *testing.T) {
	inputs := slices.Clone(special)
	for bits := uint64(0); bits < 1<<32; bits += 40009 {
		inputs = append(inputs, math.Float32frombits(uint32(bits)))
	}
	for x := -110.0; x < 110; x += 0.00003 * (1 + math.Abs(x)) {
		inputs = append(inputs, float32(x))
	}
	eachAccelerated(t, func(t *testing.T, s *Set, _ *rand.Rand) {
		for op, limit := range map[ir.Op]float64{ir.Exp: 1.5, ir.Tanh: 2, ir.Erf: 2, ir.Sigmoid: 3, ir.Gelu: 7, ir.Log: 1, ir.Log1p: 1, ir.Expm1: 2, ir.Sin: 2, ir.Cos: 2, ir.Atan: 3} {
			apply := func(piece int) []float32 {
				out, f := make([]float32, len(inputs)), s.Elementwise(op, tensor.Float32)
				for i := 0; i < len(inputs); i += piece {
					src := Dense(inputs[i:], 0)
					f(&Operands{Dst: Dense(out[i:], 0), A: src, B: src, Rows: 1, Cols: min(piece, len(inputs)-i)})
				}
				return out
			}
			whole, pieces, worst := apply(len(inputs)), apply(21), 0.0
			for i, x := range inputs {
				if math.Float32bits(whole[i]) != math.Float32bits(pieces[i]) {
					t.Fatalf("%v(%v) is %v in one place and %v in another", op, x, whole[i], pieces[i])
				}
				want := op.Info().Float(float64(x), 0)
				if worst = max(worst, ulps(whole[i], want)); !(worst <= limit) {
					t.Errorf("%v(%v) is %v, want %v: %.1f ulps off", op, x, whole[i], want, worst)
					break
				}
			}
			t.Logf("%v: at most %.2f ulps", op, worst)
		}
	})
}
