package onnx_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/onnx"
	"github.com/trident-compiler/trident/internal/builder/capture"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
	"github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/tensor"
)

const f32 = tensor.Float32

type (
	part     = onnxtest.Part
	subgraph = onnxtest.Graph
)

var (
	modelOf     = onnxtest.Model
	input       = onnxtest.Input
	outputs     = onnxtest.Outputs
	node        = onnxtest.Node
	attribute   = onnxtest.Attribute
	initializer = onnxtest.Initializer
	ints        = onnxtest.Ints
	function    = onnxtest.Function
)

func TestDimNamesBecomeAxes(t *testing.T) {
	for declared, want := range map[any]frontend.Axis{
		0:            {},
		3:            {Size: 3},
		-1:           {Dynamic: true},
		"":           {Dynamic: true},
		"?":          {Dynamic: true},
		"batch":      {Dynamic: true, Name: "batch", Scale: 1},
		"4*h":        {Dynamic: true, Name: "h", Scale: 4},
		"2*d + 1":    {Dynamic: true, Name: "d", Scale: 2, Offset: 1},
		"3 + s0*2":   {Dynamic: true, Name: "s0", Scale: 2, Offset: 3},
		"n - 1":      {Dynamic: true, Name: "n", Scale: 1, Offset: -1},
		"past + seq": {Dynamic: true, Name: "past + seq"},
		"batch size": {Dynamic: true, Name: "batch size"},
	} {
		if got := parse(t, modelOf(17, input("x", f32, declared), outputs("x"))).Signature().Inputs[0].Shape[0]; got != want {
			t.Errorf("%q is %+v, want %+v", declared, got, want)
		}
	}
}

func TestInitializerListedAsInputIsAWeight(t *testing.T) {
	model := parse(t, modelOf(8, input("w", f32, 2), input("x", f32, 2),
		initializer("w", parseTensor(t, "float32[2] 10 20", 0)), node("Add", "x,w", "y"), outputs("y")))
	wantResults(t, model, "float32[2] 1 2", "float32[2] 11 22")
}

func TestSparseInitializerIsMadeDense(t *testing.T) {
	for _, indices := range []string{"int64[1] 2", "int64[1,2] 1 0"} {
		sparse := onnxtest.Message(15, onnxtest.Varint(3, 2), onnxtest.Varint(3, 2),
			onnxtest.Message(1, onnxtest.Message(8, []byte("w")), onnxproto.EncodeTensor(parseTensor(t, "float32[1] 5", 0))),
			onnxtest.Message(2, onnxproto.EncodeTensor(parseTensor(t, indices, 0))))
		model := parse(t, modelOf(13, input("x", f32), sparse, node("Add", "x,w", "y"), outputs("y")))
		wantResults(t, model, "float32[] 1", "float32[2,2] 1 1 6 1")
	}
}

func TestAlignedCornersMeanWhatTheExporterMeant(t *testing.T) {
	data := modelOf(13, input("x", f32, 5), initializer("half", parseTensor(t, "float32[1] 0.5", 0)),
		node("Resize", "x,,half", "y", attribute("mode", "linear"), attribute("coordinate_transformation_mode", "align_corners")), outputs("y"))
	wantResults(t, parse(t, data), "float32[5] 0 3 6 9 12", "float32[2] 0 8")
	wantResults(t, parse(t, slices.Concat(data, onnxtest.Message(2, []byte("pytorch")))), "float32[5] 0 3 6 9 12", "float32[2] 0 12")
}

func TestNodesMayBeOutOfOrderOrUnused(t *testing.T) {
	model := parse(t, modelOf(17, input("x", f32, 2),
		node("Neg", "t", "y"), node("acme.Log", "x", "unused"), node("Relu", "x", "t"), outputs("y")))
	wantResults(t, model, "float32[2] -1 2", "float32[2] 0 -2")
}

func TestOneErrorListsEveryUnknownOperator(t *testing.T) {
	branch := subgraph{node("acme.InBranch", "x", "z"), outputs("z")}
	_, err := onnx.Parse(append(modelOf(17, input("x", f32, 2),
		node("StringConcat", "x", "a"), node("local.F", "a", "b"),
		node("If", "b", "y", attribute("then_branch", branch), attribute("else_branch", branch)), outputs("y")),
		function("F", "p", "q", node("acme.InFunction", "p", "q"))...))
	got := wantError[*diag.UnsupportedError](t, err).Operators
	if want := []string{"StringConcat", "acme.InBranch", "acme.InFunction"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMistakeNamesItsNode(t *testing.T) {
	model := parse(t, modelOf(17, input("x", f32, 5), ints("s", 2, 2), node("Reshape", "x,s", "y", onnxtest.Name("split_anchors")), outputs("y")))
	_, err := aot.Compile(model, aot.WithTarget(onCPU))
	_ = wantError[*diag.ModelError](t, err, `node "split_anchors" (Reshape)`)
}

func TestPinnedAxisBlamesTheNodeThatPinsIt(t *testing.T) {
	model := parse(t, modelOf(17, input("x", f32, "n"), ints("fours", -1, 4), ints("eight", 8),
		node("Reshape", "x,fours", "t"), node("Reshape", "t,eight", "y", onnxtest.Name("culprit")), outputs("y")))
	_, err := aot.Compile(model, aot.Input{Min: []int{4}, Max: []int{16}}, aot.WithTarget(onCPU))
	_ = wantError[*diag.ShapeError](t, err, `"culprit"`)
}

func TestBrokenGraphsAreRefused(t *testing.T) {
	x := input("x", f32, 2)
	call := modelOf(17, x, node("local.F0", "x", "y"), outputs("y"))
	doubling := append(slices.Clone(call), function("F40", "p", "q", node("Relu", "p", "q"))...)
	for i := range 40 {
		next := fmt.Sprint("local.F", i+1)
		doubling = append(doubling, function(fmt.Sprint("F", i), "p", "q", node(next, "p", "t"), node(next, "t", "q"))...)
	}
	for problem, data := range map[string][]byte{
		`nothing defines the value "w"`: modelOf(17, x, node("Add", "x,w", "y"), outputs("y")),
		"depends on itself":             modelOf(17, x, node("Add", "x,y", "t"), node("Relu", "t", "y"), outputs("y")),
		"defined twice":                 modelOf(17, x, node("Neg", "x", "y"), node("Relu", "x", "y"), outputs("y")),
		"no outputs":                    modelOf(17, x),
		"calls itself":                  append(slices.Clone(call), function("F0", "p", "q", node("local.F0", "p", "q"))...),
		"more nodes than the limit":     doubling,
	} {
		_, err := onnx.Parse(data)
		_ = wantError[*diag.ModelError](t, err, problem)
	}
}

// nestedFunctions calls a function with an attribute, and then leaves that to its default.
func nestedFunctions() []byte {
	return slices.Concat(
		modelOf(17, input("x", f32, 2), node("local.Outer", "x", "y", attribute("slope", 0.5)), node("local.Outer", "x", "z"), outputs("y,z")),
		function("Outer", "p", "q", node("local.Inner", "p", "q", attribute("leak", onnxtest.Ref("slope")))),
		function("Inner", "p,limit", "q", attribute("leak", 0.25),
			node("LeakyRelu", "p", "t", attribute("alpha", onnxtest.Ref("leak"))), node("Clip", "t,limit", "q")))
}

func TestFunctionsPassAttributesAndOmittedInputsOn(t *testing.T) {
	wantResults(t, parse(t, nestedFunctions()), "float32[2] -4 1", "float32[2] -2 1 | float32[2] -1 1")
}

func TestBranchesSeeOuterValues(t *testing.T) {
	model := parse(t, modelOf(17, input("c", tensor.Bool), input("x", f32, 2), node("If", "c", "y",
		attribute("then_branch", subgraph{node("Concat", "t,t", "a", attribute("axis", 0)), outputs("a")}),
		attribute("else_branch", subgraph{outputs("x")})), node("Neg", "x", "t"), outputs("y")))
	wantResults(t, model, "bool[] 1 | float32[2] 1 2", "float32[4] -1 -2 -1 -2")
	wantResults(t, model, "bool[] 0 | float32[2] 1 2", "float32[2] 1 2")
}

func TestBranchesOfDifferentRanksArePickedByAShortInput(t *testing.T) {
	model := parse(t, modelOf(11, input("c", tensor.Bool), input("x", f32, 1), node("If", "c", "y",
		attribute("then_branch", subgraph{node("Squeeze", "x", "a"), outputs("a")}),
		attribute("else_branch", subgraph{outputs("x")})), outputs("y")))
	wantResults(t, model, "bool[] 1 | float32[1] 3", "float32[] 3")
	wantResults(t, model, "bool[] 0 | float32[1] 3", "float32[1] 3")
}

// countingLoop doubles x while it is under a limit, and gives the iterations too.
func countingLoop(start string) []byte {
	body := subgraph{input("i", tensor.Int64), input("go", tensor.Bool), input("v", f32),
		node("Add", "v,v", "next"), node("Less", "next,limit", "again"), outputs("again,next,i")}
	return modelOf(17, input("trips", tensor.Int64), input("start", tensor.Bool), input("x", f32), input("limit", f32),
		node("Loop", "trips,"+start+",x", "y,steps", attribute("body", body)), outputs("y,steps"))
}

func TestLoopEndsAtItsCountOrItsCondition(t *testing.T) {
	const from1To5 = " | float32[] 1 | float32[] 5"
	conditional := parse(t, countingLoop("start"))
	wantResults(t, conditional, "int64[] 9 | bool[] 1"+from1To5, "float32[] 8 | int64[3] 0 1 2")
	wantResults(t, conditional, "int64[] 2 | bool[] 1"+from1To5, "float32[] 4 | int64[2] 0 1")
	wantResults(t, conditional, "int64[] 9 | bool[] 0"+from1To5, "float32[] 1 | int64[0]")
	wantResults(t, parse(t, countingLoop("")), "int64[] 4 | bool[] 1"+from1To5, "float32[] 16 | int64[4] 0 1 2 3")
}

func TestScanFollowsItsAxesAndDirections(t *testing.T) {
	body := attribute("body", subgraph{input("sum", f32, 1), input("item", f32, 1), node("Add", "sum,item", "next"), outputs("next,next")})
	count := attribute("num_scan_inputs", 1)
	backward := parse(t, modelOf(11, input("s", f32, 1), input("x", f32, 1, "n"), node("Scan", "s,x", "last,all", body, count,
		attribute("scan_input_axes", 1), attribute("scan_input_directions", 1), attribute("scan_output_axes", -1)), outputs("last,all")))
	wantResults(t, backward, "float32[1] 10 | float32[1,3] 1 2 3", "float32[1] 16 | float32[1,3] 13 15 16")
	batched := parse(t, modelOf(8, input("s", f32, 2, 1), input("x", f32, 2, 2, 1), node("Scan", ",s,x", "last,all", body, count), outputs("last,all")))
	wantResults(t, batched, "float32[2,1] 0 10 | float32[2,2,1] 1 2 3 4", "float32[2,1] 3 17 | float32[2,2,1] 1 3 13 17")
}

func TestSequencesAreResolvedWhileTracing(t *testing.T) {
	model := parse(t, modelOf(17, input("x", f32, 3, 1), ints("first", 0),
		node("SplitToSequence", "x", "rows", attribute("keepdims", 0)), node("SequenceAt", "rows,first", "head"),
		node("SequenceErase", "rows,first", "tail"), node("SequenceInsert", "tail,head", "turned"),
		node("ConcatFromSequence", "turned", "y", attribute("axis", 0)),
		node("SequenceEmpty", "", "none"), node("SequenceLength", "none", "count"),
		node("SequenceConstruct", "head,head", "pair"), node("ConcatFromSequence", "pair", "z", attribute("axis", 1), attribute("new_axis", 1)),
		outputs("y,count,z")))
	wantResults(t, model, "float32[3,1] 1 2 3", "float32[3] 2 3 1 | int64[] 0 | float32[1,2] 1 1")
}

func TestLoopOverASequenceIsUnrolled(t *testing.T) {
	body := subgraph{input("i", tensor.Int64), input("go", tensor.Bool), input("list", f32), input("v", f32),
		node("SequenceInsert", "list,i", "longer"), node("Unsqueeze", "v,front", "higher"), outputs("go,longer,higher")}
	parts := []part{input("x", f32, 1), ints("trips", 2), ints("front", 0), node("SequenceEmpty", "", "empty"),
		node("Loop", "trips,,empty,x", "all,y", attribute("body", body)),
		node("ConcatFromSequence", "all", "z", attribute("axis", 0), attribute("new_axis", 1))}
	wantResults(t, parse(t, modelOf(17, append(parts, outputs("y,z"))...)), "float32[1] 5", "float32[1,1,1] 5 | int64[2] 0 1")

	_, err := aot.Compile(parse(t, modelOf(17, append(parts, outputs("all"))...)), aot.WithTarget(onCPU))
	_ = wantError[*diag.ModelError](t, err, `"all" is a sequence`)
}

func TestLoopOfDynamicLengthAppendsToASequence(t *testing.T) {
	body := subgraph{input("i", tensor.Int64), input("go", tensor.Bool), input("list", f32), input("sum", f32, 1),
		node("SequenceAt", "items,i", "item"), node("Add", "sum,item", "next"), node("SequenceInsert", "list,next", "longer"), outputs("go,longer,next")}
	model := parse(t, modelOf(17, input("x", f32, "n"), input("start", f32, 1),
		node("SplitToSequence", "x", "items"), node("SequenceLength", "items", "trips"), node("SequenceConstruct", "start", "first"),
		node("Loop", "trips,,first,start", "sums,total", attribute("body", body)),
		node("ConcatFromSequence", "sums", "y", attribute("axis", 0)), outputs("y,total")))
	got, err := compile(t, model, aot.Input{Min: []int{1}, Max: []int{9}}).Run(t.Context(), parseTensors(t, "float32[3] 1 2 3 | float32[1] 10")...)
	check(t, err)
	wantClose(t, got, parseTensors(t, "float32[4] 10 11 13 16 | float32[1] 16"))
}

func TestHugeConstantIsNotEvaluatedWhileTracing(t *testing.T) {
	model := parse(t, modelOf(17, input("x", f32, 2), ints("huge", 1<<36), ints("zero", 0),
		node("Expand", "zero,huge", "zeros"), node("ReduceSum", "zeros", "axes"), node("Unsqueeze", "x,axes", "y"), outputs("y")))
	_, err := aot.Compile(model, aot.WithTarget(onCPU))
	_ = wantError[*diag.ModelError](t, err, "Unsqueeze", "too large")
}

func TestImportGrowsLinearlyWithTheNodes(t *testing.T) {
	allocations := func(length int) float64 {
		parts := []part{input("v0", f32, "n", 8), outputs(fmt.Sprint("v", length))}
		for i := range length {
			from, shape := fmt.Sprint("v", i), fmt.Sprint("s", i)
			parts = append(parts, node("Shape", from, shape), node("Reshape", from+","+shape, fmt.Sprint("v", i+1)))
		}
		data := modelOf(17, parts...)
		return testing.AllocsPerRun(1, func() {
			_, err := capture.Program(t.Context(), parse(t, data), capture.Request{Profiles: [][]capture.Input{{{}}}, AllowUnbounded: true})
			check(t, err)
		})
	}
	if small, large := allocations(100), allocations(1000); large > 11*small {
		t.Errorf("ten times the nodes take %.0f allocations, up from %.0f", large, small)
	}
}
