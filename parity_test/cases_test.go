package parity

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend/onnx"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/parity_test/internal/harness"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func numbered(t *testing.T, folder, role string) (tensors []*tensor.Tensor) {
	for {
		data, err := os.ReadFile(filepath.Join(folder, fmt.Sprintf("%s_%d.pb", role, len(tensors))))
		if errors.Is(err, fs.ErrNotExist) {
			return tensors
		}
		kit.OK(t, err)
		tensors = append(tensors, kit.Must(onnxproto.DecodeTensor(data))(t))
	}
}

// TestONNXNodeCases runs the ONNX project's operator tests, from the folder that TRIDENT_TEST_ONNX_NODE
// names, in one process: on a GPU, a process for each would spend minutes making contexts.
func TestONNXNodeCases(t *testing.T) {
	root := os.Getenv("TRIDENT_TEST_ONNX_NODE")
	if root == "" {
		t.Skip("TRIDENT_TEST_ONNX_NODE is not set")
	}
	models := kit.Must(filepath.Glob(filepath.Join(root, "*", "model.onnx")))(t)
	if len(models) == 0 {
		t.Fatal("no cases in", root)
	}
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		var passed atomic.Int64
		t.Cleanup(func() { fmt.Printf("onnx-node on %v: %d of %d pass\n", on, passed.Load(), len(models)) })
		for _, path := range models {
			t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
				t.Parallel()
				if runNodeCase(t, path, on); !t.Failed() {
					passed.Add(1)
				}
			})
		}
	})
}

func runNodeCase(t *testing.T, path string, on target.Target) {
	model, err := onnx.Load(path)
	if _, refused := errors.AsType[*diag.UnsupportedError](err); refused {
		t.Skip(err)
	}
	lazy := harness.Closing(t, jit.Compile(kit.Must(model, err)(t), jit.WithTarget(on)))
	folders := kit.Must(filepath.Glob(filepath.Join(filepath.Dir(path), "test_data_set_*")))(t)
	if len(folders) == 0 {
		t.Fatal("the case has no data")
	}
	for _, folder := range folders {
		outputs := kit.Must(lazy.Run(t.Context(), numbered(t, folder, "input")...))(t)
		expected := numbered(t, folder, "output")
		if len(expected) == 0 || len(expected) != len(outputs) {
			t.Fatalf("%s has %d outputs, and the model gives %d", folder, len(expected), len(outputs))
		}
		for i, want := range expected {
			limits := map[tensor.DType][2]float64{
				tensor.Float32: {1e-3, 1e-5}, tensor.Float64: {1e-3, 1e-7}, tensor.Float16: {4e-3, 2e-3}, tensor.BFloat16: {3e-2, 2e-2},
			}[want.DType()]
			if !want.DType().IsFloat() || outputs[i].String() != want.String() {
				harness.SameBits(t, "output", outputs[i:i+1], []*tensor.Tensor{want})
				continue
			}
			got := harness.Floats(t, outputs[i])
			for j, b := range harness.Floats(t, want) {
				near := !math.IsInf(b, 0) && math.Abs(got[j]-b) <= limits[1]+limits[0]*math.Abs(b)
				if !near && got[j] != b && (!math.IsNaN(b) || !math.IsNaN(got[j])) {
					t.Fatalf("output %d [%d] = %v, want %v", i, j, got[j], b)
				}
			}
		}
	}
}
