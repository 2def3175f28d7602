package onnx

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

// keysSeen returns the bools of a fused operator's mask. It says which keys are seen, or holds where
// each sequence ends, and then perhaps where each starts.
func keysSeen(mask value, batch, keys dim) value {
	if mask.Rank() != 1 {
		return mask.NotEqual(0)
	}
	mask = mask.Cast(tensor.Int64).RequireEqual(mask.Len().Sub(batch).Mul(mask.Len().Sub(batch.Mul(2))), 0, "an end for each sequence, or an end and a start")
	ends, starts := mask.Narrow(0, 0, batch), mask.Pad(0, 0, batch, 0).Narrow(0, batch, batch)
	positions := frontend.Range(0, keys, 1)
	return positions.Less(ends.Unsqueeze(1)).And(positions.GreaterEqual(starts.Unsqueeze(1)))
}

// fusedAttend is the attention of both fused operators.
func (n *node) fusedAttend(q, k, v, mask, bias value, past dim) value {
	const hides = -1000 // a score that is lower by this much has no weight in any float type
	s, filter := scoring{scale: n.float("scale", 0), bias: bias}, n.float("mask_filter_value", -10000)
	if n.flag("unidirectional") && past.Add(q.Size(2)) == k.Size(2) {
		s.hideFuture(q, k, past)
	} else if n.flag("unidirectional") { // however many keys there are, ONNX Runtime shows the last query all of them
		s.hide(upTo(q, k, past).Or(compose.Positions(q, 2).Equal(q.Size(2).Sub(1))))
	}
	if mask.IsZero() {
		return mergeHeads(s.attend(q, k, v))
	}
	seen := keysSeen(mask, q.Size(0), k.Size(2))
	for seen.Rank() < 4 {
		seen = seen.Unsqueeze(1)
	}
	if filter > hides {
		if s.bias = frontend.Where(seen, frontend.Full(q.DType(), 0), filter); !bias.IsZero() {
			s.bias = s.bias.Add(bias)
		}
		return mergeHeads(s.attend(q, k, v))
	}
	// Lowering all of a query's scores alike changes nothing, so one that would see no key sees them all.
	inReach := seen
	if s.causal {
		inReach = seen.And(upTo(q, k, past))
	} else if !s.visible.IsZero() {
		inReach = seen.And(s.visible)
	}
	s.hide(seen.Or(inReach.MaxOf(3).Not().Unsqueeze(3)))
	return mergeHeads(s.attend(q, k, v))
}

func packedAttention(n *node) []value {
	n.refuse(n.flag("do_rotary"), "rotary embedding")
	return n.attendProjected(n.plus(n.in(0).MatMul(n.in(1)), 2), n.optional(3), n.optional(4), n.optional(5))
}

// attendProjected takes queries, keys and values side by side, and gives the result and the present.
// The past, like the present, is the keys and the values stacked.
func (n *node) attendProjected(projected, mask, past, bias value) []value {
	n.refuse(n.flag("past_present_share_buffer"), "a buffer that the past and the present share")
	heads, widths := n.positive("num_heads"), dimsOf(n.ints("qkv_hidden_sizes")...)
	if len(widths) == 0 {
		widths = slices.Repeat([]dim{projected.Size(2).Div(3)}, 3)
	}
	needLength(widths, 3, "qkv_hidden_sizes")
	parts := projected.Split(2, widths)
	q, k, v := splitHeads(parts[0], heads), splitHeads(parts[1], heads), splitHeads(parts[2], heads)
	if !past.IsZero() {
		k, v = frontend.Cat(2, past.Index(0, 0), k), frontend.Cat(2, past.Index(0, 1), v)
	}
	results := []value{n.fusedAttend(q, k, v, mask, bias, k.Size(2).Sub(q.Size(2)))}
	if n.wants(1) {
		results = append(results, frontend.Stack(0, k, v))
	}
	return results
}

func multiHeadAttention(n *node) []value {
	n.refuse(!n.given(2) || n.given(8), "packing keys with values, or sharing their buffers,")
	var qkv [3]value
	offset := dimZero
	for i := range qkv {
		if qkv[i] = n.in(i); qkv[i].Rank() == 4 { // the keys and values of cross-attention come projected and split
			continue
		}
		if n.given(3) {
			qkv[i], offset = qkv[i].Add(n.in(3).Narrow(0, offset, qkv[i].Size(2))), offset.Add(qkv[i].Size(2))
		}
		qkv[i] = splitHeads(qkv[i], n.positive("num_heads"))
	}
	k, v := n.withPast(6, qkv[1]), n.withPast(7, qkv[2])
	return []value{n.fusedAttend(qkv[0], k, v, n.optional(4), n.optional(5), k.Size(2).Sub(qkv[1].Size(2))), k, v}
}

// groupQueryAttention writes each sequence's new keys and values after its own past, which may be
// shorter than the others'. Without a past, the sequences are padded at their ends.
func groupQueryAttention(n *node) []value {
	n.refuse(n.given(11) || n.int("smooth_softmax", 0) > 0, "a head sink")
	n.refuse(n.string("k_quant_type", "NONE") != "NONE" || n.string("v_quant_type", "NONE") != "NONE", "a quantized cache")
	heads, shared := n.positive("num_heads"), n.positive("kv_num_heads")
	var q, k, v value
	if n.given(1) {
		q, k, v = splitHeads(n.in(0), heads), splitHeads(n.in(1), shared), splitHeads(n.in(2), shared)
	} else {
		parts := splitHeads(n.in(0), heads+2*shared).Split(1, heads, shared, shared)
		q, k, v = parts[0], parts[1], parts[2]
	}
	last := n.in(5).Cast(tensor.Int64).Reshape(q.Size(0), 1)
	positions := last.Add(1).Sub(q.Size(2)).Max(0).Add(frontend.Range(0, q.Size(2), 1))
	if n.ignore(6, 7, 8, 9); n.flag("do_rotary") {
		angles := n.inputOr(9, positions)
		cos, sin := n.in(7).Take(0, angles), n.in(8).Take(0, angles)
		q, k = rotate(q, cos, sin, n.flag("rotary_interleaved")), rotate(k, cos, sin, n.flag("rotary_interleaved"))
	}
	slots := positions.Unsqueeze(1, 3)
	extend := func(past int, x value) value {
		if !n.given(past) {
			return x
		}
		cache, growth := n.in(past), x.Size(2)
		if n.scope.starts[cache].axis == 2 {
			return n.scope.grow(cache, cache.Size(2).Add(growth), func(whole value) value {
				return whole.PutAlong(2, frontend.MergeReplace, slots.Expand(x.Shape()), x)
			})
		}
		if n.wants(1) || n.wants(2) { // the present keeps the capacity of a past that has room to spare
			growth = n.scope.totalLength(n.in(6)).Sub(cache.Size(2)).Max(0).Min(growth)
			cache = frontend.Where(compose.Positions(cache, 2).LessEqual(last.Unsqueeze(2, 3)), cache, 0)
		}
		return cache.Pad(2, 0, growth, 0).PutAlong(2, frontend.MergeReplace, slots.Expand(x.Shape()), x)
	}
	k, v = extend(3, k), extend(4, v)
	keys := frontend.Range(0, k.Size(2), 1)
	visible := keys.LessEqual(slots)
	if window := n.int("local_window_size", -1); window >= 0 {
		visible = visible.And(keys.Greater(slots.Sub(window)))
	}
	s := scoring{scale: n.float("scale", 0), softcap: n.float("softcap", 0), bias: n.optional(10)}
	if s.hide(visible); !s.bias.IsZero() {
		s.bias = s.bias.Pad(3, 0, k.Size(2).Sub(s.bias.Size(3)), 0)
	}
	return []value{mergeHeads(s.attend(q, k, v)), k, v}
}

// totalLength reads a scalar as a size, once for all the layers that share it.
func (s *scope) totalLength(x value) dim {
	if _, read := s.lengths[x]; !read {
		s.lengths[x] = x.Reshape().Dims()[0]
	}
	return s.lengths[x]
}

func microsoftRotaryEmbedding(n *node) value {
	n.refuse(n.flag("is_packed_batching") || n.float("scale", 1) != 1, "a packed batch, or a scale,")
	x, positions := n.in(0), n.in(1)
	if x.Rank() == 3 {
		heads := n.int("num_heads", 0)
		if heads == 0 {
			heads = fixed(x.Size(2).Div(n.in(2).Size(1).Mul(2)), "the number of heads")
		}
		x = splitHeads(x, heads)
	}
	if positions.Rank() < 2 { // it is the first position
		positions = frontend.Range(0, x.Size(2), 1).Add(positions).Unsqueeze(0)
	}
	angles := func(table value) value {
		// ONNX Runtime takes a table's rows to be as wide as the part that turns, whatever its shape says.
		if half := n.int("rotary_embedding_dim", 0) / 2; half > 0 {
			table = table.Flatten(0, 1).Narrow(0, 0, table.Size(0).Mul(half)).Reshape(table.Size(0), half)
		}
		return table.Take(0, compose.FromStart(positions))
	}
	y := rotate(x, angles(n.in(2)), angles(n.in(3)), n.flag("interleaved"))
	if n.in(0).Rank() == 3 {
		return mergeHeads(y)
	}
	return y
}
