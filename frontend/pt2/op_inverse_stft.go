package pt2

import (
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
)

// inverseShortTimeFourier adds up the windowed frames, and divides by what the windows add up to.
func inverseShortTimeFourier(c *call) any {
	z, length := c.complexAt(0), c.integer("n_fft")
	hop, dtype := c.integerOr("hop_length", int64(length/4)), z[0].DType()
	c.ignore("onesided") // the number of bins tells
	if c.flag("return_complex", false) {
		frontend.Failf("return_complex=True is not supported")
	}
	spectra := z.pairs().Transpose(-3, -2)
	frames := compose.DFT(spectra, compose.Transform{Axis: spectra.Rank() - 2, Length: frontend.DimOf(length), Inverse: true, OneSided: true}).Squeeze(-1)
	if c.flag("normalized", false) {
		frames = frames.Mul(math.Sqrt(float64(length)))
	}
	window, width := c.optional("window", dtype), c.integerOr("win_length", int64(length))
	if window.IsZero() {
		window = frontend.Full(dtype, 1, width)
	}
	window = window.Pad(0, (length-width)/2, (length-width+1)/2, 0)
	y := overlapped(frames.Mul(window), length, hop).Div(overlapped(square(window).Expand(frames.Size(-2), length), length, hop))
	margin := 0
	if c.flag("center", true) {
		margin = length / 2
	}
	if c.has("length") {
		return y.Pad(-1, -margin, c.size("length").Add(margin).Sub(y.Size(-1)), 0)
	}
	return y.Pad(-1, -margin, -margin, 0)
}

// overlapped adds up frames [..., count, length] that start hop apart.
func overlapped(frames frontend.Value, length, hop int) frontend.Value {
	if hop < 1 {
		frontend.Failf("hop_length must be positive")
	}
	count, pieces := frames.Size(-2), (length+hop-1)/hop
	batch, spread := frames.Shape()[:frames.Rank()-2], count.Add(pieces-1)
	// Each piece of a frame gets a row. Reading rows one shorter than they are moves each along by a hop.
	rows := frames.Pad(-1, 0, pieces*hop-length, 0).Reshape(batch, count, pieces, hop).Transpose(-3, -2).Pad(-2, 0, pieces, 0)
	moved := rows.Flatten(-3, -2).Narrow(-2, 0, spread.Mul(pieces)).Reshape(batch, pieces, spread.Mul(hop))
	return moved.Sum(-2).Narrow(-1, 0, count.Sub(1).Mul(hop).Add(length))
}
