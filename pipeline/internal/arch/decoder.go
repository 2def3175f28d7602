package arch

import "github.com/trident-compiler/trident/frontend"

// A Decoder is a language model, written without its cache.
type Decoder struct {
	// Each layer caches keys and values of [KeyHeads, tokens, Depth].
	Layers, KeyHeads, Depth int
	// Body turns ids and positions, both [batch, length], into [batch, length, width].
	Body func(w Weights, ids, positions value, attend Attend) value
	// Logits scores each token of the vocabulary as the next.
	Logits func(w Weights, hidden value) value
}

// Attend is one layer's causal attention, over [batch, heads, length, depth]. Of the options, it reads Scale and Window.
type Attend func(layer int, q, k, v value, options frontend.AttentionOptions) value

// network lets a decoder embed and classify too. Padding comes last, so causal attention needs no mask.
func (d *Decoder) network(c *Config, positions int) Network {
	OneOf(c, "is_causal", true)
	c.Absent("use_bidirectional_attention", "attention_chunk_size", "num_kv_shared_layers")
	padding := Setting(c, "pad_token_id", -1)
	encode := func(w Weights, text Text) value {
		return d.Body(w, text.IDs, positionsOf(text).Unsqueeze(0), func(_ int, q, k, v value, options frontend.AttentionOptions) value {
			options.Causal = true
			return frontend.Attention(q, k, v, options)
		})
	}
	return Network{
		Positions: positions, Decoder: d, Encode: encode,
		ClassifyText: func(w Weights, text Text) value { // from the last token that is not the padding token, even within the text
			last := frontend.Where(text.Mask.And(text.IDs.NotEqual(padding)), positionsOf(text), 0).MaxOf(1)
			return w.Project("score", encode(w, text).TakeAt(frontend.Range(0, last.Size(0), 1), last), false)
		},
	}
}

// noWindow is for an architecture whose attention has none. transformers would still cut its cache to one.
func (c *Config) noWindow(longest int) {
	if Setting(c, "sliding_window", longest) < longest {
		c.Refuse("sliding_window")
	}
}

// languageHead multiplies by the head's own weights, or by the table of embeddings if they are tied.
func (c *Config) languageHead(table string, tiedByDefault bool) func(Weights, value) value {
	if !Setting(c, "tie_word_embeddings", tiedByDefault) {
		table = "lm_head"
	}
	return func(w Weights, hidden value) value { return w.Project(table, hidden, false) }
}
