package onnx

import (
	"math"
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

// These are what ONNX Runtime's optimizer and model builder fuse operators into.
var microsoftOperators = table{
	"SimplifiedLayerNormalization":                   one(rmsNorm),
	"com.microsoft.Attention":                        one(packedAttention).noting("no past state or rotary embedding"),
	"com.microsoft.BiasGelu":                         one(func(n *node) value { return n.plus(n.in(0), 1).Gelu() }),
	"com.microsoft.EmbedLayerNormalization":          many(embedLayerNorm),
	"com.microsoft.FastGelu":                         one(func(n *node) value { return n.plus(n.in(0), 1).GeluTanh() }),
	"com.microsoft.FusedConv":                        one(fusedConv),
	"com.microsoft.FusedGemm":                        one(fusedGemm),
	"com.microsoft.FusedMatMul":                      one(fusedMatMul).noting("no `transBatchA` or `transBatchB`"),
	"com.microsoft.Gelu":                             unary(value.Gelu),
	"com.microsoft.GroupQueryAttention":              many(groupQueryAttention).noting("the past is exactly as long as the longest sequence, not a shared buffer; no head sinks"),
	"com.microsoft.MultiHeadAttention":               many(multiHeadAttention).noting("no packed keys and values, or shared buffers"),
	"com.microsoft.QuickGelu":                        inFloat32(quickGelu),
	"com.microsoft.RotaryEmbedding":                  one(microsoftRotaryEmbedding),
	"com.microsoft.SkipLayerNormalization":           many(skipLayerNorm),
	"com.microsoft.SkipSimplifiedLayerNormalization": many(skipRMSNorm),
}

func quickGelu(n *node, x value) value { return x.Mul(x.Mul(n.float("alpha", 1.702)).Sigmoid()) }

func fusedMatMul(n *node) value {
	n.refuse(n.flag("transBatchA") || n.flag("transBatchB"), "transposing the batch")
	return n.scaledProduct()
}

func fusedConv(n *node) value {
	y, next := n.plus(conv(n), 3), inTurn(n.attribute("activation_params").Floats)
	if n.string("activation", "") == "Clip" {
		return y.Clamp(next(-math.MaxFloat32), next(math.MaxFloat32))
	}
	return namedActivation(n.string("activation", "Affine"), next, next)(y)
}

func fusedGemm(n *node) value {
	alpha, beta := inTurn(n.attribute("activation_alpha").Floats), inTurn(n.attribute("activation_beta").Floats)
	return namedActivation(n.string("activation", "Affine"), alpha, beta)(gemm(n))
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

// groupQueryAttention writes each sequence's new keys and values after its own past, which may be
// shorter than the others'. Without a past, the sequences are padded at their ends.
func groupQueryAttention(n *node) []value {
	n.refuse(n.given(11) || n.int("smooth_softmax", 0) > 0, "a head sink")
	heads, shared := n.positive("num_heads"), n.positive("kv_num_heads")
	var q, k, v value
	if n.given(1) {
		q, k, v = splitHeads(n.in(0), heads), splitHeads(n.in(1), shared), splitHeads(n.in(2), shared)
	} else {
		parts := splitHeads(n.in(0), heads+2*shared).Split(1, heads, shared, shared)
		q, k, v = parts[0], parts[1], parts[2]
	}
	last := n.in(5).Cast(tensor.Int64).Reshape(q.Size(0), 1)
	positions := last.Add(1).Sub(q.Size(2)).Max(0).Add(frontend.Range(0, q.Size(2), 1))
	if n.flag("do_rotary") {
		angles := n.inputOr(9, positions)
		cos, sin := n.in(7).Take(0, angles), n.in(8).Take(0, angles)
		q, k = rotate(q, cos, sin, n.flag("rotary_interleaved")), rotate(k, cos, sin, n.flag("rotary_interleaved"))
	}
	slots := positions.Unsqueeze(1, 3)
	extend := func(past int, x value) value {
		if !n.given(past) {
			return x
		}
		return n.in(past).Pad(2, 0, x.Size(2), 0).PutAlong(2, frontend.MergeReplace, slots.Expand(x.Shape()), x)
	}
	k, v = extend(3, k), extend(4, v)
	keys := frontend.Range(0, k.Size(2), 1)
	visible := keys.LessEqual(slots)
	if window := n.int("local_window_size", -1); window >= 0 {
		visible = visible.And(keys.Greater(slots.Sub(window)))
	}
	s := scoring{scale: n.float("scale", 0), softcap: n.float("softcap", 0), bias: n.optional(10)}
	s.hide(visible)
	return []value{mergeHeads(s.attend(q, k, v)), k, v}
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
