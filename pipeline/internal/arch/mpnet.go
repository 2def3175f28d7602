package arch

import (
	"github.com/trident-compiler/trident/frontend"
)

// mpnet is RoBERTa without token types, and with a learned bias on each distance between tokens.
func mpnet(c *Config) Network {
	const padding = 1
	OneOf(c, "relative_attention_num_buckets", 2*bucketsEachWay)
	names := bertNames
	names.query, names.key, names.value = "attention.attn.q", "attention.attn.k", "attention.attn.v"
	names.attended, names.firstNorm = "attention.attn.o", "attention.LayerNorm"
	e := c.encoder(names)
	encode := func(w Weights, text Text) value {
		tables := w.at("embeddings")
		x := tables.embed("word_embeddings", text.IDs).Add(tables.embed("position_embeddings", positionsAfter(padding)(text)))
		bias := w.get("encoder.relative_attention_bias.weight").Transpose(0, 1).Take(1, distanceBuckets(positionsOf(text)))
		return e.encode(w, tables.layerNorm("LayerNorm", x, e.epsilon), text, bias)
	}
	return Network{Positions: c.Size("max_position_embeddings", 512) - padding - 1, Encode: encode, ClassifyText: robertaHead(encode)}
}

const bucketsEachWay = 16

// distanceBuckets gives [queries, keys]. Distances under 8 have a bucket each, and then a bucket starts at each 8·√2ⁿ.
func distanceBuckets(positions value) value {
	ahead := positions.Sub(positions.Unsqueeze(1))
	distance := ahead.Abs()
	bucket := distance.Min(8)
	for _, start := range []int{12, 16, 23, 32, 46, 64, 91} {
		bucket = bucket.Add(distance.GreaterEqual(start).Cast(bucket.DType()))
	}
	return frontend.Where(ahead.Greater(0), bucket.Add(bucketsEachWay), bucket)
}
