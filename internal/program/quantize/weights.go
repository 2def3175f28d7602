package quantize

import (
	"math"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/reference"
	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/tensor"
)

// ChannelAxis returns the axis of a matmul's or convolution's weights, and that of its result,
// which counts the output channels.
func ChannelAxis(product *ir.Node) (ofWeights, ofResult int) {
	if product.Op == ir.Conv {
		return 0, 1
	}
	return product.Rank() - 1, product.Rank() - 1
}

// Weights are a product's constant operand, with a step for each output channel.
type Weights struct {
	// Steps holds each channel's largest magnitude over the number that stands for it.
	Steps []float32

	values []float32
	shape  []int
	inner  int        // elements after the channel axis
	views  []*ir.Node // transposes, innermost first
}

// WeightsOf reads a product's weights, and returns nil if they are empty or not all finite.
func WeightsOf(product *ir.Node, top int) *Weights {
	w, n := &Weights{inner: 1}, product.Args[1]
	axis, _ := ChannelAxis(product)
	for ; n.Op == ir.Transpose; n = n.Args[0] {
		axis, w.views = n.Axes[axis], slices.Insert(w.views, 0, n)
	}
	data, err := reference.Constant(n)
	if err != nil || data.Len() == 0 {
		return nil
	}
	if w.values, err = tensor.Data[float32](data); err != nil {
		return nil
	}
	w.shape, w.Steps = data.Shape(), make([]float32, data.Size(axis))
	for _, size := range w.shape[axis+1:] {
		w.inner *= size
	}
	w.each(func(i, channel int) { w.Steps[channel] = max(w.Steps[channel], w.values[i], -w.values[i]) })
	for channel, largest := range w.Steps {
		if !(largest <= math.MaxFloat32) {
			return nil
		}
		w.Steps[channel] = max(largest/float32(top), leastStep)
	}
	return w
}

// leastStep keeps the inverse of a step finite.
const leastStep = 1e-30

func (w *Weights) each(visit func(i, channel int)) {
	for i := 0; i < len(w.values); {
		for channel := range w.Steps {
			for range w.inner {
				visit(i, channel)
				i++
			}
		}
	}
}

// Rounded returns the weights in units of their steps, laid out as they are stored.
func (w *Weights) Rounded() *tensor.Tensor {
	rounded := make([]int8, len(w.values))
	w.each(func(i, channel int) { rounded[i] = int8(math.RoundToEven(float64(w.values[i] / w.Steps[channel]))) })
	data, _ := tensor.Of(rounded, w.shape...) // the shape is that of as many values
	return data
}

// InFloat8 is Rounded, to the bits of float8.
func (w *Weights) InFloat8() *tensor.Tensor {
	rounded := make([]uint8, len(w.values))
	w.each(func(i, channel int) { rounded[i] = number.ToFloat8(w.values[i] / w.Steps[channel]) })
	data, _ := tensor.Of(rounded, w.shape...) // the shape is that of as many values
	return data
}

// Times returns the product of a row and a matmul's exact weights.
func (w *Weights) Times(row []float32) []float32 {
	sums, columns := make([]float64, len(w.Steps)), len(w.Steps)
	w.each(func(i, channel int) {
		k := i/(columns*w.inner) + i%w.inner // one of the two is 0
		sums[channel] += float64(row[k]) * float64(w.values[i])
	})
	product := make([]float32, columns)
	for i, sum := range sums {
		product[i] = float32(sum)
	}
	return product
}

// Operand returns what Rounded or InFloat8 made, as the product reads it.
func (w *Weights) Operand(rounded *tensor.Tensor) *ir.Node {
	n := ir.NewConst(rounded)
	for _, view := range w.views {
		n = n.Transpose(view.Axes...)
	}
	return n
}

func meanSquare(values []float32) float64 {
	sum := 0.0
	for _, v := range values {
		sum += float64(v) * float64(v)
	}
	return sum / float64(len(values))
}
