package optimize

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/host/stopwatch"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// usefulGain is the throughput, as a multiple, for which doubling the batch is worth it.
const usefulGain = 1.05

// climb times the usual batch, the powers of two below it, and its doublings up to a limit while
// they are useful. Only the usual batch has to run: the model or the memory may rule out the others.
func climb(usual, limit int, latencyAt func(batch int) (time.Duration, error)) (timings []Timing, err error) {
	measure := func(batch int) error {
		latency, err := latencyAt(batch)
		if err == nil {
			timings = append(timings, Timing{batch, latency, float64(batch) / latency.Seconds()})
		}
		return err
	}
	for batch := 1; batch < usual; batch *= 2 {
		_ = measure(batch)
	}
	if err := measure(usual); err != nil {
		return nil, err
	}
	for batch := usual; batch < limit; {
		if batch = min(2*batch, limit); measure(batch) != nil {
			break
		}
		if last := len(timings) - 1; timings[last].Throughput < usefulGain*timings[last-1].Throughput {
			break
		}
	}
	return timings, nil
}

func mostThroughput(timings []Timing) Timing {
	return slices.MaxFunc(timings, func(a, b Timing) int { return cmp.Compare(a.Throughput, b.Throughput) })
}

// time runs an engine on a recorded call, resized to each batch. Random inputs might be invalid.
func (j *job) time(ctx context.Context, v *Variant, e *engine.Engine) ([]Timing, error) {
	usual, batched := usualBatch(j.status.Inputs)
	limit, call := j.config.MaxBatch, typicalCall(j.calls, j.status.Inputs)
	if !batched {
		limit = usual
	}
	timings, err := climb(usual, limit, func(batch int) (_ time.Duration, err error) {
		j.show(v, "timing batch %d", batch)
		inputs, err := spare(e, call)
		if err != nil {
			return 0, err
		}
		defer func() { err = errors.Join(err, closeAll(inputs)) }()
		for i := range inputs {
			inputs[i], err = atBatch(inputs[i], j.status.Inputs[i], batch)
			// Transfers are part of the time if, and only if, the pipeline would make them.
			if err == nil && j.recording.onGPU[i] && v.Target.Device == target.CUDA {
				inputs[i], err = cuda.GPU(v.Target.GPU).Upload(inputs[i])
			}
			if err != nil {
				return 0, err
			}
		}
		return medianLatency(ctx, e, inputs, j.config.TimingWindow)
	})
	return timings, cmp.Or(ctx.Err(), err)
}

func medianLatency(ctx context.Context, e *engine.Engine, inputs []*tensor.Tensor, window time.Duration) (_ time.Duration, err error) {
	const leastCalls = 3
	outputs, err := e.Run(ctx, inputs...) // the first call at a shape also binds it
	defer func() { err = errors.Join(err, closeAll(outputs)) }()
	if err != nil {
		return 0, err
	}
	latencies, err := stopwatch.Times(ctx, leastCalls, window, func() error { return e.RunInto(ctx, outputs, inputs...) })
	if err != nil {
		return 0, err
	}
	return max(latencies.Median(), time.Nanosecond), nil
}

func closeAll(tensors []*tensor.Tensor) (err error) {
	for _, t := range tensors {
		if t != nil {
			err = errors.Join(err, t.Close())
		}
	}
	return err
}

// typicalCall returns the inputs whose shapes are nearest to the median, and not empty if any are not.
func typicalCall(calls []Call, inputs []Input) []*tensor.Tensor {
	distance := func(call Call) (sum float64) {
		for i, in := range inputs {
			for axis, a := range in.Axes {
				size := float64(call.Inputs[i].Size(axis))
				if sum += math.Abs(math.Log1p(size) - math.Log1p(float64(a.Opt))); size == 0 {
					sum += 1e6
				}
			}
		}
		return sum
	}
	return slices.MinFunc(calls, func(a, b Call) int { return cmp.Compare(distance(a), distance(b)) }).Inputs
}

// atBatch cuts a host tensor short, or repeats it, along each axis that grows with the batch.
func atBatch(t *tensor.Tensor, in Input, batch int) (*tensor.Tensor, error) {
	outer := 1
	for axis, a := range in.Axes {
		if shape := t.Shape(); a.Dim == batchDim {
			shape[axis] = batch * a.Scale
			resized, err := tensor.New(t.DType(), shape...)
			if err != nil {
				return nil, err
			}
			for block := 0; block < outer && t.Len() > 0; block++ {
				from, to := part(t.Bytes(), block, outer), part(resized.Bytes(), block, outer)
				for len(to) > 0 {
					to = to[copy(to, from):]
				}
			}
			t = resized
		}
		outer *= t.Size(axis)
	}
	return t, nil
}

func part(data []byte, i, count int) []byte { return data[len(data)/count*i:][:len(data)/count] }
