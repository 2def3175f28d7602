package arch

import (
	"math"

	"github.com/trident-compiler/trident/frontend"
)

func gpt2(c *Config) Network {
	c.alias(map[string]string{"hidden_size": "n_embd", "num_attention_heads": "n_head", "num_hidden_layers": "n_layer", "max_position_embeddings": "n_positions"})
	width, heads, layers := c.Size("n_embd", 768), c.Size("n_head", 12), c.layers("n_layer", 12)
	epsilon, activation := Setting(c, "layer_norm_epsilon", 1e-5), c.activation("activation_function", "gelu_new")
	scale, scaleByLayer := 1.0, Setting(c, "scale_attn_by_inverse_layer_idx", false)
	if Setting(c, "scale_attn_weights", true) {
		scale /= math.Sqrt(float64(width / heads))
	}
	// GPT-2 stores its matrices as [in, out].
	linear := func(w Weights, x value) value { return x.MatMul(w.get("weight")).Add(w.get("bias")) }
	body := func(w Weights, ids, positions value, attend Attend) value {
		x := w.embed("wte", ids).Add(w.embed("wpe", positions))
		for i := range layers {
			layer, options := w.item("h", i), frontend.AttentionOptions{Scale: scale}
			if scaleByLayer {
				options.Scale /= float64(i + 1)
			}
			qkv := linear(layer.at("attn.c_attn"), layer.layerNorm("ln_1", x, epsilon)).Split(-1, width, width, width)
			attended := attend(i, splitHeads(qkv[0], heads), splitHeads(qkv[1], heads), splitHeads(qkv[2], heads), options)
			x = x.Add(linear(layer.at("attn.c_proj"), joinHeads(attended)))
			x = x.Add(linear(layer.at("mlp.c_proj"), activation(linear(layer.at("mlp.c_fc"), layer.layerNorm("ln_2", x, epsilon)))))
		}
		return w.layerNorm("ln_f", x, epsilon)
	}
	d := &Decoder{Layers: layers, KeyHeads: heads, Depth: width / heads, Body: body, Logits: c.languageHead("wte", true)}
	longest := c.Size("n_positions", 1024)
	c.noWindow(longest)
	return d.network(c, longest)
}
