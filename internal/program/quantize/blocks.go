package quantize

import (
	"errors"
	"math"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/tensor"
)

// InBlocks rounds a matrix of float32 or 16-bit weights, [depth, columns] or else transposed, to the
// integers and scales of a PackedMatMul. It returns nil if they are not all finite.
func InBlocks(weights *tensor.Tensor, transposed bool, p ir.Packing) (integers, scales *tensor.Tensor) {
	depth, columns, down, across := weights.Size(0), weights.Size(1), weights.Size(1), 1
	if transposed {
		depth, columns, down, across = columns, depth, across, down
	}
	blocks, read := (depth+p.Block-1)/p.Block, readerOf(weights)
	packed, steps := make([]byte, columns*blocks*p.BlockBytes()), make([]float32, columns*blocks)
	const band = 64 // columns that are rounded together, so that either layout is read in whole cache lines
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for first := 0; first < columns; first += band {
		group.Go(func() error {
			buffer := make([]float32, p.Block)
			for block := range blocks {
				values := buffer[:min(p.Block, depth-block*p.Block)]
				for column := first; column < min(first+band, columns); column++ {
					read(values, column*across+block*p.Block*down, down)
					at := column*blocks + block
					if steps[at] = roundBlock(packed[at*p.BlockBytes():], values, p.Bits); steps[at]-steps[at] != 0 {
						return errors.ErrUnsupported
					}
				}
			}
			return nil
		})
	}
	if group.Wait() != nil {
		return nil, nil
	}
	integers, _ = tensor.Of(packed, columns, blocks, p.BlockBytes()) // the shapes are those of as many values
	scales, _ = tensor.Of(steps, columns, blocks)
	return integers, scales
}

// readerOf returns a function that widens evenly spaced elements of t, so that t is never copied whole.
func readerOf(t *tensor.Tensor) func(dst []float32, start, stride int) {
	if values, err := tensor.Data[float32](t); err == nil {
		return func(dst []float32, start, stride int) {
			for i := range dst {
				dst[i] = values[start+i*stride]
			}
		}
	}
	raw, widen := t.Bytes(), number.FromHalf
	if t.DType() == tensor.BFloat16 {
		widen = number.FromBFloat
	}
	return func(dst []float32, start, stride int) {
		for i := range dst {
			at := 2 * (start + i*stride)
			dst[i] = widen(uint16(raw[at]) | uint16(raw[at+1])<<8)
		}
	}
}

// roundBlock packs values, and returns their scale. The value furthest from 0 goes to the lowest
// integer, which has no positive twin, or a little beyond or short of it if that fits the rest
// better. Products are converted so that no processor contracts them, and all choose alike.
func roundBlock(dst []byte, values []float32, bits int) (scale float32) {
	var extreme, largest float32
	for _, v := range values {
		size := math.Float32frombits(math.Float32bits(v) &^ (1 << 31))
		if !(size <= math.MaxFloat32) {
			return v
		}
		if size > largest {
			extreme, largest = v, size
		}
	}
	middle, inverse, best := 1<<(bits-1), float32(0), 0.0
	level := func(v, inverse float32) int {
		return min(max(int(float32(v*inverse)+float32(middle)+0.5), 0), 2*middle-1)
	}
	reaches := []float32{0, -0.5, 0.5, -1}
	if bits == 8 {
		reaches = reaches[:1]
	}
	for i := 0; i < len(reaches) && largest > leastStep; i++ {
		candidate, matched, squares := -(float32(middle)+reaches[i])/extreme, 0.0, 0
		for _, v := range values {
			q := level(v, candidate) - middle
			matched, squares = matched+float64(v)*float64(q), squares+q*q // the product is exact
		}
		// The scale of least squares leaves an error that falls as this grows.
		if fit := matched * matched / float64(squares); fit > best {
			best, inverse, scale = fit, candidate, float32(matched/float64(squares))
		}
	}
	for i, v := range values {
		dst[i*bits/8] |= byte(level(v, inverse) << (i * bits % 8))
	}
	return scale
}
