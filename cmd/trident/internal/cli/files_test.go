package cli

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
	ot "github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/tensor"
)

// layer writes a model of one product, whose weights have a seed, and a folder of samples for it.
func (d *desk) layer(path string, seed uint64) {
	kit.OK(d, os.MkdirAll(filepath.Dir(path), 0o700))
	kit.OK(d, os.MkdirAll("s", 0o700))
	d.write(path, ot.Model(17, ot.Input("x", tensor.Float32, 2, 2), ot.Initializer("w", kit.Must(tensor.Random(seed, tensor.Float32, 2, 2))(d)), ot.Node("MatMul", "x,w", "y"), ot.Outputs("y")))
	d.write("s/0.npy", d.npy(kit.Random(d, 2, 2)))
}

func TestNoOutputReplacesAnInput(t *testing.T) {
	d := newDesk(t)
	t.Setenv("TRIDENT_DEVICE", "cpu")
	d.layer("l.onnx", 1)
	d.write("w.data", make([]byte, 8))
	for name, op := range map[string]string{"e.onnx": "Add", "unknown.onnx": "Nonesuch"} {
		d.write(name, ot.Model(17, ot.Input("x", tensor.Float32, 2, 2), ot.External("w", 2, "w.data", 0), ot.Node(op, "x,w", "y"), ot.Outputs("y")))
	}
	d.exits(0, "calibrate l.onnx --samples=s -o cache")
	d.exits(0, "build l.onnx -o l.engine")
	d.exits(0, "run l.engine x.npy --out=out")
	kit.OK(t, os.Link("w.data", "link"))
	for line, input := range map[string]string{
		"build e.onnx -o link":                                          "w.data",
		"calibrate e.onnx --samples=s -o w.data":                        "w.data",
		"calibrate l.onnx --samples=s -o s/0.npy":                       "s/0.npy",
		"optimize e.onnx --samples=s -o w.data":                         "w.data",
		"optimize l.onnx --samples=s -o s/0.npy":                        "s/0.npy",
		"inspect e.onnx --html=w.data":                                  "w.data",
		"inspect unknown.onnx --html=w.data":                            "w.data",
		"inspect l.engine --html=l.engine":                              "l.engine",
		"run l.engine out/output_0.npy --out=out":                       "out/output_0.npy",
		"exec --onnx=e.onnx --saveEngine=w.data":                        "w.data",
		"exec --onnx=l.onnx --exportTimes=l.onnx":                       "l.onnx",
		"exec --onnx=l.onnx --int8 --calib=cache --exportProfile=cache": "cache",
		"exec --loadEngine=l.engine --exportLayerInfo=l.engine":         "l.engine",
		"exec --onnx=l.onnx --loadInputs=x:x.npy --exportOutput=x.npy":  "x.npy",
	} {
		before := kit.Must(os.ReadFile(input))(t)
		if d.exits(1, line, "would overwrite"); !bytes.Equal(before, kit.Must(os.ReadFile(input))(t)) {
			t.Errorf("trident %s changed %s", line, input)
		}
	}
	d.exits(1, "exec --onnx=l.onnx --saveEngine=new --exportTimes=./new", "would both write")
	d.exits(1, "run l.engine x.npy --out=. --state=output_0.npy", "would both write")
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestAFailedWriteToStandardOutputIsAFailure(t *testing.T) {
	d := newDesk(t)
	for _, line := range []string{"doctor", "--help", "inspect m.onnx", "run m.onnx x.npy y.npy --out=out", "exec --onnx=m.onnx --skipInference"} {
		if d.stderr.Reset(); Main(t.Context(), strings.Fields(line), fullDisk{}, &d.stderr) != 1 || !strings.Contains(d.stderr.String(), "no space") {
			t.Errorf("trident %s did not fail: %s", line, &d.stderr)
		}
	}
}

func TestFilesGoByTheirNamesAndNumbers(t *testing.T) {
	d := newDesk(t)
	var parts []ot.Part
	var names []string
	var want []float32
	kit.OK(t, os.MkdirAll("s/set", 0o700))
	for i := range 12 {
		names, want = append(names, fmt.Sprint("past", i)), append(want, float32(i))
		parts = append(parts, ot.Input(names[i], tensor.Float32, 1))
		d.write(fmt.Sprintf("s/set/input_%d.NPY", i), d.npy(kit.Vector(t, want[i])))
		d.write(fmt.Sprintf("%c.pb", 'z'-i), append(onnxproto.EncodeTensor(kit.Vector(t, want[i])), ot.Message(8, []byte(names[i]))...))
	}
	d.write("join.onnx", ot.Model(17, append(parts, ot.Node("Concat", strings.Join(names, ","), "y", ot.Attribute("axis", 0)), ot.Outputs("y"))...))
	holds := func(pattern string) {
		t.Helper()
		kit.Same(t, []*tensor.Tensor{kit.Must(readTensors(kit.Must(filepath.Glob(pattern))(t)[0]))(t)[""]}, kit.Vector(t, want...))
	}
	for _, pattern := range []string{"*.pb", "s/set/*"} {
		d.exits(0, "run join.onnx --out=out --target=cpu "+strings.Join(kit.Must(filepath.Glob(pattern))(t), " "))
		holds("out/output_0.npy")
	}
	d.write("s/set/output_0.pb", onnxproto.EncodeTensor(kit.Vector(t, want...)))
	d.write("s/set/Thumbs.db", []byte("\xd0\xcf\x11\xe0"))
	d.write("s/README.txt", []byte("samples\n"))
	d.exits(0, "optimize join.onnx --samples=s --target=cpu --debug --timing-window=1ms --batching=false", "README.txt is left out")
	holds("trident-workspace/join/debug/cpu-fp32/call0_want0.npy")
	d.exits(1, "optimize m.onnx --samples=s --target=cpu", "sample s")
}

func TestOptimizeRunsKeepEachOthersEngines(t *testing.T) {
	d := newDesk(t)
	saved := make([]string, 4)
	var runs sync.WaitGroup
	for i := range saved {
		d.layer(fmt.Sprint(i, "/model.onnx"), uint64(i))
	}
	for i := range saved {
		runs.Go(func() {
			var printed bytes.Buffer
			Main(t.Context(), []string{"optimize", fmt.Sprint(i, "/model.onnx"), "--samples=s", "--target=cpu", "--timing-window=1ms"}, &printed, &printed)
			_, saved[i], _ = strings.Cut(printed.String(), "saved ")
		})
	}
	runs.Wait()
	for _, path := range saved {
		d.exits(0, "run --out=out "+path+" x.npy")
	}
	if len(slices.Compact(slices.Sorted(slices.Values(saved)))) != len(saved) {
		t.Errorf("the engines are %q", saved)
	}
}

func TestAModelsNamesStayOnTheirLines(t *testing.T) {
	d := newDesk(t)
	t.Setenv("TRIDENT_DEVICE", "cpu")
	d.layer("l.onnx", 1)
	const odd = "\x1b[2J\nforged"
	model := func(op, second string) []byte {
		return ot.Model(17, ot.Input("x"+odd, tensor.Float32, "n"+odd, 2), ot.Initializer("w"+odd, kit.Random(t, 2, 2)), ot.Initializer("v"+odd, kit.Random(t, 3, 3)),
			ot.Node(op, "x"+odd+","+second+odd, "y"+odd, ot.Name("node"+odd)), ot.Outputs("y"+odd))
	}
	d.write("good", model("MatMul", "w"))
	d.write("misfit", model("MatMul", "v"))
	d.write("unknown", model("Op"+odd, "w"))
	d.write("dangling", model("MatMul", "u"))
	const ranges = " --minShapes=*:1x2 --maxShapes=*:4x2"
	for _, file := range []string{"good", "misfit", "unknown", "dangling"} {
		for _, line := range []string{"build @ -o e" + ranges, "build @ -o e", "build @ --dry-run" + ranges, "run @ x.npy --out=out", "run @ x.npy y.npy --out=out", "inspect @ --profile" + ranges,
			"bench @ --profile --duration=1ms" + ranges, "bench @ --shapes=*:9x2" + ranges, "calibrate @ --samples=s -o cache", "optimize @ --samples=s --timing-window=1ms --verbose",
			"exec --onnx=@ --duration=0 --warmUp=0 --verbose --dumpOutput --dumpProfile --dumpRefit --dumpOptimizationProfile"} {
			var printed bytes.Buffer
			Main(t.Context(), strings.Fields(strings.Replace(line, "@", file, 1)), &printed, &printed)
			if text := printed.String(); strings.Contains(text, "\x1b") || strings.Contains(strings.ReplaceAll(text, " ", ""), "\nforged") {
				t.Errorf("trident %s, on %s, printed %q", line, file, text)
			}
		}
	}
}

func TestExecTakesAScalarAWildcardAndTheRestOfTrtexecsFlags(t *testing.T) {
	d := newDesk(t)
	const quick = "exec --target=cpu --duration=0 --warmUp=0 --dumpOutput --onnx="
	d.write("scalar.onnx", ot.Model(17, ot.Input("x", tensor.Float32), ot.Node("Neg", "x", "y"), ot.Outputs("y")))
	d.exits(0, quick+"scalar.onnx --shapes=x:", "dimensions scalar")
	d.write("ones.npy", d.npy(kit.Must(tensor.Of([]float32{1, 1, 1, 1}, 2, 2))(t)))
	d.exits(0, quick+"m.onnx --shapes=x:2x2 --loadInputs=x:x.npy,*:ones.npy --dumpOptimizationProfile", "] 4 6 8 10\n", "min=2x2")
	d.exits(0, quick+"m.onnx --noSpinWait --tilingOptimizationLevel=3 --allocationStrategy=runtime", "--noSpinWait is ignored")
	d.exits(1, quick+"m.onnx --loadRefOutputs=z:x.npy", "not compared")
}

func TestManyInputsWhoseAxesHaveNoNamesBuildCheaply(t *testing.T) {
	d := newDesk(t)
	var parts []ot.Part
	var names []string
	for i := range 200 {
		names = append(names, fmt.Sprint("x", i))
		parts = append(parts, ot.Input(names[i], tensor.Float32, "", 4))
	}
	d.write("sum.onnx", ot.Model(17, append(parts, ot.Node("Sum", strings.Join(names, ","), "y"), ot.Outputs("y"))...))
	kit.AllocatesAtMost(t, 400<<20, func() { d.exits(0, "build sum.onnx --minShapes=*:1x4 --maxShapes=*:64x4 -o e --target=cpu") })
}
