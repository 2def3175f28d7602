// Package demo holds the model that the command's demo and the parity suite use.
package demo

import (
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/nn"
	"github.com/trident-compiler/trident/tensor"
)

// QKV is the start of a vision transformer: it puts a learnt token in front of the patches,
// projects to Q, K and V, and splits the 12 heads.
type QKV struct {
	Token frontend.Value
	Proj  nn.Linear
}

// NewQKV returns the model with seeded random weights.
func NewQKV(width int) *QKV {
	return &QKV{Token: Weight(1, 1, 1, width), Proj: Linear(2, width, 3*width)}
}

// Forward takes [batch, patches, width].
func (m *QKV) Forward(x frontend.Value) frontend.Value {
	batch := x.Size(0)
	x = frontend.Cat(1, m.Token.Expand(batch, -1, -1), x)
	return m.Proj.Forward(x).Reshape(batch, x.Size(1), 3, 12, -1)
}

// Linear returns a layer with seeded random weights.
func Linear(seed uint64, in, out int) nn.Linear {
	return nn.Linear{Weight: Weight(seed, out, in), Bias: Weight(seed+1<<32, out)}
}

// Weight returns seeded random numbers, scaled so that a layer keeps the size of its input.
// It returns the zero Value for a shape that no tensor can have.
func Weight(seed uint64, shape ...int) frontend.Value {
	t, err := tensor.Random(seed, tensor.Float32, shape...)
	if err != nil {
		return frontend.Value{}
	}
	values, _ := tensor.Data[float32](t)
	scale := float32(1 / math.Sqrt(float64(t.Len()/shape[0])))
	for i := range values {
		values[i] *= scale
	}
	return frontend.Const(t)
}
