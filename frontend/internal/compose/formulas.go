package compose

import (
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// LogSumExp returns the logarithm of the sum of exponentials along the axes, without overflow.
func LogSumExp(x frontend.Value, axes ...int) frontend.Value {
	peak := x.MaxOf(axes...)
	peak = frontend.Where(peak.Abs().Less(math.Inf(1)), peak, 0)
	return x.Sub(peak.Unsqueeze(axes...)).Exp().Sum(axes...).Log().Add(peak)
}

// Elu returns x where it is positive, and alpha * (exp(x * inputScale) - 1) elsewhere.
func Elu(x frontend.Value, alpha, inputScale float64) frontend.Value {
	return frontend.Where(x.Greater(0), x, x.Mul(inputScale).Expm1().Mul(alpha))
}

// CosineWindow returns, in float64, a level plus the harmonics that have the given amplitudes.
func CosineWindow(length frontend.Dim, periodic bool, level float64, amplitudes ...float64) frontend.Value {
	period := length
	if !periodic {
		period = length.Sub(1)
	}
	angle, window := count(length).Cast(tensor.Float64).Mul(2*math.Pi).Div(period), frontend.Full(tensor.Float64, level)
	for i, amplitude := range amplitudes {
		window = window.Add(angle.Mul(i + 1).Cos().Mul(amplitude))
	}
	return window
}

// FloatRange counts from start up to limit, in the type of its scalar operands.
func FloatRange(start, limit, step frontend.Value) frontend.Value {
	length := limit.Sub(start).Div(step).Ceil().Cast(tensor.Int64).Dims()[0]
	return count(length).Cast(start.DType()).Mul(step).Add(start)
}
