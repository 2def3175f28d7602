package nn

import (
	"cmp"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

const defaultEpsilon = 1e-5

// A LayerNorm standardizes over the last axes: as many as Weight has, or one.
type LayerNorm struct {
	Weight  frontend.Value
	Bias    frontend.Value `nn:",optional"`
	Epsilon float64        // 1e-5 by default
}

// Forward standardizes x, then scales and shifts it.
func (n LayerNorm) Forward(x frontend.Value) frontend.Value {
	return affine(x.Standardize(firstCovered(n.Weight), cmp.Or(n.Epsilon, defaultEpsilon)), n.Weight, n.Bias)
}

// An RMSNorm divides by the root mean square over the last axes: as many as Weight has, or one.
type RMSNorm struct {
	Weight  frontend.Value
	Epsilon float64 // the machine epsilon of the type that it computes in, by default
}

// Forward normalizes x, then scales it.
func (n RMSNorm) Forward(x frontend.Value) frontend.Value {
	epsilon := 0x1p-23
	if x.DType() == tensor.Float64 {
		epsilon = 0x1p-52
	}
	return affine(x.RMSNormalize(firstCovered(n.Weight), cmp.Or(n.Epsilon, epsilon)), n.Weight, frontend.Value{})
}

func firstCovered(weight frontend.Value) int {
	if weight.IsZero() {
		return -1
	}
	return -weight.Rank()
}

// A GroupNorm standardizes each group of channels of [batch, channels, space...].
type GroupNorm struct {
	Weight  frontend.Value `nn:",optional"` // [channels]
	Bias    frontend.Value `nn:",optional"` // [channels]
	Groups  int            // one for each channel by default, which is instance norm
	Epsilon float64        // 1e-5 by default
}

// Forward standardizes x, then scales and shifts each channel.
func (n GroupNorm) Forward(x frontend.Value) frontend.Value {
	groups := x.Size(1)
	if n.Groups != 0 {
		groups = frontend.DimOf(n.Groups)
	}
	grouped := x.Reshape(x.Size(0), groups, x.Size(1).Div(groups), x.Shape()[2:])
	y := grouped.Standardize(2, cmp.Or(n.Epsilon, defaultEpsilon)).Reshape(x.Shape())
	return affine(y, perChannel(n.Weight, x), perChannel(n.Bias, x))
}

// A BatchNorm standardizes each channel of [batch, channels, space...] by stored statistics.
type BatchNorm struct {
	Weight      frontend.Value `nn:",optional"` // [channels]
	Bias        frontend.Value `nn:",optional"` // [channels]
	RunningMean frontend.Value // [channels]
	RunningVar  frontend.Value // [channels]
	Epsilon     float64        // 1e-5 by default
}

// Forward returns x*a + b. The two are constants, which compiling folds into a convolution before it.
func (n BatchNorm) Forward(x frontend.Value) frontend.Value {
	wide := func(v frontend.Value) frontend.Value {
		if v.IsZero() || x.DType() == tensor.Float64 {
			return v
		}
		return v.Cast(tensor.Float32)
	}
	var none frontend.Value
	scale := affine(wide(n.RunningVar).Add(cmp.Or(n.Epsilon, defaultEpsilon)).Rsqrt(), wide(n.Weight), none)
	shift := affine(wide(n.RunningMean).Neg(), scale, wide(n.Bias))
	return affine(wide(x), perChannel(scale, x), perChannel(shift, x)).Cast(x.DType())
}
