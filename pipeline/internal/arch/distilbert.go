package arch

// distilBERT need not read sinusoidal_pos_embds, as the checkpoint has that table too.
func distilBERT(c *Config) Network {
	c.alias(map[string]string{"num_attention_heads": "n_heads", "num_hidden_layers": "n_layers"})
	c.Absent("is_causal")
	e := encoder{
		names: encoderNames{
			layers: "transformer.layer", query: "attention.q_lin", key: "attention.k_lin", value: "attention.v_lin",
			attended: "attention.out_lin", firstNorm: "sa_layer_norm", up: "ffn.lin1", down: "ffn.lin2", secondNorm: "output_layer_norm",
		},
		layers: c.layers("n_layers", 6), heads: c.Size("n_heads", 12), epsilon: 1e-12, activation: c.activation("activation", "gelu"),
	}
	encode := func(w Weights, text Text) value {
		tables := w.at("embeddings")
		x := tables.embed("word_embeddings", text.IDs).Add(tables.embed("position_embeddings", positionsOf(text)))
		return e.encode(w, tables.layerNorm("LayerNorm", x, e.epsilon), text, value{})
	}
	return Network{
		Positions: c.Size("max_position_embeddings", 512),
		Encode:    encode,
		ClassifyText: func(w Weights, text Text) value {
			return w.linear("classifier", w.linear("pre_classifier", encode(w, text).Index(1, 0)).Relu())
		},
	}
}
