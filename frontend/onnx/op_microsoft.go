package onnx

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

// These are what ONNX Runtime's optimizer and model builder fuse transformers into.
var microsoftOperators = table{
	"SimplifiedLayerNormalization":                   one(rmsNorm),
	"com.microsoft.Attention":                        one(packedAttention).noting("no past state or rotary embedding"),
	"com.microsoft.BiasGelu":                         one(func(n *node) value { return n.plus(n.in(0), 1).Gelu() }),
	"com.microsoft.EmbedLayerNormalization":          many(embedLayerNorm),
	"com.microsoft.FastGelu":                         one(func(n *node) value { return n.plus(n.in(0), 1).GeluTanh() }),
	"com.microsoft.FusedMatMul":                      one(fusedMatMul).noting("no `transBatchA` or `transBatchB`"),
	"com.microsoft.Gelu":                             unary(value.Gelu),
	"com.microsoft.MatMulNBits":                      one(matMulNBits).noting("no `g_idx`; the weights are expanded to floats"),
	"com.microsoft.MultiHeadAttention":               many(multiHeadAttention).noting("no packed keys and values, or shared buffers"),
	"com.microsoft.QuickGelu":                        inFloat32(quickGelu),
	"com.microsoft.RotaryEmbedding":                  one(microsoftRotaryEmbedding),
	"com.microsoft.SkipLayerNormalization":           many(skipLayerNorm),
	"com.microsoft.SkipSimplifiedLayerNormalization": many(skipRMSNorm),
}

// plus adds an optional input to x.
func (n *node) plus(x value, input int) value {
	if !n.given(input) {
		return x
	}
	return x.Add(n.in(input))
}

// refuse stops the trace if the node uses a feature that is not supported.
func (n *node) refuse(used bool, feature string) {
	if used {
		frontend.Failf("%s is not supported", feature)
	}
}

func quickGelu(n *node, x value) value { return x.Mul(x.Mul(n.float("alpha", 1.702)).Sigmoid()) }

func fusedMatMul(n *node) value {
	n.refuse(n.flag("transBatchA") || n.flag("transBatchB"), "transposing the batch")
	matrix := func(input int, transposed string) value {
		if n.flag(transposed) && n.in(input).Rank() > 1 {
			return n.in(input).Transpose(-1, -2)
		}
		return n.in(input)
	}
	return scaled(matrix(0, "transA").MatMul(matrix(1, "transB")), n.float("alpha", 1))
}

const fusedNormEpsilon = 1e-12

func skipLayerNorm(n *node) []value {
	sum := n.plus(n.in(0), 4).Add(n.in(1))
	return []value{n.plus(sum.Standardize(-1, n.float("epsilon", fusedNormEpsilon)).Mul(n.in(2)), 3), {}, {}, sum}
}

func skipRMSNorm(n *node) []value {
	sum := n.plus(n.in(0), 3).Add(n.in(1))
	return []value{sum.RMSNormalize(-1, n.float("epsilon", fusedNormEpsilon)).Mul(n.in(2)), {}, {}, sum}
}

func embedLayerNorm(n *node) []value {
	ids := n.in(0)
	sum := n.in(2).Take(0, ids).Add(n.in(3).Take(0, n.inputOr(8, compose.Positions(ids, 1))))
	if n.given(1) {
		sum = sum.Add(n.in(4).Take(0, n.in(1)))
	}
	lengths := n.inputOr(7, frontend.Full(tensor.Int32, 0, ids.Shape())).Sum(1)
	return []value{sum.Standardize(-1, n.float("epsilon", fusedNormEpsilon)).Mul(n.in(5)).Add(n.in(6)), lengths, sum}
}

// fusedAttend is the attention of both fused operators. A mask holds each sequence's length, or
// says which keys are seen.
func (n *node) fusedAttend(q, k, v, mask, bias value, past dim) value {
	s := scoring{scale: n.float("scale", 0), bias: bias}
	if !mask.IsZero() {
		visible := mask.NotEqual(0)
		if mask.Rank() == 1 {
			mask = mask.RequireEqual(mask.Len(), q.Size(0), "one length for each sequence")
			visible = frontend.Range(0, k.Size(2), 1).Less(mask.Cast(tensor.Int64).Unsqueeze(1))
		}
		for visible.Rank() < 4 {
			visible = visible.Unsqueeze(1)
		}
		s.bias = frontend.Where(visible, frontend.Full(q.DType(), 0), n.float("mask_filter_value", -10000))
		if !bias.IsZero() {
			s.bias = s.bias.Add(bias)
		}
	}
	if n.flag("unidirectional") {
		s.hideFuture(q, k, past)
	}
	return mergeHeads(s.attend(q, k, v))
}

func packedAttention(n *node) value {
	n.refuse(n.given(4) || n.flag("do_rotary"), "a past state or rotary embedding")
	projected, heads := n.plus(n.in(0).MatMul(n.in(1)), 2), n.positive("num_heads")
	widths := n.sizes("qkv_hidden_sizes", len(n.inputs))
	if len(widths) == 0 {
		widths = slices.Repeat([]dim{projected.Size(2).Div(3)}, 3)
	}
	needLength(widths, 3, "qkv_hidden_sizes")
	parts := projected.Split(2, widths)
	return n.fusedAttend(splitHeads(parts[0], heads), splitHeads(parts[1], heads), splitHeads(parts[2], heads), n.optional(3), n.optional(5), dimZero)
}

func multiHeadAttention(n *node) []value {
	n.refuse(!n.given(2) || n.given(8), "packing keys with values, or sharing their buffers,")
	var qkv [3]value
	offset := dimZero
	for i := range qkv {
		if qkv[i] = n.in(i); qkv[i].Rank() == 4 { // the keys and values of cross-attention come projected and split
			continue
		}
		if n.given(3) {
			qkv[i], offset = qkv[i].Add(n.in(3).Narrow(0, offset, qkv[i].Size(2))), offset.Add(qkv[i].Size(2))
		}
		qkv[i] = splitHeads(qkv[i], n.positive("num_heads"))
	}
	k, v := n.withPast(6, qkv[1]), n.withPast(7, qkv[2])
	return []value{n.fusedAttend(qkv[0], k, v, n.optional(4), n.optional(5), k.Size(2).Sub(qkv[1].Size(2))), k, v}
}

func microsoftRotaryEmbedding(n *node) value {
	x, positions := n.in(0), n.in(1)
	if x.Rank() == 3 {
		heads := n.int("num_heads", 0)
		if heads == 0 {
			heads = fixed(x.Size(2).Div(n.in(2).Size(1).Mul(2)), "the number of heads")
		}
		x = splitHeads(x, heads)
	}
	if positions.Rank() < 2 { // it is the first position
		positions = frontend.Range(0, x.Size(2), 1).Add(positions).Unsqueeze(0)
	}
	y := rotate(x, n.in(2).Take(0, positions), n.in(3).Take(0, positions), n.flag("interleaved"))
	if n.in(0).Rank() == 3 {
		return mergeHeads(y)
	}
	return y
}

func matMulNBits(n *node) value {
	bits, block, columns, depth := n.int("bits", 4), n.positive("block_size"), n.positive("N"), n.positive("K")
	n.refuse(n.given(4), "g_idx")
	n.refuse(bits != 2 && bits != 4 && bits != 8, "that number of bits")
	dtype, blocks := n.in(0).DType(), (depth+block-1)/block
	unpack := func(packed value) value { // the low bits of a byte come first
		shifts := frontend.Range(0, 8, bits).Cast(tensor.Uint8)
		return packed.Reshape(columns, -1, 1).ShiftRight(shifts).And(1<<bits-1).Flatten(1, 2).Cast(dtype)
	}
	zero := n.inputOr(3, frontend.Full(dtype, 1<<(bits-1), columns, blocks))
	if zero.DType() == tensor.Uint8 {
		zero = unpack(zero).Narrow(1, 0, blocks)
	}
	weight := unpack(n.in(1)).Reshape(columns, blocks, block).Sub(zero.Reshape(columns, blocks, 1)).Mul(n.in(2).Reshape(columns, blocks, 1))
	return n.plus(n.in(0).MatMul(weight.Flatten(1, 2).Narrow(1, 0, depth).Transpose(0, 1)), 5)
}
