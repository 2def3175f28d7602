package pt2

import (
	"cmp"
	"math"
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

var fourierOperators = map[string]operator{
	"fft_fft":       fourier(1, compose.Transform{}),
	"fft_fft2":      fourier(2, compose.Transform{}),
	"fft_fftn":      fourier(0, compose.Transform{}),
	"fft_ifft":      fourier(1, compose.Transform{Inverse: true}),
	"fft_ifft2":     fourier(2, compose.Transform{Inverse: true}),
	"fft_ifftn":     fourier(0, compose.Transform{Inverse: true}),
	"fft_rfft":      fourier(1, compose.Transform{OneSided: true}),
	"fft_rfft2":     fourier(2, compose.Transform{OneSided: true}),
	"fft_rfftn":     fourier(0, compose.Transform{OneSided: true}),
	"fft_irfft":     fourier(1, compose.Transform{OneSided: true, Inverse: true}),
	"fft_irfft2":    fourier(2, compose.Transform{OneSided: true, Inverse: true}),
	"fft_irfftn":    fourier(0, compose.Transform{OneSided: true, Inverse: true}),
	"_fft_r2c":      func(c *call) any { return c.coreFourier(compose.Transform{OneSided: c.flag("onesided", true)}) },
	"_fft_c2c":      func(c *call) any { return c.coreFourier(compose.Transform{Inverse: !c.flag("forward", true)}) },
	"_fft_c2r":      func(c *call) any { return c.coreFourier(compose.Transform{OneSided: true, Inverse: true}) },
	"fft_fftshift":  centring(0),
	"fft_ifftshift": centring(1),
	"fft_fftfreq": func(c *call) any {
		return c.frequencies(rolled(frontend.Range(0, c.size("n"), 1).Sub(c.size("n").Div(2)), 0, c.size("n").CeilDiv(2)))
	},
	"fft_rfftfreq":    func(c *call) any { return c.frequencies(frontend.Range(0, c.size("n").Div(2).Add(1), 1)) },
	"blackman_window": func(c *call) any { return c.taper(0.42, -0.5, 0.08) },
	"istft":           inverseShortTimeFourier,
	"stft":            shortTimeFourier,
	"hann_window":     func(c *call) any { return c.taper(0.5, -0.5) },
	"hamming_window":  func(c *call) any { return c.taper(c.floatOr("alpha", 0.54), -c.floatOr("beta", 0.46)) },
}

// transformed applies a transform along each axis, of which only the last may be one-sided, and
// divides by the number of points to the given power. A length of -1 is the axis's own.
func transformed(z complexTensor, kind compose.Transform, axes []int, lengths []frontend.Dim, power float64) any {
	if len(axes) == 0 || len(lengths) != len(axes) {
		frontend.Failf("the lengths %v do not suit the axes %v", lengths, axes)
	}
	steps, points := make([]compose.Transform, len(axes)), frontend.DimOf(1)
	for i, axis := range axes {
		t := compose.Transform{Axis: compose.Position(axis, z[0].Rank()), Length: lengths[i], Inverse: kind.Inverse, OneSided: kind.OneSided && i == len(axes)-1}
		if t.Length == frontend.DimOf(-1) {
			if t.Length = z[0].Size(axis); t.OneSided && t.Inverse {
				t.Length = t.Length.Sub(1).Mul(2)
			}
		}
		steps[i], points = t, points.Mul(t.Length)
	}
	x := z.pairs()
	if kind.Inverse {
		power-- // DFT divides once
	} else if slices.Reverse(steps); kind.OneSided { // the real signal goes in first, and comes out last
		x = z[0].Unsqueeze(-1)
	}
	for _, t := range steps {
		x = compose.DFT(x, t)
	}
	if power != 0 {
		x = x.Div(frontend.Full(x.DType(), points).Pow(power))
	}
	if kind.OneSided && kind.Inverse {
		return x.Squeeze(-1)
	}
	return fromPairs(x)
}

func ownLengths(count int) []frontend.Dim {
	return slices.Repeat([]frontend.Dim{frontend.DimOf(-1)}, count)
}

// fourier serves torch.fft, whose default axes are the last count ones, or all for 0.
func fourier(count int, kind compose.Transform) operator {
	return func(c *call) any {
		z, axes, lengths := c.complexAt(0), c.integers("dim"), c.sizes("n", "s")
		if rank := z[0].Rank(); len(axes) == 0 {
			axes = z[0].Axes()[max(rank-cmp.Or(count, len(lengths), rank), 0):]
		}
		if len(lengths) == 0 {
			lengths = ownLengths(len(axes))
		}
		power := option(c, "norm", "backward", map[string]float64{"backward": 0, "ortho": 0.5, "forward": 1})
		if kind.Inverse {
			power = 1 - power
		}
		return transformed(z, kind, axes, lengths, power)
	}
}

func (c *call) coreFourier(kind compose.Transform) any {
	axes := c.integers("dim")
	lengths := ownLengths(len(axes))
	if c.has("last_dim_size") && len(axes) > 0 {
		lengths[len(axes)-1] = c.size("last_dim_size")
	}
	return transformed(c.complexAt(0), kind, axes, lengths, numbered(c, "normalization", 0, 0.5, 1))
}

// centring rolls axes by half their size. The way back rounds that up, with an excess of 1.
func centring(excess int) operator {
	return func(c *call) any {
		x := c.self()
		for _, axis := range c.reducedAxes() {
			x = rolled(x, axis, x.Size(axis).Add(excess).Div(2))
		}
		return x
	}
}

func (c *call) frequencies(bins frontend.Value) frontend.Value {
	return bins.Cast(tensor.Float64).Div(asFloat(c.argOr("d", 1.0)).Mul(c.size("n")))
}

func shortTimeFourier(c *call) any {
	x, length := c.self(), c.integer("n_fft")
	if c.flag("center", false) {
		x = compose.Pad(x, -1, frontend.DimOf(length/2), frontend.DimOf(length/2), option(c, "pad_mode", "reflect", borders))
	}
	window, width := c.optional("window", x.DType()), c.integerOr("win_length", int64(length))
	if window.IsZero() {
		window = frontend.Full(x.DType(), 1, width)
	}
	frames := x.Windows(-1, length, c.sizeOr("hop_length", int64(length/4)), 1).Mul(window.Pad(0, (length-width)/2, (length-width+1)/2, 0))
	spectra := compose.DFT(frames.Unsqueeze(-1), compose.Transform{Axis: frames.Rank() - 1, Length: frontend.DimOf(length), OneSided: c.flag("onesided", true)})
	if spectra = spectra.Transpose(-3, -2); c.flag("normalized", false) {
		spectra = spectra.Div(math.Sqrt(float64(length)))
	}
	if c.flag("return_complex", false) {
		return fromPairs(spectra)
	}
	return spectra
}

func (c *call) taper(level float64, amplitudes ...float64) frontend.Value {
	length := c.size("window_length")
	wave := compose.CosineWindow(length, c.integerOr("periodic", 1) != 0, level, amplitudes...)
	return frontend.Where(length.Value().Equal(1), 1, wave)
}
