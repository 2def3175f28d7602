//go:build cu

package cu_test

import (
	"errors"
	"math"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/trident-compiler/trident/aot"
	tridentcu "github.com/trident-compiler/trident/backend/cuda/cu"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

const length = 1 << 22

func setUp(t *testing.T) (*tridentcu.Context, *engine.Engine) {
	gputest.Require(t)
	gpu := must(tridentcu.Open(0))
	e := must(aot.Compile(func(x frontend.Value) frontend.Value { return x.Add(1) },
		aot.Input{Min: []int{1}, Max: []int{length}}, aot.WithTarget(target.Target{Device: target.CUDA})))
	t.Cleanup(func() { check(errors.Join(e.Close(), gpu.Close())) })
	return gpu, e
}

func TestAnEngineWritesTheCallersBufferAfterTheWorkInItsStream(t *testing.T) {
	gpu, e := setUp(t)
	check(gpu.Do(func() error {
		in, out, own := must(cu.MemAlloc(4*length)), must(cu.MemAlloc(4*length)), must(cu.MakeStream(cu.NonBlocking))
		x, y := must(gpu.Wrap(in, tensor.Float32, length)), must(gpu.Wrap(out, tensor.Float32, length))
		got := make([]float32, length)
		for round, stream := range []cu.Stream{own, own, own, cu.NoStream} {
			want := float32(round + 1)
			for earlier := 200; earlier >= 1; earlier-- { // only the last of these leaves the right input
				check(cu.MemsetD32Async(in, uint(math.Float32bits(want-float32(earlier))), length, stream))
			}
			outputs := []*tensor.Tensor{y}
			check(gpu.Run(t.Context(), e, stream, outputs, x))
			check(cu.MemcpyDtoH(unsafe.Pointer(&got[0]), out, 4*length))
			if slices.Min(got) != want || slices.Max(got) != want || tridentcu.Pointer(outputs[0]) != out {
				t.Errorf("round %d gave %v to %v at %v, want %v at %v", round, slices.Min(got), slices.Max(got), tridentcu.Pointer(outputs[0]), want, out)
			}
		}
		if _, err := gpu.Wrap(in+16, tensor.Float32, length); err == nil {
			t.Error("a tensor reaches beyond its allocation")
		}
		return errors.Join(cu.MemFree(in), cu.MemFree(out), own.Destroy())
	}))
}

func TestAContextOfTheCallersIsRefusedAndStaysCurrent(t *testing.T) {
	gpu, e := setUp(t)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	own := must(cu.Device(0).MakeContext(cu.SchedAuto))
	defer func() { check(own.Destroy()) }()
	buffer, stream, x := must(cu.MemAlloc(16)), must(cu.MakeStream(cu.NonBlocking)), must(tensor.New(tensor.Float32, 4))
	if _, err := gpu.Wrap(buffer, tensor.Float32, 4); !errors.Is(err, tridentcu.ErrOtherContext) {
		t.Errorf("its buffer gave %v", err)
	}
	if err := gpu.Run(t.Context(), e, stream, make([]*tensor.Tensor, 1), x); !errors.Is(err, tridentcu.ErrOtherContext) {
		t.Errorf("its stream gave %v", err)
	}
	check(gpu.Run(t.Context(), e, cu.NoStream, make([]*tensor.Tensor, 1), x))
	if current := must(cu.CurrentContext()); current != own {
		t.Errorf("the current context is %v, not %v", current, own)
	}
}
