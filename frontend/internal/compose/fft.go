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

// shortEnough is the most points for which a product with the matrix, in float64, stands in where the primitive does not fit.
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

func fitsOp(dtype tensor.DType, points int) bool {
	return dtype == tensor.Float32 && ir.FitsFourier(points)
}

// byOp is the primitive. With one bin more than it has points, z holds a real signal's samples in pairs.
func byOp(z value, bins int) value {
	n := nodeOf(z)
	return valueOf(ir.New(ir.Fourier, ir.Type{DType: n.DType, Shape: ir.WithSize(n.Shape, n.Rank()-2, sym.Int(bins))}, ir.Attr{}, n))
}

func fft(z value, points int) value {
	leading, rows := z.Shape()[:z.Rank()-2], int(math.Sqrt(float64(points)))
	for points%rows != 0 {
		rows--
	}
	switch {
	case fitsOp(z.DType(), points):
		return byOp(z, points)
	case points <= shortEnough:
		return byMatrix(z, Transform{Axis: -2, Length: frontend.DimOf(points)})
	case rows == 1:
		step := 1 << (bits.Len(uint(2*points-2)) - 4) // 9 to 16 steps have only small factors
		return byChirp(z, frontend.DimOf(points), ((2*points-2)/step+1)*step)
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
	filter := fft(frontend.Where(around.Less(points).Unsqueeze(1), conjugate(chirp(around)), 0), padded).Div(padded)
	spectrum := fft(times(z, chirp(count(points))).Pad(-2, 0, added, 0), padded)
	back := fft(conjugate(times(spectrum, filter)), padded).Pad(-2, 0, points.Sub(padded), 0) // the convolution's conjugate
	return conjugate(times(back, conjugate(chirp(count(points)))))
}

// inverseFFT takes only the first half of a one-sided spectrum, and gives only its real signal.
func inverseFFT(z value, points int, oneSided bool) value {
	if !oneSided {
		return conjugate(fft(conjugate(z), points)).Div(points)
	}
	if half := points / 2; points%2 == 0 { // realFFT's way back; bins in reverse order make the transform its inverse
		pairs := fft(mix(z.Narrow(-2, 1, half).Flip(-2), z.Narrow(-2, 0, half), 0, points), half)
		return pairs.Div(points).Reshape(z.Shape()[:z.Rank()-2], points, 1)
	}
	mirrored := z.Narrow(-2, 1, (points-1)/2).Flip(-2)
	return fft(frontend.Cat(-2, conjugate(z), mirrored), points).Narrow(-1, 0, 1).Div(points)
}

// mix returns (z + m) - iw(z - m) for the bins from first on, where m is the mirror's conjugate and w the bin's root of unity.
// Bin 0 and its mirror count as real. Only operands have their parts swapped, so that all of it is one elementwise expression.
func mix(z, mirror value, first, points int) value {
	bins := count(z.Size(-2)).Add(first)
	terms := [4]value{z, mirror, z.Flip(-1), mirror.Flip(-1)}
	for i := 0; first == 0 && i < len(terms); i++ {
		terms[i] = frontend.Where(bins.Unsqueeze(1).Greater(0).Or(count(2).Equal(i/2)), terms[i], 0)
	}
	turn := phases(bins, points, z.DType())
	cos, sin := turn.Narrow(-1, 0, 1), turn.Narrow(-1, 1, 1)
	sum, difference := terms[0].Add(conjugate(terms[1])), terms[0].Sub(conjugate(terms[1]))
	return sum.Add(difference.Mul(sin).Add(conjugate(terms[2].Add(conjugate(terms[3]))).Mul(cos)))
}

// realFFT transforms [..., points] as half as many complex numbers, and then tells the even
// samples' spectrum from the odd ones' by its symmetry.
func realFFT(x value, points int) value {
	half := points / 2
	z := x.Reshape(x.Shape()[:x.Rank()-1], half, 2)
	if fitsOp(x.DType(), half) {
		return byOp(z, half+1)
	}
	z = fft(z, half)
	here := z.Narrow(-2, 1, half-1)
	between := mix(here, here.Flip(-2), 1, points).Mul(0.5)
	even, odd := z.Narrow(-2, 0, 1).Narrow(-1, 0, 1).Pad(-1, 0, 1, 0), z.Narrow(-2, 0, 1).Narrow(-1, 1, 1).Pad(-1, 0, 1, 0)
	return frontend.Cat(-2, even.Add(odd), between, even.Sub(odd))
}
