package onnx

import (
	"math"
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

var textOperators = table{
	"TfIdfVectorizer": one(tfIdf).noting("integer tokens"),
}

// tfIdf counts how often each n-gram of a pool occurs in each row.
func tfIdf(n *node) value {
	tokens, slots := n.in(0).Cast(tensor.Int64), n.ints("ngram_indexes")
	if n.has("pool_strings") || len(slots) == 0 {
		frontend.Failf("only a pool of integers is supported")
	}
	pool, starts := vector(n.attribute("pool_int64s").Ints), n.ints("ngram_counts")
	var counts []value
	for i, start := range starts {
		grams := pool.Slice(0, start, firstOr(starts[i+1:], math.MaxInt), 1)
		counts = append(counts, n.countGrams(tokens, grams.Reshape(grams.Len().Div(i+1), i+1), i+1))
	}
	found := frontend.Cat(-1, counts...)
	weights := scalar[float32](1)
	if n.has("weights") {
		weights = vector(n.attribute("weights").Floats)
	}
	found = choice(n, "mode", "", map[string]value{"TF": found, "IDF": found.Min(1).Mul(weights), "TFIDF": found.Mul(weights)})
	result := frontend.Full(tensor.Float32, 0, found.Shape()[:found.Rank()-1], slices.Max(slots)+1)
	return result.PutAlong(-1, frontend.MergeAdd, vector(n.attribute("ngram_indexes").Ints).Expand(found.Shape()), found)
}

func (n *node) countGrams(tokens, grams value, length int) value {
	total := frontend.Full(tensor.Float32, 0, tokens.Shape()[:tokens.Rank()-1], grams.Size(0))
	if length < n.int("min_gram_length", 1) || length > n.int("max_gram_length", 1) {
		return total
	}
	spacings := 1
	if length > 1 {
		spacings += partCount(frontend.DimOf(n.int("max_skip_count", 0)))
	}
	for spacing := 1; spacing <= spacings; spacing++ {
		// The padding matches no token, and lets a window fit in any row.
		windows := tokens.Pad(-1, 0, (length-1)*spacing, math.MinInt64).Windows(-1, length, 1, spacing)
		total = total.Add(windows.Unsqueeze(-2).Equal(grams).MinOf(-1).Cast(tensor.Float32).Sum(-2))
	}
	return total
}
