package arch

import "github.com/trident-compiler/trident/frontend"

// A llamaVariant is what sets Llama's relatives apart.
type llamaVariant struct {
	qkvBias, outBias, mlpBias bool
	normHeads                 bool                // queries and keys are normalized before they are rotated
	depth                     int                 // of a head, if the configuration does not say; or 0 to share out the width
	keyHeads, longest         int                 // if the configuration does not say; 0 key heads are one for each head
	window                    func(layer int) int // or nil, if every layer sees all keys
}

func llama(c *Config) Network {
	bias := Setting(c, "attention_bias", false)
	network := llamaVariant{longest: 2048, qkvBias: bias, outBias: bias, mlpBias: Setting(c, "mlp_bias", false)}.network(c)
	c.noWindow(network.Positions)
	return network
}

func (v llamaVariant) network(c *Config) Network {
	heads, layers := c.Size("num_attention_heads", 32), c.layers("num_hidden_layers", 32)
	if v.depth == 0 {
		v.depth = c.Size("hidden_size", 4096) / heads
	}
	if v.keyHeads == 0 || c.isNull("num_key_value_heads") {
		v.keyHeads = heads
	}
	keyHeads, depth := c.Size("num_key_value_heads", v.keyHeads), c.Size("head_dim", v.depth)
	epsilon, activation := Setting(c, "rms_norm_eps", 1e-6), c.activation("hidden_act", "silu")
	longest := c.Size("max_position_embeddings", v.longest)
	rotary := newRotary(c, depth, longest)

	attention := func(w Weights, i int, x value, rotate func(value) value, attend Attend) value {
		project := func(name string, heads int) value { return splitHeads(w.Project(name, x, v.qkvBias), heads) }
		q, k := project("q_proj", heads), project("k_proj", keyHeads)
		if v.normHeads {
			q, k = w.rmsNorm("q_norm", q, epsilon), w.rmsNorm("k_norm", k, epsilon)
		}
		var options frontend.AttentionOptions
		if v.window != nil {
			options.Window = v.window(i)
		}
		return w.Project("o_proj", joinHeads(attend(i, rotate(q), rotate(k), project("v_proj", keyHeads), options)), v.outBias)
	}
	feedForward := func(w Weights, x value) value {
		return w.Project("down_proj", activation(w.Project("gate_proj", x, v.mlpBias)).Mul(w.Project("up_proj", x, v.mlpBias)), v.mlpBias)
	}
	body := func(w Weights, ids, positions value, attend Attend) value {
		x, rotate := w.embed("embed_tokens", ids), rotary.at(positions)
		for i := range layers {
			layer := w.item("layers", i)
			x = x.Add(attention(layer.at("self_attn"), i, layer.rmsNorm("input_layernorm", x, epsilon), rotate, attend))
			x = x.Add(feedForward(layer.at("mlp"), layer.rmsNorm("post_attention_layernorm", x, epsilon)))
		}
		return w.rmsNorm("norm", x, epsilon)
	}
	d := &Decoder{Layers: layers, KeyHeads: keyHeads, Depth: depth, Body: body, Logits: c.languageHead("embed_tokens", false)}
	return d.network(c, longest)
}
