package corpus

import (
	"math"

	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/demo"
	"github.com/trident-compiler/trident/tensor"
)

// An Encoder is two transformer layers over sequences that are padded. Its zero value is like BERT,
// and gives the first token's result.
type Encoder struct {
	PreNorm, Rotary, TimeMajor, SharedHeads bool
	// Attend mixes heads, and Pool turns [batch, length, width] into the result. Both get the bools
	// [batch, length] that are false for padding.
	Attend func(q, k, v, mask f.Value) f.Value
	Pool   func(x, mask f.Value) f.Value
}

const encoderWidth, encoderHeads = 32, 2

// Case returns the encoder over ranges. Each sequence has a length of its own, which may be 0.
func (e Encoder) Case(name string, batch, length Dim) Case {
	return Case{name, f.Named(e.forward, "x", "lengths"),
		append(X(batch, length, encoderWidth), Input{Name: "lengths", DType: tensor.Int64, Axes: []any{batch}, Below: int64(length.Max + 1)})}
}

func (e Encoder) forward(x, lengths f.Value) f.Value {
	mask := f.Range(0, x.Size(1), 1).Less(lengths.Unsqueeze(1))
	if e.Attend == nil {
		e.Attend = func(q, k, v, mask f.Value) f.Value {
			return f.Attention(q, k, v, f.AttentionOptions{Mask: mask.Unsqueeze(1, 2)})
		}
	}
	x = e.timeMajor(x)
	for layer := range uint64(2) {
		x = e.residual(x, func(x f.Value) f.Value { return e.attend(10*layer, x, mask) })
		x = e.residual(x, func(x f.Value) f.Value { return project(10*layer+5, project(10*layer+6, x, 48).Gelu(), encoderWidth) })
	}
	if x = e.timeMajor(x); e.Pool == nil {
		return x.Index(1, 0)
	}
	return e.Pool(x, mask)
}

func (e Encoder) timeMajor(x f.Value) f.Value {
	if e.TimeMajor {
		return x.Transpose(0, 1)
	}
	return x
}

func (e Encoder) residual(x f.Value, branch func(f.Value) f.Value) f.Value {
	if e.PreNorm {
		return x.Add(branch(x.Standardize(2, 1e-5)))
	}
	return x.Add(branch(x)).Standardize(2, 1e-5).Mul(weight(7, encoderWidth).Add(1))
}

func project(seed uint64, x f.Value, width int) f.Value {
	depth, _ := x.Size(-1).Static()
	return demo.Linear(seed, depth, width).Forward(x)
}

func (e Encoder) attend(seed uint64, x, mask f.Value) f.Value {
	const depth = encoderWidth / encoderHeads
	heads := func(seed uint64, count int) f.Value {
		return e.timeMajor(project(seed, x, count*depth).Reshape(x.Size(0), x.Size(1), count, depth)).Transpose(1, 2)
	}
	shared := encoderHeads
	if e.SharedHeads {
		shared = 1
	}
	q, k, v := heads(seed+1, encoderHeads), heads(seed+2, shared), heads(seed+3, shared)
	if e.Rotary {
		angles := f.Range(0, q.Size(2), 1).Cast(tensor.Float32).Unsqueeze(1).Mul(weight(8, depth).Mul(0.1))
		turn := func(x f.Value) f.Value {
			return x.Mul(angles.Cos()).Add(f.Cat(3, x.Narrow(3, depth/2, depth/2).Neg(), x.Narrow(3, 0, depth/2)).Mul(angles.Sin()))
		}
		q, k = turn(q), turn(k)
	}
	return project(seed+4, e.timeMajor(e.Attend(q, k, v, mask).Transpose(1, 2)).Flatten(2, 3), encoderWidth)
}

// AddingToScores returns attention as it is spelled out with a mask of zeros and a filler.
func AddingToScores(filler float64) func(q, k, v, mask f.Value) f.Value {
	return func(q, k, v, mask f.Value) f.Value {
		bias := mask.Cast(tensor.Float32).Neg().Add(1).Mul(filler).Unsqueeze(1, 2)
		return q.MatMul(k.Transpose(2, 3)).Mul(0.25).Add(bias).Softmax(3).MatMul(v)
	}
}

// Causally attends with no mask, since padding comes last.
func Causally(q, k, v, _ f.Value) f.Value {
	return f.Attention(q, k, v, f.AttentionOptions{Causal: true})
}

// MeanOfTokens pools as sentence-transformers does.
func MeanOfTokens(x, mask f.Value) f.Value {
	weights := mask.Cast(tensor.Float32).Unsqueeze(2)
	return x.Mul(weights).Sum(1).Div(weights.Sum(1).Max(1e-9))
}

// LastToken pools as decoders do.
func LastToken(x, mask f.Value) f.Value {
	return x.TakeAt(f.Range(0, x.Size(0), 1), mask.Cast(tensor.Int64).Sum(1).Sub(1).Max(0))
}

// Padded returns encoders whose padding cannot reach their results. At the top of the
// ranges every device leaves it out.
func Padded() []Case { return PaddedOver(Dim{"batch", 1, 64}, Dim{"length", 1, 135}) }

// PaddedOver returns those encoders over other ranges.
func PaddedOver(batch, length Dim) []Case {
	selecting := func(q, k, v, mask f.Value) f.Value {
		mask = mask.And(f.Range(0, mask.Size(1), 1).NotEqual(2)) // with a hole
		return f.Where(mask.Unsqueeze(1, 2), q.MatMul(k.Transpose(2, 3)).Mul(0.25), -math.MaxFloat32).Softmax(3).MatMul(v)
	}
	near := func(q, k, v, mask f.Value) f.Value {
		return f.Attention(q, k, v, f.AttentionOptions{Mask: mask.Unsqueeze(1, 2), Causal: true, Past: f.DimOf(4), Window: 9})
	}
	relative := func(q, k, v, mask f.Value) f.Value { // as MPNet does
		places := f.Range(0, mask.Size(1), 1)
		bias := weight(9, 8, encoderHeads).TakeAt(places.Sub(places.Unsqueeze(1)).Abs().Min(7)).Permute(2, 0, 1)
		hiding := f.Where(mask, f.Full(tensor.Float32, 0), -math.MaxFloat32).Unsqueeze(1, 2)
		return q.MatMul(k.Transpose(2, 3)).Mul(0.25).Add(bias).Add(hiding).Softmax(3).MatMul(v)
	}
	sum := func(x, mask f.Value) f.Value { return f.Where(mask.Unsqueeze(2), x, 0).Sum(1).Add(LastToken(x, mask)) }
	return []Case{
		Encoder{}.Case("padded", batch, length),
		Encoder{Attend: AddingToScores(-math.MaxFloat32), Pool: MeanOfTokens}.Case("padded, with a bias and a mean", batch, length),
		Encoder{Attend: selecting, PreNorm: true, TimeMajor: true}.Case("padded, with a filler and time first", batch, length),
		Encoder{Attend: Causally, Pool: sum, PreNorm: true, Rotary: true, SharedHeads: true}.Case("padded, causal and rotary", batch, length),
		Encoder{Attend: near, Pool: MeanOfTokens}.Case("padded, in a window on both sides", batch, length),
		Encoder{Attend: relative, Pool: MeanOfTokens}.Case("padded, with relative positions", batch, length),
	}
}
