package onnx

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
)

// No tensor has a type of float8. Such a value stands as the uint8 of its bits, and the tracing
// notes its format. Only the operators that convert or move elements may read it.

var float8Formats = map[onnxproto.ElementType]ir.Float8Format{
	onnxproto.E4M3FN:   ir.E4M3,
	onnxproto.E4M3FNUZ: {Fraction: 3, Bias: 8, Greatest: 0x7f},
	onnxproto.E5M2:     {Fraction: 2, Bias: 15, Greatest: 0x7b, HasInfinity: true},
	onnxproto.E5M2FNUZ: {Fraction: 2, Bias: 16, Greatest: 0x7f},
}

func isFloat8(element onnxproto.ElementType) bool {
	_, is := float8Formats[element]
	return is
}

var (
	readFloat8 = strings.Fields("QuantizeLinear DequantizeLinear Cast CastLike Shape Size")
	moveFloat8 = strings.Fields("Identity Reshape Transpose Flatten Squeeze Unsqueeze Expand Slice Split Concat Gather")
)

// followFloat8 notes that a node's results are float8, if it has moved such.
func (n *node) followFloat8(results []value) {
	i := slices.IndexFunc(n.inputs, n.scope.isFloat8)
	if i < 0 || slices.Contains(readFloat8, n.Op) {
		return
	}
	n.refuse(!slices.Contains(moveFloat8, n.Op), "an input of float8")
	for _, y := range results {
		n.scope.float8s[y] = n.scope.float8s[n.inputs[i]]
	}
}

func (t *tracing) isFloat8(x value) bool { return t.float8s[x] != 0 }

// refuseFloat8 is for the outputs of a model, a branch or a loop, whose bits would pass for integers.
func (t *tracing) refuseFloat8(g *onnxproto.Graph, outputs []value) []value {
	if i := slices.IndexFunc(outputs, t.isFloat8); i >= 0 {
		trace.FailWithFix(fmt.Sprintf("the output %q is %v, which is not supported", g.Outputs[i], t.float8s[outputs[i]]),
			"end the graph with a DequantizeLinear or a Cast")
	}
	return outputs
}

// constant is constantOf for a tensor that may be float8.
func (t *tracing) constant(proto *onnxproto.Tensor, name string) value {
	if !isFloat8(proto.Element) || proto.Packed == nil {
		return constantOf(proto, name)
	}
	bits, _ := proto.Packed.Reshape(proto.Shape...) // it was filled for that shape
	x := frontend.Const(bits)
	t.float8s[x] = proto.Element
	return x
}

// widened returns an input, as float32 if it is float8.
func (n *node) widened(i int) value {
	if x := n.in(i); n.scope.isFloat8(x) {
		return compose.FromFloat8(x, float8Formats[n.scope.float8s[x]])
	}
	return n.in(i)
}

func (n *node) toFloat8(x value, element onnxproto.ElementType) value {
	y := compose.ToFloat8(x.Cast(tensor.Float32), float8Formats[element], n.int("saturate", 1) != 0)
	n.scope.float8s[y] = element
	return y
}
