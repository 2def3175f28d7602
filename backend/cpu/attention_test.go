package cpu

import (
	"bytes"
	"fmt"
	"math"
	"testing"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// perKey returns an operand that is the same for all heads.
func perKey[T tensor.Element](r *rig, heads, queries, keys int, value func(query, key int) T) plan.Operand {
	values := make([]T, queries*keys)
	for i := range values {
		values[i] = value(i/keys, i%keys)
	}
	o := r.holding(plan.External, must(tensor.Of(values, 1, 1, queries, keys)))
	o.Shape[1], o.Strides[1] = sym.Int(heads), sym.Zero
	return o
}

func TestSkippingHiddenKeysChangesNoBit(t *testing.T) {
	for seed := range uint64(60) {
		r := newRig(t, seed)
		shared, group, queries, keys := pick(r, 1, 2), pick(r, 1, 4, 5), pick(r, 1, 3, 31), pick(r, 130, 700, 2500)
		heads, dtype, depth := shared*group, pick(r, tensor.Float32, tensor.Float16, tensor.BFloat16), pick(r, 8, 20)
		inputs := []plan.Operand{r.dense(plan.External, dtype, 1, heads, queries, depth),
			r.dense(plan.External, dtype, 1, shared, keys, depth), r.dense(plan.External, dtype, 1, shared, keys, depth)}
		band, offset, sinks := ir.Masking{Causal: true, Window: pick(r, 0, 9, 300), ZeroIfBlind: true}, r.IntN(keys)-2, pick(r, 0, 4)
		sees := func(query, key int) bool { return key < sinks || band.InBand(query, key, offset) }
		mask := perKey(r, heads, queries, keys, sees)
		bias := perKey(r, heads, queries, keys, func(query, key int) float32 { return map[bool]float32{false: float32(math.Inf(-1))}[sees(query, key)] })
		attention := func(masking ir.Masking, more ...plan.Operand) *plan.Step {
			attr := ir.Attr{Scalar: 0.3, Masking: masking, Sizes: sym.Ints(offset)}
			return r.plain(&plan.Step{Op: ir.Attention, Attr: attr, Inputs: append(inputs[:3:3], more...)}, tensor.Float32, 1, queries, heads, depth)
		}
		skipping := []*plan.Step{attention(ir.Masking{ZeroIfBlind: true}, mask)}
		if sinks == 0 {
			skipping = append(skipping, attention(band))
		}
		for _, kernels := range kernel.Available() {
			want := r.run(&device{kernels: kernels, limit: 1}, attention(ir.Masking{ZeroIfBlind: true}, bias))
			for i, s := range skipping {
				if got := r.run(&device{kernels: kernels, limit: 3}, s); !bytes.Equal(got.Bytes(), want.Bytes()) {
					t.Errorf("seed %d, %s: form %d differs from a bias that hides the same keys", seed, kernels.Name, i)
				}
			}
		}
		r.check(skipping[0], sumTolerance)
		// With a filler, a query that sees nothing takes the mean of all the values.
		r.check(attention(ir.Masking{Filler: pick(r, -1e9, -3)}, perKey(r, heads, queries, keys, func(query, key int) bool { return query > 0 && sees(query, key) })), sumTolerance)
	}
}

// BenchmarkDecodeAttention has one query, and a cache of which a part is in use.
func BenchmarkDecodeAttention(b *testing.B) {
	const heads, depth, capacity = 32, 64, 8192
	for _, c := range []struct {
		dtype           tensor.DType
		shared, visible int
	}{{tensor.Float32, 8, 16}, {tensor.Float32, 8, 512}, {tensor.Float32, 8, 2048}, {tensor.Float32, 32, 2048}, {tensor.Float16, 8, 2048}} {
		benchmark(b, fmt.Sprintf("%v/%d-heads/%d-keys", c.dtype, c.shared, c.visible), func(r *rig) (*plan.Step, int) {
			cache := func() plan.Operand { return r.dense(plan.External, c.dtype, 1, c.shared, capacity, depth) }
			mask := perKey(r, heads, 1, capacity, func(_, key int) bool { return key < c.visible })
			s := &plan.Step{Op: ir.Attention, Attr: ir.Attr{Scalar: 0.125}, Inputs: []plan.Operand{r.dense(plan.External, c.dtype, 1, heads, 1, depth), cache(), cache(), mask}}
			return r.plain(s, tensor.Float32, 1, 1, heads, depth), 2 * heads * c.visible * depth
		})
	}
}
