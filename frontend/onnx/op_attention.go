package onnx

import (
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

var attentionOperators = table{
	"Attention":       many(attention),
	"LinearAttention": many(linearAttention),
	"RotaryEmbedding": one(rotaryEmbedding),
}

// splitHeads turns [batch, length, heads*size] into [batch, heads, length, size].
func splitHeads(x value, heads int) value {
	return x.Reshape(x.Size(0), x.Size(1), heads, x.Size(2).Div(heads)).Transpose(1, 2)
}

func mergeHeads(x value) value { return x.Transpose(1, 2).Flatten(2, 3) }

// repeatHeads repeats each position of axis 1, for its group of queries.
func repeatHeads(x value, heads dim) value {
	return x.Unsqueeze(2).Expand(-1, -1, heads.Div(x.Size(1)), x.Shape()[2:]).Flatten(1, 2)
}

// withPast puts an optional input in front of keys or values.
func (n *node) withPast(input int, x value) value {
	if !n.given(input) {
		return x
	}
	return n.scope.cat(2, n.in(input), x)
}

// A scoring is how attention gets from queries and keys to weights.
type scoring struct {
	scale, softcap float64 // 0 for the default, and for none
	bias           value   // optional
	visible        value   // optional bools
	causal         bool    // query i sees the keys up to i + past
	past           dim
	window         int // if not 0, it sees only the last so many of those
}

// hide takes from each query the keys for which visible is false.
func (s *scoring) hide(visible value) {
	if !s.visible.IsZero() {
		visible = visible.And(s.visible)
	}
	s.visible = visible
}

// hideFuture lets query i see the keys up to i + offset.
func (s *scoring) hideFuture(q, k value, offset frontend.Operand) {
	if s.past, s.causal = offset.(dim); !s.causal {
		s.hide(upTo(q, k, offset))
	}
}

// ahead returns how far each key lies after its query's own.
func ahead(q, k value, offset frontend.Operand) value {
	return frontend.Range(0, k.Size(2), 1).Sub(compose.Positions(q, 2).Add(offset))
}

func upTo(q, k value, offset frontend.Operand) value {
	return frontend.Range(0, k.Size(2), 1).LessEqual(compose.Positions(q, 2).Add(offset))
}

// hideOutside lets query i see only the keys from left before i + offset to right after it. A
// negative reach has no limit.
func (s *scoring) hideOutside(q, k value, offset frontend.Operand, left, right int) {
	if left >= 0 && s.causal {
		s.window = left + 1
	} else if left >= 0 {
		s.hide(ahead(q, k, offset).GreaterEqual(-left))
	}
	if right >= 0 && !s.causal {
		s.hide(ahead(q, k, offset).LessEqual(right))
	}
}

func (s scoring) attend(q, k, v value) value {
	options := frontend.AttentionOptions{Mask: s.visible, Bias: s.bias, Causal: s.causal, Past: s.past, Window: s.window, Scale: s.scale}
	if s.softcap != 0 { // the capped scores go in as a bias, so that the mask still selects
		if options.Bias = s.stages(q, k)[1]; !s.bias.IsZero() {
			options.Bias = options.Bias.Add(s.bias.Cast(options.Bias.DType()))
		}
		q, k = frontend.Full(q.DType(), 0, q.Shape()[:3], 1), frontend.Full(k.DType(), 0, k.Shape()[:3], 1)
	}
	return frontend.Attention(q, k, v, options)
}

// stages returns the scores when scaled, when capped, when masked, and as weights.
func (s scoring) stages(q, k value) [4]value {
	if s.causal {
		s.hide(upTo(q, k, s.past))
	}
	if s.window > 0 {
		s.hide(ahead(q, k, s.past).Greater(-s.window))
	}
	scaled := compose.Widen(q).MatMul(compose.Widen(repeatHeads(k, q.Size(1))).Transpose(2, 3))
	if s.scale != 0 {
		scaled = scaled.Mul(s.scale)
	} else {
		scaled = scaled.Div(frontend.Full(scaled.DType(), q.Size(3)).Sqrt())
	}
	capped := scaled
	if s.softcap != 0 {
		capped = scaled.Div(s.softcap).Tanh().Mul(s.softcap)
	}
	if s.bias.IsZero() && s.visible.IsZero() {
		return [4]value{scaled, capped, capped, capped.Softmax(-1)}
	}
	masked := capped
	if !s.bias.IsZero() {
		masked = masked.Add(s.bias.Cast(capped.DType()))
	}
	if !s.visible.IsZero() {
		masked = frontend.Where(s.visible, masked, math.Inf(-1))
	}
	blind := masked.MaxOf(-1).Unsqueeze(-1).Equal(math.Inf(-1))
	return [4]value{scaled, capped, masked, frontend.Where(blind, 0, masked.Softmax(-1))}
}

func attention(n *node) []value {
	q, k, v := n.in(0), n.in(1), n.in(2)
	packed := q.Rank() == 3
	if packed {
		shared := n.positive("kv_num_heads")
		q, k, v = splitHeads(q, n.positive("q_num_heads")), splitHeads(k, shared), splitHeads(v, shared)
	}
	fresh := k.Size(2)
	k, v = n.withPast(4, k), n.withPast(5, v)

	s := scoring{scale: n.float("scale", 0), softcap: n.float("softcap", 0)}
	if mask := n.optional(3); !mask.IsZero() {
		missing := dimZero
		if n.opset >= 24 && mask.Size(-1) != dimOne {
			missing = k.Size(2).Sub(mask.Size(-1))
		}
		if mask.DType() == tensor.Bool {
			s.hide(mask.Pad(-1, 0, missing, 0))
		} else {
			s.bias = mask.Cast(q.DType()).Pad(-1, 0, missing, math.Inf(-1))
		}
	}
	var offset frontend.Operand = k.Size(2).Sub(fresh)
	if n.given(6) {
		lengths := compose.Along(n.in(6), 0, q)
		s.hide(frontend.Range(0, k.Size(2), 1).Less(lengths))
		offset = lengths.Sub(q.Size(2))
	}
	if n.flag("is_causal") {
		s.hideFuture(q, k, offset)
	}

	s.hideOutside(q, k, offset, n.int("left_window_size", -1), n.int("right_window_size", -1))
	results := []value{s.attend(q, k, v), k, v}
	if packed {
		results[0] = mergeHeads(results[0])
	}
	if n.wants(3) {
		results = append(results, s.stages(q, k)[compose.Position(n.int("qk_matmul_output_mode", 0), 4)].Cast(q.DType()))
	}
	return results
}

func rotaryEmbedding(n *node) value {
	x, cos, sin := n.in(0), n.in(1), n.in(2)
	if n.given(3) {
		positions := compose.FromStart(n.in(3))
		cos, sin = cos.Take(0, positions), sin.Take(0, positions)
	}
	if half := n.int("rotary_embedding_dim", 0) / 2; half > 0 {
		cos, sin = cos.Narrow(-1, 0, half), sin.Narrow(-1, 0, half)
	}
	if x.Rank() == 3 {
		return mergeHeads(rotate(splitHeads(x, n.positive("num_heads")), cos, sin, n.flag("interleaved")))
	}
	return rotate(x, cos, sin, n.flag("interleaved"))
}

// rotate turns pairs of the leading elements of each head by angles [batch, length, pairs].
func rotate(x, cos, sin value, interleaved bool) value {
	pairs, pairAxis := cos.Size(-1), 3
	turning := x.Narrow(3, 0, pairs.Mul(2)).Reshape(x.Shape()[:3], 2, pairs)
	if interleaved {
		turning, pairAxis = turning.Reshape(x.Shape()[:3], pairs, 2), 4
	}
	a, b := turning.Index(pairAxis, 0), turning.Index(pairAxis, 1)
	cos, sin = cos.Unsqueeze(1), sin.Unsqueeze(1)
	turned := frontend.Stack(pairAxis, a.Mul(cos).Sub(b.Mul(sin)), a.Mul(sin).Add(b.Mul(cos))).Flatten(3, 4)
	return frontend.Cat(3, turned, x.Slice(3, pairs.Mul(2), math.MaxInt, 1))
}

// linearAttention keeps, for each head, a matrix from keys to values, which each token updates.
func linearAttention(n *node) []value {
	type updateRule struct{ gated, delta bool }
	rule := choice(n, "update_rule", "gated_delta", map[string]updateRule{
		"linear": {}, "gated": {gated: true}, "delta": {delta: true}, "gated_delta": {true, true},
	})
	n.ignore(4, 5) // the rule says whether they count
	heads, shared := n.positive("q_num_heads"), n.positive("kv_num_heads")
	perHead := func(input, heads int) value { return splitHeads(compose.Widen(n.in(input)), heads) }
	q, k, v := perHead(0, heads), perHead(1, shared), perHead(2, shared)
	start := n.inputOr(3, frontend.Full(n.in(0).DType(), 0, k.Shape()[:2], k.Size(3), v.Size(3)))

	final, stacked := frontend.Loop(q.Size(2), value{}, []value{start.Cast(q.DType())}, func(time value, state []value) frontend.Step {
		memory, key, written := state[0], k.Take(2, time).Unsqueeze(2), v.Take(2, time).Unsqueeze(2)
		if rule.gated {
			memory = memory.Mul(perHead(4, shared).Take(2, time).Exp().Unsqueeze(3))
		}
		if rule.delta {
			written = written.Sub(key.MatMul(memory)).Mul(compose.Widen(n.in(5)).Take(1, time).Unsqueeze(2, 3))
		}
		memory = memory.Add(key.Transpose(2, 3).Mul(written))
		read := q.Take(2, time).Reshape(q.Size(0), shared, heads/shared, q.Size(3)).MatMul(memory)
		return frontend.Step{State: []value{memory}, Outputs: []value{read.Flatten(1, 3)}}
	})
	scale := frontend.Full(q.DType(), q.Size(3)).Rsqrt()
	if given := n.float("scale", 0); given != 0 {
		scale = frontend.Full(q.DType(), given)
	}
	return []value{stacked[0].Transpose(0, 1).Mul(scale).Cast(n.in(0).DType()), final[0].Cast(start.DType())}
}
