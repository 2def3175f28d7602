package frontend

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// PackedWeights are a matrix of weights of a few bits each, which stay that size in an engine.
// Each column is cut into blocks, and a weight is (its integer - its block's zero) * its block's scale.
type PackedWeights struct {
	// Integers is uint8 [columns, blocks, bytes]. They are unsigned, and the low bits of a byte come first.
	Integers Value
	// Scales is [columns, blocks].
	Scales Value
	// Zeros is [columns, blocks]. Without it, each is 2^(Bits-1).
	Zeros Value
	// Bits is 2, 4 or 8.
	Bits int
	// RoundInput lets a device round the other operand to 8 bits, block by block, where that is faster.
	RoundInput bool
}

// MatMulPacked multiplies x, [..., depth], by packed weights, whose last block may reach beyond the depth.
func (x Value) MatMulPacked(w PackedWeights) Value {
	x.mustSuit(ir.PackedMatMul)
	shape, static := sym.Static(w.Integers.node().Shape)
	if !static || len(shape) != 3 || w.Integers.DType() != tensor.Uint8 {
		Failf("packed weights must be uint8 [columns, blocks, bytes] of a fixed size, but they are %v", w.Integers)
	}
	p := ir.Packing{Bits: w.Bits, Block: shape[2] * 8 / max(w.Bits, 1), RoundsInput: w.RoundInput}
	if !p.Valid() {
		Failf("packed weights need 2, 4 or 8 bits and blocks that are not empty, but they are %v with %d bits", w.Integers, w.Bits)
	}
	if depth, fixed := x.Size(-1).Static(); !fixed || (depth+p.Block-1)/p.Block != shape[1] {
		Failf("cannot multiply %v by columns of %d blocks of %d weights", x, shape[1], p.Block)
	}
	weights := []*ir.Node{w.Integers.node()}
	for i, perBlock := range []Value{w.Scales, w.Zeros} {
		if i > 0 && perBlock.IsZero() {
			break
		}
		if !slices.Equal(perBlock.node().Shape, weights[0].Shape[:2]) {
			Failf("the scales and zeros of %v must be [%d, %d], not %v", w.Integers, shape[0], shape[1], perBlock)
		}
		weights = append(weights, perBlock.Cast(tensor.Float32).node())
	}
	a := x.node()
	rows := a.Shape[:a.Rank()-1]
	product := ir.NewPackedMatMul(a.DType, p, a.Reshape(sym.Product(rows), a.Shape[a.Rank()-1]), weights...)
	return finish(product.Reshape(append(slices.Clone(rows), product.Shape[1])...))
}
