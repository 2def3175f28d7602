package compose

import (
	"math"

	"github.com/zeebo/xxh3"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
)

// A Stream is the random numbers of one operator. The i-th is a hash of i, the target's seed and
// the stream's name, so it depends on no device, no fusion and no order of evaluation.
type Stream struct{ key value }

// NewStream returns the stream that has a name, in one iteration of each loop around it.
func NewStream(name string, iterations ...frontend.Value) Stream {
	seed := frontend.Value(trace.Finish(ir.New(ir.Seed, ir.Type{DType: tensor.Uint64}, ir.Attr{})))
	s := Stream{seed}.split(word(xxh3.HashString(name)))
	for _, i := range iterations {
		s = s.split(i.Reshape().Cast(tensor.Uint64))
	}
	return s
}

func word(bits uint64) value {
	t, _ := tensor.Of([]uint64{bits})
	return frontend.Const(t)
}

func (s Stream) split(salt value) Stream { return Stream{s.at(word(0)).Xor(salt)} }

// at returns 64 bits for each counter. It is Steele, Lea and Flood's SplitMix64.
func (s Stream) at(counter value) value {
	mix := func(z value) value {
		z = z.Xor(z.ShiftRight(30)).Mul(word(0xbf58476d1ce4e5b9))
		z = z.Xor(z.ShiftRight(27)).Mul(word(0x94d049bb133111eb))
		return z.Xor(z.ShiftRight(31))
	}
	return mix(counter.Add(1).Mul(word(0x9e3779b97f4a7c15)).Add(mix(s.key)))
}

// Bits returns int64s of which the lowest width bits are random.
func (s Stream) Bits(width int, shape []frontend.Dim) frontend.Value {
	return s.at(count(Product(shape)).Cast(tensor.Uint64)).ShiftRight(64 - width).Cast(tensor.Int64).Reshape(shape)
}

// Uniform returns floats from 0 up to, but never rounded to, 1.
func (s Stream) Uniform(dtype tensor.DType, shape []frontend.Dim) frontend.Value {
	width := map[tensor.DType]int{tensor.BFloat16: 8, tensor.Float16: 11, tensor.Float32: 24, tensor.Float64: 53}[dtype]
	if width == 0 {
		frontend.Failf("random fractions cannot be %v", dtype)
	}
	return s.Bits(width, shape).Cast(dtype).Mul(math.Exp2(-float64(width)))
}

// Exponential returns positive float64s with a mean of 1.
func (s Stream) Exponential(shape []frontend.Dim) frontend.Value {
	return s.Bits(52, shape).Cast(tensor.Float64).Add(0.5).Mul(0x1p-52).Log().Neg()
}

// Normal returns float64s with a mean of 0 and a variance of 1, by Box and Muller's transform.
func (s Stream) Normal(shape []frontend.Dim) frontend.Value {
	angle := s.split(word(1)).Uniform(tensor.Float64, shape).Mul(2 * math.Pi)
	return s.Exponential(shape).Mul(2).Sqrt().Mul(angle.Cos())
}

// Bernoulli returns bools that are true with the given probabilities.
func (s Stream) Bernoulli(p frontend.Value) frontend.Value {
	return s.Uniform(workingType(p), p.Shape()).Less(p.Cast(workingType(p)))
}

// Choose draws positions along the last axis, with replacement, in proportion to the weights.
func (s Stream) Choose(weights frontend.Value, draws frontend.Dim) frontend.Value {
	ends := weights.Cast(tensor.Float64).CumSum(-1)
	points := s.Uniform(tensor.Float64, append(weights.Shape()[:weights.Rank()-1], draws)).Mul(ends.Narrow(-1, -1, 1))
	return ends.Unsqueeze(-2).LessEqual(points.Unsqueeze(-1)).Cast(tensor.Int64).Sum(-1).Min(weights.Size(-1).Sub(1))
}
