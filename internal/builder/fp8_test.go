package builder_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/checks/corpus"
	"github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/demo"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func TestCalibratedLayersBecomeFloat8Products(t *testing.T) {
	for _, c := range slices.Concat(corpus.Architectures()[:4], corpus.Products()[6:11], []corpus.Case{corpus.PostNorm()}) {
		operands, relative := simulate(t, c, "cuda -precision=fp8 -pin=*:fp8")
		if slices.ContainsFunc(operands, func(o string) bool { return o != "fp8" }) || !(3e-3 < relative && relative < 7e-2) {
			t.Errorf("%s: the products take %v, and the error is %.2g", c.Name, operands, relative)
		}
	}
}

func TestAModelOfFloat8KeepsItsMeaning(t *testing.T) {
	for _, c := range corpus.Float8() {
		for text, want := range map[string]string{"cuda -precision=fp16": "fp8", "cuda": "float32", "cpu": "float32"} {
			if operands, relative := simulate(t, c, text); !slices.Equal(operands, []string{want}) || !(relative < 1e-6) {
				t.Errorf("%s on %s: the products take %v, and the error is %.2g", c.Name, text, operands, relative)
			}
		}
	}
}

func TestFP8LeavesTheEndsOfAModelInFP16(t *testing.T) {
	for text, want := range map[string]string{
		"cuda -precision=fp8":                     "float16 fp8 fp8 fp8 fp8 float16",
		"cuda -precision=fp8 -pin=*:fp8,*#3:fp32": "fp8 fp8 float32 fp8 fp8 fp8",
		"cuda -precision=fp16 -pin=*:fp8":         "float16 float16 float16 float16 float16 float16",
		"cpu -precision=fp8":                      "float32 float32 float32 float32 float32 float32",
	} {
		if got, _ := simulate(t, corpus.PostNorm(), text); strings.Join(got, " ") != want {
			t.Errorf("%s: the products take %v, want %v", text, got, want)
		}
	}
}

func TestFP8RoundsOnlyWhatVariesInAnInput(t *testing.T) {
	c := corpus.Case{Name: "far from 0", Inputs: corpus.X(64, 40), Model: func(x frontend.Value) frontend.Value {
		return demo.Linear(1, 40, 24).Forward(x.Add(frontend.Range(0, 40, 1).Cast(x.DType())))
	}}
	if operands, relative := simulate(t, c, "cuda -precision=fp8"); operands[0] != "fp8" || !(relative < 4e-3) {
		t.Errorf("the product takes %v, and the error is %.2g", operands, relative)
	}
	table := calibrate(t, c)
	for name, r := range table {
		r.Centres = r.Centres[2:]
		table[name] = r
	}
	_, _, err := builder.Lower(t.Context(), testkit.Must(c.Trace())(t), target.Target{Device: target.CUDA, Precision: target.FP8}, table, nil)
	testkit.Refused[error](t, err, "made for another model")
}

func TestRoundingToEightBitsTakesNoStepOfItsOwn(t *testing.T) {
	for _, c := range []corpus.Case{corpus.PostNorm(), corpus.Architectures()[2]} {
		for _, precision := range []target.Precision{target.INT8, target.FP8} {
			on := target.Target{Device: target.CUDA, Precision: precision, Pin: "*:fp8"}
			p, _, err := builder.Lower(t.Context(), testkit.Must(c.Trace())(t), on, calibrate(t, c), nil)
			testkit.OK(t, err)
			for _, step := range p.Segments[0].Steps {
				if step.Op == plan.Map || step.Sequel != nil && step.Output.Buffer.DType != tensor.Float16 {
					t.Errorf("%s in %s has a %s to %v for %v", c.Name, precision, step.Kind(), step.Result(), step.Fused())
				}
			}
		}
	}
}
