package nn_test

import (
	"context"
	"fmt"
	"log"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/modeltest"
	"github.com/trident-compiler/trident/frontend/nn"
	"github.com/trident-compiler/trident/tensor"
)

func TestLayersFollowPyTorch(t *testing.T) {
	w := func(text string) frontend.Value { return modeltest.Const(t, text) }
	scale, shift := w("float32[2] 2 3"), w("float32[2] 10 20")
	attention := nn.MultiHeadAttention{ // no queries, so each head averages its values
		InProjWeight: w("float32[6 2] 0 0 0 0 1 0 0 1 1 0 0 1"), InProjBias: w("float32[6] 0 0 0 0 0 100"),
		OutProj: nn.Linear{Weight: w("float32[2 2] 0 1 1 0")}, Heads: 2, Causal: true,
	}
	crossed := func(x frontend.Value) frontend.Value {
		plain := attention
		plain.Causal = false
		return plain.Attend(x.Narrow(1, 0, 1), x, w("bool[3] 0 1 1"))
	}
	// Open gates, and only the input in the candidate: the cell adds up tanh(x).
	lstm := nn.RecurrentWeights{Input: w("float32[4 1] 0 0 1 0"), Hidden: w("float32[4 1] 0 0 0 0"), InputBias: w("float32[4] 99 99 0 99")}
	gru := nn.RecurrentWeights{Input: w("float32[3 1] 0 0 1"), Hidden: w("float32[3 1] 0 0 0")}
	for _, c := range []struct {
		name        string
		layer       nn.Layer
		input, want string
	}{
		{"Linear", nn.Linear{Weight: w("float32[2 3]"), Bias: shift}, "float32[1 1 3] 1 1 2", "float32[1 1 2] 15 37"},
		{"Embedding", nn.Embedding{Weight: w("float32[3 2]")}, "int64[2] 2 0", "float32[2 2] 4 5 0 1"},
		{"Conv", nn.Conv{Weight: w("float32[2 1 2] 1 1 1 -1"), Bias: shift, Groups: 2}, "float32[1 2 3]", "float32[1 2 2] 11 13 19 19"},
		{"ConvTranspose", nn.ConvTranspose{Weight: w("float32[1 2 1] 1 2"), Bias: shift, Window: frontend.Window{Strides: []int{2}}, OutputPads: []int{1}}, "float32[1 1 1] 3", "float32[1 2 2] 13 10 26 20"},
		{"MaxPool strides by its kernel", nn.MaxPool{Kernel: []int{2}}, "float32[1 1 2 4]", "float32[1 1 1 2] 5 7"},
		{"AvgPool counts pads", nn.AvgPool{Kernel: []int{2}, Window: frontend.Window{Pads: []int{1}}}, "float32[1 1 2] 2 4", "float32[1 1 2] 1 2"},
		{"GlobalAvgPool", nn.GlobalAvgPool{}, "float32[1 2 2 2]", "float32[1 2] 1.5 5.5"},
		{"LayerNorm", nn.LayerNorm{Weight: scale, Bias: shift}, "float32[1 2] 0 8", "float32[1 2] 8 23"},
		{"LayerNorm's default epsilon", nn.LayerNorm{}, "float32[2] 0 0.002", "float32[2] -0.3015 0.3015"},
		{"RMSNorm", nn.RMSNorm{Weight: scale}, "float32[2] 1 7", "float32[2] 0.4 4.2"},
		{"GroupNorm", nn.GroupNorm{Weight: scale, Groups: 1}, "float32[1 2 2] 0 0 8 8", "float32[1 2 2] -2 -2 3 3"},
		{"GroupNorm for each channel", nn.GroupNorm{Bias: shift}, "float32[1 2 2] 0 8 9 1", "float32[1 2 2] 9 11 21 19"},
		{"BatchNorm", nn.BatchNorm{Weight: scale, Bias: shift, RunningMean: scale, RunningVar: w("float32[2] 3 8"), Epsilon: 1}, "float32[1 2 1] 6 9", "float32[1 2 1] 14 26"},
		{"self-attention", attention, "float32[1 2 2] 2 4 4 8", "float32[1 2 2] 104 2 106 3"},
		{"masked cross-attention", nn.Func(crossed), "float32[1 3 2]", "float32[1 1 2] 104 3"},
		{"LSTM", nn.LSTM{RecurrentWeights: lstm}, "float32[1 2 1] 99 99", "float32[1 2 1] 0.7616 0.964"},
		{"backward GRU", nn.GRU{RecurrentWeights: gru, Backward: true}, "float32[1 2 1] 99 99", "float32[1 2 1] 0.75 0.5"},
	} {
		t.Run(c.name, func(t *testing.T) { modeltest.Expect(t, c.want, c.layer, c.input) })
	}
}

func Example() {
	weights, _ := tensor.Of([]float32{1, 1, 1, -1}, 2, 2)
	model := nn.Sequential{
		&nn.Linear{Weight: frontend.Const(weights)},
		nn.Func(frontend.Value.Relu),
	}
	engine, err := aot.Compile(model, aot.Input{Min: []int{1, 2}, Max: []int{64, 2}})
	if err != nil {
		log.Fatal(err)
	}
	x, _ := tensor.Of([]float32{1, 2, 5, 3}, 2, 2)
	out, err := engine.Run(context.Background(), x)
	if err != nil {
		log.Fatal(err)
	}
	y, _ := tensor.Data[float32](out[0])
	fmt.Println(y)
	// Output: [3 0 8 2]
}
