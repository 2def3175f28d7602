package cli

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

const briefly = " --duration=0 --warmUp=0 --iterations=3"

func readJSON[T any](t testing.TB, path string) (value T) {
	t.Helper()
	kit.OK(t, json.Unmarshal(kit.Must(os.ReadFile(path))(t), &value))
	return value
}

type exportedOutput struct {
	Name, Dimensions string
	Values           []float64
}

func TestExecSavesAnEngineThatRunsAtOtherShapesAndWritesTrtexecsFiles(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		d := newDesk(t)
		d.exits(0, "exec --onnx=m.onnx --saveEngine=m.engine --fp16 --useDLACore=0 --allowGPUFallback --percentile=50,99.9 --target="+string(on.Device)+deskRanges+briefly,
			"no DLA back end", "Layers: ", "dimensions 8x2", "=== Performance summary ===")
		const time = `[0-9.]+ ms`
		for _, pattern := range []string{`\A&&&& RUNNING Trident`, `\n&&&& PASSED Trident.*\n\z`, `Throughput: [0-9.]+ qps`,
			`(?s)\] Latency: .*Enqueue Time: .*H2D Latency: .*D2H Latency: `,
			`GPU Compute Time: min = ` + time + `, max = ` + time + `, mean = ` + time + `, median = ` + time + `, percentile\(50%\) = ` + time + `, percentile\(99.9%\) = ` + time + "\n"} {
			if !regexp.MustCompile(pattern).Match(d.stdout.Bytes()) {
				t.Errorf("%s does not match\n%s", pattern, &d.stdout)
			}
		}
		d.write("y.raw", kit.Vector[float32](t, 1, 2, 3, 4).Bytes())
		d.exits(0, "exec --loadEngine=m.engine --shapes=x:2x2 --loadInputs=x:x.npy,'y':y.raw --infStreams=2 --dumpOutput --dumpProfile"+
			" --exportOutput=o.json --exportTimes=t.json --exportProfile=p.json --exportLayerInfo=l.json"+briefly, "z: (2x2)", "4 5 6 7")
		if got := readJSON[[]exportedOutput](t, "o.json")[0]; got.Name != "z" || got.Dimensions != "2x2" || !slices.Equal(got.Values, []float64{4, 5, 6, 7}) {
			t.Errorf("the outputs are %+v", got)
		}
		times := readJSON[[]map[string]float64](t, "t.json")
		for _, call := range times {
			if sum := call["h2dMs"] + call["computeMs"] + call["d2hMs"]; len(call) != 12 || math.Abs(sum-call["latencyMs"]) > 1e-9 || (call["h2dMs"] > 0) != (on.Device == target.CUDA) {
				t.Errorf("a call has the times %v", call)
			}
		}
		profile, layers := readJSON[[]map[string]any](t, "p.json"), readJSON[map[string][]any](t, "l.json")
		if len(times) != 6 || len(profile) != 2 || profile[0]["count"] == nil || profile[1]["medianMs"] == nil || len(layers["Layers"]) != 1 || len(layers["Bindings"]) != 3 {
			t.Errorf("there are %d calls, the profile is %v, and the layers are %v", len(times), profile, layers)
		}
	})
}

func TestExecSaysLastThatInt8WithoutCalibrationIsOnlyForTiming(t *testing.T) {
	const warning = "FOR TIMING ONLY"
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		d := newDesk(t)
		d.writeChain()
		kit.OK(t, os.Mkdir("samples", 0o700))
		d.write("samples/a.npy", d.npy(kit.Random(t, 8, 4)))
		d.exits(0, "calibrate chain.onnx --samples=samples -o cache")
		build := "exec --onnx=chain.onnx --saveEngine=e --target=" + string(on.Device) + chainRanges + briefly
		for flags, calibrated := range map[string]bool{" --int8": false, " --best": false, " --int8 --calib=cache --layerPrecisions=y:fp32": true} {
			for _, line := range []string{build + flags, "exec --loadEngine=e" + briefly} {
				d.exits(0, line, "-precision=int8")
				warnings := strings.Split(strings.TrimSpace(d.stderr.String()), "\n")
				if strings.Contains(warnings[len(warnings)-1], warning) == calibrated || calibrated && !strings.Contains(d.stdout.String(), "-pin=y:fp32") {
					t.Errorf("%s printed\n%s%s", line, &d.stdout, &d.stderr)
				}
			}
			if !calibrated {
				d.exits(1, "run e samples/a.npy --out=out", "made up")
				d.exits(1, "serve e --listen=127.0.0.1:0", "made up")
				d.exits(0, "bench e --duration=1ms")
			}
		}
	})
}

func TestExecChoosesShapesAsTrtexecDoes(t *testing.T) {
	d := newDesk(t)
	for flags, phrase := range map[string]string{
		"":               "built for 1x2",
		"--shapes=*:5x2": "for y with dimensions 5x2",
		"--shapes=x:5x2": "for y with dimensions 5x2",
		"--minShapes=x:1x2 --optShapes=x:3x2 --maxShapes=x:8x2":                      "for x with dimensions 3x2",
		"--profile=1 --maxShapes=x:9x2 --profile=0 --maxShapes=x:4x2 --useProfile=1": "for x with dimensions 9x2",
		"--shapes=x:1x2 --inputIOFormats=fp16:chw --outputIOFormats=fp16:chw":        "-io=fp16",
		"--shapes=x:1x2 --explicitBatch":                                             "--explicitBatch is ignored",
	} {
		d.exits(0, "exec --onnx=m.onnx --target=cpu "+flags+briefly, phrase)
	}
}

func TestAFailedExecHasOneErrorAndEndsInFAILED(t *testing.T) {
	d := newDesk(t)
	d.write("short.raw", []byte{1, 2, 3})
	for flags, phrase := range map[string]string{
		"--onnx=absent.onnx --useDLACore=0 --explicitBatch":      kit.Must(filepath.Abs("absent.onnx"))(t),
		"--loadEngine=absent.engine":                             kit.Must(filepath.Abs("absent.engine"))(t),
		"--onnx=m.onnx --useDLACore=0":                           "add --allowGPUFallback",
		"--onnx=m.onnx --int8 --calib=absent" + deskRanges:       "no such calibration cache",
		"--onnx=m.onnx --layerPrecisions=head:fp32" + deskRanges: `is named "head"`,
		"--onnx=m.onnx --minshapes=x:1x2":                        "--minShapes",
		"--onnx=m.onnx --shapes=w:1x2":                           `no input "w"`,
		"--onnx=m.onnx --saveEngine=m.onnx":                      "overwrite the model",
		"--onnx=m.onnx --shapes=x:9x2" + deskRanges:              "1..8",
		"--onnx=m.onnx --useProfile=1" + deskRanges:              "last profile is 0",
		"--onnx=m.onnx --inputIOFormats=int8:chw" + deskRanges:   `input "x" is float32`,
		"--onnx=m.onnx --loadInputs=x:short.raw" + deskRanges:    "it has 3 bytes",
	} {
		d.exits(1, "exec --target=cpu "+flags, phrase)
		if problems := d.stderr.String(); strings.Count(problems, "[E]") != 1 || strings.Contains(problems, "[W]") || strings.Contains(problems, "error:") ||
			!regexp.MustCompile(`\n&&&& FAILED Trident.*\n\z`).Match(d.stdout.Bytes()) {
			t.Errorf("%s printed\n%s%s", flags, &d.stdout, problems)
		}
	}
}

func TestExecLeavesTheFloatLayersOfAQuantizedModelAlone(t *testing.T) {
	d := newDesk(t)
	d.write("q.onnx", onnxtest.Model(17, onnxtest.Input("x", tensor.Float32, 2, 4),
		onnxtest.Initializer("step", kit.Vector[float32](t, 0.5)), onnxtest.Initializer("w", kit.Random(t, 4, 4)),
		onnxtest.Node("QuantizeLinear", "x,step", "q"), onnxtest.Node("DequantizeLinear", "q,step", "r"), onnxtest.Node("Tanh", "r", "t"),
		onnxtest.Node("MatMul", "t,w", "y"), onnxtest.Outputs("y")))
	d.write("x.npy", d.npy(kit.Random(t, 2, 4)))
	d.exits(0, "exec --onnx=q.onnx --int8 --target=cpu --saveEngine=e"+briefly)
	d.exits(0, "run e x.npy --out=int8")
	d.exits(0, "run q.onnx x.npy --target=cpu --out=float")
	if !bytes.Equal(kit.Must(os.ReadFile("int8/output_0.npy"))(t), kit.Must(os.ReadFile("float/output_0.npy"))(t)) {
		t.Error("--int8 changed the result")
	}
}

func TestAnArchiveMayGiveAnInputThatHasADefault(t *testing.T) {
	d := newDesk(t)
	d.write("m.onnx", onnxtest.Model(17, onnxtest.Input("x", tensor.Float32, 2), onnxtest.Input("adapter", tensor.Float32, 2),
		onnxtest.Initializer("adapter", kit.Vector[float32](t, 0, 0)), onnxtest.Node("Add", "x,adapter", "y"), onnxtest.Outputs("y")))
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, name := range []string{"x.npy", "adapter.npy"} {
		kit.OK(t, tensor.WriteNPY(kit.Must(w.Create(name))(t), kit.Vector[float32](t, 1, 2)))
	}
	kit.OK(t, w.Close())
	d.write("in.npz", archive.Bytes())
	d.exits(0, "run m.onnx in.npz --target=cpu --out=out")
	if !bytes.Equal(kit.Must(os.ReadFile("out/output_0.npy"))(t), d.npy(kit.Vector[float32](t, 2, 4))) {
		t.Error("the adapter was dropped")
	}
	d.exits(0, "build m.onnx --target=cpu -o e")
	d.exits(1, "run e in.npz --out=out", `"adapter", which is a weight`)
}
