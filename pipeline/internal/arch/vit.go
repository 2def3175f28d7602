package arch

import (
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/nn"
)

// vit is BERT's layers with the norms first, over an image's patches.
func vit(c *Config) Network {
	names := bertNames
	names.query, names.key, names.value = "attention.attention.query", "attention.attention.key", "attention.attention.value"
	e, bias, patch := c.encoder(names), Setting(c, "qkv_bias", true), c.Size("patch_size", 16)
	OneOf(c, "num_channels", 3)
	return Network{ClassifyImage: func(w Weights, pixels value) value {
		projection := w.at("embeddings.patch_embeddings.projection")
		patches := nn.Conv{Weight: projection.get("weight"), Bias: projection.get("bias"), Window: frontend.Window{Strides: []int{patch}}}.Forward(pixels)
		x := frontend.Cat(1, w.get("embeddings.cls_token").Expand(pixels.Size(0), -1, -1), patches.Flatten(2, 3).Transpose(1, 2))
		x = x.Add(w.get("embeddings.position_embeddings"))
		for i := range e.layers {
			layer := w.item(names.layers, i)
			x = x.Add(e.attend(layer, layer.layerNorm("layernorm_before", x, e.epsilon), bias, frontend.AttentionOptions{}))
			x = x.Add(e.feedForward(layer, layer.layerNorm("layernorm_after", x, e.epsilon)))
		}
		return w.linear("classifier", w.layerNorm("layernorm", x.Index(1, 0), e.epsilon))
	}}
}
