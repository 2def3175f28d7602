package quantize

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/reference"
	"github.com/trident-compiler/trident/tensor"
)

// ChannelSums returns the int32 sum of each output channel of a product's int8 weights, or nil if they are not constant.
func ChannelSums(product *ir.Node) *tensor.Tensor {
	n := product.Args[1]
	axis, _ := ChannelAxis(product)
	for ; n.Op == ir.Transpose; n = n.Args[0] {
		axis = n.Axes[axis]
	}
	if n.Op == ir.Reshape && n.Args[0].Op == ir.Const && n.Count().IsConst() {
		if data, err := reference.Constant(n); err == nil {
			n = ir.NewConst(data)
		}
	}
	if n.Op != ir.Const {
		return nil
	}
	sums, inner := make([]int32, n.Data.Size(axis)), 1
	for _, size := range n.Data.Shape()[axis+1:] {
		inner *= size
	}
	for values := n.Data.Bytes(); len(values) > 0; {
		for channel := range sums {
			for _, v := range values[:inner] {
				sums[channel] += int32(int8(v))
			}
			values = values[inner:]
		}
	}
	totals, _ := tensor.Of(sums, len(sums)) // the shape is that of as many values
	return totals
}

// Repack turns weights that are (integers - zeros) * scales, [depth, columns], into the operands of a
// PackedMatMul. The integers are int8 or uint8 and fit in bits. The others are float32. Each of their
// rows serves length rows of integers, and they may have size 1 along an axis. It returns nil if they
// are not the same throughout blocks of at least 16.
func Repack(integers, scales, zeros *tensor.Tensor, bits, length int) (ir.Packing, []*tensor.Tensor) {
	depth, columns := integers.Size(0), integers.Size(1)
	p := ir.Packing{Bits: bits, Block: 256}
	for p.Block >= 16 && (p.Block > 16 && depth%p.Block != 0 && p.Block > depth/8 || !sameInBlocks(scales, p.Block, length) || !sameInBlocks(zeros, p.Block, length)) {
		p.Block /= 2
	}
	if p.Block < 16 {
		return p, nil
	}
	blocks, shift, values := (depth+p.Block-1)/p.Block, 0, integers.Bytes()
	if integers.DType() == tensor.Int8 {
		shift = int(p.Middle())
	}
	packed := make([]byte, columns*blocks*p.BlockBytes())
	for start := 0; start < depth; start += p.Block {
		for column := range columns {
			for k := start; k < min(depth, start+p.Block); k++ {
				bit := (column*blocks*p.Block + k) * bits
				packed[bit/8] |= (values[k*columns+column] + byte(shift)) << (bit % 8)
			}
		}
	}
	perBlock := func(t *tensor.Tensor, plus int) []float32 {
		all, _ := tensor.Data[float32](t)
		picked, rows, width := make([]float32, columns*blocks), t.Size(0), t.Size(1)
		for i := range picked {
			picked[i] = all[i%blocks*p.Block/length%rows*width+i/blocks%width] + float32(plus)
		}
		return picked
	}
	first, _ := tensor.Of(packed, columns, blocks, p.BlockBytes()) // the shapes are those of as many values
	second, _ := tensor.Of(perBlock(scales, 0), columns, blocks)
	centres := perBlock(zeros, shift)
	if !slices.ContainsFunc(centres, func(zero float32) bool { return float64(zero) != p.Middle() }) {
		return p, []*tensor.Tensor{first, second}
	}
	third, _ := tensor.Of(centres, columns, blocks)
	return p, []*tensor.Tensor{first, second, third}
}

func sameInBlocks(t *tensor.Tensor, block, length int) bool {
	values, width := t.Bytes(), 4*t.Size(1)
	for row := range t.Size(0) {
		if row*length%block != 0 && !slices.Equal(values[row*width:][:width], values[(row-1)*width:][:width]) {
			return false
		}
	}
	return true
}
