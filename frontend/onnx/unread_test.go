package onnx_test

import (
	"slices"
	"testing"

	"github.com/trident-compiler/trident/diag"
	o "github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/tensor"
)

func TestNothingInANodeIsPassedOver(t *testing.T) {
	x := o.Input("x", tensor.Float32, 1, 1, 2)
	for want, model := range map[string][]byte{
		`"slope"`:       o.Model(17, x, o.Node("Tanh", "x", "y", o.Name("culprit"), o.Attribute("slope", 2.0)), o.Outputs("y")),
		`"order"`:       o.Model(17, x, o.Node("GlobalMaxPool", "x", "y", o.Name("culprit"), o.Attribute("order", "NHWC")), o.Outputs("y")),
		`input 2, "x"`:  o.Model(17, x, o.Node("Add", "x,x,x", "y", o.Name("culprit")), o.Outputs("y")),
		`output 1, "m"`: o.Model(17, x, o.Node("com.microsoft.SkipLayerNormalization", "x,x,x", "n,m", o.Name("culprit")), o.Node("Neg", "m", "y"), o.Outputs("y")),
		"opset 40":      o.Model(40, x, o.Node("Tanh", "x", "y", o.Name("culprit")), o.Outputs("y")),
	} {
		_, err := runLazily(t, parse(t, model), parseTensors(t, "float32[1,1,2]")...)
		_ = wantError[*diag.ModelError](t, err, "culprit", want)
	}
}

func TestHintsAndNotesAreNoObstacle(t *testing.T) {
	pool := o.Node("GlobalMaxPool", "x", "y", o.Attribute("order", "NCHW"), o.Attribute("__layer", "head"), o.Attribute("consumed_inputs", 0))
	wantResults(t, parse(t, o.Model(6, o.Input("x", tensor.Float32, 1, 1, 2), pool, o.Outputs("y"))), "float32[1,1,2] 1 2", "float32[1,1,1] 2")
}

func TestUnpoolingPutsEachPeakBackWhereItWas(t *testing.T) {
	window := slices.Concat(o.Attribute("kernel_shape", 2), o.Attribute("strides", 2))
	model := o.Model(17, o.Input("x", tensor.Float32, 1, 2, 3), o.Node("MaxPool", "x", "peaks,at", window), o.Node("Shape", "x", "shape"),
		o.Node("MaxUnpool", "peaks,at,shape", "y", window), o.Outputs("y"))
	wantResults(t, parse(t, model), "float32[1,2,3] 1 2 9 4 3 9", "float32[1,2,3] 0 2 0 4 0 0")
}
