package passes_test

import (
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/corpus"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/demo"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/reference"
	"github.com/trident-compiler/trident/lower/internal/passes"
	"github.com/trident-compiler/trident/tensor"
)

type worth struct{ tokens, tile int64 }

var (
	someSequences, someTokens = corpus.Dim{Name: "batch", Min: 1, Max: 4}, corpus.Dim{Name: "length", Min: 1, Max: 10}
	worthAlways               = worth{tokens: 1, tile: 1}
)

// unpadded runs the pass on an encoder, and checks that no result changes by a bit at some lengths of
// its sequences. It returns how many tokens were computed then, or 0 if the pass left the graph alone.
func unpadded(t *testing.T, c corpus.Case, w worth, lengths ...int64) int64 {
	t.Helper()
	p, options := kit.Must(c.Trace())(t), &passes.Options{Choose: func(*ir.Node) (string, error) { return "", nil }}
	before := p.Graph
	for _, pass := range []func(*ir.Graph, *passes.Options) *ir.Graph{passes.Simplify, passes.RecogniseAttention, passes.RefineAttention, passes.SliceEarly} {
		before = pass(before, options)
	}
	after := passes.UnpadFrom(before, options, w.tokens, w.tile)
	kit.OK(t, after.Verify())
	inputs := kit.Must(c.Sample(1, func(d corpus.Dim) int {
		return map[string]int{"batch": len(lengths), "length": d.Max, "one": 1, "masks": 1}[d.Name]
	}))(t)
	inputs[1] = kit.Must(tensor.Of(lengths, len(lengths)))(t)
	sizes := make([]int64, len(p.Symbols)+1)
	kit.OK(t, p.Solve(inputs, sizes[:len(p.Symbols)]))
	evaluate := func(g *ir.Graph) []float32 {
		return kit.Must(tensor.Data[float32](kit.Must(reference.Run(g, sizes, inputs...))(t)[0]))(t)
	}
	if diff := cmp.Diff(evaluate(before), evaluate(after), cmpopts.EquateNaNs()); diff != "" {
		t.Errorf("%s: the result changed at lengths %v: %s", c.Name, lengths, diff)
	}
	return sizes[len(p.Symbols)]
}

func TestOnlyRealTokensAreComputed(t *testing.T) {
	fixed := func(name string, size int) corpus.Dim { return corpus.Dim{Name: name, Min: size, Max: size} }
	for _, c := range slices.Concat(corpus.PaddedOver(someSequences, someTokens), corpus.PaddedOver(fixed("batch", 3), fixed("length", 10))) {
		for want, lengths := range map[int64][]int64{16: {4, 10, 2}, 30: {10, 10, 10}, 3: {1, 1, 1}} {
			if got := unpadded(t, c, worthAlways, lengths...); got != want {
				t.Errorf("%s computes %d tokens at lengths %v", c.Name, got, lengths)
			}
		}
	}
	for _, c := range corpus.PaddedOver(fixed("batch", 1), someTokens) {
		if got := unpadded(t, c, worthAlways, 6); got != 6 {
			t.Errorf("%s computes %d tokens of one sequence of 6", c.Name, got)
		}
	}
}

func TestASequenceWithNoKeyStaysWholeIfItTakesTheMeanOfAll(t *testing.T) {
	for i, c := range corpus.PaddedOver(someSequences, someTokens) {
		if got, want := unpadded(t, c, worthAlways, 4, 0), []int64{5, 14, 14, 5, 5, 14}[i]; got != want {
			t.Errorf("%s computes %d tokens, not %d", c.Name, got, want)
		}
	}
}

func TestTokensAreCountedInBucketsAndOnlyInLargeCalls(t *testing.T) {
	c, w := corpus.Encoder{}.Case("encoder", someSequences, someTokens), worth{tokens: 30, tile: 8}
	for want, lengths := range map[int64][]int64{8: {1, 2, 3}, 16: {9, 1, 1, 1}, 30: {9, 9, 9}, 20: {1, 1}} {
		if got := unpadded(t, c, w, lengths...); got != want {
			t.Errorf("it computes %d tokens at lengths %v, not %d", got, lengths, want)
		}
	}
	if unpadded(t, c, worth{tokens: 41, tile: 8}, 1) != 0 {
		t.Error("the pass changed a graph whose calls are all small")
	}
}

func TestWhatIsReadOfThePaddingIsComputed(t *testing.T) {
	positions := func(mask f.Value) f.Value { return f.Range(0, mask.Size(1), 1) }
	for name, c := range map[string]struct {
		corpus.Encoder
		want int64
	}{
		"a later position": {corpus.Encoder{Pool: func(x, _ f.Value) f.Value { return x.Index(1, 5) }}, 6 + 7},
		"the largest of the real": {corpus.Encoder{Pool: func(x, mask f.Value) f.Value {
			return f.Where(mask.Not().Unsqueeze(2), math.Inf(-1), x).MaxOf(1)
		}}, 2 + 7},
		"the mean of the padding": {corpus.Encoder{Pool: func(x, mask f.Value) f.Value { return corpus.MeanOfTokens(x, mask.Not()) }}, 20},
		"keys padded in front": {corpus.Encoder{Attend: func(q, k, v, mask f.Value) f.Value {
			return f.Attention(q, k, v, f.AttentionOptions{Mask: mask.Not().Unsqueeze(1, 2)})
		}}, 20},
		"a window, and a bias by position": {corpus.Encoder{Attend: func(q, k, v, mask f.Value) f.Value {
			distance := positions(mask).Sub(positions(mask).Unsqueeze(1)).Abs()
			return f.Attention(q, k, v, f.AttentionOptions{Mask: mask.Unsqueeze(1, 2).And(distance.Less(3)), Bias: distance.Cast(tensor.Float32)})
		}}, 2 + 7},
		"the last of the real": {corpus.Encoder{Attend: corpus.Causally, Pool: corpus.LastToken}, 2 + 7},
		"a position in each sequence": {corpus.Encoder{Pool: func(x, mask f.Value) f.Value {
			return x.TakeAlong(1, mask.Cast(tensor.Int64).Sum(1).Unsqueeze(1, 2).Expand(-1, 1, 32))
		}}, 3 + 8},
		"a query that pools": {corpus.Encoder{Pool: func(x, mask f.Value) f.Value {
			return f.Attention(demo.Weight(1, 1, 1, 1, 32), x.Unsqueeze(1), x.Unsqueeze(1), f.AttentionOptions{Mask: mask.Unsqueeze(1, 2)})
		}}, 2 + 7},
	} {
		if got := unpadded(t, c.Case(name, someSequences, corpus.Dim{Name: "length", Min: 6, Max: 10}), worthAlways, 2, 7); got != c.want {
			t.Errorf("%s: it computes %d tokens, not %d", name, got, c.want)
		}
	}
}

func TestAMaskMayHaveSizesOfItsOwn(t *testing.T) {
	c := corpus.Encoder{Pool: corpus.MeanOfTokens}.Case("a mean", someSequences, someTokens)
	c.Inputs[1].Axes = []any{corpus.Dim{Name: "masks", Min: 1, Max: 4}}
	if got := unpadded(t, c, worthAlways, 2, 7); got != 9 {
		t.Errorf("it computes %d tokens", got)
	}
	// One sequence is then pooled under each of the masks.
	c = corpus.Encoder{Attend: corpus.Causally, Pool: corpus.MeanOfTokens}.Case("means", corpus.Dim{Name: "one", Min: 1, Max: 4}, someTokens)
	c.Inputs[1].Axes = []any{someSequences}
	if got := unpadded(t, c, worthAlways, 2, 7); got != 10 {
		t.Errorf("it computes %d tokens of one sequence", got)
	}
}

func TestPaddingThatCanReachAResultStays(t *testing.T) {
	for name, pool := range map[string]func(x, mask f.Value) f.Value{
		"every token":          func(x, _ f.Value) f.Value { return x },
		"every token, zeroed":  func(x, mask f.Value) f.Value { return x.Mul(mask.Cast(tensor.Float32).Unsqueeze(2)) },
		"a mean of all":        func(x, _ f.Value) f.Value { return x.Mean(1) },
		"the last position":    func(x, _ f.Value) f.Value { return x.Index(1, -1) },
		"the first, flipped":   func(x, _ f.Value) f.Value { return x.Flip(1).Index(1, 0) },
		"a norm along tokens":  func(x, _ f.Value) f.Value { return x.Standardize(1, 1e-5).Index(1, 0) },
		"a scale from all":     func(x, _ f.Value) f.Value { return x.Index(1, 0).Div(x.Abs().MaxOf(0, 1, 2)) },
		"a product over them":  func(x, _ f.Value) f.Value { return x.Transpose(1, 2).MatMul(x) },
		"a mask from the data": func(x, _ f.Value) f.Value { return corpus.MeanOfTokens(x, x.Index(2, 0).Greater(0)) },
		"a convolution": func(x, mask f.Value) f.Value {
			return corpus.MeanOfTokens(x.Transpose(1, 2).Conv(demo.Weight(1, 4, 32, 3), 1, f.Window{Pads: []int{1}}).Transpose(1, 2), mask)
		},
	} {
		if unpadded(t, corpus.Encoder{Pool: pool}.Case(name, someSequences, someTokens), worthAlways, 2, 7) != 0 {
			t.Errorf("the pass changed an encoder that returns %s", name)
		}
	}
	for name, attend := range map[string]func(q, k, v, mask f.Value) f.Value{
		"no mask":                        func(q, k, v, _ f.Value) f.Value { return f.Attention(q, k, v, f.AttentionOptions{}) },
		"a filler that scores can match": corpus.AddingToScores(-100),
		"a band that looks ahead": func(q, k, v, mask f.Value) f.Value {
			return f.Attention(q, k, v, f.AttentionOptions{Causal: true, Past: f.DimOf(1)}).Mul(mask.Cast(tensor.Float32).Unsqueeze(1, 3))
		},
		"a mask of queries": func(q, k, v, mask f.Value) f.Value {
			return f.Attention(q, k, v, f.AttentionOptions{Mask: mask.Unsqueeze(1, 3)})
		},
	} {
		if unpadded(t, corpus.Encoder{Attend: attend}.Case(name, someSequences, someTokens), worthAlways, 2, 7) != 0 {
			t.Errorf("the pass changed attention with %s", name)
		}
	}
}
