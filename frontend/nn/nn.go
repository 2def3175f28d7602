// Package nn holds the usual layers of neural networks.
//
// A layer is a plain struct. Its weights are [frontend.Value] fields in PyTorch's layouts and under
// PyTorch's names, so [LoadSafetensors] can fill a whole model from a checkpoint. The zero value of
// a setting means PyTorch's default, and an optional weight may be left out.
package nn

import "github.com/trident-compiler/trident/frontend"

// A Layer takes one tensor and gives one.
type Layer interface {
	Forward(x frontend.Value) frontend.Value
}

// A Func is a layer without weights, such as Func(frontend.Value.Relu).
type Func func(frontend.Value) frontend.Value

// Forward calls f.
func (f Func) Forward(x frontend.Value) frontend.Value { return f(x) }

// A Sequential runs layers in order.
type Sequential []Layer

// Forward gives each layer the result of the one before it.
func (s Sequential) Forward(x frontend.Value) frontend.Value {
	for _, layer := range s {
		x = layer.Forward(x)
	}
	return x
}

// A Linear multiplies the last axis by a matrix.
type Linear struct {
	Weight frontend.Value // [out, in]
	Bias   frontend.Value `nn:",optional"` // [out]
}

// Forward turns [..., in] into [..., out].
func (l Linear) Forward(x frontend.Value) frontend.Value {
	return affine(x.MatMul(l.Weight.Transpose(0, -1)), frontend.Value{}, l.Bias)
}

// An Embedding looks up a vector for each integer.
type Embedding struct {
	Weight frontend.Value // [vocabulary, width]
}

// Forward adds an axis of the table's width to ids. An id beyond the table fails the run.
func (e Embedding) Forward(ids frontend.Value) frontend.Value { return e.Weight.Take(0, ids) }

// affine returns x*scale + shift, where either may be absent.
func affine(x, scale, shift frontend.Value) frontend.Value {
	if !scale.IsZero() {
		x = x.Mul(scale)
	}
	if !shift.IsZero() {
		x = x.Add(shift)
	}
	return x
}

// perChannel shapes an optional vector so that it broadcasts along axis 1 of x.
func perChannel(vector, x frontend.Value) frontend.Value {
	for i := 2; i < x.Rank() && !vector.IsZero(); i++ {
		vector = vector.Unsqueeze(-1)
	}
	return vector
}
