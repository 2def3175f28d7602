package builder_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/checks/corpus"
	"github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/reference"
	"github.com/trident-compiler/trident/internal/program/quantize"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func sample(t *testing.T, c corpus.Case) []*tensor.Tensor {
	return testkit.Must(c.Sample(1, func(d corpus.Dim) int { return min(d.Max, 20) }))(t)
}

func calibrate(t *testing.T, c corpus.Case) quantize.Table {
	e := testkit.Open(builder.Build(t.Context(), testkit.Must(c.Trace())(t), target.Target{Device: target.CPU}, builder.Options{}))(t)
	return testkit.Must(e.Calibrate(t.Context(), func(yield func([]*tensor.Tensor, error) bool) { yield(sample(t, c), nil) }))(t)
}

// simulate lowers a case for a GPU, and evaluates the result on the reference. It returns the type
// that each product takes, and the relative error.
func simulate(t *testing.T, c corpus.Case, text string) (operands []string, relative float64) {
	p, on := testkit.Must(c.Trace())(t), testkit.Must(target.Parse(text))(t)
	inputs := sample(t, c)
	var table quantize.Table
	if builder.NeedsCalibration(on.Precision) {
		table = calibrate(t, c)
	}
	var lowered *ir.Graph
	plan, _, err := builder.Lower(t.Context(), p, on, table, func(_ string, g *ir.Graph) { lowered = g })
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range plan.Segments[0].Steps {
		if step.InFloat8() {
			operands = append(operands, "fp8")
		} else if step.Op == ir.MatMul || step.Op == ir.NormMatMul || step.Op == ir.Conv {
			operands = append(operands, step.Compute.String())
		}
	}
	sizes := make([]int64, len(p.Symbols))
	if err := p.Solve(inputs, sizes); err != nil {
		t.Fatal(err)
	}
	evaluate := func(g *ir.Graph) []float64 {
		return testkit.Must(tensor.Data[float64](testkit.Must(testkit.Must(reference.Run(g, sizes, inputs...))(t)[0].Convert(tensor.Float64))(t)))(t)
	}
	var errors, values float64
	got := evaluate(lowered)
	for i, want := range evaluate(p.Graph) {
		errors, values = errors+(got[i]-want)*(got[i]-want), values+want*want
	}
	return operands, math.Sqrt(errors / values)
}

func TestCalibratedLayersBecomeIntegerProducts(t *testing.T) {
	for _, c := range slices.Concat(corpus.Architectures(), corpus.Products()[6:11]) {
		operands, relative := simulate(t, c, "cuda -precision=int8")
		if slices.ContainsFunc(operands, func(o string) bool { return !strings.HasSuffix(o, "int8") }) || !(1e-3 < relative && relative < 3e-2) {
			t.Errorf("%s: the products take %v, and the error is %.2g", c.Name, operands, relative)
		}
	}
}

func TestAQuantizedModelKeepsItsMeaningInIntegers(t *testing.T) {
	for _, c := range corpus.Quantized() {
		if operands, relative := simulate(t, c, "cuda"); len(operands) != 1 || !strings.HasSuffix(operands[0], "int8") || !(relative < 1e-6) {
			t.Errorf("%s: the products take %v, and the error is %.2g", c.Name, operands, relative)
		}
	}
}

func TestPinnedLayersKeepTheirPrecision(t *testing.T) {
	for text, want := range map[string][]string{
		"cuda -precision=int8 -pin=*#2:fp16":        {"int8", "float16", "uint8"},
		"cuda -precision=int8 -pin=*:fp32,*#3:fp16": {"float32", "float32", "float16"},
		"cuda -precision=bf16 -pin=*#2:fp32":        {"bfloat16", "float32", "bfloat16"},
	} {
		if got, _ := simulate(t, corpus.Architectures()[1], text); !cmp.Equal(got, want) {
			t.Errorf("%s: the products take %v, want %v", text, got, want)
		}
	}
	if _, relative := simulate(t, corpus.Architectures()[4], "cuda -precision=int8 -pin=*:fp32"); relative > 1e-6 {
		t.Errorf("with every layer pinned, the error is %.2g", relative)
	}
}

func TestTheEstimatedLossIsNearTheRealOne(t *testing.T) {
	for _, c := range []corpus.Case{corpus.Products()[0], corpus.Products()[2], corpus.Products()[8]} {
		_, measured := simulate(t, c, "cuda -precision=int8")
		for _, r := range calibrate(t, c) {
			if math.Abs(r.Loss/measured-1) > 0.2 {
				t.Errorf("%s: the estimate is %.3g, and the error %.3g", c.Name, r.Loss, measured)
			}
		}
	}
}
