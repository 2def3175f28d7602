package onnx_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/export"
	"github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

var randomOperators = []string{"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}

func TestRandomOperatorsDrawFromTheirDistributions(t *testing.T) {
	const draws = 20000
	for _, c := range []struct {
		node            []byte
		mean, deviation float64
	}{
		{node("RandomNormal", "", "y", attribute("shape", draws), attribute("mean", 3.0), attribute("scale", 2.0)), 3, 2},
		{node("RandomNormalLike", "x", "y"), 0, 1},
		{node("RandomUniform", "", "y", attribute("shape", draws), attribute("low", 1.0), attribute("high", 3.0)), 2, 2 / math.Sqrt(12)},
		{slices.Concat(node("RandomUniformLike", "x", "a"), node("RandomUniformLike", "x", "b"), node("Sub", "a,b", "y")), 0, math.Sqrt(1.0 / 6)},
		{node("Bernoulli", "x", "y"), 0.2, 0.4},
		{node("Multinomial", "logits", "y", attribute("sample_size", draws)), 1.6, 0.8},
		{node("Dropout", "x,,train", "y"), 0.2, 0.2},
	} {
		given := parseTensors(t, "float32[] 0.2 | float32[1,3] 0 -Inf 1.3862944 | bool[] 1")
		model := modelOf(17, input("p", f32), onnxtest.Ints("shape", draws), onnxtest.Initializer("logits", given[1]), onnxtest.Initializer("train", given[2]),
			node("Expand", "p,shape", "x"), c.node, outputs("y"))
		got, err := runLazily(t, parse(t, model), given[0])
		check(t, err)
		var mean, squares float64
		for _, y := range doubles(got[0]) {
			mean, squares = mean+y/draws, squares+y*y/draws
		}
		margin := 4 * c.deviation / math.Sqrt(draws)
		if deviation := math.Sqrt(squares - mean*mean); math.Abs(mean-c.mean) > margin || math.Abs(deviation-c.deviation) > margin {
			t.Errorf("%q: the mean is %.3f and the deviation %.3f, want %.3f and %.3f", c.node, mean, deviation, c.mean, c.deviation)
		}
	}
}

func TestTheSeedDecidesEveryIterationsNumbersFromEveryEntryPoint(t *testing.T) {
	body := subgraph{input("i", tensor.Int64), input("go", tensor.Bool), node("RandomUniformLike", "x", "noise"), outputs("go,noise")}
	model := parse(t, modelOf(17, input("x", f32, "n"), onnxtest.Ints("trips", 2), node("Loop", "trips,", "y", attribute("body", body)), outputs("y")))
	x := parseTensors(t, "float32[3]")
	draw := func(runner engine.Runner, err error) []float64 {
		check(t, err)
		got, err := runner.Run(t.Context(), x...)
		check(t, errors.Join(err, runner.Close()))
		return doubles(got[0])
	}
	seeded := target.Target{Device: target.CPU, Seed: 7}
	program, err := export.Export(model, x, export.Shapes{"x": {0: export.NewDim("n", 1, 50)}})
	check(t, err)
	lazy := draw(jit.Compile(model, jit.WithTarget(seeded)), nil)
	if !slices.Equal(lazy, draw(aot.Compile(model, aot.Input{Min: []int{2}, Max: []int{9}}, aot.WithTarget(seeded)))) ||
		!slices.Equal(lazy, draw(export.Compile(program, export.WithTarget(seeded)))) {
		t.Error("the entry points differ")
	}
	both := append(lazy, draw(export.Compile(program, export.WithTarget(onCPU)))...)
	if slices.Sort(both); len(slices.Compact(both)) != 12 {
		t.Errorf("two seeds and two iterations repeat a number: %v", both)
	}
}
