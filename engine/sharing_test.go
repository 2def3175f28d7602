package engine_test

import (
	"bytes"
	"testing"

	"github.com/trident-compiler/trident/aot"
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func TestTheEnginesOfOneModelShareTheirPackedWeights(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		const width, weightBytes = 4096, 2 * 4096 * 4096 // in 16 bits
		product := func(seed uint64) f.Model {
			w := f.Const(kit.Must(tensor.Random(seed, tensor.Float32, width, width))(t))
			return func(x f.Value) f.Value { return x.MatMul(w.Transpose(0, 1)) }
		}
		model, x := product(1), kit.Random(t, 40, width)
		first := build(t, on, model, aot.Input{Shape: x.Shape()})
		want, before := run(t, first, x), usageOf(t, on)
		on.Specialize = true
		lazy := kit.Open(jit.Compile(model, jit.WithTarget(on)), nil)(t)
		for rows := 37; rows <= 40; rows++ {
			run(t, lazy, kit.Random(t, rows, width))
		}
		// Each engine also has modules, a stream and an arena.
		if after := usageOf(t, on); max(after.heap-before.heap, after.device-before.device) > 3*weightBytes {
			t.Errorf("four more engines took the memory from %+v to %+v", before, after)
		}
		kit.OK(t, first.Close())
		if other := run(t, build(t, on, product(2), aot.Input{Shape: x.Shape()}), x); bytes.Equal(other[0].Bytes(), want[0].Bytes()) {
			t.Error("a model with other weights gives the same result")
		}
		kit.Same(t, run(t, lazy, x), want...)
	}, "cpu", "cuda", "cuda -precision=fp16")
}
