package main

import (
	"context"
	"errors"
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/custom"
	"github.com/trident-compiler/trident/tensor"
)

// A temporal shift takes [clips*frames, channels, height, width]. Within each clip, the first eighth
// of the channels comes from the next frame and the second eighth from the one before.

func framesOf(a custom.Attributes) int { return a.Int("frames", 24) }

func sameAsInput(inputs []frontend.Value, _ custom.Attributes) []custom.Result {
	return []custom.Result{{DType: inputs[0].DType(), Shape: inputs[0].Shape()}}
}

func composeShift(inputs []frontend.Value, a custom.Attributes) []frontend.Value {
	x := inputs[0]
	clips, fold := x.Reshape(-1, framesOf(a), x.Shape()[1:]), x.Size(1).Div(8)
	shifted := frontend.Cat(2,
		clips.Narrow(2, 0, fold).Pad(1, -1, 1, 0),
		clips.Narrow(2, fold, fold).Pad(1, 1, -1, 0),
		clips.Slice(2, fold.Mul(2), math.MaxInt, 1))
	return []frontend.Value{shifted.Reshape(x.Shape())}
}

func shiftInGo(_ context.Context, outputs, inputs []*tensor.Tensor, a custom.Attributes) error {
	x, errIn := tensor.Data[float32](inputs[0])
	y, errOut := tensor.Data[float32](outputs[0])
	if err := errors.Join(errIn, errOut); err != nil {
		return err
	}
	frames, channels, area := framesOf(a), inputs[0].Size(1), inputs[0].Size(2)*inputs[0].Size(3)
	for plane := range inputs[0].Size(0) * channels {
		step := 0
		if channel := plane % channels; channel < channels/8*2 {
			step = 1 - channel/(channels/8)*2
		}
		if frame := plane/channels%frames + step; frame >= 0 && frame < frames {
			copy(y[plane*area:][:area], x[(plane+step*channels)*area:])
		}
	}
	return nil
}

var shiftKernel = &custom.Kernel{
	Entry: "shift",
	Source: `
extern "C" __global__ void shift(const float* x, float* y, long long count, long long frames, long long channels, long long area) {
  const long long i = blockIdx.x * 256ll + threadIdx.x, channel = i / area % channels, fold = channels / 8;
  if (i >= count) return;
  const long long step = channel < fold ? 1 : channel < 2 * fold ? -1 : 0, frame = i / area / channels % frames + step;
  y[i] = frame >= 0 && frame < frames ? x[i + step * channels * area] : 0;
}`,
	Launch: func(_, inputs [][]int, a custom.Attributes) (int, []int64) {
		shape := inputs[0]
		count := shape[0] * shape[1] * shape[2] * shape[3]
		return (count + 255) / 256, []int64{int64(count), int64(framesOf(a)), int64(shape[1]), int64(shape[2] * shape[3])}
	},
}

// A real operator would have one name and any of the three. Here each has its own, to compare them.
var errRegistering = errors.Join(
	custom.Register(custom.Operator{Name: "example.ComposedShift", Compose: composeShift}),
	custom.Register(custom.Operator{Name: "example.GoShift", Shape: sameAsInput, Go: shiftInGo}),
	custom.Register(custom.Operator{Name: "example.CUDAShift", Shape: sameAsInput, CUDA: shiftKernel}),
)
