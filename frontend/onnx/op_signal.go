package onnx

import (
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

var signalOperators = table{
	"BlackmanWindow":  windowRow(0.42, -0.5, 0.08),
	"DFT":             one(dft),
	"HammingWindow":   windowRow(25.0/46, -21.0/46),
	"HannWindow":      windowRow(0.5, -0.5),
	"MelWeightMatrix": one(melWeightMatrix),
	"STFT":            one(stft),
}

// windowRow is the row of a window that is a sum of harmonics.
func windowRow(mean float64, amplitudes ...float64) operator {
	return one(func(n *node) value {
		window := compose.CosineWindow(n.size(0), n.int("periodic", 1) != 0, mean, amplitudes...)
		return window.Cast(n.dtype("output_datatype", tensor.Float32))
	})
}

func dft(n *node) value {
	x, axis := n.in(0), 1
	if n.opset >= 20 {
		axis = -2
	}
	t := compose.Transform{Axis: firstOr(n.structure("axis", 2), axis), Inverse: n.flag("inverse"), OneSided: n.flag("onesided")}
	switch t.Length = x.Size(t.Axis); {
	case n.given(1):
		t.Length = n.size(1)
	case t.Inverse && t.OneSided:
		t.Length = t.Length.Sub(1).Mul(2)
	}
	return compose.DFT(x, t)
}

func stft(n *node) value {
	signal := n.in(0)
	if signal.Rank() == 2 { // PyTorch's exporter leaves out the axis of a real signal's one part
		signal = signal.Unsqueeze(2)
	}
	length := signal.Size(1)
	if n.given(3) {
		length = n.size(3)
	}
	if n.given(2) {
		length = n.in(2).Len()
	}
	frames := signal.Windows(1, length, n.size(1), 1).Transpose(2, 3)
	if n.given(2) {
		frames = frames.Mul(n.in(2).Unsqueeze(1))
	}
	return compose.DFT(frames, compose.Transform{Axis: 2, Length: length, OneSided: n.int("onesided", 1) != 0})
}

// melWeightMatrix has a triangle for each mel bin, with its corners on whole bins of the spectrum.
func melWeightMatrix(n *node) value {
	bins, length := n.size(0), n.size(1)
	number := func(input int) value { return n.in(input).Cast(tensor.Float64).Reshape() }
	logarithmic := func(hertz value) value { return hertz.Div(700).Log1p() }
	low, high := logarithmic(number(3)), logarithmic(number(4))
	hertz := frontend.Range(0, bins.Add(2), 1).Cast(tensor.Float64).Mul(high.Sub(low).Div(bins.Add(2))).Add(low).Expm1().Mul(700)
	corners := hertz.Mul(length.Add(1)).Div(number(2)).Floor()
	left, peak, right := corners.Narrow(0, 0, bins), corners.Narrow(0, 1, bins), corners.Narrow(0, 2, bins)
	bin := frontend.Range(0, length.Div(2).Add(1), 1).Cast(tensor.Float64).Unsqueeze(1)
	side := frontend.Where(bin.Less(peak), peak.Sub(left), right.Sub(peak)).Max(1)
	return bin.Sub(peak).Abs().Div(side).Neg().Add(1).Relu().Cast(n.dtype("output_datatype", tensor.Float32))
}
