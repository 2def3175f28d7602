package main

import (
	"bufio"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
	ot "github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/tensor"
)

// TestWithAStandInDriver uses no real GPU: backend/cuda/emulator has the faults that it is told to have.
func TestWithAStandInDriver(t *testing.T) {
	if _, err := exec.LookPath("g++"); err != nil || runtime.GOARCH != "amd64" {
		t.Skip("the stand-in driver needs g++ on x86-64")
	}
	folder := t.TempDir()
	if printed, err := exec.Command("../../backend/cuda/emulator/build.sh", folder).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, printed)
	}
	t.Chdir(t.TempDir())
	write(t, "m.onnx", model(ot.Node("Relu", "x", "y")))
	writeVector(t, "x.pb", 3)
	machine := func(faults string) string {
		return "unset TRIDENT_DEVICE; export TRIDENT_CUDA_PATH=" + folder + " " + faults
	}

	t.Run("a GPU that cannot be used is named with its reason", func(t *testing.T) {
		for fault, reason := range map[string]string{
			"EMULATOR_CONTEXT_STATUS=2":  "an emulated GPU has no memory left",
			"EMULATOR_CONTEXT_STATUS=46": "is held by another process",
			"EMULATOR_INIT_STATUS=803":   "does not match its kernel module",
			"EMULATOR_CAPABILITY=75":     "an emulated GPU is sm_75",
			"EMULATOR_DRIVER=11080":      "is for CUDA 11.8",
			"EMULATOR_CAPABILITY=130":    "does not know sm_130",
		} {
			printed := exits(t, 0, machine(fault), "run m.onnx x.pb --out=out", reason) + exits(t, 1, machine(fault), "run m.onnx x.pb --out=out --target=cuda", reason) +
				exits(t, 0, machine(fault), "doctor", reason)
			if strings.Contains(printed, "no usable") || !strings.Contains(printed, "auto takes cpu") {
				t.Errorf("with %s got\n%s", fault, printed)
			}
		}
		exits(t, 0, machine("EMULATOR_INIT_STATUS=100"), "run m.onnx x.pb --out=out", "no usable GPU was found")
	})

	t.Run("the libraries suit the driver, and refused kernels are compiled again", func(t *testing.T) {
		exits(t, 0, machine(""), "doctor", "13.0, from "+folder)
		exits(t, 0, machine("EMULATOR_DRIVER=12020"), "doctor", "12.1, from "+folder)
		exits(t, 0, machine(""), "build m.onnx -o m.engine --target=cuda --minShapes=x:1 --optShapes=x:3 --maxShapes=x:9", "")
		exits(t, 0, machine("EMULATOR_DRIVER=12020"), "run m.engine x.pb --out=out", "were not in the file")
	})

	t.Run("fp8 rounds as compare says, and needs sm_89", func(t *testing.T) {
		write(t, "layer.onnx", ot.Model(18, ot.Input("x", tensor.Float32, 3, 40), ot.Initializer("w", kit.Random(t, 40, 8)), ot.Node("MatMul", "x,w", "y"), ot.Outputs("y")))
		kit.OK(t, os.Mkdir("samples", 0o700))
		write(t, "samples/x.pb", onnxproto.EncodeTensor(kit.Random(t, 3, 40)))
		const fp8 = ` --target="auto -precision=fp8 -calibration=cache"`
		exits(t, 0, "true", "calibrate layer.onnx --samples=samples -o cache", "")
		exits(t, 1, machine(""), "build layer.onnx -o fp8.engine"+fp8, "needs sm_89 or later, but an emulated GPU is sm_80")
		exits(t, 0, machine("EMULATOR_CAPABILITY=89"), "build layer.onnx -o fp8.engine"+fp8, "")
		exits(t, 0, machine(""), "run fp8.engine samples/x.pb --out=out", "-precision=fp16")
		exits(t, 0, machine("EMULATOR_CAPABILITY=89"), "run fp8.engine samples/x.pb --out=out", "")
		exits(t, 1, "true", "compare layer.onnx samples/x.pb --tolerance=0.01 --write=y=y.npy"+fp8, "is the first that strays")
		want := readFloats(t, "y.npy")
		for i, got := range readFloats(t, "out/output_0.npy") {
			if !(max(got-want[i], want[i]-got) < 1e-4) {
				t.Fatalf("element %d is %v, want %v", i, got, want[i])
			}
		}
	})

	t.Run("our own kernels stand in for cuBLASLt", func(t *testing.T) {
		write(t, "product.onnx", ot.Model(18, ot.Input("a", tensor.Float32, 2, 19, 37), ot.Input("b", tensor.Float32, 2, 37, 21), ot.Node("MatMul", "a,b", "y"), ot.Outputs("y")))
		write(t, "a.pb", onnxproto.EncodeTensor(kit.Random(t, 2, 19, 37)))
		write(t, "b.pb", onnxproto.EncodeTensor(kit.Random(t, 2, 37, 21)))
		product := func(faults, on string) []float32 {
			exits(t, 0, machine(faults), "run product.onnx a.pb b.pb --out=product --target="+on, "")
			return readFloats(t, "product/output_0.npy")
		}
		want := product("", "cpu")
		for _, stage := range []string{"0", "1", "2"} {
			for i, got := range product("EMULATOR_LT_FAILS="+stage, "cuda") {
				if !(max(got-want[i], want[i]-got) < 1e-4) {
					t.Fatalf("failing at stage %s, element %d is %v, want %v", stage, i, got, want[i])
				}
			}
		}
	})

	t.Run("the server fails its probes after a sticky error", func(t *testing.T) {
		trigger := filepath.Join(t.TempDir(), "fault")
		url, _ := startServer(t, machine("EMULATOR_FAULT_FILE="+trigger), "m.onnx --target=cuda --minShapes=x:1 --optShapes=x:3 --maxShapes=x:9")
		expect := func(inferred, probed int) {
			answer := kit.Must(http.Post(url+"/v2/models/m/infer", "application/json", strings.NewReader(`{"inputs":[{"name":"x","datatype":"FP32","shape":[1],"data":[1]}]}`)))(t)
			if kit.OK(t, answer.Body.Close()); answer.StatusCode != inferred {
				t.Errorf("a request got %d, want %d", answer.StatusCode, inferred)
			}
			for _, probe := range []string{"health/live", "health/ready", "models/m/ready"} {
				answer := kit.Must(http.Get(url + "/v2/" + probe))(t)
				if kit.OK(t, answer.Body.Close()); answer.StatusCode != probed {
					t.Errorf("%s got %d, want %d", probe, answer.StatusCode, probed)
				}
			}
		}
		expect(http.StatusOK, http.StatusOK)
		write(t, trigger, nil)
		expect(http.StatusInternalServerError, http.StatusServiceUnavailable)
	})
}

func readFloats(t *testing.T, path string) []float32 {
	return kit.Must(tensor.Data[float32](kit.Must(tensor.ReadNPY(kit.Open(os.Open(path))(t)))(t)))(t)
}

// startServer returns the URL of a server that lasts as long as the test, and a function that sends it
// SIGHUP and waits for a phrase in what it prints.
func startServer(t *testing.T, limits, arguments string) (url string, hangUp func(phrase string)) {
	cmd := command(limits, "serve --listen=127.0.0.1:0 "+arguments+" 2>&1")
	printed := bufio.NewScanner(kit.Must(cmd.StdoutPipe())(t))
	kit.OK(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	await := func(phrase string) string {
		for printed.Scan() {
			if t.Log(printed.Text()); strings.Contains(printed.Text(), phrase) {
				return printed.Text()
			}
		}
		t.Fatalf("the server ended without printing %q", phrase)
		return ""
	}
	return strings.Fields(await("serving  http"))[1], func(phrase string) {
		kit.OK(t, cmd.Process.Signal(syscall.SIGHUP))
		await(phrase)
	}
}
