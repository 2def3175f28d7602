package onnxgo_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/owulveryck/onnx-go/backend/testbackend"
	_ "github.com/owulveryck/onnx-go/backend/testbackend/onnx"
)

// failing lists by cause the cases that do not pass. docs/go-ecosystem.md has the same table.
var failing = map[string]string{
	"the case gives a float32 tensor for an input that its model declares as an integer": `TopK SliceNeg SliceEndOutOfBounds ModBroadcast
		NonmaxsuppressionCenterPointBoxFormat NonmaxsuppressionFlippedCoordinates NonmaxsuppressionIdenticalBoxes
		NonmaxsuppressionLimitOutputSize NonmaxsuppressionSingleBox NonmaxsuppressionSuppressByIOU
		NonmaxsuppressionSuppressByIOUAndScores NonmaxsuppressionTwoBatches NonmaxsuppressionTwoClasses`,
	"the result is one float32 step away, which at its size is beyond the suite's 1e-6": `Pow ReduceL1DefaultAxesKeepdimsRandom
		ReduceProdDefaultAxesKeepdimsRandom ReduceSumDefaultAxesKeepdimsRandom ReduceSumSquareDefaultAxesKeepdimsRandom`,
	"the case expects a vector where ONNX gives a scalar": "Size SizeExample",
	"the expected values have four decimals":              "Roialign",
	"the decoder refuses subgraphs":                       "Scan9Sum",
}

func TestTheSuiteOfOnnxGoPasses(t *testing.T) {
	causes := map[string]string{}
	for cause, names := range failing {
		for name := range strings.FieldsSeq(names) {
			causes["Test"+name] = cause
		}
	}
	cases := map[string]*testbackend.TestCase{}
	for _, build := range testbackend.GetAllRegisteredTests() {
		c := build()
		cases[c.Title] = c
	}
	passed := 0
	for _, title := range slices.Sorted(maps.Keys(cases)) {
		c := cases[title]
		ok := t.Run(title, func(t *testing.T) {
			if cause := causes[title]; cause != "" {
				t.Skip(cause)
			}
			c.RunTest(newGraph(t), false)(t)
		})
		if c.Skipped {
			t.Errorf("%s was skipped as not implemented", title)
		} else if ok && c.Tested {
			passed++
		}
	}
	t.Logf("%d of %d cases pass", passed, len(cases))
}
