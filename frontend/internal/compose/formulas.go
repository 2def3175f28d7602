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

// FloatRange counts from start up to limit, in the type of its scalar operands. Like ONNX Runtime
// and PyTorch, it divides in float64 to find the length.
func FloatRange(start, limit, step frontend.Value) frontend.Value {
	length := limit.Sub(start).Cast(tensor.Float64).Div(step.Cast(tensor.Float64)).Ceil().Cast(tensor.Int64).Dims()[0]
	return count(length).Cast(start.DType()).Mul(step).Add(start)
}

// LogCumSumExp returns the logarithm of the running sum of exponentials along an axis.
//
// No one shift keeps every prefix from underflow, so it joins neighbouring runs instead, each round
// twice as long as the last.
func LogCumSumExp(x frontend.Value, axis int) frontend.Value {
	positions := Positions(x, axis)
	start := []value{x, frontend.Full(tensor.Int64, 1)}
	final, _ := frontend.Loop(nil, value{}, start, func(_ value, state []value) frontend.Step {
		sums, run := state[0], state[1]
		earlier := sums.TakeAlong(axis, positions.Sub(run).Max(0).Expand(x.Shape()))
		joined := frontend.Where(positions.Less(run), sums, LogAddExp(sums, earlier))
		return frontend.Step{State: []value{joined, run.Mul(2)}, Continue: run.Mul(2).Less(x.Size(axis))}
	})
	return final[0]
}

// LogAddExp returns the logarithm of the sum of two exponentials, without overflow.
func LogAddExp(x, y frontend.Value) frontend.Value {
	gap := frontend.Where(x.Equal(y), 0, x.Sub(y).Abs()) // equal infinities have no difference
	return x.Max(y).Add(gap.Neg().Exp().Log1p())
}
