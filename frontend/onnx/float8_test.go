package onnx_test

import (
	"testing"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
	ox "github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/tensor"
)

func float8s(name string, element onnxproto.ElementType, bits ...byte) ox.Part {
	return ox.Message(5, ox.Message(8, []byte(name)), ox.Varint(1, len(bits)), ox.Varint(2, int(element)), ox.Message(9, bits))
}

func TestEachFloat8IsQuantizedToAndDequantized(t *testing.T) {
	const x = "float32[7] 2.125 -2.6 0.005 -1e-9 nan 1000 -1e6"
	for element, want := range map[onnxproto.ElementType][2]string{
		onnxproto.E4M3FN:   {"2 -2.5 0.00390625 0 nan 896 -896", "2 -2.5 0.00390625 0 nan nan nan"},
		onnxproto.E4M3FNUZ: {"2 -2.5 0.005859375 0 nan 480 -480", "2 -2.5 0.005859375 0 nan nan nan"},
		onnxproto.E5M2:     {"2 -2.5 0.0048828125 0 nan 1024 -114688", "2 -2.5 0.0048828125 0 nan 1024 -inf"},
		onnxproto.E5M2FNUZ: {"2 -2.5 0.0048828125 0 nan 1024 -114688", "2 -2.5 0.0048828125 0 nan 1024 nan"},
	} {
		for overflows, values := range want {
			model := parse(t, ox.Model(21, float8s("zero", element, 0), ox.Initializer("scale", parseTensor(t, "float32[] 2", 0)),
				ox.Input("x", tensor.Float32, 7), ox.Outputs("y"),
				ox.Node("QuantizeLinear", "x,scale,zero", "q", ox.Attribute("saturate", 1-overflows)), ox.Node("DequantizeLinear", "q,scale,zero", "y")))
			wantResults(t, model, x, "float32[7] "+values)
		}
	}
}

func TestFloat8IsCastAndMoved(t *testing.T) {
	model := parse(t, ox.Model(21, float8s("w", onnxproto.E4M3FN, 0x38, 0xc4), ox.Input("x", tensor.Float16, 1), ox.Outputs("y"),
		ox.Node("CastLike", "x,w", "q"), ox.Node("Concat", "w,q", "all", ox.Attribute("axis", 0)),
		ox.Node("Cast", "all", "coarse", ox.Attribute("to", int(onnxproto.E5M2))), ox.Node("CastLike", "coarse,x", "y")))
	wantResults(t, model, "float16[1] 1.7", "float16[3] 1 -3 1.75")
}

func TestFloat8NeverPassesForIntegers(t *testing.T) {
	for op, want := range map[string]string{"Identity": `the output "y" is float8e4m3fn`, "Abs": "an input of float8"} {
		model := parse(t, ox.Model(21, ox.Input("x", tensor.Float32, 2), ox.Outputs("y"),
			ox.Node("Cast", "x", "q", ox.Attribute("to", int(onnxproto.E4M3FN))), ox.Node(op, "q", "y")))
		_, err := runLazily(t, model, parseTensor(t, "float32[2]", 0))
		kit.Refused[error](t, err, want)
	}
}
