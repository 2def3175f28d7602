package arch

import (
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/nn"
)

func (w Weights) linear(name string, x value) value { return w.Project(name, x, true) }

// Project applies the linear layer that has a name.
func (w Weights) Project(name string, x value, bias bool) value {
	layer := nn.Linear{Weight: w.at(name).get("weight")}
	if bias {
		layer.Bias = w.at(name).get("bias")
	}
	return layer.Forward(x)
}

func (w Weights) embed(name string, ids value) value {
	return nn.Embedding{Weight: w.at(name).get("weight")}.Forward(ids)
}

func (w Weights) layerNorm(name string, x value, epsilon float64) value {
	return nn.LayerNorm{Weight: w.at(name).get("weight"), Bias: w.at(name).get("bias"), Epsilon: epsilon}.Forward(x)
}

func (w Weights) rmsNorm(name string, x value, epsilon float64) value {
	return nn.RMSNorm{Weight: w.at(name).get("weight"), Epsilon: epsilon}.Forward(x)
}

// splitHeads turns [batch, length, width] into [batch, heads, length, depth], and joinHeads turns it back.
func splitHeads(x value, heads int) value {
	return x.Reshape(x.Size(0), x.Size(1), heads, x.Size(2).Div(heads)).Transpose(1, 2)
}

func joinHeads(x value) value { return x.Transpose(1, 2).Flatten(2, 3) }

var activations = map[string]func(value) value{
	"gelu": value.Gelu, "gelu_python": value.Gelu,
	"gelu_new": value.GeluTanh, "gelu_fast": value.GeluTanh, "gelu_pytorch_tanh": value.GeluTanh,
	"relu": value.Relu, "silu": value.Silu, "swish": value.Silu, "tanh": value.Tanh,
	"quick_gelu": func(x value) value { return x.Mul(x.Mul(1.702).Sigmoid()) },
}

func (c *Config) activation(key, otherwise string) func(value) value {
	activation := activations[Setting(c, key, otherwise)]
	if activation == nil {
		c.Refuse(key)
	}
	return activation
}

// An encoder is the stack of layers that BERT and its relatives share, each under its own names.
type encoder struct {
	names         encoderNames
	layers, heads int
	epsilon       float64
	activation    func(value) value
}

type encoderNames struct {
	layers, query, key, value, attended, firstNorm, up, down, secondNorm string
}

func (c *Config) encoder(names encoderNames) encoder {
	c.Absent("is_causal")
	return encoder{names, c.layers("num_hidden_layers", 12), c.Size("num_attention_heads", 12), Setting(c, "layer_norm_eps", 1e-12), c.activation("hidden_act", "gelu")}
}

// encode runs the layers, each with its norms after the residuals. bias is optional.
func (e encoder) encode(w Weights, x value, text Text, bias value) value {
	options := frontend.AttentionOptions{Mask: text.Mask.Unsqueeze(1, 2), Bias: bias}
	for i := range e.layers {
		layer := w.item(e.names.layers, i)
		x = layer.layerNorm(e.names.firstNorm, e.attend(layer, x, true, options).Add(x), e.epsilon)
		x = layer.layerNorm(e.names.secondNorm, e.feedForward(layer, x).Add(x), e.epsilon)
	}
	return x
}

func (e encoder) attend(layer Weights, x value, bias bool, options frontend.AttentionOptions) value {
	heads := func(name string) value { return splitHeads(layer.Project(name, x, bias), e.heads) }
	return layer.linear(e.names.attended, joinHeads(frontend.Attention(heads(e.names.query), heads(e.names.key), heads(e.names.value), options)))
}

func (e encoder) feedForward(layer Weights, x value) value {
	return layer.linear(e.names.down, e.activation(layer.linear(e.names.up, x)))
}

func positionsOf(text Text) value { return frontend.Range(0, text.IDs.Size(1), 1) }
