package cli

import (
	"testing"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/tensor"
)

// layered writes a model of three products, with an op after the second.
func (d *desk) layered(op string, first, second, third float32) {
	weight := func(name string, scale float32) onnxtest.Part {
		return onnxtest.Initializer(name, kit.Must(tensor.Of([]float32{scale, 0, 0, scale}, 2, 2))(d))
	}
	d.write("m.onnx", onnxtest.Model(17, onnxtest.Input("x", tensor.Float32, "batch", 2), weight("u", first), weight("v", second), weight("w", third),
		onnxtest.Node("MatMul", "x,u", "a", onnxtest.Name("/enter")), onnxtest.Node("MatMul", "a,v", "b", onnxtest.Name("/widen")),
		onnxtest.Node(op, "b", "c", onnxtest.Name("/act")), onnxtest.Node("MatMul", "c,w", "y", onnxtest.Name("/narrow")), onnxtest.Outputs("y")))
}

func TestCompareNamesTheNodeThatOverflowsAndThePinThatMendsIt(t *testing.T) {
	d := newDesk(t)
	d.layered("Relu", 100, 100, 0.5)
	t.Setenv("TRIDENT_PRECISION", "fp16")
	d.exits(1, "compare m.onnx x.npy --target=cuda --write=/widen=b.npy", `node "/act" (Relu) is the first that is not finite, in 3 of its 4`, "with -pin=/narrow:fp32\n")
	kit.Same(t, []*tensor.Tensor{kit.Must(readTensors("b.npy"))(t)[""]}, kit.Must(tensor.Of([]float32{5e4, 7e4, 9e4, 11e4}, 2, 2))(t))
	d.exits(1, "compare m.onnx x.npy --write=/widn=b.npy", `the nearest is "/widen"`)
	d.exits(1, "compare m.onnx x.npy --write=/widen=x.npy", "would overwrite")
	t.Setenv("TRIDENT_PIN", "/narrow:fp32")
	d.exits(0, "compare m.onnx x.npy --all", "4 values are within 0.05", `node "/enter" (MatMul)`)
}

func TestCompareSeesEachPrecisionsRounding(t *testing.T) {
	d := newDesk(t)
	d.layered("Relu", 1.0001, 1, 1)
	d.exits(0, "compare m.onnx x.npy --tolerance=1e-5")
	for _, precision := range []string{"tf32", "fp16", "bf16"} {
		t.Setenv("TRIDENT_PRECISION", precision)
		d.exits(0, "compare m.onnx x.npy")
		d.exits(1, "compare m.onnx x.npy --tolerance=1e-5", `node "/enter" (MatMul) is the first that strays`, "-pin=/enter:fp32")
	}
}

func TestCompareSeesWhatNarrowInputsAndOutputsLose(t *testing.T) {
	d := newDesk(t)
	d.layered("Relu", 100, 100, 1)
	d.exits(0, "compare m.onnx x.npy --tolerance=0")
	d.exits(1, "compare m.onnx x.npy --target=-io=fp16", `output "y" is the first that is not finite, in 3 of its 4`, "fix: use -io=fp32")
	d.exits(0, "compare m.onnx x.npy --target=-io=bf16 --all", `input "x"`, `output "y"`)
	t.Setenv("TRIDENT_PRECISION", "fp16")
	d.exits(1, "compare m.onnx x.npy --target=-io=fp16", `node "/act"`, "no pin mends it, so use -io=fp32")
}

func TestANaNThatFloat32GivesTooIsTracedToItsNode(t *testing.T) {
	d := newDesk(t)
	d.layered("Log", 1, -1, 1)
	d.exits(0, "run m.onnx x.npy --out=out", `output "y" is not finite in 4 of its 4 elements`)
	d.exits(1, "compare m.onnx x.npy", `node "/act" (Log) is not finite in float32 either`)
}

func TestTheProfileStartsWithTheCostliestSteps(t *testing.T) {
	d := newDesk(t)
	d.exits(0, "bench m.onnx x.npy y.npy --profile --duration=0", "the costliest steps\n100.0%", `node "z" (Sub)`)
	d.exits(0, "--version", "trident version ")
}
