package compose

import (
	"math"
	"math/bits"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// The transforms here take complex numbers as [..., points, 2], in float32 or float64.

// shortEnough is the most points for which a product with the matrix, in float64, costs little more than an FFT.
const shortEnough = 32

// phases returns exp(-2πi * turns/whole) as [..., 2], for integer turns.
func phases(turns value, whole frontend.Size, dtype tensor.DType) value {
	angle := turns.Rem(whole).Cast(tensor.Float64).Mul(frontend.Full(tensor.Float64, -2*math.Pi).Div(whole))
	return frontend.Stack(-1, angle.Cos().Cast(dtype), angle.Sin().Cast(dtype))
}

func times(x, y value) value {
	a, b, c, d := x.Index(-1, 0), x.Index(-1, 1), y.Index(-1, 0), y.Index(-1, 1)
	return frontend.Stack(-1, a.Mul(c).Sub(b.Mul(d)), a.Mul(d).Add(b.Mul(c)))
}

func conjugate(z value) value { return z.Mul(frontend.Range(1, -2, -2).Cast(z.DType())) }

func fft(z value, points int) value {
	leading, rows := z.Shape()[:z.Rank()-2], int(math.Sqrt(float64(points)))
	for points%rows != 0 {
		rows--
	}
	switch {
	case z.DType() == tensor.Float32 && ir.FitsFourier(points):
		flat := nodeOf(z.Flatten(-2, -1))
		return valueOf(ir.New(ir.Fourier, flat.Type, ir.Attr{}, flat)).Reshape(z.Shape())
	case points <= shortEnough:
		return byMatrix(z, Transform{Axis: -2, Length: frontend.DimOf(points)})
	case rows == 1:
		return byChirp(z, frontend.DimOf(points), 1<<bits.Len(uint(2*points-2)))
	}
	// Cooley and Tukey: transform the columns of a matrix, turn each element, and transform the rows.
	columns := points / rows
	z = fft(z.Reshape(leading, rows, columns, 2).Transpose(-3, -2), rows).Transpose(-3, -2)
	z = fft(times(z, phases(count(rows).Unsqueeze(1).Mul(count(columns)), points, z.DType())), columns)
	return z.Transpose(-3, -2).Reshape(leading, points, 2)
}

// byChirp is Bluestein's transform of any length: a convolution, padded to at least twice that, less one.
func byChirp(z value, points frontend.Dim, padded int) value {
	chirp := func(i value) value { return phases(i.Mul(i), points.Mul(2), z.DType()) }
	around, added := count(padded).Min(count(padded).Neg().Add(padded)), frontend.DimOf(padded).Sub(points)
	filter := fft(frontend.Where(around.Less(points).Unsqueeze(1), conjugate(chirp(around)), 0), padded)
	spectrum := fft(times(z, chirp(count(points))).Pad(-2, 0, added, 0), padded)
	return times(inverseFFT(times(spectrum, filter), padded, false).Pad(-2, 0, points.Sub(padded), 0), chirp(count(points)))
}

// inverseFFT takes only the first half of a one-sided spectrum, and gives only its real signal.
func inverseFFT(z value, points int, oneSided bool) value {
	if !oneSided {
		return conjugate(fft(conjugate(z), points)).Div(points)
	}
	mirrored := z.Narrow(-2, 1, (points-1)/2).Flip(-2)
	return fft(frontend.Cat(-2, conjugate(z), mirrored), points).Narrow(-1, 0, 1).Div(points)
}

// realFFT transforms [..., points] as half as many complex numbers, and then tells the even
// samples' spectrum from the odd ones' by its symmetry.
func realFFT(x value, points int) value {
	half := points / 2
	if leading := x.Shape()[:x.Rank()-1]; x.DType() == tensor.Float32 && ir.FitsFourier(half) {
		signal := nodeOf(x)
		spectrum := ir.Type{DType: tensor.Float32, Shape: ir.WithSize(signal.Shape, x.Rank()-1, sym.Int(points+2))}
		return valueOf(ir.New(ir.Fourier, spectrum, ir.Attr{}, signal)).Reshape(leading, half+1, 2)
	}
	z := fft(x.Reshape(x.Shape()[:x.Rank()-1], half, 2), half)
	// Each part of bin k is a sum of four terms: both parts of z at k, and at half - k.
	turn := phases(count(half-1).Add(1), points, tensor.Float64).Mul(0.5)
	cos, sin := turn.Index(-1, 0), turn.Index(-1, 1)
	factors := [4][2]value{{sin.Add(0.5), cos.Neg()}, {cos, sin.Add(0.5)}, {sin.Neg().Add(0.5), cos}, {cos, sin.Sub(0.5)}}
	var between value
	for i, factor := range factors {
		term := z.Narrow(-2, 1, half-1).Narrow(-1, i%2, 1)
		if i >= 2 {
			term = term.Flip(-2)
		}
		between = accumulate(between, term.Mul(frontend.Stack(-1, factor[:]...).Cast(x.DType())))
	}
	even, odd := z.Narrow(-2, 0, 1).Narrow(-1, 0, 1).Pad(-1, 0, 1, 0), z.Narrow(-2, 0, 1).Narrow(-1, 1, 1).Pad(-1, 0, 1, 0)
	return frontend.Cat(-2, even.Add(odd), between, even.Sub(odd))
}
