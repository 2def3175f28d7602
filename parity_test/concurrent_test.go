package parity

import (
	"sync"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/corpus"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/parity_test/internal/harness"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func TestEveryKernelGivesTheSerialBitsToConcurrentCalls(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		for _, c := range corpus.Kernels() {
			e, samples := harness.ViaAOT(t, c, on), harness.Samples(t, c)
			var serial [][]*tensor.Tensor
			for _, inputs := range samples {
				serial = append(serial, kit.Must(e.Run(t.Context(), inputs...))(t))
			}
			var callers sync.WaitGroup
			for caller := range 32 {
				callers.Go(func() {
					i := caller % len(samples)
					if outputs, err := e.Run(t.Context(), samples[i]...); err != nil {
						t.Errorf("%s: %v", c.Name, err)
					} else {
						harness.SameBits(t, c.Name, outputs, serial[i])
					}
				})
			}
			callers.Wait()
		}
	})
}
