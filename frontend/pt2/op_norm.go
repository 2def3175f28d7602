package pt2

import (
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/frontend/nn"
)

var normOperators = map[string]operator{
	"layer_norm native_layer_norm": layerNorm,
	"rms_norm":                     rmsNorm,
	"group_norm native_group_norm": groupNorm,
	"instance_norm":                instanceNorm,
	"batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training": batchNorm,
	"_weight_norm _weight_norm_interface":                                                        weightNorm,
}

// epsilon returns the operand eps. It is never 0, which package nn takes to mean the default.
func (c *call) epsilon() float64 { return max(c.floatOr("eps", 1e-5), math.SmallestNonzeroFloat64) }

func (c *call) parameter(name string) frontend.Value { return c.optional(name, c.workingType()) }

// withStatistics adds what the native forms also return: the mean and the reciprocal deviation of
// x over its axes from first on, which keep a size of 1 if keep is set.
func (c *call) withStatistics(y, x frontend.Value, first int, keep bool) []frontend.Value {
	if len(c.outputs) == 1 {
		return []frontend.Value{y}
	}
	axes := x.Axes()[compose.Position(first, x.Rank()):]
	mean := x.Mean(axes...)
	scale := square(x.Sub(mean.Unsqueeze(axes...))).Mean(axes...).Add(c.epsilon()).Rsqrt()
	if keep {
		return []frontend.Value{y, mean.Unsqueeze(axes...), scale.Unsqueeze(axes...)}
	}
	return []frontend.Value{y, mean, scale}
}

func (c *call) scaledAndShifted(x frontend.Value) frontend.Value {
	if c.has("weight") {
		x = x.Mul(c.parameter("weight"))
	}
	if c.has("bias") {
		x = x.Add(c.parameter("bias"))
	}
	return x
}

func layerNorm(c *call) any {
	x, first := c.working(0), -len(c.list("normalized_shape"))
	return c.withStatistics(c.scaledAndShifted(x.Standardize(first, c.floatOr("eps", 1e-5))), x, first, true)
}

func rmsNorm(c *call) any {
	x, shape := c.working(0), c.sizes("normalized_shape")
	layer := nn.RMSNorm{Weight: c.parameter("weight")}
	if layer.Weight.IsZero() {
		layer.Weight = frontend.Full(x.DType(), 1, shape)
	}
	if c.has("eps") {
		layer.Epsilon = c.epsilon()
	}
	return layer.Forward(x)
}

func groupNorm(c *call) any {
	c.ignore("N", "C", "HxW")
	x, groups := c.working(0), asInt(c.arg("num_groups", "group"))
	y := nn.GroupNorm{Weight: c.parameter("weight"), Bias: c.parameter("bias"), Groups: groups, Epsilon: c.epsilon()}.Forward(x)
	return c.withStatistics(y, x.Reshape(x.Size(0), groups, x.Flatten(1, -1).Size(1).Div(groups)), 2, false)
}

func instanceNorm(c *call) any {
	if !c.flag("use_input_stats", true) {
		return batchNorm(c)
	}
	c.mustNotTrain(c.has("running_mean"))
	return nn.GroupNorm{Weight: c.parameter("weight"), Bias: c.parameter("bias"), Epsilon: c.epsilon()}.Forward(c.working(0))
}

func batchNorm(c *call) any {
	x, training := c.working(0), c.flag("training", false)
	layer := nn.BatchNorm{
		Weight: c.parameter("weight"), Bias: c.parameter("bias"), Epsilon: c.epsilon(),
		RunningMean: c.parameter("running_mean"), RunningVar: c.parameter("running_var"),
	}
	if !layer.RunningMean.IsZero() {
		c.mustNotTrain(training)
		return layer.Forward(x)
	}
	// Without stored statistics, it is instance norm over a batch of one.
	channels := x.Transpose(0, 1).Unsqueeze(0)
	y := nn.GroupNorm{Weight: layer.Weight, Bias: layer.Bias, Epsilon: layer.Epsilon}.Forward(channels)
	return c.withStatistics(y.Squeeze(0).Transpose(0, 1), channels.Squeeze(0), 1, false)
}

func weightNorm(c *call) any {
	direction, axes := c.working(0), c.self().Axes()
	if c.integerOr("dim", 0) != -1 { // which means the whole tensor here
		axes = endingWith(direction, c.axis(0))[:len(axes)-1]
	}
	length := vectorNorm(2)(direction, axes...).Unsqueeze(axes...)
	return []any{direction.Mul(c.working(1).Div(length)), length}
}
