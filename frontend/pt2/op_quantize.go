package pt2

import (
	"strings"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

var quantizeOperators = map[string]operator{
	"fake_quantize_per_tensor_affine fake_quantize_per_tensor_affine_cachemask _fake_quantize_per_tensor_affine_cachemask_tensor_qparams " +
		"fake_quantize_per_channel_affine fake_quantize_per_channel_affine_cachemask": fakeQuantize,
	"quantized_decomposed.quantize_per_tensor quantized_decomposed.quantize_per_channel":     func(c *call) any { return c.quantized() },
	"quantized_decomposed.dequantize_per_tensor quantized_decomposed.dequantize_per_channel": func(c *call) any { return c.dequantized(c.self()) },
}

// grid returns the scale or the zero point, as float32 that broadcasts to the first operand.
func (c *call) grid(name string) frontend.Value {
	if c.arg(name, name+"s") == nil {
		return frontend.Full(tensor.Float32, 0)
	}
	parameter := asTensor(c.arg(name, name+"s"), tensor.Float32)
	if c.has("axis") {
		return compose.Along(parameter, c.integer("axis"), c.self())
	}
	return parameter.Reshape()
}

// quantized multiplies by the scale's reciprocal, as PyTorch does: dividing would round some values the other way.
func (c *call) quantized() frontend.Value {
	step := c.grid("scale").Reciprocal()
	if scale, literal := c.arg("scale").(float64); literal && strings.Contains(c.node.Target, "quantized_decomposed") {
		step = frontend.Full(tensor.Float32, 1/scale)
	}
	return c.self().Cast(tensor.Float32).Mul(step).Round().Add(c.grid("zero_point")).Clamp(c.integer("quant_min"), c.integer("quant_max"))
}

func (c *call) dequantized(levels frontend.Value) frontend.Value {
	c.ignore("quant_min", "quant_max")
	return levels.Cast(tensor.Float32).Sub(c.grid("zero_point")).Mul(c.grid("scale"))
}

func fakeQuantize(c *call) any {
	y := c.dequantized(c.quantized())
	if c.has("fake_quant_enabled") {
		return frontend.Where(c.tensor("fake_quant_enabled").Reshape().Cast(tensor.Bool), y, c.self().Cast(tensor.Float32))
	}
	return y
}
