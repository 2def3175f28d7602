package arch

var bertNames = encoderNames{
	layers: "encoder.layer", query: "attention.self.query", key: "attention.self.key", value: "attention.self.value",
	attended: "attention.output.dense", firstNorm: "attention.output.LayerNorm",
	up: "intermediate.dense", down: "output.dense", secondNorm: "output.LayerNorm",
}

func bert(c *Config) Network {
	encode := bertBody(c, positionsOf)
	return Network{
		Positions: c.Size("max_position_embeddings", 512),
		Encode:    encode,
		ClassifyText: func(w Weights, text Text) value {
			return w.linear("classifier", w.linear("pooler.dense", encode(w, text).Index(1, 0)).Tanh())
		},
	}
}

func bertBody(c *Config, positions func(Text) value) func(Weights, Text) value {
	OneOf(c, "position_embedding_type", "absolute")
	c.Absent("is_decoder")
	e := c.encoder(bertNames)
	return func(w Weights, text Text) value {
		tables := w.at("embeddings")
		x := tables.embed("word_embeddings", text.IDs).Add(tables.embed("token_type_embeddings", text.Types))
		x = x.Add(tables.embed("position_embeddings", positions(text)))
		return e.encode(w, tables.layerNorm("LayerNorm", x, e.epsilon), text, value{})
	}
}
