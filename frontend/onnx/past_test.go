package onnx_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend/onnx"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/tensor"
)

// decoder has the pasts past.k and past.v of two heads. Its nodes make y and the presents from q, x and them.
func decoder(presents string, nodes ...part) []byte {
	return modelOf(23, append(nodes, input("q", f32, "batch", "tokens", 32), input("past.k", f32, "batch", 2, "past", 8), input("x", f32, "batch", "tokens", 16),
		input("past.v", f32, "batch", 2, "past", 8), input("last", tensor.Int32, "batch"), input("total", tensor.Int32), outputs("y,"+presents))...)
}

func TestAKeptPastGivesWhatAPassedOneDoes(t *testing.T) {
	heads := []part{attribute("q_num_heads", 4), attribute("kv_num_heads", 2), attribute("is_causal", 1)}
	for name, c := range map[string]struct {
		model   []byte
		inPlace bool
	}{
		"Attention": {decoder("present.k,present.v", node("Attention", "q,x,x,,past.k,past.v", "y,present.k,present.v", heads...)), true},
		"GroupQueryAttention": {decoder("a,b", node("com.microsoft.GroupQueryAttention", "q,x,x,past.k,past.v,last,total", "y,a,b",
			attribute("num_heads", 4), attribute("kv_num_heads", 2))), true},
		"a present that is not appended": {decoder("present.k,present.v", node("Attention", "q,x,x,,past.k,past.v", "y,k,present.v", heads...), node("Neg", "k", "present.k")), false},
	} {
		t.Run(name, func(t *testing.T) {
			const batch, capacity = 2, 1000
			lazy := kit.Open(jit.Compile(parse(t, c.model, onnx.KeepPast(batch, capacity)), jit.WithTarget(onCPU)), nil)(t)
			session, k, v, length := kit.Open(lazy.NewSession())(t), kit.Random(t, batch, 2, 0, 8), kit.Random(t, batch, 2, 0, 8), 0
			call := func(tokens int) []*tensor.Tensor {
				end := int32(length + tokens)
				return []*tensor.Tensor{kit.Random(t, batch, tokens, 32), kit.Must(tensor.Random(uint64(length), f32, batch, tokens, 16))(t),
					kit.Vector(t, end-1, end-1), kit.Must(tensor.Of([]int32{end}))(t)}
			}
			for _, tokens := range []int{3, 1, 1, 2} {
				kit.Refused[*diag.ShapeError](t, kit.Err(session.Run(t.Context(), call(capacity+1-length/2)...)), "capacity of 1000")
				in := call(tokens)
				want := kit.Must(runLazily(t, parse(t, c.model), in[0], k, in[1], v, in[2], in[3]))(t)
				kit.Same(t, kit.Must(session.Run(t.Context(), in...))(t), want[0])
				k, v, length = want[1], want[2], length+tokens
			}
			steps := kit.Must(lazy.Compilations()[len(lazy.Compilations())-1].Engine.Report())(t).Steps
			if c.inPlace && slices.ContainsFunc(steps, func(s engine.Step) bool { return s.Kind == "Map" && strings.Contains(s.Result, "000") }) {
				t.Errorf("the cache is copied: %v", steps)
			}
		})
	}
}

func TestAModelWithoutAPastCannotKeepOne(t *testing.T) {
	_, err := onnx.Parse(modelOf(17, input("x", f32, 2), node("Neg", "x", "y"), outputs("y")), onnx.KeepPast(1, 8))
	kit.Refused[*diag.ModelError](t, err, "no past to keep")
}
