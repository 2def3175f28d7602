package cuda_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/backend/cuda/internal/driver"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/export"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/corpus"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

const gpu = cuda.GPU(0)

func closing[T interface{ Close() error }](t *testing.T, value T) T {
	t.Cleanup(func() {
		if err := value.Close(); err != nil {
			t.Error(err)
		}
	})
	return value
}

func freeMemory(t *testing.T) int64 {
	free, _, err := gpu.Memory()
	return kit.Must(free, err)(t)
}

// transformer returns an engine for batch 1..6 and length 1..150.
func transformer(t *testing.T) *engine.Engine {
	gputest.Require(t)
	p := kit.Must(corpus.Architectures()[2].Export())(t)
	return closing(t, kit.Must(export.Compile(p, export.WithTarget(target.Target{Device: target.CUDA})))(t))
}

func TestDeviceTensorsGiveTheBitsOfHostTensorsAndAllocateNothing(t *testing.T) {
	e := transformer(t)
	x := kit.Must(tensor.Random(1, tensor.Float32, 3, 70, 128))(t)
	want := kit.Must(e.Run(t.Context(), x))(t)[0]
	resident, outputs := closing(t, kit.Must(gpu.Upload(x))(t)), []*tensor.Tensor{closing(t, kit.Must(gpu.New(tensor.Float32, 3, 70, 128))(t))}
	var before int64
	for call := range 50 { // the first launches directly, the second captures, and the rest replay
		if call == 3 {
			before = freeMemory(t)
		}
		if err := e.RunInto(t.Context(), outputs, resident); err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(kit.Must(outputs[0].Host())(t).Bytes(), want.Bytes()) {
			t.Fatalf("call %d gave other bits", call)
		}
	}
	if after := freeMemory(t); after < before {
		t.Errorf("steady calls took %d bytes of device memory", before-after)
	}
	if y := closing(t, kit.Must(e.Run(t.Context(), resident))(t)[0]); y.Device() == nil {
		t.Error("the output of a device input is on the host")
	}
}

func TestAGraphIsNeverReplayedOnOtherAddresses(t *testing.T) {
	e := transformer(t)
	var hosts, residents []*tensor.Tensor
	for seed := range uint64(11) { // more than a binding keeps graphs for
		hosts = append(hosts, kit.Must(tensor.Random(seed, tensor.Float32, 2, 9, 128))(t))
		residents = append(residents, closing(t, kit.Must(gpu.Upload(hosts[seed]))(t)))
	}
	outputs := []*tensor.Tensor{kit.Must(tensor.New(tensor.Float32, 2, 9, 128))(t)}
	for call := range 99 {
		i := call / 3 % len(hosts)
		if err := e.RunInto(t.Context(), outputs, residents[i]); err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(outputs[0].Bytes(), kit.Must(e.Run(t.Context(), hosts[i]))(t)[0].Bytes()) {
			t.Fatalf("call %d gave another input's result", call)
		}
	}
}

func TestWrappedMemoryNeedNotBeAligned(t *testing.T) {
	e := transformer(t)
	host := kit.Must(tensor.Random(1, tensor.Float32, 1+5*128))(t)
	whole := closing(t, kit.Must(gpu.Upload(host))(t))
	got := kit.Must(e.Run(t.Context(), kit.Must(gpu.Wrap(whole.Device().Address()+4, tensor.Float32, 1, 5, 128))(t)))(t)[0]
	want := kit.Must(e.Run(t.Context(), kit.Must(tensor.FromBytes(tensor.Float32, host.Bytes()[4:], 1, 5, 128))(t)))(t)[0]
	if !bytes.Equal(kit.Must(closing(t, got).Host())(t).Bytes(), want.Bytes()) {
		t.Error("the results differ")
	}
}

func TestAClosedTensorIsAnError(t *testing.T) {
	e := transformer(t)
	x := kit.Must(gpu.New(tensor.Float32, 1, 5, 128))(t)
	if err := errors.Join(x.Close(), x.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := e.Run(t.Context(), x); err == nil || !strings.Contains(err.Error(), "closed") {
		t.Errorf("got %v", err)
	}
}

func TestManyShapesLeaveMemoryBounded(t *testing.T) {
	e := transformer(t)
	whole := closing(t, kit.Must(gpu.New(tensor.Float32, 2, 6, 150, 128))(t))
	run := func(batch, length int) {
		at := func(half uint64) *tensor.Tensor {
			return kit.Must(gpu.Wrap(whole.Device().Address()+half*6*150*128*4, tensor.Float32, batch, length, 128))(t)
		}
		for range 3 {
			if err := e.RunInto(t.Context(), []*tensor.Tensor{at(1)}, at(0)); err != nil {
				t.Fatal(err)
			}
		}
	}
	for length := 150; length > 0; length-- {
		run(6, length)
	}
	before, kernels := freeMemory(t), driver.Loads()
	for shape := range 1000 {
		run(1+shape%6, 1+shape/6%150)
	}
	if grown := before - freeMemory(t); grown > 4<<20 || kernels == 0 || driver.Loads() != kernels {
		t.Errorf("new shapes took %d bytes, and loaded %d kernels", grown, driver.Loads()-kernels)
	}
}

func TestRunningOutOfMemorySaysWhatWouldFitAndLeavesTheEngineWorking(t *testing.T) {
	gputest.Require(t)
	pairs := func(x frontend.Value) frontend.Value { return x.Unsqueeze(0).Sub(x.Unsqueeze(1)).Softmax(1).Sum(0) }
	e := closing(t, kit.Must(aot.Compile(pairs, aot.Input{Min: []int{1}, Opt: []int{4}, Max: []int{1 << 20}}, aot.WithTarget(target.Target{Device: target.CUDA})))(t))
	_, err := e.Run(t.Context(), kit.Must(tensor.New(tensor.Float32, 1<<20))(t))
	if short, ok := errors.AsType[*diag.MemoryError](err); !ok || short.Needed < 4<<40 || !strings.Contains(short.Fix, "would fit") {
		t.Errorf("got %v", err)
	}
	y := kit.Must(e.Run(t.Context(), kit.Must(tensor.New(tensor.Float32, 4))(t)))(t)[0]
	if values := kit.Must(tensor.Data[float32](y))(t); values[0] != 1 {
		t.Errorf("afterwards got %v, want ones", values)
	}
}

func TestWithoutAGPUTheErrorSaysWhatToDo(t *testing.T) {
	_, err := cuda.GPU(4095).New(tensor.Float32, 1)
	if !errors.Is(err, cuda.ErrUnavailable) || !strings.Contains(err.Error(), "trident doctor") {
		t.Errorf("got %v", err)
	}
}
