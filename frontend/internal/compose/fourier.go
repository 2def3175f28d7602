package compose

import (
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// A Transform is the settings of [DFT].
type Transform struct {
	Axis    int
	Length  frontend.Dim // of the signal, which is cut or padded with zeros to it
	Inverse bool         // also divides by Length
	// OneSided means that the signal is real, so that its spectrum has only Length/2 + 1 bins.
	OneSided bool
}

// DFT is the discrete Fourier transform. The last axis of x holds a real part and perhaps an
// imaginary one. That of the result holds both, unless it is the inverse of a one-sided spectrum.
func DFT(x frontend.Value, t Transform) frontend.Value {
	points, fixed := t.Length.Static()
	if !fixed {
		return ofAnyLength(x, t)
	} else if points <= shortEnough && (points < 3 || !fitsOp(workingType(x), points)) {
		return byMatrix(x, t)
	}
	axis, given := Position(t.Axis, x.Rank()), points
	if t.OneSided && t.Inverse {
		given = points/2 + 1
	}
	z := x.Cast(workingType(x)).Pad(axis, 0, frontend.DimOf(given).Sub(x.Size(axis)), 0).MoveAxis(axis, -2)
	isReal := x.Size(-1) == frontend.DimOf(1)
	switch {
	case t.Inverse:
		z = inverseFFT(z.Pad(-1, 0, frontend.DimOf(2).Sub(x.Size(-1)), 0), points, t.OneSided)
	case t.OneSided && isReal && points%2 == 0 && points > 2:
		z = realFFT(z.Squeeze(-1), points)
	default:
		if z = fft(z.Pad(-1, 0, frontend.DimOf(2).Sub(x.Size(-1)), 0), points); t.OneSided {
			z = z.Narrow(-2, 0, points/2+1)
		}
	}
	return z.MoveAxis(-2, axis).Cast(x.DType())
}

// byMatrix is the transform as a product with its matrix, for a length that is short.
// It works in float64, as the rounding error of a long direct sum is well above an FFT's.
func byMatrix(x value, t Transform) value {
	from, to := t.Length, t.Length
	if half := t.Length.Div(2).Add(1); t.OneSided && t.Inverse {
		from = half
	} else if t.OneSided {
		to = half
	}
	j := count(from).Unsqueeze(1)
	angle := j.Mul(count(to)).Rem(t.Length).Cast(tensor.Float64).Mul(2 * math.Pi).Div(t.Length)
	cos, sin := angle.Cos(), angle.Sin().Neg()
	if t.Inverse {
		weight := frontend.Full(tensor.Float64, 1).Div(t.Length)
		if t.OneSided { // a bin stands for its mirror image too, unless it is its own
			weight = frontend.Where(j.Mul(2).Rem(t.Length).Equal(0), weight, weight.Mul(2))
		}
		cos, sin = cos.Mul(weight), sin.Neg().Mul(weight)
	}

	axis := Position(t.Axis, x.Rank())
	parts := x.Cast(tensor.Float64).Pad(axis, 0, from.Sub(x.Size(axis)), 0).MoveAxis(axis, -2)
	re, im := parts.Index(-1, 0).MatMul(cos), parts.Index(-1, 0).MatMul(sin)
	if x.Size(-1) != frontend.DimOf(1) {
		imaginary := parts.Index(-1, 1)
		re, im = re.Sub(imaginary.MatMul(sin)), im.Add(imaginary.MatMul(cos))
	}
	y := frontend.Stack(-1, re, im)
	if t.OneSided && t.Inverse {
		y = re.Unsqueeze(-1)
	}
	return y.MoveAxis(-2, axis).Cast(x.DType())
}
