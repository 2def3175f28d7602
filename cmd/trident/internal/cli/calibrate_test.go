package cli

import (
	"os"
	"testing"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/tensor"
)

func TestCalibrateWritesACacheThatBuildsTake(t *testing.T) {
	d := newDesk(t)
	d.write("linear.onnx", onnxtest.Model(17, onnxtest.Input("x", tensor.Float32, "batch", 2), onnxtest.Initializer("w", kit.Random(t, 2, 3)),
		onnxtest.Node("MatMul", "x,w", "z"), onnxtest.Outputs("z")))
	kit.OK(t, os.MkdirAll("samples/b", 0o700))
	d.exits(1, "calibrate linear.onnx --samples=samples/b -o cache", "is empty")
	d.write("samples/a.npy", d.npy(kit.Random(t, 1, 2)))
	d.write("samples/b/x.npy", d.npy(kit.Random(t, 5, 2)))
	d.exits(0, "calibrate linear.onnx --samples=samples -o cache", "1 layers", `"z"`, "from 2 samples")
	d.exits(0, "run m.onnx x.npy y.npy --out=out --target=-pin=z:fp32") // it is in float32 anyway
	d.exits(1, "run m.onnx x.npy y.npy --out=out --target=-pin=w:fp32", `no layer is named "w"`)
	t.Setenv("TRIDENT_CALIBRATION", "cache")
	d.exits(0, "run linear.onnx x.npy --out=out --target=-precision=int8")
	t.Setenv("TRIDENT_CALIBRATION", "x.npy")
	d.exits(1, "run linear.onnx x.npy --out=out --target=-precision=int8", "not a calibration cache")
	d.write("samples/c.npy", d.npy(kit.Random(t, 2)))
	d.exits(1, "calibrate linear.onnx --samples=samples -o cache", "c.npy", `input "x"`)
	d.exits(1, "calibrate linear.onnx --samples=absent -o cache", "absent")
	d.exits(1, "calibrate linear.onnx --samples=samples -o linear.onnx", "would overwrite the model")
}
