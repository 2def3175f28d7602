package ir

import (
	"slices"

	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// Packing holds the attributes of a PackedMatMul, whose operands are
//
//	x        [m, k]                            floats
//	integers [n, blocks, Block*Bits/8]         uint8; the low bits of a byte come first
//	scales   [n, blocks]                       float32
//	zeros    [n, blocks]                       float32; without them, each is 2^(Bits-1)
//
// A weight is (integer - zero) * scale, where the integers are unsigned. The last block may reach
// beyond k. The sums are in the result's type, and a device may round the weights to that of x.
type Packing struct {
	Bits  int `json:"bits,omitempty"`  // 2, 4 or 8
	Block int `json:"block,omitempty"` // the weights along k that share a scale; they fill whole bytes
	// RoundsInput lets a device round x to 8 bits, with a scale for each block or part of one.
	RoundsInput bool `json:"rounds_input,omitempty"`
}

// Valid reports whether weights can be packed so.
func (p Packing) Valid() bool {
	return (p.Bits == 2 || p.Bits == 4 || p.Bits == 8) && p.Block > 0 && p.Block <= 1<<24 && p.BlockBytes()*8 == p.Block*p.Bits
}

// BlockBytes returns the size of one block's integers.
func (p Packing) BlockBytes() int { return p.Block * p.Bits / 8 }

// Middle returns the zero point of weights that have none of their own.
func (p Packing) Middle() float64 { return float64(int(1) << (p.Bits - 1)) }

// NewPackedMatMul multiplies x by the weights that the other operands hold.
func NewPackedMatMul(result tensor.DType, p Packing, x *Node, weights ...*Node) *Node {
	return New(PackedMatMul, Type{result, []sym.Expr{x.Shape[0], weights[0].Shape[0]}}, Attr{Packing: p}, append([]*Node{x}, weights...)...)
}

// Unpack spells out the weights that integers, scales and optional zeros hold, as float32 [n, depth].
func (p Packing) Unpack(depth sym.Expr, weights ...*Node) *Node {
	n, blocks, values := weights[0].Shape[0], weights[0].Shape[1], weights[0]
	if perByte := sym.Int(8 / p.Bits); p.Bits < 8 {
		values = values.Unsqueeze(3).Broadcast(append(slices.Clone(values.Shape), perByte))
		positions := NewIota(perByte).Cast(tensor.Uint8)
		shifts := Apply(Mul, positions, positions.Like(float64(p.Bits))).Broadcast(values.Shape)
		values = Apply(And, Apply(Shr, values, shifts), values.Like(2*p.Middle()-1))
	}
	values = values.Reshape(n, blocks, sym.Int(p.Block)).Cast(tensor.Float32)
	zeros := values.Like(p.Middle())
	if len(weights) > 2 {
		zeros = weights[2].Unsqueeze(2).Broadcast(values.Shape)
	}
	values = Apply(Mul, Apply(Sub, values, zeros), weights[1].Unsqueeze(2).Broadcast(values.Shape))
	return values.Reshape(n, blocks.Mul(sym.Int(p.Block))).Slice(1, sym.Zero, depth, sym.One)
}

func inferPacked(n *Node) (Type, bool) {
	x, integers := n.Args[0], n.Args[1]
	if !n.Valid() || x.Rank() != 2 || len(n.Args) < 3 || len(n.Args) > 4 || !n.DType.IsFloat() {
		return Type{}, false
	}
	perBlock := Type{tensor.Float32, []sym.Expr{integers.Shape[0], x.Shape[1].CeilDiv(sym.Int(n.Block))}}
	_, static := sym.Static(perBlock.Shape)
	return NewPackedMatMul(n.DType, n.Packing, x, integers).Type, static &&
		integers.Same(Type{tensor.Uint8, append(slices.Clone(perBlock.Shape), sym.Int(n.BlockBytes()))}) &&
		!slices.ContainsFunc(n.Args[2:], func(arg *Node) bool { return !arg.Same(perBlock) })
}
