package parity

import (
	"fmt"
	"testing"

	"github.com/trident-compiler/trident/engine"
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/corpus"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/demo"
	"github.com/trident-compiler/trident/parity_test/internal/harness"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// cachingDecoder has what a GPU joins in a decoder: norms and their products, and the small steps around a cache.
// It also returns the keys that the call before left, which must be read before they are overwritten.
func cachingDecoder(t *testing.T) corpus.Case {
	const width, heads, capacity = 64, 2, 48
	zeros, next := kit.Must(tensor.New(tensor.Float32, capacity, heads, width/heads))(t), f.State("next", kit.Vector[int64](t, 0))
	var caches []f.Value
	for i := range 4 {
		caches = append(caches, f.State(fmt.Sprint("cache", i), zeros))
	}
	linear := func(seed int, x f.Value) f.Value { return demo.Linear(uint64(seed), width, width).Forward(x) }
	return corpus.Case{Name: "decoder", Inputs: corpus.X(corpus.Dim{Name: "tokens", Min: 1, Max: 24}, width), Model: func(x f.Value) (_, _ f.Value) {
		at := f.Range(0, x.Size(0), 1).Add(next)
		seen, turn := f.Range(0, capacity, 1).Less(at.Add(1).Unsqueeze(1)), at.Cast(tensor.Float32).Unsqueeze(1, 2).Cos()
		for layer := range 2 {
			normed := x.RMSNormalize(1, 1e-5)
			split := func(seed int) f.Value { return linear(10*layer+seed, normed).Reshape(-1, heads, width/heads) }
			keep := func(i int, rows f.Value) f.Value {
				return caches[2*layer+i].Becomes(caches[2*layer+i].PutAt(f.MergeReplace, rows, at)).Transpose(0, 1).Unsqueeze(0)
			}
			q := split(1).Mul(turn).Transpose(0, 1).Unsqueeze(0)
			mixed := f.Attention(q, keep(0, split(2).Mul(turn)), keep(1, split(3)), f.AttentionOptions{Mask: seen})
			x = x.Add(linear(10*layer+4, mixed.Index(0, 0).Transpose(0, 1).Flatten(1, 2)))
			normed = x.RMSNormalize(1, 1e-5)
			x = x.Add(linear(10*layer+5, linear(10*layer+6, normed).Silu().Mul(linear(10*layer+7, normed))))
		}
		return x.After(next.Becomes(next.Add(x.Size(0)))), caches[2].Add(1)
	}}
}

func TestADecoderWithStateFollowsTheCPU(t *testing.T) {
	c := cachingDecoder(t)
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		t.Parallel()
		session := func(e *engine.Engine) *engine.Session { return kit.Open(e.NewSession())(t) }
		eager, exported := session(harness.ViaAOT(t, c, on)), session(harness.ViaExport(t, c, on))
		plain := session(harness.ViaAOT(t, c, target.Target{Device: target.CPU}))
		for i, tokens := range []int{24, 1, 1, 5, 17} {
			inputs := kit.Must(c.Sample(uint64(i), func(corpus.Dim) int { return tokens }))(t)
			outputs := kit.Must(eager.Run(t.Context(), inputs...))(t)
			harness.MatchesReference(t, fmt.Sprint("call ", i), outputs, kit.Must(plain.Run(t.Context(), inputs...))(t), harness.Tolerance(on))
			harness.SameBits(t, "export", kit.Must(exported.Run(t.Context(), inputs...))(t), outputs)
		}
	}, "cuda", "cuda -precision=fp16", "cuda -precision=fp16 -weights=int8")
}
