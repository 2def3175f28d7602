package cli

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// A desk is a working folder, with a space in its path, that holds a model and inputs for it.
type desk struct {
	*testing.T
	stdout, stderr bytes.Buffer
}

const deskRanges = " --minShapes=x:1x2,y:1x2 --maxShapes=x:8x2,y:8x2"

func newDesk(t *testing.T) *desk {
	folder := filepath.Join(t.TempDir(), "my files")
	kit.OK(t, os.Mkdir(folder, 0o700))
	t.Chdir(folder)
	d := &desk{T: t}
	d.write("m.onnx", onnxtest.Model(17, onnxtest.Input("x", tensor.Float32, "batch", 2), onnxtest.Input("y", tensor.Float32, "batch", 2), onnxtest.Node("Sub", "x,y", "z"), onnxtest.Outputs("z")))
	d.write("x.npy", d.npy(kit.Must(tensor.Of([]float32{5, 7, 9, 11}, 2, 2))(t)))
	d.write("y.npy", d.npy(kit.Must(tensor.Of([]float64{1, 2, 3, 4}, 2, 2))(t)))
	return d
}

func (d *desk) write(name string, data []byte) { kit.OK(d, os.WriteFile(name, data, 0o600)) }

func (d *desk) npy(x *tensor.Tensor) []byte {
	var file bytes.Buffer
	kit.OK(d, tensor.WriteNPY(&file, x))
	return file.Bytes()
}

// zip writes an archive, given the name of each member and then the file that it copies.
func (d *desk) zip(name string, members ...string) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for pair := range slices.Chunk(members, 2) {
		kit.Must(kit.Must(w.Create(pair[0]))(d).Write(kit.Must(os.ReadFile(pair[1]))(d)))(d)
	}
	kit.OK(d, w.Close())
	d.write(name, archive.Bytes())
}

// exits runs a command line, and checks its status and that it prints each of the phrases.
func (d *desk) exits(status int, line string, phrases ...string) {
	d.Helper()
	d.stdout.Reset()
	d.stderr.Reset()
	got := Main(d.Context(), strings.Fields(line), &d.stdout, &d.stderr)
	printed := d.stdout.String() + d.stderr.String()
	if got != status || strings.Contains(printed, "internal error") {
		d.Fatalf("trident %s: the status is %d, not %d\n%s", line, got, status, printed)
	}
	for _, phrase := range phrases {
		if !strings.Contains(printed, phrase) {
			d.Errorf("trident %s: %q is not in\n%s", line, phrase, printed)
		}
	}
}

func (d *desk) wroteTheDifference(path string) {
	d.Helper()
	kit.Same(d, []*tensor.Tensor{kit.Must(readTensors(path))(d)[""]}, kit.Must(tensor.Of([]float32{4, 5, 6, 7}, 2, 2))(d))
	kit.OK(d, os.Remove(path))
}

func TestABuiltEngineRunsWithoutItsModel(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		d := newDesk(t)
		t.Setenv("TRIDENT_WORKSPACE", "64M")
		d.exits(0, "build m.onnx -o m.engine --target="+string(on.Device)+deskRanges,
			`input    "x" float32[batch, 2]`, "device="+string(on.Device)+", from target", "workspace=64M, from TRIDENT_WORKSPACE")
		kit.OK(t, os.Remove("m.onnx"))
		d.exits(0, "run m.engine y=y.npy x.npy --out=out/deep --format=pb", `input "y" was converted from float64 to float32`)
		d.wroteTheDifference("out/deep/output_0.pb")
	})
}

func TestRunTakesEachEntryPointAndEachKindOfFile(t *testing.T) {
	d := newDesk(t)
	d.zip("both.npz", "y.npy", "y.npy", "x.npy", "x.npy")
	kit.OK(t, os.Rename("m.onnx", "misnamed.pt2"))
	for _, frontend := range []string{"jit", "aot", "export"} {
		for _, rest := range []string{" x.npy y.npy", " both.npz" + deskRanges, " x.npy y.npy --minShapes=x:1x2 --maxShapes=x:8x2"} {
			d.exits(0, "run misnamed.pt2 --target=cpu --out=out --frontend="+frontend+rest)
			d.wroteTheDifference("out/output_0.npy")
		}
	}
}

func TestArraysFindTheirInputs(t *testing.T) {
	d := newDesk(t)
	d.zip("positional.npz", "arr_10.npy", "y.npy", "arr_9.npy", "x.npy")
	d.zip("more.npz", "labels.npy", "y.npy", "x.npy", "x.npy", "y.npy", "y.npy")
	d.zip("other.npz", "a.npy", "x.npy", "b.npy", "y.npy")
	for files, note := range map[string]string{"positional.npz": "", "more.npz": `"labels", which is not an input`, "y=more.npz x.npy": ""} {
		d.exits(0, "run m.onnx --target=cpu --out=out "+files, note)
		d.wroteTheDifference("out/output_0.npy")
	}
	d.exits(0, "run m.onnx --target=cpu --out=out y.npy x.npy", `y.npy is input "x"`, "write y=y.npy")
	d.exits(1, "run m.onnx --target=cpu --out=out other.npz", `holds "a", "b", but the model takes "x", "y"`)
	d.exits(1, "run m.onnx --target=cpu --out=out x=other.npz y.npy", `none is "x"`)
}

func TestIdsAndMasksAreConvertedWhereNoValueChanges(t *testing.T) {
	d := newDesk(t)
	d.write("m.onnx", onnxtest.Model(17, onnxtest.Input("mask", tensor.Bool, 2), onnxtest.Input("ids", tensor.Int64, 2),
		onnxtest.Ints("pad", 0), onnxtest.Node("Where", "mask,ids,pad", "y"), onnxtest.Outputs("y")))
	d.write("mask.npy", d.npy(kit.Vector[int64](t, 1, 0)))
	d.write("ids.npy", d.npy(kit.Vector[int32](t, -7, 8)))
	d.write("huge.npy", d.npy(kit.Vector[uint64](t, 1<<63, 8)))
	d.exits(0, "run m.onnx mask.npy ids.npy --target=cpu --out=out", "from int64 to bool", "from int32 to int64")
	kit.Same(t, []*tensor.Tensor{kit.Must(readTensors("out/output_0.npy"))(t)[""]}, kit.Vector[int64](t, -7, 0))
	d.exits(1, "run m.onnx mask=ids.npy ids.npy --target=cpu --out=out", "takes bool, which cannot hold its value -7")
	d.exits(1, "run m.onnx mask.npy huge.npy --target=cpu --out=out", "takes int64, which cannot hold")
}

func TestTheFlagsThatAnErrorSuggestsWork(t *testing.T) {
	d := newDesk(t)
	d.write("m.onnx", onnxtest.Model(17, onnxtest.Input("audio", tensor.Float32, 1, 1, "2*n"), onnxtest.Input("mask", tensor.Float32, "n"),
		onnxtest.Node("MaxPool", "audio", "y", onnxtest.Attribute("kernel_shape", 7), onnxtest.Name("pool")), onnxtest.Node("Relu", "mask", "m"), onnxtest.Outputs("y,m")))
	d.exits(1, "build m.onnx -o e --target=cpu --minShapes=audio:1x1x2,mask:1 --optShapes=audio:1x1x4,mask:2 --maxShapes=audio:1x1x40,mask:20", "pool", "8..40")
	lines := strings.Split(strings.TrimSpace(d.stderr.String()), "\n")
	d.exits(0, "build m.onnx -o e --target=cpu "+lines[len(lines)-1])
}

func TestAMistakeIsAClearErrorWithStatusOne(t *testing.T) {
	d := newDesk(t)
	d.write("ints.npy", d.npy(kit.Must(tensor.New(tensor.Int64, 2, 2))(t)))
	d.write("huge.npy", d.npy(kit.Must(tensor.Of([]float64{1e300, 0}, 1, 2))(t)))
	d.write("flat.npy", d.npy(kit.Random(t, 4)))
	d.write("page.onnx", []byte("<!DOCTYPE html><html></html>"))
	d.write("trt.engine", []byte("ftrt\x00\x00\x00\x00\x00\x00\x00\x00"))
	d.exits(0, "build m.onnx -o m.engine --target=cpu"+deskRanges)
	for line, phrase := range map[string]string{
		"build gone.onnx -o e":                                               filepath.Join("my files", "gone.onnx"),
		"build page.onnx -o e":                                               "HTML",
		"build trt.engine -o e":                                              "TensorRT",
		"build m.onnx":                                                       "-o FILE",
		"build m.onnx -o m.onnx":                                             "overwrite the model",
		"build m.onnx -o e":                                                  "--minShapes=x:",
		"build m.onnx -o nowhere/e" + deskRanges:                             "cannot write",
		"build m.onnx -o e --minShapes=x:9x2 --maxShapes=x:8x2":              "min 9",
		"build m.onnx -o e --maxShapes=z:8x2":                                `no input "z"`,
		"build m.onnx -o e --minShapes=x:1x1 --maxShapes=x:8x2":              "--dynamic=x:1",
		"build m.onnx -o e --target=-tuen":                                   "the nearest is -tune",
		"build m.engine -o e" + deskRanges:                                   "already has its ranges",
		"run m.onnx x.npy y.npy":                                             "--out=DIR",
		"run m.onnx x.npy --out=o":                                           "takes 2 inputs",
		"run m.onnx x.npy gone.npy --out=o":                                  "gone.npy",
		"run m.onnx x.npy page.onnx --out=o":                                 "an HTML page, not a NumPy file",
		"run m.onnx x.npy m.onnx --out=o":                                    "not a .npy",
		"run x.npy m.onnx --out=o":                                           "a NumPy file, not an ONNX model",
		"run m.onnx x.npy y.npy --out=x.npy":                                 "give --out a folder",
		"build m.onnx -o e --optShapes=x:1x2, y:1x2":                         "put quotes around",
		"run m.onnx x=x.npy x=y.npy --out=o":                                 "given twice",
		"run m.onnx ints.npy y.npy --out=o":                                  "is int64, but the model takes float32",
		"run m.onnx huge.npy y.npy --out=o":                                  "cannot hold its value",
		"run m.engine flat.npy y.npy --out=o":                                "has rank 1",
		"run m.onnx x.npy y.npy --out=o --frontend=eager":                    "jit, aot and export",
		"run m.onnx x.npy y.npy --out=o --minShapes=x:3x2 --maxShapes=x:8x2": "3..8",
		"bench m.engine --shapes=x:9x2,y:9x2":                                "compiled for 1..8",
		"bench m.onnx --shapes=x:999999999999x2,y:999999999999x2":            "out of memory",
		"bulid": "build",
	} {
		d.exits(1, line, "error: ", phrase)
	}
	t.Setenv("TRIDENT_GPU", "99")
	d.exits(1, "build m.onnx -o e --target=cuda"+deskRanges, "no usable CUDA GPU", "trident doctor")
}

func TestBenchPrintsOneObjectForEachShape(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		d := newDesk(t)
		d.exits(0, "bench m.onnx --json --profile --duration=0 --shapes=x:1x2,y:1x2 --shapes=x:3x2 --target="+string(on.Device)+deskRanges)
		objects := json.NewDecoder(&d.stdout)
		for _, shapes := range []string{"x:1x2,y:1x2", "x:3x2,y:3x2"} {
			var got map[string]any
			kit.OK(t, objects.Decode(&got))
			if got["shapes"] != shapes || got["median_us"] == nil || got["build_ms"] == nil || got["device"] == nil || got["steps"] == nil {
				t.Errorf("for %s: %v", shapes, got)
			}
		}
	})
}

func TestTheDemoCompilesThreeTimesAndGetsTheSameBits(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs a full-size layer some hundred times")
	}
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		newDesk(t).exits(0, "demo --target="+string(on.Device), "identical", "3 compilations in all")
	})
}

func TestDoctorNamesTheDeviceThatAutoTakes(t *testing.T) {
	d := newDesk(t)
	d.exits(0, "build m.onnx -o e"+deskRanges)
	taken := map[bool]string{true: "cpu", false: "cuda"}[strings.Contains(d.stderr.String(), "the CPU was taken")]
	d.exits(0, "doctor", "The target auto takes "+taken)
}
