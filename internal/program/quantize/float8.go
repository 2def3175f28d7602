package quantize

import (
	"encoding/binary"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/internal/sym"
)

// Float8Top is the float8 that a largest magnitude is scaled to. Floats lose nothing by leaving
// room above it, which an input uses where it exceeds its range.
const Float8Top = 256

// Float8Step returns what a float8 of 1 stands for, once the centres are taken off.
func (r Range) Float8Step() float32 {
	step := max(-r.Min/Float8Top, r.Max/Float8Top, leastStep)
	for _, centre := range r.Means() {
		step = max(step, centre/Float8Top-r.Min/Float8Top, r.Max/Float8Top-centre/Float8Top)
	}
	return step
}

// Means returns the numbers that Centres holds.
func (r Range) Means() []float32 {
	means := make([]float32, len(r.Centres)/2)
	for i := range means {
		means[i] = number.FromBFloat(binary.LittleEndian.Uint16(r.Centres[2*i:]))
	}
	return means
}

// Channels returns how many centres a layer takes. A convolution takes none, since its padding would have to move too.
func (l Layer) Channels() int {
	if depth := l.Args[0].Shape[l.Rank()-1]; l.Op == ir.MatMul && l.Rank() == 2 && depth.IsConst() {
		return int(depth.Typical())
	}
	return 0
}

// channelSums returns the sum of each of a layer's Channels.
func (l Layer) channelSums() *ir.Node {
	if l.Channels() == 0 {
		return ir.NewIota(sym.Zero)
	}
	return l.Args[0].Reduce(ir.Add, 0)
}

// centres returns the means of a layer's channels, where they are worth a subtraction. A float's
// error is in proportion to its size, so they take away as much of the error as of the input.
func (t moments) centres(sums []float64) (centres []byte) {
	const leastRows, leastShare = 32, 1.0 / 3
	rows, squares := t.inputs/float64(len(sums)), 0.0
	for _, sum := range sums {
		squares += sum * sum / rows
		centres = binary.LittleEndian.AppendUint16(centres, number.ToBFloat(float32(sum/rows)))
	}
	if rows >= leastRows && squares > leastShare*t.inputSquares {
		return centres
	}
	return nil
}

// Ends returns the origins of the layers that fp8 leaves in fp16: the first sixth of those with weights, and
// then the last. Early errors meet no larger sum that would dilute them, and the last are the result's own.
func Ends(layers []Layer) map[string]bool {
	layers = slices.DeleteFunc(slices.Clone(layers), func(l Layer) bool { return !l.Weighted })
	first, inputs, ends := len(layers)/6, map[*ir.Node]bool{}, map[string]bool{}
	for i, l := range layers {
		// Layers that share an input go together, since they become one product.
		if input := behindViews(l.Args[0]); i < first || inputs[input] || first > 0 && i == len(layers)-1 {
			ends[l.Origin], inputs[input] = true, true
		}
	}
	return ends
}
