package cli

import (
	"os"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/frontend"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func (d *desk) read(name string) []*tensor.Tensor {
	file := kit.Open(os.Open(name))(d)
	return []*tensor.Tensor{kit.Must(tensor.ReadNPY(file))(d)}
}

func TestRunKeepsStateInAFileAndWritesChangedInputs(t *testing.T) {
	d, total := newDesk(t), frontend.State("total", kit.Vector[float32](t, 100))
	model := func(x frontend.Value) frontend.Value { return total.Becomes(total.Add(x)).After(x.Becomes(x.Neg())) }
	kit.OK(t, kit.Open(aot.Compile(model, aot.Input{Shape: []int{1}}, aot.WithTarget(target.Target{Device: target.CPU})))(t).Save("e"))
	d.write("one.npy", d.npy(kit.Vector[float32](t, 1)))
	for _, c := range []struct {
		flags string
		total float32
	}{{" --state=s", 101}, {" --state=s", 102}, {"", 101}} {
		d.exits(0, "run e one.npy --out=o"+c.flags, `output_1.npy: "x"`)
		kit.Same(t, append(d.read("o/output_0.npy"), d.read("o/output_1.npy")...), kit.Vector(t, c.total), kit.Vector[float32](t, -1))
	}
	d.exits(1, "run e one.npy --out=o --state=one.npy", "not a Trident saved state")
	kit.Same(t, d.read("one.npy"), kit.Vector[float32](t, 1))
	d.exits(1, "run s one.npy --out=o", "is a saved state")
	d.exits(0, "inspect e", `"total" float32[1]`, `changes    input "x"`)
	d.exits(0, "bench e one.npy --duration=1ms --profile", "x:1 on cpu")
	d.exits(1, "serve e", "requests have no session")
}

func TestBenchFindsShapesThatSuitADecoder(t *testing.T) {
	d := newDesk(t)
	d.write("d.onnx", onnxtest.Model(17, onnxtest.Input("x", tensor.Float32, "batch", "tokens"), onnxtest.Input("attention_mask", tensor.Float32, "batch", "past + tokens"),
		onnxtest.Input("past", tensor.Float32, "batch", "past"), onnxtest.Node("Concat", "past,x", "present", onnxtest.Attribute("axis", 1)),
		onnxtest.Node("Mul", "present,attention_mask", "y"), onnxtest.Outputs("y,present")))
	const bench = "bench d.onnx --target=cpu --duration=5ms --profile "
	d.exits(0, bench, "attention_mask:1x129,past:1x128,x:1x1 ")
	d.exits(0, bench+"--shapes=x:2x3,past:2x10", "attention_mask:2x13,")
	d.exits(0, bench+"--keepPast=1x200", "attention_mask:1x129,x:1x1 ")
	d.exits(0, bench+"--minShapes=x:1x1,attention_mask:1x1,past:1x0 --maxShapes=x:1x8,attention_mask:1x40,past:1x39", "attention_mask:1x40,past:1x32,x:1x8 ")
}
