package onnx_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend/onnx"
	"github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/tensor"
)

func ranged(name string, least, most []int) aot.Input {
	return aot.Input{Name: name, Min: least, Max: most}
}

// wantFrom runs an engine on each pair of inputs and results.
func wantFrom(t *testing.T, e *engine.Engine, pairs ...string) {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		got, err := e.Run(t.Context(), parseTensors(t, pair[0])...)
		check(t, err)
		wantClose(t, got, parseTensors(t, pair[1]))
	}
}

func ifNode(condition, results string, then, otherwise subgraph) []byte {
	return node("If", condition, results, attribute("then_branch", then), attribute("else_branch", otherwise))
}

func TestABranchThatCannotRunFailsOnlyTheCallsThatTakeIt(t *testing.T) {
	model := parse(t, modelOf(17, input("x", f32, 2), input("c", tensor.Bool), onnxtest.Ints("three", 3),
		ifNode("c", "y", subgraph{node("Reshape", "x,three", "misfit"), outputs("misfit")}, subgraph{node("Neg", "x", "b"), outputs("b")}), outputs("y")))
	e := compile(t, model)
	wantFrom(t, e, "float32[2] 1 2 | bool[] 0", "float32[2] -1 -2")
	_, err := e.Run(t.Context(), parseTensors(t, "float32[2] | bool[] 1")...)
	_ = wantError[*diag.ShapeError](t, err, `"misfit"`)
}

func TestABranchThatIsNeverTakenMayHoldAnUnknownOperator(t *testing.T) {
	model := parse(t, modelOf(17, input("x", f32, 1), onnxtest.Initializer("c", parseTensor(t, "bool[] 0", 0)),
		ifNode("c", "y", subgraph{node("acme.Train", "x", "a"), outputs("a")}, subgraph{node("Neg", "x", "b"), outputs("b")}), outputs("y")))
	wantResults(t, model, "float32[1] 1", "float32[1] -1")
}

func TestRanksMayDependOnSizesOnTheWayToTheOutputs(t *testing.T) {
	model := parse(t, modelOf(17, input("x", f32, "n", "m"), onnxtest.Ints("first", 0), onnxtest.Ints("flat", -1),
		node("Squeeze", "x", "s"), node("CumSum", "s,first", "c"), node("Reshape", "c,flat", "y"), outputs("y")))
	wantFrom(t, compile(t, model, ranged("x", []int{1, 1}, []int{3, 3})),
		"float32[1,2] 1 2", "float32[2] 1 3", "float32[2,1] 1 2", "float32[2] 1 3", "float32[2,2] 1 2 3 4", "float32[4] 1 2 4 6")
}

func TestALoopMayReadItsSequenceAndAppendWhatItLikes(t *testing.T) {
	// Each iteration whose number is even appends the last tensor twice over, side by side.
	grow := subgraph{node("SequenceAt", "list,last", "a"), node("Concat", "a,a", "b", attribute("axis", 1)), node("SequenceInsert", "list,b", "longer"), outputs("longer")}
	body := subgraph{input("i", tensor.Int64), input("go", tensor.Bool), input("list", f32), node("Mod", "i,two", "rest"), node("Cast", "rest", "odd", attribute("to", 9)),
		ifNode("odd", "next", subgraph{outputs("list")}, grow), outputs("go,next")}
	model := parse(t, modelOf(17, input("x", f32, 2, 1), input("trips", tensor.Int64), onnxtest.Ints("last", -1), onnxtest.Ints("two", 2),
		node("SequenceConstruct", "x", "start"), node("Loop", "trips,,start", "all", attribute("body", body)), node("ConcatFromSequence", "all", "y", attribute("axis", 1)), outputs("y")))
	wantFrom(t, compile(t, model), "float32[2,1] 1 2 | int64[] 0", "float32[2,1] 1 2", "float32[2,1] 1 2 | int64[] 3", "float32[2,7] 1 1 1 1 1 1 1 2 2 2 2 2 2 2")
	wantResults(t, model, "float32[2,1] 1 2 | int64[] 2", "float32[2,3] 1 1 1 2 2 2")
}

func TestASplitMayHaveADynamicNumberOfParts(t *testing.T) {
	model := parse(t, modelOf(17, input("x", f32, 2, 4), input("lengths", tensor.Int64, "k"), onnxtest.Ints("last", -1),
		node("SplitToSequence", "x,lengths", "parts", attribute("axis", 1)), node("SequenceAt", "parts,last", "y"),
		node("ConcatFromSequence", "parts", "z", attribute("axis", 1)), outputs("y,z")))
	const x = "float32[2,4] 1 2 3 4 5 6 7 8"
	wantFrom(t, compile(t, model, ranged("lengths", []int{1}, []int{4})), x+" | int64[3] 1 0 3", "float32[2,3] 2 3 4 6 7 8 | "+x)
}

func TestASizeIsRoundedAsItsFloatsRound(t *testing.T) {
	for _, c := range []struct {
		op     string
		number float32
	}{{"Mul", 0.7}, {"Mul", 0.53}, {"Div", 0.3}, {"Div", 7}, {"Mul", 1.0 / 41}} {
		model := parse(t, modelOf(17, input("x", f32, "n"), onnxtest.Initializer("k", parseTensor(t, fmt.Sprint("float32[] ", c.number), 0)),
			node("Shape", "x", "n"), node("Cast", "n", "f", attribute("to", 1)), node(c.op, "f,k", "g"), node("Cast", "g", "size", attribute("to", 7)),
			node("ConstantOfShape", "size", "y"), outputs("y")))
		e := compile(t, model, ranged("x", []int{1}, []int{300}))
		for n := float32(1); n <= 300; n++ {
			got, err := e.Run(t.Context(), parseTensor(t, fmt.Sprintf("float32[%v]", n), 0))
			check(t, err)
			if want := int(map[string]float32{"Mul": n * c.number, "Div": n / c.number}[c.op]); got[0].Len() != want {
				t.Fatalf("%s of %v and %v gives the size %d, want %d", c.op, n, c.number, got[0].Len(), want)
			}
		}
	}
}

func TestAZeroThatIsFoundInTheCallCopiesTheInputsSize(t *testing.T) {
	model := parse(t, modelOf(17, input("x", f32, 3, 2, "s"), onnxtest.Ints("rest", -1),
		node("Shape", "x", "s", attribute("start", 2)), node("Concat", "s,rest", "to", attribute("axis", 0)), node("Reshape", "x,to", "y"), outputs("y")))
	wantFrom(t, compile(t, model, ranged("x", []int{3, 2, 0}, []int{3, 2, 4})), "float32[3,2,0]", "float32[3,0]", "float32[3,2,2]", "float32[2,6]")
}

func TestAChainThatDoublesItsSizesAtEachStepStillBuilds(t *testing.T) {
	parts := [][]byte{input("t0", f32, "n"), onnxtest.Ints("one", 1), onnxtest.Ints("end", math.MaxInt), outputs("t24")}
	for i := range 24 {
		name := func(prefix string) string { return fmt.Sprint(prefix, i) }
		parts = append(parts, node("Slice", name("t")+",one,end", name("a")), onnxtest.Ints(name("crop"), 0, -1), node("Pad", name("t")+","+name("crop"), name("b")),
			node("Add", name("a")+","+name("b"), fmt.Sprint("t", i+1)))
	}
	model := parse(t, modelOf(17, parts...))
	_, err := aot.Compile(model, ranged("t0", []int{1}, []int{99}), aot.WithTarget(onCPU))
	_ = wantError[*diag.ShapeError](t, err, "works only for 24..99")

	lazy := jit.Compile(model, jit.WithTarget(onCPU))
	defer func() { check(t, lazy.Close()) }()
	for _, n := range []int{25, 27} {
		got, err := lazy.Run(t.Context(), parseTensor(t, fmt.Sprintf("float32[%d]%s", n, strings.Repeat(" 1", n)), 0))
		check(t, err)
		wantClose(t, got, parseTensors(t, fmt.Sprintf("float32[%d]%s", n-24, strings.Repeat(" 16777216", n-24))))
	}
}

func TestAFrozenSizeThatBecameANumberIsRefused(t *testing.T) {
	number := func(x string) []byte { return onnxtest.Initializer("k", parseTensor(t, "float32[] "+x, 0)) }
	freed := func(parts ...[]byte) error {
		model := modelOf(17, input("x", f32, 1, 1, 6), onnxtest.Ints("axes", 2), slices.Concat(parts...), outputs("y"))
		_, err := runLazily(t, parse(t, model, onnx.Dynamic("x", 2)), parseTensor(t, "float32[1,1,12]", 0))
		return err
	}
	for _, err := range []error{
		freed(number("6"), node("ReduceSum", "x,axes", "s"), node("Div", "s,k", "y")),
		freed(number("0.16666667"), node("Mul", "k,x", "s"), node("ReduceSum", "s,axes", "y")),
		freed(node("AveragePool", "x", "y", attribute("kernel_shape", 6))),
	} {
		_ = wantError[*diag.ModelError](t, err, `node "y"`, "exported size")
	}
	check(t, freed(number("6"), node("Div", "x,k", "y")))
	check(t, freed(number("4"), node("ReduceSum", "x,axes", "s"), node("Div", "s,k", "y")))
}
