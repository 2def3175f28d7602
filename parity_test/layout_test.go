package parity

import (
	"fmt"
	"testing"

	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/corpus"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/parity_test/internal/harness"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// A GPU's threads lie along whichever axis is contiguous, and must fold in the same order either way.
func TestTheLayoutOfRowsChangesNoBit(t *testing.T) {
	swap := func(x f.Value) f.Value { return x.Transpose(0, 1) }
	ops := map[string]func(f.Value) f.Value{
		"softmax": func(x f.Value) f.Value { return x.Softmax(1) },
		"norm":    func(x f.Value) f.Value { return x.Standardize(1, 1e-5) },
		"scan":    func(x f.Value) f.Value { return x.Mul(20).Exp().CumSum(1) },
		"sum":     func(x f.Value) f.Value { return x.Sum(1).Unsqueeze(1) },
	}
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		run := func(model f.Model, x *tensor.Tensor) []*tensor.Tensor {
			return kit.Must(harness.ViaAOT(t, corpus.Case{Model: model, Inputs: corpus.X(x.Size(0), x.Size(1))}, on).Run(t.Context(), x))(t)
		}
		for _, shape := range [][]int{{16390, 21}, {45, 100}, {19, 700}} {
			rows := kit.Random(t, shape...)
			columns := run(swap, rows)[0]
			for name, op := range ops {
				harness.SameBits(t, fmt.Sprint(name, shape), run(func(x f.Value) f.Value { return swap(op(swap(x))) }, columns), run(swap, run(op, rows)[0]))
			}
		}
	}, "cuda")
}
