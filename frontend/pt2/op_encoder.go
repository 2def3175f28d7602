package pt2

import (
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/nn"
	"github.com/trident-compiler/trident/tensor"
)

// encoderLayer is the fast path of nn.TransformerEncoderLayer, which torch.compile records whole.
func encoderLayer(c *call) any {
	c.ignore("embed_dim", "mask_type")
	dtype, heads, first := c.resultType(), c.integer("num_heads"), c.flag("norm_first", false)
	linear := func(x frontend.Value, weight, bias string) frontend.Value {
		return nn.Linear{Weight: c.optional(weight, dtype), Bias: c.optional(bias, dtype)}.Forward(x)
	}
	residual := func(x frontend.Value, number string, block unaryFunc) frontend.Value {
		norm := func(x frontend.Value) frontend.Value {
			x = x.Cast(c.workingType()).Standardize(-1, c.floatOr("eps", 1e-5))
			return x.Mul(c.optional("norm_weight_"+number, x.DType())).Add(c.optional("norm_bias_"+number, x.DType())).Cast(dtype)
		}
		if first {
			return x.Add(block(norm(x)))
		}
		return norm(x.Add(block(x)))
	}
	var options frontend.AttentionOptions
	if c.has("mask") { // anything but 0 hides a key, in a mask of floats too
		const byKey = 1
		if options.Mask = c.tensor("mask").Cast(tensor.Bool).Not(); c.integerOr("mask_type", 0) == byKey {
			options.Mask = options.Mask.Unsqueeze(1, 2)
		}
	}
	x := residual(c.promoted(0), "1", func(x frontend.Value) frontend.Value {
		qkv := linear(x, "qkv_weight", "qkv_bias").Reshape(x.Size(0), x.Size(1), 3, heads, -1).Permute(2, 0, 3, 1, 4)
		attended := frontend.Attention(qkv.Index(0, 0), qkv.Index(0, 1), qkv.Index(0, 2), options)
		return linear(attended.Transpose(1, 2).Reshape(x.Shape()), "proj_weight", "proj_bias")
	})
	activate := frontend.Value.Relu
	if c.flag("use_gelu", false) {
		activate = frontend.Value.Gelu
	}
	return residual(x, "2", func(x frontend.Value) frontend.Value {
		return linear(activate(linear(x, "ffn_weight_1", "ffn_bias_1")), "ffn_weight_2", "ffn_bias_2")
	})
}
