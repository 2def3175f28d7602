package corpus

import (
	"math"

	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/nn"
	"github.com/trident-compiler/trident/internal/demo"
	"github.com/trident-compiler/trident/tensor"
)

// Products returns the awkward cases of the ops whose operands a lower precision rounds.
func Products() []Case {
	image := func(channels int) []Input { return X(Dim{"batch", 1, 3}, channels, Dim{"height", 7, 21}, 18) }
	return []Case{
		{"odd matmul", demo.Linear(1, 37, 19), X(length, 37)},
		{"many tiles", func(x f.Value) f.Value { return demo.Linear(1, 72, 520).Forward(x).Tanh() }, X(Dim{"rows", 0, 9000}, 72)},
		{"deep matmul", demo.Linear(1, 2500, 64), X(Dim{"rows", 1, 70}, 2500)},
		{"matmul of inputs", func(x f.Value) f.Value { return x.Transpose(1, 2).MatMul(x.Tanh()).Mul(0.5).Relu() }, X(batch, Dim{"depth", 0, 90}, 21)},
		{"gram matrix", func(x f.Value) f.Value { return x.MatMul(x.Transpose(1, 2)) }, X(batch, length, 16)},
		{"batched weights", func(x f.Value) f.Value { return x.MatMul(weight(1, 3, 24, 40)) }, X(batch, 3, 10, 24)},
		{"strided conv", func(x f.Value) f.Value {
			return x.Conv(weight(1, 70, 80, 3, 2), 1, f.Window{Strides: []int{2, 3}, Dilations: []int{2, 1}, Pads: []int{2, 0}, PadsAfter: []int{1, 3}})
		}, image(80)},
		{"odd channels", func(x f.Value) f.Value { return conv(conv(x, 1, 37, 3, 1, 1), 2, 5, 3, 1, 1) }, image(5)},
		{"patch embedding", func(x f.Value) f.Value {
			return x.Conv(weight(1, 48, 3, 16, 16), 1, f.Window{Strides: []int{16}}).Flatten(2, 3).Transpose(1, 2).Add(weight(2, 6, 48))
		}, X(batch, 3, 32, 48)},
		{"conv1d", func(x f.Value) f.Value {
			return x.Conv(weight(1, 16, 40, 5), 1, f.Window{Strides: []int{10}, Pads: []int{2}})
		}, X(batch, 40, length)},
		{"transposed conv", func(x f.Value) f.Value {
			return x.ConvTranspose(weight(1, 16, 6, 3, 3), 1, f.Window{Strides: []int{2}, Pads: []int{1}}, 1)
		}, image(16)},
		{"causal attention", attend(f.AttentionOptions{Causal: true}), X(batch, 2, length, 3*24)},
		{"wide attention", attend(f.AttentionOptions{}), X(1, 3, Dim{"length", 1, 300}, 3*128)},
		{"uneven stem", func(x f.Value) f.Value {
			return x.Conv(weight(1, 20, 2, 5, 3), 1, f.Window{Strides: []int{3, 2}, Pads: []int{1, 2}, PadsAfter: []int{4, 0}})
		}, image(2)},
		{"deep conv", func(x f.Value) f.Value { return conv(x, 1, 40, 3, 2, 1).Relu() }, image(330)},
		{"odd attention", attend(f.AttentionOptions{}), X(batch, 2, length, 3*5)},
		{"many heads", attend(f.AttentionOptions{}), X(Dim{"batch", 1, 8}, 16, Dim{"length", 1, 197}, 3*64)},
		{"gated layer", func(x f.Value) f.Value {
			both := demo.Linear(1, 72, 192).Forward(x)
			return both.Narrow(1, 0, 96).Gelu().Mul(both.Narrow(1, 96, 96))
		}, X(Dim{"rows", 1, 300}, 72)},
		{"cross attention", crossAttend, X(2, 3, Dim{"keys", 0, 165}, 40+56)},
		{"norms after sums", postNorms, X(Dim{"rows", 1, 300}, 100)},
		{"norm before a gate", func(x f.Value) f.Value {
			both := x.Add(demo.Linear(1, 2112, 2112).Forward(x)).RMSNormalize(1, 1e-5).Mul(weight(2, 2112).Add(40)).MatMul(weight(3, 2112, 128)).Div(40)
			return both.Narrow(1, 0, 64).Silu().Mul(both.Narrow(1, 64, 64))
		}, X(Dim{"rows", 1, 20}, 2112)},
		{"norms of one row", func(x f.Value) (wide, narrow f.Value) {
			block := func(x f.Value, width int) f.Value {
				return x.Add(demo.Linear(3, width, width).Forward(nn.LayerNorm{Weight: weight(1, width).Add(1), Bias: weight(2, width)}.Forward(x)).Relu())
			}
			return block(x, 1056), block(x.Narrow(1, 0, 160), 160)
		}, X(Dim{"rows", 1, 3}, 1056)},
		{"odd columns in 16 bits", func(x f.Value) f.Value {
			return demo.Linear(2, 291, 8).Forward(demo.Linear(1, 24, 291).Forward(x).Relu())
		}, X(Dim{"rows", 1, 1500}, 24)},
		{"results between others", func(x f.Value) f.Value {
			both := demo.Linear(2, 24, 128).Forward(x)
			return f.Cat(1, demo.Linear(1, 24, 131).Forward(x).Tanh(), both.Narrow(1, 0, 64).Silu().Mul(both.Narrow(1, 64, 64)), x.Narrow(1, 0, 2))
		}, X(Dim{"rows", 1, 200}, 24)},
		{"sum of broadcast products", func(x f.Value) f.Value {
			return x.Unsqueeze(2).Mul(x.Tanh().Narrow(1, 1, 17).Unsqueeze(1)).Sum(4)
		}, X(batch, 19, 3, 20)},
	}
}

// postNorms has a sum two layers after its norm, one right after it, and rows whose mean is not 0.
func postNorms(x f.Value) f.Value {
	norm := func(seed uint64, x f.Value) f.Value {
		return nn.LayerNorm{Weight: weight(seed, 100).Add(1), Bias: weight(seed+1, 100)}.Forward(x)
	}
	x = norm(1, demo.Linear(3, 100, 100).Forward(x).Add(x.Add(1.5)))
	x = norm(4, x.Add(demo.Linear(6, 333, 100).Forward(demo.Linear(7, 100, 333).Forward(x).Gelu())))
	return x.Add(demo.Linear(8, 100, 100).Forward(x))
}

func attend(options f.AttentionOptions) f.Model {
	return func(x f.Value) f.Value {
		size := x.Size(3).Div(3)
		parts := x.Split(3, size, size, size)
		return f.Attention(parts[0], parts[1], parts[2], options)
	}
}

// crossAttend has constant queries, values wider than its keys, and a mask that hides some keys.
func crossAttend(x f.Value) f.Value {
	parts := x.Split(3, 40, 56)
	mask := x.Index(3, 0).Greater(-0.5).Unsqueeze(2)
	return f.Attention(weight(1, 2, 3, 70, 40).Mul(8), parts[0], parts[1], f.AttentionOptions{Mask: mask})
}

// Kernels returns a case for each of the other kinds of step.
func Kernels() []Case {
	long := Dim{"length", 1, 20000}
	return []Case{
		{"rows", func(x f.Value) (f.Value, f.Value, f.Value) {
			return x.Softmax(1), x.Add(3).Standardize(1, 1e-5).Mul(2), x.Softmax(0).RMSNormalize(1, 1e-6)
		}, X(Dim{"rows", 1, 5}, long)},
		{"rows with hidden spans", func(x f.Value) (f.Value, f.Value, f.Value) {
			hidden := f.Where(f.Range(0, x.Size(1), 1).Less(x.Size(1).Div(2)), math.Inf(-1), x.Mul(5))
			return hidden.Softmax(1), hidden.LogSoftmax(1).Max(-99), x.Add(1e4).LogSoftmax(1)
		}, X(2, long)},
		{"rows across", func(x f.Value) (f.Value, f.Value) {
			return x.Softmax(1).Mul(x), x.Transpose(1, 2).Add(2).Standardize(2, 1e-5).Transpose(1, 2).Cast(tensor.Float64)
		}, X(2, Dim{"channels", 2, 1100}, Dim{"pixels", 1, 21})},
		{"rows across, of a middling length", func(x f.Value) f.Value { return x.Softmax(1) }, X(batch, 70, 13)},
		{"short rows", func(x f.Value) (f.Value, f.Value, f.Value) {
			return x.Abs().Sum(2), x.Cast(tensor.Float64).MaxOf(2), x.Narrow(1, 1, 9).Less(2).MinOf(2)
		}, X(Dim{"batch", 1, 30}, 11, Dim{"length", 1, 32})},
		{"extremes", func(x f.Value) (ties, missing, zeros, infinite, narrow f.Value) {
			whole := x.Mul(2).Round()
			return whole.ArgMax(1), x.Add(2.5).Log().ArgMin(1), x.Mul(0).ArgMax(1), whole.Add(0.5).Div(x.Greater(-2).Cast(x.DType())).ArgMin(1), x.Cast(tensor.BFloat16).ArgMax(0)
		}, X(6, Dim{"length", 1, 3000})},
		{"reductions", func(x f.Value) (f.Value, f.Value, f.Value, f.Value) {
			return x.Abs().Sum(1), x.MaxOf(0), x.Abs().Mean(0, 1, 2), x.ArgMin(1)
		}, X(Dim{"rows", 1, 70}, Dim{"length", 1, 600}, 8)},
		{"scan", func(x f.Value) (f.Value, f.Value) {
			return x.Abs().CumSum(1), x.Greater(0).Cast(tensor.Int32).CumSum(0)
		}, X(3, long)},
		{"scans across rows", func(x f.Value) (f.Value, f.Value) {
			return x.Abs().CumSum(1), x.Mul(9).Cast(tensor.Int64).CumMax(0)
		}, X(Dim{"batch", 1, 4}, 35, 4100)},
		{"scans of short rows", func(x f.Value) (f.Value, f.Value) {
			return x.Abs().CumSum(1), x.Narrow(1, 0, 3).Greater(0).Cast(tensor.Uint8).CumProd(1)
		}, X(Dim{"rows", 1, 16400}, 37)},
		{"scatter", func(x f.Value) (f.Value, f.Value) {
			index := f.Range(0, x.Len(), 1).Mul(7).Rem(3).Reshape(x.Shape())
			zeros := f.Full(tensor.Float32, 0, 3, x.Size(1))
			return zeros.PutAlong(0, f.MergeReplace, index, x), zeros.PutAlong(0, f.MergeAdd, index, x)
		}, X(length, 5)},
		{"sizes from data", func(x f.Value) (f.Value, f.Value) {
			kept := x.TakeAt(x.Greater(0.5).NonZero()...)
			values, positions := kept.TopK(0, kept.Size(0).Min(4), true)
			return values.Exp(), positions
		}, X(batch, length)},
		{"loop and branch", loopAndBranch, X(Dim{"steps", 1, 12}, batch, 8)},
		{"float functions", floatFunctions, X(length, 6)},
		{"integer arithmetic", integerArithmetic, X(length)},
		{"other floats", func(x f.Value) (f.Value, f.Value, f.Value) {
			wide := x.Cast(tensor.Float64)
			return wide.MatMul(wide.Transpose(0, 1)).Softmax(1), x.Cast(tensor.Float16).Mul(3).Abs(), x.Cast(tensor.BFloat16).Flip(0).Add(1)
		}, X(length, 8)},
		{"small steps together", func(x f.Value) (f.Value, f.Value, f.Value) {
			index := f.Range(0, x.Size(0), 1).Mul(7).Rem(40).Reshape(1, x.Size(0), 1).Expand(2, x.Size(0), 8)
			half := func(start int) f.Value { return x.Narrow(1, start, 2).Transpose(0, 1) }
			cache := weight(1, 2, 40, 8)
			return cache.PutAlong(1, f.MergeReplace, index, half(0).Flip(2).Tanh()), cache.PutAlong(1, f.MergeReplace, index, half(2)), half(4).Exp()
		}, X(length, 6, 8)},
		{"attention over flipped operands", func(x f.Value) f.Value {
			backwards := x.Flip(0).Flip(1).Flip(2)
			return f.Attention(x.Flip(1), backwards, backwards, f.AttentionOptions{})
		}, X(batch, 4, Dim{"length", 1, 40}, 8)},
	}
}

func loopAndBranch(x f.Value) (f.Value, f.Value) {
	_, stacked := f.Loop(x.Size(0), f.Value{}, []f.Value{x.Index(0, 0)}, func(i f.Value, state []f.Value) f.Step {
		next := demo.Linear(1, 8, 8).Forward(state[0]).Add(x.Take(0, i)).Tanh()
		return f.Step{State: []f.Value{next}, Outputs: []f.Value{next}}
	})
	picked := f.If(x.Flatten(0, 2).Index(0, 0).Greater(0),
		func() []f.Value { return []f.Value{x.Exp()} },
		func() []f.Value { return []f.Value{f.Cat(0, x, x.Neg())} })
	return stacked[0], picked[0].Mul(2)
}

func floatFunctions(x f.Value) f.Value {
	unit, positive := x.Tanh().Mul(0.9), x.Abs().Add(1.5)
	return f.Stack(0, x.Floor(), x.Ceil(), x.Round(), positive.Sqrt(), unit.Exp(), unit.Expm1(), positive.Log(), unit.Log1p(), x.Sin(), x.Cos(),
		unit.Tan(), unit.Asin(), unit.Acos(), x.Atan(), unit.Sinh(), unit.Cosh(), x.Asinh(), positive.Acosh(), unit.Atanh(), x.Erf(),
		x.Sigmoid(), x.Gelu(), x.Rem(0.75), positive.Pow(unit), x.Atan2(positive), x.Min(0.2), x.Sign(), x.Div(positive),
		f.Where(x.Mul(math.Inf(1)).IsInf(), x, 0))
}

func integerArithmetic(x f.Value) f.Value {
	var results []f.Value
	for _, dtype := range []tensor.DType{tensor.Int8, tensor.Uint16, tensor.Int32, tensor.Uint64} {
		a, b := x.Mul(300).Cast(tensor.Int64).Cast(dtype), x.Flip(0).Mul(3).Cast(tensor.Int64).Cast(dtype)
		for _, y := range []f.Value{a.Add(b).Mul(a), a.Div(b), a.Rem(b), a.Pow(b.And(3)), a.Neg().Abs(), a.Max(b).Xor(a.Or(b).Not()), a.ShiftLeft(b), a.ShiftRight(b)} {
			results = append(results, y.Cast(tensor.Int64))
		}
	}
	return f.Stack(0, results...)
}
