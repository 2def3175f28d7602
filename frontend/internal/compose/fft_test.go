package compose

import (
	"bytes"
	"math"
	"math/cmplx"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func transforms(x value) (full, half, back, realBack value) {
	length := x.Size(1)
	full, half = DFT(x, Transform{Axis: 1, Length: length}), DFT(x.Narrow(2, 0, 1), Transform{Axis: 1, Length: length, OneSided: true})
	return full, half, DFT(full, Transform{Axis: 1, Length: length, Inverse: true}), DFT(half, Transform{Axis: 1, Length: length, Inverse: true, OneSided: true})
}

// Each length takes another way: the op with each radix, the matrix, Bluestein's, and Cooley and Tukey's.
func TestFastTransformsAgreeWithTheSum(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		for _, points := range []int{2, 3, 4, 6, 13, 14, 16, 17, 32, 45, 400, 1001, 1024, 37, 134, 8200, 336, 1920, 2187, 4096, 8198, 18000} {
			checkTransforms(t, kit.Open(aot.Compile(transforms, aot.WithTarget(on), aot.Input{Shape: []int{3, points, 2}}))(t), points)
		}
	})
}

func TestTransformsOfALengthThatVariesAgreeWithTheSum(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		e := kit.Open(aot.Compile(transforms, aot.WithTarget(on), aot.Input{Min: []int{3, 1, 2}, Max: []int{3, 8000, 2}}))(t)
		for _, points := range []int{1, 2, 32, 33, 64, 127, 128, 129, 256, 512, 513, 2048, 2049, 4096, 8000} {
			checkTransforms(t, e, points)
		}
	})
}

func checkTransforms(t *testing.T, e *engine.Engine, points int) {
	t.Helper()
	x := kit.Random(t, 3, points, 2)
	var got [4][]float32
	for i, y := range kit.Must(e.Run(t.Context(), x))(t) {
		got[i] = kit.Must(tensor.Data[float32](y))(t)
	}
	row := func(values []float32) []float32 { return values[len(values)/3*2:] }
	at := func(values []float32, k int) complex128 {
		return complex(float64(row(values)[2*k]), float64(row(values)[2*k+1]))
	}
	given := kit.Must(tensor.Data[float32](x))(t)
	for k := 0; k < points; k += 1 + points/100 {
		var full, half complex128
		for j := range points {
			root := cmplx.Rect(1, -2*math.Pi*float64(j*k%points)/float64(points))
			full, half = full+at(given, j)*root, half+complex(real(at(given, j)), 0)*root
		}
		worst := max(cmplx.Abs(at(got[0], k)-full)/math.Sqrt(float64(points)), cmplx.Abs(at(got[2], k)-at(given, k)), math.Abs(float64(row(got[3])[k])-real(at(given, k))))
		if k <= points/2 {
			worst = max(worst, cmplx.Abs(at(got[1], k)-half)/math.Sqrt(float64(points)))
		}
		if !(worst < 3e-6) {
			t.Fatalf("of %d points, bin %d is off by %g", points, k, worst)
		}
	}
}

// A rounding error there would decide between the angles π and -π.
func TestTheOuterBinsOfARealSignalAreReal(t *testing.T) {
	outer := func(x value) value {
		spectra := DFT(x, Transform{Axis: 1, Length: x.Size(1), OneSided: true})
		return spectra.Slice(1, 0, 21, 20).Index(2, 1).Abs().MaxOf(0, 1)
	}
	e := kit.Open(aot.Compile(outer, aot.WithTarget(target.Target{Device: target.CPU}), aot.Input{Shape: []int{50, 40, 1}}))(t)
	if largest := kit.Must(tensor.Data[float32](kit.Must(e.Run(t.Context(), kit.Random(t, 50, 40, 1)))(t)[0]))(t)[0]; largest != 0 {
		t.Errorf("an imaginary part is %g", largest)
	}
}

func TestARealSignalIgnoresTheImaginaryPartsOfItsOuterBins(t *testing.T) {
	const points = 40
	back := func(x value) (value, value) {
		clean := frontend.Where(count(points/2+1).Rem(points/2).Unsqueeze(1).Equal(0).And(count(2).Equal(1)), 0, x)
		inverse := Transform{Axis: 1, Length: frontend.DimOf(points), Inverse: true, OneSided: true}
		return DFT(x, inverse), DFT(clean, inverse)
	}
	e := kit.Open(aot.Compile(back, aot.WithTarget(target.Target{Device: target.CPU}), aot.Input{Shape: []int{3, points/2 + 1, 2}}))(t)
	if got := kit.Must(e.Run(t.Context(), kit.Random(t, 3, points/2+1, 2)))(t); !bytes.Equal(got[0].Bytes(), got[1].Bytes()) {
		t.Error("they changed the signal")
	}
}

// A transform keeps its operand's layout on a GPU, so each axis takes another way through the kernel.
func TestTransformsAlongEachAxisGiveTheBitsOfTheLast(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		for _, kind := range []Transform{{}, {OneSided: true}, {OneSided: true, Inverse: true}} {
			for _, points := range []int{60, 512, 9000} {
				kind.Length = frontend.DimOf(points)
				along := func(axis int) frontend.Model {
					return func(x value) value {
						if kind.Axis = axis; kind.OneSided && !kind.Inverse {
							x = x.Narrow(3, 0, 1)
						}
						return DFT(x, kind).MoveAxis(axis, 2)
					}
				}
				rows := kit.Random(t, 2, 5, points, 2)
				swap := kit.Open(aot.Compile(func(x value) value { return x.Transpose(1, 2) }, aot.WithTarget(on), aot.Input{Shape: rows.Shape()}))(t)
				columns := kit.Must(swap.Run(t.Context(), rows))(t)[0]
				last := kit.Open(aot.Compile(along(2), aot.WithTarget(on), aot.Input{Shape: rows.Shape()}))(t)
				middle := kit.Open(aot.Compile(along(1), aot.WithTarget(on), aot.Input{Min: []int{1, points, 1, 2}, Max: []int{2, points, 9, 2}}))(t)
				if !bytes.Equal(kit.Must(last.Run(t.Context(), rows))(t)[0].Bytes(), kit.Must(middle.Run(t.Context(), columns))(t)[0].Bytes()) {
					t.Errorf("%+v gives other bits along the middle axis", kind)
				}
			}
		}
	})
}
