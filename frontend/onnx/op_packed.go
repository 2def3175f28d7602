package onnx

import (
	"cmp"
	"slices"
	"sync"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
	weights "github.com/trident-compiler/trident/internal/program/quantize"
	"github.com/trident-compiler/trident/tensor"
)

// unpackBits returns the integers of a few bits that the bytes along the last axis hold, low bits first.
func unpackBits(packed value, bits int) value {
	shifts := frontend.Range(0, 8, bits).Cast(tensor.Uint8)
	return packed.Unsqueeze(-1).ShiftRight(shifts).And(1<<bits-1).Flatten(-2, -1)
}

func matMulNBits(n *node) value {
	const inIntegers = 4 // the accuracy level that lets the input be rounded to 8 bits
	bits, block, columns, depth := n.int("bits", 4), n.positive("block_size"), n.positive("N"), n.positive("K")
	n.refuse(n.given(4), "g_idx")
	n.refuse(bits != 2 && bits != 4 && bits != 8, "that number of bits")
	blocks := (depth + block - 1) / block
	w := frontend.PackedWeights{
		Integers: n.in(1).Reshape(columns, blocks, block*bits/8), Scales: n.in(2).Reshape(columns, blocks),
		Bits: bits, RoundInput: n.int("accuracy_level", 0) == inIntegers,
	}
	if n.given(3) {
		if w.Zeros = n.in(3).Reshape(columns, -1); w.Zeros.DType() == tensor.Uint8 {
			w.Zeros = unpackBits(w.Zeros, bits).Narrow(1, 0, blocks)
		}
	}
	x := n.in(0).RequireEqual(n.in(0).Size(-1), depth, "the input's last axis to have K elements")
	return n.plus(x.Narrow(-1, 0, depth).MatMulPacked(w), 5)
}

// initializer returns one of a graph's weights. No tensor has a type of four bits, so such a one
// stands as the bytes that it unpacks to, which only the operators that dequantize may read.
func (s *scope) initializer(t *onnxproto.Tensor) value {
	if t.Packed == nil || isFloat8(t.Element) {
		return s.constant(t, t.Name)
	}
	count := compose.Product(dimsOf(t.Shape...))
	x := unpackNibbles(frontend.Const(t.Packed), t.Element).Narrow(0, 0, count).Reshape(t.Shape)
	s.nibbles[x] = t
	return x
}

func unpackNibbles(packed value, element onnxproto.ElementType) value {
	if element == onnxproto.Int4 {
		return unpackBits(packed, 4).Xor(8).Cast(tensor.Int8).Sub(8)
	}
	return unpackBits(packed, 4)
}

func (n *node) checkNibbles() {
	if n.Op != "DequantizeLinear" && n.Op != "GatherBlockQuantized" {
		n.refuse(slices.ContainsFunc(n.inputs, func(x value) bool { return n.scope.nibbles[x] != nil }), "an input of int4 or uint4")
	}
}

// offerPacked lets a MatMul by the result of a DequantizeLinear keep its weights in four bits.
func (n *node) offerPacked(y value) {
	t, length := n.scope.nibbles[n.in(0)], n.int("block_size", 0)
	if t == nil || len(t.Shape) != 2 || slices.Contains(t.Shape, 0) {
		return
	}
	alongDepth := n.in(1).Len() != dimOne && compose.Position(n.int("axis", 1), 2) == 0
	if alongDepth != (length > 0) || length%16 != 0 {
		return
	}
	rows := 1
	if length > 0 {
		rows = (t.Shape[0] + length - 1) / length
	}
	scales, scalesKnown := n.in(1).Cast(tensor.Float32).Reshape(rows, -1).Static()
	zeros, zerosKnown := n.inputOr(2, frontend.Full(tensor.Float32, 0, rows)).Cast(tensor.Float32).Reshape(rows, -1).Static()
	if !scalesKnown || !zerosKnown {
		return
	}
	n.scope.packed[y] = sync.OnceValue(func() frontend.PackedWeights {
		_, parts := weights.Repack(widenNibbles(t), scales, zeros, 4, cmp.Or(length, 256))
		parts = append(parts, nil)
		return frontend.PackedWeights{Integers: frontend.Const(parts[0]), Scales: frontend.Const(parts[1]), Zeros: frontend.Const(parts[2]), Bits: 4}
	})
}

// widenNibbles is unpackNibbles for a matrix that is at hand.
func widenNibbles(t *onnxproto.Tensor) *tensor.Tensor {
	packed, values := t.Packed.Bytes(), make([]byte, t.Shape[0]*t.Shape[1])
	dtype, sign := tensor.Uint8, byte(0)
	if t.Element == onnxproto.Int4 {
		dtype, sign = tensor.Int8, 8
	}
	for i := range values {
		values[i] = packed[i/2]>>(i%2*4)&15 ^ sign - sign
	}
	widened, _ := tensor.FromBytes(dtype, values, t.Shape...) // the shape is that of as many bytes
	return widened
}

// gatherBlockQuantized unpacks only the rows that it takes.
func gatherBlockQuantized(n *node) value {
	data, ids, scales, bits := n.in(0), n.in(1), n.in(2), n.int("bits", 4)
	rank, block := data.Rank(), n.int("block_size", 128)
	n.refuse(rank < 2 || compose.Position(n.int("gather_axis", 0), rank) != 0 || compose.Position(n.int("quantize_axis", 1), rank) != rank-1, "that pair of axes")
	n.refuse(bits != 2 && bits != 4 && bits != 8 || block < 1, "that number of bits or size of block")
	zeros, rows := n.optional(3), value{}
	switch t := n.scope.nibbles[data]; {
	case t == nil:
		rows = unpackBits(data.Take(0, ids), bits)
		if zeros.IsZero() {
			zeros = frontend.Full(tensor.Uint8, 1<<(bits-1), scales.Shape())
		} else {
			zeros = unpackBits(zeros, bits).Narrow(-1, 0, scales.Size(-1))
		}
	case t.Shape[rank-1]%2 == 0:
		rows = unpackNibbles(frontend.Const(t.Packed).Reshape(t.Shape[:rank-1], t.Shape[rank-1]/2).Take(0, ids), t.Element)
	default:
		rows = data.Take(0, ids)
	}
	perWeight := func(perBlock value) value {
		perBlock = perBlock.Take(0, ids).Cast(tensor.Float32)
		return perBlock.Unsqueeze(-1).Expand(perBlock.Shape(), block).Flatten(-2, -1).Narrow(-1, 0, rows.Size(-1))
	}
	y := rows.Cast(tensor.Float32)
	if !zeros.IsZero() {
		y = y.Sub(perWeight(zeros))
	}
	return y.Mul(perWeight(scales)).Cast(scales.DType())
}
