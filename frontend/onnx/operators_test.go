package onnx_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/onnx"
	"github.com/trident-compiler/trident/internal/builder/capture"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/tensor"
)

// An operatorCase is a line of testdata/operators/*.txt, which testdata/expect.py completes:
//
//	Pad 18 mode=edge | float32[2,~3] | =int64[2] 0 1 | - => float32[2,4] ...
//
// That is the operator, its opset and attributes, its inputs, and its outputs. "=" marks an
// initializer, "-" an omitted input, and "~" an axis that is also compiled as dynamic.
type operatorCase struct {
	op     string
	model  []byte
	inputs []*tensor.Tensor
	ranges []aot.Option
	want   []*tensor.Tensor
}

func parseAttribute(text string) onnxtest.Part {
	name, list, _ := strings.Cut(text, "=")
	items := []string{list}
	if strings.HasPrefix(list, "[") {
		items = strings.Split(strings.Trim(list, "[]"), ",")
	}
	var values []any
	for _, item := range items {
		if n, err := strconv.Atoi(item); err == nil {
			values = append(values, n)
		} else if x, err := strconv.ParseFloat(item, 64); err == nil {
			values = append(values, x)
		} else {
			values = append(values, item)
		}
	}
	return onnxtest.Attribute(name, values...)
}

func (c *operatorCase) addInput(name, text string, x *tensor.Tensor) onnxtest.Part {
	sizes := strings.Split(tensorText.FindStringSubmatch(text)[2], ",")
	input := aot.Input{Min: x.Shape(), Max: x.Shape()}
	var axes []any
	for axis, size := range x.Shape() {
		if axes = append(axes, size); strings.HasPrefix(sizes[axis], "~") {
			axes[axis], input.Max[axis] = fmt.Sprint("n", size), 2*size
		}
	}
	c.inputs, c.ranges = append(c.inputs, x), append(c.ranges, input)
	return onnxtest.Input(name, x.DType(), axes...)
}

func parseCase(t testing.TB, line string) (c operatorCase) {
	given, want, _ := strings.Cut(line, " => ")
	operands := strings.Split(given, " | ")
	head := strings.Fields(operands[0])
	c.op, c.want = head[0], parseTensors(t, want)
	var graph, attributes []onnxtest.Part
	var inputs, outputs []string
	for i, text := range operands[1:] {
		name := fmt.Sprint("x", i)
		switch text[0] {
		case '-':
			name = ""
		case '=':
			graph = append(graph, onnxtest.Initializer(name, parseTensor(t, text, i)))
		default:
			graph = append(graph, c.addInput(name, text, parseTensor(t, text, i)))
		}
		inputs = append(inputs, name)
	}
	for i := range c.want {
		outputs = append(outputs, fmt.Sprint("y", i))
	}
	for _, text := range head[2:] {
		if !strings.HasPrefix(text, "outputs=") { // that tells expect.py how many to ask for
			attributes = append(attributes, parseAttribute(text))
		}
	}
	opset, err := strconv.Atoi(head[1])
	check(t, err)
	node := onnxtest.Node(c.op, strings.Join(inputs, ","), strings.Join(outputs, ","), attributes...)
	c.model = onnxtest.Model(opset, append(graph, node, onnxtest.Outputs(strings.Join(outputs, ",")))...)
	return c
}

func operatorCases(t testing.TB) (cases []operatorCase) {
	paths, err := filepath.Glob("testdata/operators/*.txt")
	check(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		check(t, err)
		for line := range strings.Lines(string(text)) {
			cases = append(cases, parseCase(t, strings.TrimSpace(line)))
		}
	}
	return cases
}

func TestOperatorsGiveTheKnownResultsAtFixedAndDynamicShapes(t *testing.T) {
	for _, c := range operatorCases(t) {
		t.Run(c.op, func(t *testing.T) {
			model := parse(t, c.model)
			got, err := runLazily(t, model, c.inputs...)
			check(t, err)
			wantClose(t, got, c.want)

			got, err = compile(t, model, c.ranges...).Run(t.Context(), c.inputs...)
			check(t, err)
			wantClose(t, got, c.want)
		})
	}
}

// Control flow and sequences need whole graphs, and random operators many draws, so they have tests of their own.
func TestEveryOperatorHasACase(t *testing.T) {
	tested := map[string]bool{"If": true, "Loop": true, "Scan": true, "SplitToSequence": true, "ConcatFromSequence": true}
	for _, c := range operatorCases(t) {
		tested[c.op] = true
	}
	for name := range onnx.Operators() {
		if !tested[name] && !slices.Contains(randomOperators, name) && !strings.HasPrefix(name, "Sequence") {
			t.Errorf("%s has no line in testdata/operators", name)
		}
	}
}

// FuzzImport checks that no file makes parsing or tracing panic, or hang.
func FuzzImport(f *testing.F) {
	for _, c := range operatorCases(f) {
		f.Add(c.model)
	}
	f.Add(countingLoop(""))
	f.Add(nestedFunctions())
	f.Fuzz(func(t *testing.T, data []byte) {
		var model frontend.Module
		var err error
		kit.InProportion(t, len(data), func() { model, err = onnx.Parse(data) })
		if err != nil {
			return
		}
		request := capture.Request{Profiles: [][]capture.Input{make([]capture.Input, len(model.Signature().Inputs))}, AllowUnbounded: true}
		if _, err = capture.Program(t.Context(), model, request); err != nil && strings.Contains(err.Error(), "runtime error") {
			t.Fatal(err)
		}
	})
}
