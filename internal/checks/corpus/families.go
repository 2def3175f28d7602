package corpus

import (
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/nn"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
)

// Windows returns the convolutions that are not one dense product over a plane.
func Windows() []Case {
	convolve := func(groups int, window f.Window, shape ...int) f.Model {
		return func(x f.Value) f.Value { return x.Conv(weight(1, shape...), groups, window).Add(0.25).Relu() }
	}
	image := func(channels, width int) []Input { return X(Dim{"batch", 1, 2}, channels, Dim{"height", 7, 12}, width) }
	volume := func(channels int) []Input { return X(Dim{"batch", 1, 2}, channels, Dim{"frames", 3, 5}, 8, 9) }
	same, halving := f.Window{Pads: []int{1}}, f.Window{Pads: []int{2}, Strides: []int{2}}
	return []Case{
		{"depthwise", convolve(24, f.Window{Pads: []int{3}}, 24, 1, 7, 7), image(24, 14)},
		{"strided depthwise", convolve(10, halving, 10, 1, 5, 5), image(10, 19)},
		{"large depthwise", convolve(256, f.Window{Pads: []int{0, 9}}, 256, 1, 1, 19), X(Dim{"batch", 1, 12}, 256, 16, 48)},
		{"depth multiplier", convolve(5, f.Window{Dilations: []int{3}}, 15, 1, 4), X(batch, 5, Dim{"length", 10, 50})},
		{"narrow groups", convolve(32, same, 128, 4, 3, 3), image(128, 9)},
		{"uneven groups", convolve(3, halving, 48, 80, 3, 3), image(240, 9)},
		{"odd groups", convolve(3, same, 21, 5, 3, 3), image(15, 9)},
		{"pointwise groups", convolve(2, f.Window{}, 80, 64, 1, 1), image(128, 9)},
		{"wide narrow conv", convolve(1, same, 24, 72, 3, 3), X(Dim{"batch", 1, 3}, 72, 70, 71)},
		{"wide dilated groups", convolve(16, f.Window{Pads: []int{1, 3}, Dilations: []int{1, 2}}, 128, 8, 2, 5), X(Dim{"batch", 1, 2}, 128, 60, 61)},
		{"wide volume", convolve(1, same, 16, 32, 3, 3, 3), X(1, 32, Dim{"frames", 3, 20}, 24, 30)},
		{"volume", convolve(1, f.Window{Pads: []int{1, 0, 2}, Strides: []int{2, 1, 2}, Dilations: []int{1, 2, 1}}, 40, 72, 3, 2, 3), volume(72)},
		{"video stem", convolve(1, f.Window{Pads: []int{1, 3, 3}, Strides: []int{1, 2, 2}}, 16, 3, 3, 7, 7), volume(3)},
		{"grouped volume", convolve(4, same, 64, 32, 3, 3, 3), volume(128)},
		{"depthwise volume", convolve(8, same, 8, 1, 3, 3, 3), volume(8)},
	}
}

// Sequences returns the kinds of attention and of recurrent layer.
func Sequences() []Case {
	// shared gives x's first heads as queries, and its last two as keys and values. Only the last queries ask.
	shared := func(queries int, options func(x f.Value) f.AttentionOptions) f.Model {
		return func(x f.Value) f.Value {
			heads, q := x.Size(1).Sub(4), x
			if queries > 0 {
				q = x.Narrow(2, x.Size(2).Sub(queries), queries)
			}
			return f.Attention(q.Narrow(1, 0, heads), x.Narrow(1, heads, 2), x.Narrow(1, heads.Add(2), 2), options(x))
		}
	}
	middle := func(x f.Value) f.AttentionOptions {
		keys := f.Range(0, x.Size(2), 1)
		return f.AttentionOptions{Mask: keys.GreaterEqual(x.Size(2).Div(3)).And(keys.LessEqual(x.Size(2).Div(2)))}
	}
	capped := func(queries int) f.Model {
		return func(x f.Value) f.Value {
			q := x.Mul(3)
			if queries > 0 {
				q = q.Narrow(2, 0, queries)
			}
			return q.MatMul(x.Flip(3).Transpose(2, 3)).Div(8).Tanh().Mul(2).Softmax(-1).MatMul(x)
		}
	}
	projected := func(options f.AttentionOptions, head int) f.Model { // the product takes attention's result in 16 bits
		return func(x f.Value) f.Value {
			return f.Attention(x, x.Flip(1), x.Flip(0), options).MatMul(weight(1, head, 8))
		}
	}
	long := Dim{"length", 3, 420}
	return []Case{
		{"sliding window", shared(0, func(f.Value) f.AttentionOptions { return f.AttentionOptions{Causal: true, Window: 90} }), X(1, 8, long, 64)},
		{"decoding", shared(3, func(x f.Value) f.AttentionOptions { return f.AttentionOptions{Causal: true, Past: x.Size(2).Sub(3)} }), X(2, 10, long, 32)},
		{"decoding from a cache", shared(1, middle), X(1, 12, Dim{"length", 1, 2000}, 64)},
		{"masked tiles", shared(0, middle), X(1, 6, long, 40)},
		{"biased causal attention", shared(0, func(x f.Value) f.AttentionOptions {
			return f.AttentionOptions{Causal: true, Mask: x.Index(3, 0).Narrow(1, 0, 2).Unsqueeze(2)}
		}), X(1, 6, Dim{"length", 1, 200}, 128)},
		{"long attention", shared(0, func(f.Value) f.AttentionOptions { return f.AttentionOptions{} }), X(2, 12, Dim{"length", 1, 601}, 40)},
		{"long causal attention", shared(0, func(f.Value) f.AttentionOptions { return f.AttentionOptions{Causal: true, Window: 400} }), X(1, 18, Dim{"length", 1, 650}, 128)},
		{"one wide tile of keys", shared(0, func(f.Value) f.AttentionOptions { return f.AttentionOptions{} }), X(Dim{"batch", 1, 7}, 16, Dim{"length", 129, 208}, 64)},
		{"fixed keys and a band", shared(0, func(f.Value) f.AttentionOptions { return f.AttentionOptions{Causal: true, Window: 70} }), X(Dim{"batch", 1, 9}, 14, 145, 24)},
		{"capped scores", capped(0), X(2, 10, Dim{"length", 1, 560}, 32)},
		{"capped scores of one query", capped(1), X(2, 6, long, 32)},
		{"large heads", attend(f.AttentionOptions{Causal: true}), X(1, 2, Dim{"length", 1, 150}, 3*160)},
		{"largest heads", attend(f.AttentionOptions{}), X(1, 1, Dim{"length", 1, 70}, 3*512)},
		{"recurrent layers", recurrentLayers, X(Dim{"batch", 1, 19}, Dim{"steps", 1, 6}, 12)},
		{"decoding many sequences", shared(1, func(x f.Value) f.AttentionOptions {
			return f.AttentionOptions{Mask: f.Range(0, x.Size(2), 1).LessEqual(f.Range(0, x.Size(0), 1).Mul(19).Reshape(-1, 1, 1, 1))}
		}), X(Dim{"batch", 1, 36}, 8, 640, 24)},
		{"decoding with large heads", shared(5, middle), X(1, 12, Dim{"length", 5, 900}, 200)},
		{"more heads than processors", shared(0, func(f.Value) f.AttentionOptions { return f.AttentionOptions{Causal: true} }), X(3, 36, Dim{"length", 1, 270}, 8)},
		{"large scores", func(x f.Value) f.Value {
			exact := f.Cat(3, x.Mul(4).Round().Div(4), x.Mul(0).Add(64))
			return f.Attention(exact, exact, x, f.AttentionOptions{Scale: 0.25})
		}, X(1, 2, Dim{"length", 1, 90}, 16)},
		{"rotary angles of a long text", func(x f.Value) f.Value { // as transformers finds them
			positions := f.Range(0, x.Size(1), 1).Cast(tensor.Float32).Unsqueeze(0)
			return x.Mul(weight(1, 8, 1).Mul(0.25).MatMul(positions).Cos())
		}, X(8, Dim{"length", 1, 3000})},
		{"attention before a product", projected(f.AttentionOptions{Causal: true}, 72), X(3, 47, Dim{"length", 1, 260}, 72)},
		{"queries in registers", projected(f.AttentionOptions{}, 128), X(1, 70, Dim{"length", 1, 140}, 128)},
		{"many large heads", projected(f.AttentionOptions{}, 256), X(1, 67, Dim{"length", 1, 130}, 256)},
		{"many large causal heads", shared(0, func(f.Value) f.AttentionOptions { return f.AttentionOptions{Causal: true} }), X(1, 72, Dim{"length", 1, 135}, 168)},
		{"a mask and a bias for each score", shared(0, func(x f.Value) f.AttentionOptions {
			down, across := x.Narrow(3, 0, 1), x.Index(3, 1).Unsqueeze(2)
			bias := down.Mul(across).Narrow(0, 0, 1).Narrow(1, 0, 8) // which the batch shares
			keys := f.Range(0, x.Size(2), 1)
			return f.AttentionOptions{Bias: bias, Mask: keys.Mul(keys).Add(keys.Unsqueeze(1)).Mod(7).Less(4)}
		}), X(2, 12, Dim{"length", 1, 528}, 8)},
	}
}

// Orders returns the ops that sort, search, scatter and transform, at sizes that take each of their ways.
func Orders() []Case {
	coarse := func(x f.Value) f.Value { return x.Mul(40).Round() } // so that there are ties
	best := func(k int) f.Model {
		return func(x f.Value) (f.Value, f.Value) { return coarse(x).TopK(1, x.Size(1).Min(k), true) }
	}
	return []Case{
		{"sort", func(x f.Value) (f.Value, f.Value) {
			return coarse(x).Log().Round().ArgSort(1, true), coarse(x).Cast(tensor.Int64).ArgSort(1, false)
		}, X(3, Dim{"length", 1, 9000})},
		{"sort of positions", func(x f.Value) (inOneByte, inTwo f.Value) {
			return x.Narrow(1, 0, 256).ArgSort(1, false).Reshape(-1).ArgSort(0, true), x.ArgSort(1, true).Reshape(-1).ArgSort(0, false)
		}, X(Dim{"rows", 1, 24}, 300)},
		{"few best", best(5), X(Dim{"rows", 1, 9}, Dim{"length", 1, 5000})},
		{"best of many rows", best(19), X(Dim{"rows", 1, 1030}, Dim{"length", 1, 160})},
		{"best of many long rows", best(3), X(Dim{"rows", 1, 260}, 2100)},
		{"many best", best(700), X(2, Dim{"length", 1, 40000})},
		{"search", func(x f.Value) (f.Value, f.Value) {
			sorted, _ := coarse(x).TopK(1, x.Size(1), false)
			return sorted.SearchSorted(coarse(x), false), sorted.Index(0, 0).Cast(tensor.Int16).SearchSorted(coarse(x).Cast(tensor.Int16), true)
		}, X(3, Dim{"length", 1, 700})},
		{"suppression", func(x f.Value) f.Value {
			low := x.Narrow(2, 0, 2).Mul(8).Round()
			return f.Suppress(f.Cat(2, low, low.Add(4)), x.Index(2, 2).Greater(-0.7), 0.4)
		}, X(2, Dim{"boxes", 1, 2500}, 3)},
		{"long scatters", func(x f.Value) (rows, spread, counts, last f.Value) {
			index, zeros := x.Abs().Mul(9).Cast(tensor.Int64).Rem(20), f.Full(tensor.Float32, 0.5, 20, 8)
			return zeros.PutAt(f.MergeAdd, x, index.Index(1, 0)), zeros.PutAlong(0, f.MergeMax, index, x),
				f.Full(tensor.Int64, 0, 20).PutAt(f.MergeAdd, index, index), zeros.PutAt(f.MergeReplace, x, index.Index(1, 1))
		}, X(Dim{"updates", 1, 2600}, 8)},
		{"long integer sums", func(x f.Value) (signed, least f.Value) {
			index, large := x.Abs().Mul(9).Cast(tensor.Int64).Rem(7), x.Mul(3e9).Cast(tensor.Int64)
			return f.Full(tensor.Int64, 5, 7).PutAt(f.MergeAdd, large, index), f.Full(tensor.Int64, 5, 7).PutAt(f.MergeMin, large, index)
		}, X(Dim{"updates", 1, 150000})},
		{"sums of single floats", func(x f.Value) (few, many, tiny, missing, infinite f.Value) {
			index := x.Abs().Mul(99991).Cast(tensor.Int64)
			sums := func(updates f.Value, targets int) f.Value {
				return f.Full(tensor.Float32, 0, 2, targets).PutAlong(1, f.MergeAdd, index.Rem(targets), updates)
			}
			spoiled := sums(f.Where(x.Abs().Less(2), x, f.Where(x.Abs().Less(3), x, 0).Div(0)), 900)
			scales := index.Rem(4000).Cast(tensor.Float32).Div(-50).Exp() // each target's sum must be right at its own scale
			return sums(x.Abs(), 3), sums(x, 7000), sums(x.Mul(scales), 4000).Div(f.Range(0, 4000, 1).Cast(tensor.Float32).Div(-50).Exp()),
				spoiled.IsNaN(), spoiled.IsInf().Cast(tensor.Int8).Mul(spoiled.Greater(0).Cast(tensor.Int8).Add(1))
		}, X(2, Dim{"updates", 1, 9000})},
		{"bags", func(x f.Value) (sums, largest, sorted f.Value) {
			length, zeros := x.Size(0), f.Full(tensor.Float32, 0, 9, 8)
			starts := f.Range(0, 8, 1).Pow(f.Full(tensor.Int64, 5)).Mul(length).Div(40000) // from empty bags to one of over half
			bags, rows := starts.SearchSorted(f.Range(0, length, 1), true), x.Take(0, x.Index(1, 0).Abs().Mul(999).Cast(tensor.Int64).Rem(length)).Abs()
			return zeros.PutAt(f.MergeAdd, rows.Mul(64).Round(), bags), zeros.PutAt(f.MergeMax, rows, bags), zeros.PutAt(f.MergeAdd, x.Round(), bags.Flip(0))
		}, X(Dim{"ids", 1, 25000}, 8)},
		{"search of many values", func(x f.Value) f.Value {
			return f.Range(0, 9001, 1).Div(3).Cast(tensor.Float32).SearchSorted(x.Mul(1500).Round().Add(1500), true)
		}, X(Dim{"values", 1, 1<<20 + 77})},
		{"long reductions", func(x f.Value) (f.Value, f.Value, f.Value) {
			return x.Abs().Mean(1), x.Mul(x).Sum(0, 1, 2), x.Transpose(1, 2).Add(1).MaxOf(2)
		}, X(2, Dim{"length", 1, 9000}, 4)},
		{"transposes", func(x f.Value) (f.Value, f.Value) {
			return x.Transpose(1, 2).Exp(), x.Cast(tensor.Float16).Permute(2, 1, 0)
		}, X(Dim{"batch", 1, 40}, Dim{"rows", 1, 70}, 45)},
		{"group norm", func(x f.Value) f.Value {
			return nn.GroupNorm{Weight: weight(2, 24), Bias: weight(3, 24), Groups: 4}.Forward(conv(x, 1, 24, 3, 1, 1).Add(5))
		}, X(batch, 8, Dim{"height", 3, 20}, 9)},
		{"group norm of a signal", func(x f.Value) f.Value {
			return nn.GroupNorm{Weight: weight(2, 40), Bias: weight(3, 40)}.Forward(x.Conv(weight(1, 40, 2, 5), 1, f.Window{Strides: []int{2}}).Add(5))
		}, X(batch, 2, Dim{"length", 21, 2500})},
		{"large pools", func(x f.Value) (f.Value, f.Value) {
			return x.MaxPool([]int{3, 41}, f.Window{Pads: []int{1, 20}}), x.AvgPool([]int{2, 150}, f.Window{Strides: []int{1, 2}, Pads: []int{1, 70}, Ceil: true}, false)
		}, X(1, 2, 4, Dim{"width", 20, 300})},
		{"transforms", func(x f.Value) (rows, columns, transposed, ofReal f.Value) {
			return fourier(x.Tanh(), 0).Div(9), fourier(x.Transpose(1, 2), 0).Div(7), fourier(x, 0).Div(9).Transpose(1, 2), fourier(x.Transpose(1, 2), 1).Div(7)
		}, X(Dim{"batch", 0, 3}, 42, 96, 2)},
		{"covariance", func(x f.Value) f.Value { return x.Transpose(0, 1).MatMul(x) }, X(33000, 6)},
	}
}

// fourier is the primitive of the importers' transforms. With a bin added, it is that of a real signal.
func fourier(z f.Value, added int) f.Value {
	n := trace.Value(z).Node()
	axis := n.Rank() - 2
	return f.Value(trace.Finish(ir.New(ir.Fourier, ir.Type{DType: n.DType, Shape: ir.WithSize(n.Shape, axis, n.Shape[axis].Add(sym.Int(added)))}, ir.Attr{}, n)))
}

func recurrentLayers(x f.Value) (y, last f.Value) {
	weights := func(seed uint64, gates, in, hidden int) nn.RecurrentWeights {
		return nn.RecurrentWeights{Input: weight(seed, gates*hidden, in), Hidden: weight(seed+1, gates*hidden, hidden), HiddenBias: weight(seed+2, gates*hidden)}
	}
	both := f.Cat(2, nn.LSTM{RecurrentWeights: weights(1, 4, 12, 20)}.Forward(x), nn.LSTM{RecurrentWeights: weights(4, 4, 12, 20), Backward: true}.Forward(x))
	return nn.GRU{RecurrentWeights: weights(7, 3, 40, 530)}.Resume(both, x.Index(1, 0).Narrow(1, 0, 1).Expand(-1, 530))
}
