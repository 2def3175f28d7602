package onnx_test

import (
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend/onnx"
	"github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
)

func TestAnInputWithADefaultIsAWeightUnlessItIsGiven(t *testing.T) {
	defaults := parseTensors(t, "float32[1] 2 | float32[1] 10")
	data := modelOf(17, input("gain", f32, 1), input("x", f32, 1), input("shift", f32, 1), onnxtest.Initializer("gain", defaults[0]), onnxtest.Initializer("shift", defaults[1]),
		node("Mul", "x,gain", "t"), node("Add", "t,shift", "y"), outputs("y"))
	model := parse(t, data)
	wantResults(t, model, "float32[1] 4 | float32[1] 3 | float32[1] 1", "float32[1] 13")
	wantFrom(t, compile(t, model, aot.Input{Name: "shift"}), "float32[1] 3 | float32[1] 1", "float32[1] 7")
	wantResults(t, parse(t, data, onnx.Given("gain")), "float32[1] 4 | float32[1] 3", "float32[1] 22")
	wantResults(t, model, "float32[1] 3", "float32[1] 16")

	_, err := onnx.Parse(data, onnx.Given("gian"))
	_ = wantError[*diag.ShapeError](t, err, `"gain" "shift"`)
}
