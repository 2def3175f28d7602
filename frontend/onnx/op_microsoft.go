package onnx

import (
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

// These are what ONNX Runtime's optimizer and model builder fuse operators into.
var microsoftOperators = table{
	"SimplifiedLayerNormalization":                   one(rmsNorm),
	"com.microsoft.Attention":                        many(packedAttention).noting("no rotary embedding, or buffer that the past and the present share"),
	"com.microsoft.BiasGelu":                         one(func(n *node) value { return n.plus(n.in(0), 1).Gelu() }),
	"com.microsoft.EmbedLayerNormalization":          many(embedLayerNorm),
	"com.microsoft.FastGelu":                         one(func(n *node) value { return n.plus(n.in(0), 1).GeluTanh() }),
	"com.microsoft.FusedConv":                        one(fusedConv),
	"com.microsoft.FusedGemm":                        one(fusedGemm),
	"com.microsoft.FusedMatMul":                      one(fusedMatMul).noting("no `transBatchA` or `transBatchB`"),
	"com.microsoft.Gelu":                             unary(value.Gelu),
	"com.microsoft.GroupQueryAttention":              many(groupQueryAttention).noting("no head sinks"),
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
	n.refuse(n.int("axis", -1) != -1, "an axis other than the last")
	sum := n.plus(n.in(0), 4).Add(n.in(1))
	return []value{n.plus(sum.Standardize(-1, n.float("epsilon", fusedNormEpsilon)).Mul(n.in(2)), 3), {}, {}, sum}
}

func skipRMSNorm(n *node) []value {
	n.refuse(n.int("axis", -1) != -1, "an axis other than the last")
	sum := n.plus(n.in(0), 3).Add(n.in(1))
	return []value{sum.RMSNormalize(-1, n.float("epsilon", fusedNormEpsilon)).Mul(n.in(2)), {}, {}, sum}
}

func embedLayerNorm(n *node) []value {
	ids := n.in(0)
	sum := n.in(2).Take(0, compose.FromStart(ids)).Add(n.in(3).Take(0, compose.FromStart(n.inputOr(8, compose.Positions(ids, 1)))))
	if n.ignore(4); n.given(1) {
		sum = sum.Add(n.in(4).Take(0, compose.FromStart(n.in(1))))
	}
	lengths := n.inputOr(7, frontend.Full(tensor.Int32, 0, ids.Shape())).Sum(1)
	return []value{sum.Standardize(-1, n.float("epsilon", fusedNormEpsilon)).Mul(n.in(5)).Add(n.in(6)), lengths, sum}
}
