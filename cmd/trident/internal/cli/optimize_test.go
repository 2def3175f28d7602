package cli

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/optimize"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// writeSample writes a .npz file that gives both of the desk's inputs one tensor.
func (d *desk) writeSample(path string, x *tensor.Tensor) {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for _, name := range []string{"x.npy", "y.npy"} {
		kit.Must(kit.Must(archive.Create(name))(d).Write(d.npy(x)))(d)
	}
	kit.OK(d, archive.Close())
	kit.OK(d, os.MkdirAll(filepath.Dir(path), 0o700))
	d.write(path, file.Bytes())
}

func TestOptimizeSavesAnEngineForTheSamplesRangeAndResumes(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		d := newDesk(t)
		d.writeSample("samples/a.npz", kit.Random(t, 3, 2))
		d.writeSample("samples/b.npz", kit.Random(t, 6, 2))
		line := "optimize m.onnx --samples=samples --timing-window=1us --target=" + string(on.Device)
		d.exits(0, line+" -o m.engine", `input "y" float32[batch 1..6 (opt 6), 2]`, "selected", "the least latency", "saved m.engine")
		d.exits(0, "run m.engine x.npy y.npy --out=out")
		d.wroteTheDifference("out/output_0.npy")

		d.exits(0, line+" --json --verbose --strategy=max-throughput --precisions=fp16", "measured by an earlier run")
		var status optimize.Status
		kit.OK(t, json.Unmarshal(d.stdout.Bytes(), &status))
		if m := status.Models[0]; m.Calls != 2 || m.Strategy != optimize.MaxThroughput || len(m.Variants) != 2 || m.Variants[0].Throughput == 0 {
			t.Errorf("got %s", &d.stdout)
		}
	})
}

func TestOptimizeReadsAFolderOfNpyFiles(t *testing.T) {
	d := newDesk(t)
	d.writeChain()
	kit.OK(t, os.Mkdir("samples", 0o700))
	d.write("samples/a.npy", d.npy(kit.Random(t, 2, 4)))
	d.write("samples/b.npy", d.npy(kit.Random(t, 8, 4)))
	d.exits(0, "optimize chain.onnx --samples=samples --timing-window=1us --target=cpu --batching=false", `"x" float32[2..8 (opt 8), 4]`, filepath.Join("trident-workspace", "chain", "cpu-"))
}

func TestOptimizeNamesTheModelAndTheSampleAtFault(t *testing.T) {
	d := newDesk(t)
	kit.OK(t, os.Mkdir("empty", 0o700))
	d.writeSample("mixed/a.npz", kit.Random(t, 3, 2))
	d.writeSample("mixed/b.npz", kit.Random(t, 3))
	d.exits(1, "optimize m.onnx", "--samples=DIR")
	d.exits(1, "optimize m.onnx --samples=empty", "m.onnx", "empty is empty")
	d.exits(1, "optimize m.onnx --samples=mixed", `model "m"`, "float32[3] in sample 1", "b.npz")
	d.exits(1, "optimize m.onnx --samples=mixed --strategy=fast", "min-latency")
	d.exits(1, "optimize m.onnx --samples=mixed --tolerance=0", "above 0")
	d.exits(1, "optimize m.onnx --samples=mixed -o m.onnx", "overwrite the model")
}
