package lower_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/lower"
)

func forcing(ops ...string) (options lower.Options, reasons map[string]string) {
	reasons = map[string]string{}
	options.Host, options.Partition.Forced = &lower.Options{Choose: everything}, ops
	options.Partition.Report = func(fallback lower.Fallback) { reasons[fallback.Op] = fallback.Reason }
	return options, reasons
}

func TestIndependentHostOpsShareOneTransfer(t *testing.T) {
	options, reasons := forcing("tanh", "Softmax")
	expect(t, steps(t, options, func(x f.Value) f.Value {
		return first.Forward(x).Tanh().Add(second.Forward(x).Softmax(1))
	}, 3, 16), "MatMul float32[n, 16]", "MatMul float32[n, 16]", "Call", "Map float32[16*n]")
	if diff := cmp.Diff(map[string]string{"Tanh": "the target forces it to", "Softmax": "the target forces it to"}, reasons); diff != "" {
		t.Error(diff)
	}
}

func island(x f.Value) f.Value { return second.Forward(first.Forward(x).Tanh().Neg().Abs().Tanh()) }

func TestASlightBlockIsNotWorthItsTransfers(t *testing.T) {
	options, _ := forcing("Tanh")
	expect(t, steps(t, options, island, 3, 16), "MatMul float32[n, 16]", "Call", "Map float32[16*n]", "Call", "MatMul float32[n, 16]")

	options, reasons := forcing("Tanh")
	options.Partition.NeedsProduct = true
	expect(t, steps(t, options, island, 3, 16), "MatMul float32[n, 16]", "Call", "MatMul float32[n, 16]")
	if reasons["Neg"] != "its block has no matmul or convolution" {
		t.Errorf("the reasons are %v", reasons)
	}

	options, reasons = forcing("Tanh")
	options.Partition.MinBlockSize = 3
	expect(t, steps(t, options, island, 3, 16), "Call", "Map float32[16*n]")
	if reasons["MatMul"] != "its block has 2 ops, and -min_block_size is 3" {
		t.Errorf("the reasons are %v", reasons)
	}
}
