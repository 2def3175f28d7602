package arch

// roberta is BERT with another count of positions, and another head.
func roberta(c *Config) Network {
	padding := Setting(c, "pad_token_id", 1)
	encode := bertBody(c, positionsAfter(padding))
	return Network{Positions: c.Size("max_position_embeddings", 512) - padding - 1, Encode: encode, ClassifyText: robertaHead(encode)}
}

// positionsAfter counts on from the padding token's id, which is that token's own position, even within a text.
func positionsAfter(padding int) func(Text) value {
	return func(text Text) value {
		counts := text.IDs.NotEqual(padding).And(text.Mask).Cast(text.IDs.DType())
		return counts.CumSum(1).Mul(counts).Add(padding)
	}
}

func robertaHead(encode func(Weights, Text) value) func(Weights, Text) value {
	return func(w Weights, text Text) value {
		return w.linear("classifier.out_proj", w.linear("classifier.dense", encode(w, text).Index(1, 0)).Tanh())
	}
}
