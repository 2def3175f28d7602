package kernel

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"testing"
	"unsafe"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// sameBytes runs a kernel of s and the portable one over operands of any bits, of all widths, and compares all of the output.
func sameBytes(t *testing.T, source *rand.Rand, what any, from, to tensor.DType, fast, plain Func) {
	const stride = 150
	a, b := make([]byte, 16*stride), make([]byte, 16*stride)
	for i := range a {
		a[i], b[i] = byte(source.IntN(256)), byte(source.IntN(256))
		if i%56 < 12 { // some elements are equal, and some only in their lower halves
			b[i] = a[i]
		}
	}
	if from == tensor.Float64 {
		copy(Slice[float64](a)[1:], []float64{math.NaN(), 0, math.Inf(1), math.NaN()})
		copy(Slice[float64](b)[1:], []float64{math.NaN(), math.Copysign(0, -1), math.Inf(1), 1})
	}
	for i := 0; from == tensor.Float32 && i < stride; i++ {
		Slice[float32](a)[i] = slices.Concat(special, []float32{float32(source.IntN(1200)-600) / 2, 1.00390625, 1.01171875})[i%(len(special)+3)]
	}
	for cols := 1; cols < stride; cols++ {
		run := func(f Func) []byte {
			out, size := make([]byte, 16*stride), from.Size()
			x, y := Tile{unsafe.Pointer(&a[0]), size * stride, size * min(1, cols%5)}, Tile{unsafe.Pointer(&b[0]), size * stride, size * min(1, cols%3)}
			f(&Operands{Tile{unsafe.Pointer(&out[0]), to.Size() * stride, to.Size()}, x, y, y, 2, cols})
			if to.IsFloat() { // NaNs may differ in their bits
				values, _ := tensor.FromBytes(to, out, len(out)/to.Size())
				values, _ = values.Convert(tensor.Float64)
				out = values.Bytes()
				for i, x := range Slice[float64](out) {
					if x != x {
						Slice[float64](out)[i] = math.NaN()
					}
				}
			}
			return out
		}
		if !bytes.Equal(run(fast), run(plain)) {
			t.Errorf("%v of %d columns differs from the portable kernel", what, cols)
			return
		}
	}
}

func TestCastsAndOpsOfOtherTypesMatchThePortableOnes(t *testing.T) {
	eachAccelerated(t, func(t *testing.T, s *Set, source *rand.Rand) {
		for types := range s.casts {
			from, to := types[0], types[1]
			sameBytes(t, source, types, from, to, s.Cast(from, to), portable.Cast(from, to))
			if from.IsFloat() && ir.IsByte(to) {
				sameBytes(t, source, types, from, to, s.Saturate(to), portable.Saturate(to))
			}
		}
		nearest := func(o *Operands) {
			o.B = o.A // as for any op of one operand
			s.NearestBFloat()(o)
		}
		sameBytes(t, source, "the nearest bfloat16", tensor.Float32, tensor.Float32, nearest, portable.NearestBFloat())
		sameBytes(t, source, "a move of 16 bits", tensor.Int16, tensor.Int16, s.Move(2), portable.Move(2))
		for key := range s.typed {
			result := key.dtype
			if key.op.Info().Compare {
				result = tensor.Bool
			}
			sameBytes(t, source, key, key.dtype, result, s.Elementwise(key.op, key.dtype), portable.Elementwise(key.op, key.dtype))
		}
	})
}

func TestPowIsWithinAFewUlpsAndHasTheSpecialCases(t *testing.T) {
	eachAccelerated(t, func(t *testing.T, s *Set, source *rand.Rand) {
		var bases, exponents []float32
		odd := append([]float32{2, -2, 3, -3, 0.5, -0.5, 1 << 24, 1<<24 - 1, -1.5}, special...)
		for i := range len(odd) * len(odd) {
			bases, exponents = append(bases, odd[i%len(odd)]), append(exponents, odd[i/len(odd)])
		}
		for range 100000 { // results of any size, from bases near 1 and far from it
			logarithm := source.NormFloat64() * math.Pow(10, float64(source.IntN(5)-3))
			bases, exponents = append(bases, float32(math.Exp(logarithm))), append(exponents, float32((200*source.Float64()-105)/logarithm))
		}
		out, worst := make([]float32, len(bases)), 0.0
		s.Elementwise(ir.Pow, tensor.Float32)(&Operands{Dst: Dense(out, 0), A: Dense(bases, 0), B: Dense(exponents, 0), Rows: 1, Cols: len(out)})
		for i, got := range out {
			want := math.Pow(float64(bases[i]), float64(exponents[i]))
			if worst = max(worst, ulps(got, want)); !(worst <= 3) || want == want && math.Signbit(want) != math.Signbit(float64(got)) {
				t.Fatalf("pow(%v, %v) is %v, want %v: %.1f ulps off", bases[i], exponents[i], got, want, worst)
			}
		}
		t.Logf("at most %.2f ulps", worst)
	})
}

// avo gives out registers 16 to 31 when it runs short, and only a processor without AVX-512 would notice.
func TestTheAVX2KernelsKeepToSixteenRegisters(t *testing.T) {
	text, err := os.ReadFile("avx2_amd64.s")
	if found := regexp.MustCompile(`.*\b([XY](1[6-9]|[23]\d)|[ZK]\d+)\b.*`).Find(text); err != nil || found != nil {
		t.Errorf("found %q, with error %v", found, err)
	}
}

func TestAtan2IsWithinAFewUlpsAndHasTheSpecialCases(t *testing.T) {
	eachAccelerated(t, func(t *testing.T, s *Set, source *rand.Rand) {
		y, x, out := normal(source, 50000), normal(source, 50000), make([]float32, 50000)
		for i := range len(special) * len(special) {
			y[i], x[i] = special[i%len(special)], special[i/len(special)]
		}
		s.Elementwise(ir.Atan2, tensor.Float32)(&Operands{Dst: Dense(out, 0), A: Dense(y, 0), B: Dense(x, 0), Rows: 1, Cols: len(out)})
		for i, got := range out {
			if want := math.Atan2(float64(y[i]), float64(x[i])); !(ulps(got, want) <= 3) || want == want && math.Signbit(want) != math.Signbit(float64(got)) {
				t.Fatalf("atan2(%v, %v) is %v, want %v", y[i], x[i], got, want)
			}
		}
	})
}
