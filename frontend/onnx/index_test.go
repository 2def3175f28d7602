package onnx_test

import (
	"testing"

	"github.com/trident-compiler/trident/diag"
	o "github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/tensor"
)

func TestAClassOrAFeatureDoesNotCountFromTheEnd(t *testing.T) {
	for _, op := range []string{"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss", "ai.onnx.ml.ArrayFeatureExtractor"} {
		model := o.Model(17, o.Input("x", tensor.Float32, 2, 3), o.Input("i", tensor.Int64, 2), o.Node(op, "x,i", "y"), o.Outputs("y"))
		_, err := runLazily(t, parse(t, model), parseTensors(t, "float32[2,3] | int64[2] 1 -2")...)
		_ = wantError[*diag.IndexError](t, err, "index -2 is out of range")
	}
}
