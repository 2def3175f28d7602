package onnx

import (
	"cmp"
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/frontend/nn"
	"github.com/trident-compiler/trident/tensor"
)

var normOperators = table{
	"BatchNormalization":        many(batchNorm),
	"GroupNormalization":        inFloat32(groupNorm),
	"ImageScaler":               inFloat32(imageScaler),
	"InstanceNormalization":     inFloat32(instanceNorm),
	"LRN":                       inFloat32(localResponseNorm),
	"LayerNormalization":        many(layerNorm),
	"LpNormalization":           inFloat32(lpNormalization),
	"MeanVarianceNormalization": inFloat32(meanVarianceNorm),
	"RMSNormalization":          one(rmsNorm),
}

func (n *node) epsilon() float64 { return n.float("epsilon", 1e-5) }

// layerEpsilon is epsilon for package nn, where 0 would mean the default.
func (n *node) layerEpsilon() float64 { return cmp.Or(n.epsilon(), math.SmallestNonzeroFloat64) }

// moments returns the mean and the variance over axes, which remain with size 1.
func moments(x value, axes ...int) (mean, variance value) {
	mean = x.Mean(axes...).Unsqueeze(axes...)
	deviation := x.Sub(mean)
	return mean, deviation.Mul(deviation).Mean(axes...).Unsqueeze(axes...)
}

func batchNorm(n *node) []value {
	x := n.in(0)
	parameter := func(i int) value { return n.in(i).Cast(compose.Widen(x).DType()) }
	mean, variance := parameter(3), parameter(4)
	var running []value
	if n.int("spatial", 1) == 0 && mean.Rank() > 1 { // each position has statistics of its own
		y := compose.Widen(x).Sub(mean).Div(variance.Add(n.epsilon()).Sqrt())
		return []value{y.Mul(parameter(1)).Add(parameter(2)).Cast(x.DType())}
	}
	if n.flag("training_mode") {
		mean, variance = moments(compose.Widen(x), append([]int{0}, x.Axes()[min(2, x.Rank()):]...)...)
		mean, variance = mean.Flatten(0, -1), variance.Flatten(0, -1)
		momentum := n.float("momentum", 0.9)
		for i, batch := range []value{mean, variance} {
			running = append(running, parameter(3+i).Mul(momentum).Add(batch.Mul(1-momentum)).Cast(n.in(3+i).DType()))
		}
	}
	y := x
	if x.Rank() == 1 { // one channel
		y = x.Unsqueeze(1)
	}
	y = nn.BatchNorm{Weight: parameter(1), Bias: parameter(2), RunningMean: mean, RunningVar: variance, Epsilon: n.layerEpsilon()}.Forward(y).Reshape(x.Shape())
	return append([]value{y}, running...)
}

// scaleAndShift applies inputs 1 and 2 along axis 1.
func (n *node) scaleAndShift(x value) value {
	return x.Mul(compose.Along(n.in(1).Cast(x.DType()), 1, x)).Add(compose.Along(n.in(2).Cast(x.DType()), 1, x))
}

func instanceNorm(n *node, x value) value { return n.scaleAndShift(x.Standardize(2, n.epsilon())) }

func groupNorm(n *node, x value) value {
	groups := n.positive("num_groups")
	perChannel := func(i int) value {
		p := n.in(i).Cast(x.DType())
		if n.opset < 21 && p.Len() != x.Size(1) { // there is one for each group
			return p.Unsqueeze(1).Expand(groups, x.Size(1).Div(groups)).Flatten(0, 1)
		}
		return p
	}
	return nn.GroupNorm{Weight: perChannel(1), Bias: perChannel(2), Groups: groups, Epsilon: n.layerEpsilon()}.Forward(x)
}

func layerNorm(n *node) []value {
	x := n.in(0)
	first := compose.Position(n.int("axis", -1), x.Rank())
	y := x.Standardize(first, n.epsilon()).Mul(n.in(1))
	if n.given(2) {
		y = y.Add(n.in(2))
	}
	if len(n.Outputs) == 1 {
		return []value{y}
	}
	stash := n.dtype("stash_type", tensor.Float32)
	mean, variance := moments(x.Cast(stash), x.Axes()[first:]...)
	return []value{y, mean, variance.Add(n.epsilon()).Rsqrt()}
}

func rmsNorm(n *node) value {
	return n.in(0).RMSNormalize(n.int("axis", -1), n.epsilon()).Cast(n.in(1).DType()).Mul(n.in(1))
}

func lpNormalization(n *node, x value) value {
	axis := n.int("axis", -1)
	norm := lpNorm(x, n.int("p", 2), axis).Unsqueeze(axis)
	return frontend.Where(norm.Equal(0), 0, x.Div(norm))
}

func meanVarianceNorm(n *node, x value) value {
	axes := n.ints("axes")
	if len(axes) == 0 {
		axes = []int{0, 2, 3}
	}
	if n.flag("across_channels") {
		axes = []int{0, 1, 2, 3}
	}
	mean, variance := moments(x, axes...)
	if n.int("normalize_variance", 1) == 0 {
		return x.Sub(mean)
	}
	return x.Sub(mean).Div(variance.Sqrt().Add(1e-9))
}

func localResponseNorm(n *node, x value) value {
	size := n.positive("size")
	energy := x.Mul(x).Pad(1, (size-1)/2, size/2, 0).Windows(1, size, 1, 1).Sum(-1)
	return x.Div(energy.Mul(n.float("alpha", 1e-4) / float64(size)).Add(n.float("bias", 1)).Pow(n.float("beta", 0.75)))
}

func imageScaler(n *node, x value) value {
	if x = x.Mul(n.float("scale", 1)); !n.has("bias") {
		return x
	}
	return x.Add(compose.Along(vector(n.attribute("bias").Floats).Cast(x.DType()), 1, x))
}
