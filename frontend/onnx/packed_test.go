package onnx_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/engine"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
	ox "github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/tensor"
)

// nibbles gives a graph a matrix of four bits whose rows are all the two elements of one byte.
func nibbles(name string, element onnxproto.ElementType, rows int, pair byte) ox.Part {
	return ox.Message(5, ox.Message(8, []byte(name)), ox.Varint(1, rows), ox.Varint(1, 2), ox.Varint(2, int(element)), ox.Message(9, slices.Repeat([]byte{pair}, rows)))
}

func TestInitializersOfFourBitsAreDequantizedAndStayPacked(t *testing.T) {
	// The rows are 15 and 3, or as signed integers -1 and 3. Both zero points are 1.
	for element, want := range map[onnxproto.ElementType][]string{
		onnxproto.Uint4: {"float32[1,2] 896 192", "float32[1,2] 45 9"}, onnxproto.Int4: {"float32[1,2] -128 192", "float32[1,2] -3 9"},
	} {
		weights := slices.Concat(nibbles("w", element, 32, 0x3f), nibbles("zeros", element, 2, 0x11), ox.Outputs("y"))
		product := parse(t, ox.Model(21, weights, ox.Input("x", tensor.Float32, 1, 32), ox.Initializer("scales", parseTensor(t, "float32[2,2] 1 2 3 4", 0)),
			ox.Node("DequantizeLinear", "w,scales,zeros", "floats", ox.Attribute("axis", 0), ox.Attribute("block_size", 16)), ox.Node("MatMul", "x,floats", "y")))
		wantResults(t, product, "float32[1,32]"+strings.Repeat(" 1", 32), want[0])
		steps := kit.Must(compile(t, product, aot.Input{Shape: []int{1, 32}}).Report())(t).Steps
		if !slices.ContainsFunc(steps, func(s engine.Step) bool { return strings.Contains(s.Tactic, "int4") }) {
			t.Errorf("%v: the steps are %v", element, steps)
		}
		lookup := parse(t, ox.Model(21, nibbles("w", element, 32, 0x3f), ox.Outputs("y"), ox.Input("ids", tensor.Int64, 1),
			ox.Initializer("scales", parseTensor(t, "float32[32,1]"+strings.Repeat(" 3", 32), 0)),
			ox.Node("com.microsoft.GatherBlockQuantized", "w,ids,scales", "y", ox.Attribute("block_size", 16))))
		wantResults(t, lookup, "int64[1] 7", want[1])
	}
}

func TestOtherOperatorsRefuseFourBits(t *testing.T) {
	model := parse(t, ox.Model(21, nibbles("w", onnxproto.Int4, 1, 1), ox.Outputs("y"), ox.Input("x", tensor.Float32, 2), ox.Node("QuantizeLinear", "x,x,w", "y")))
	_, err := runLazily(t, model, parseTensor(t, "float32[2]", 0))
	kit.Refused[error](t, err, "int4 or uint4")
}
