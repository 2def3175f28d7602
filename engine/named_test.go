package engine_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/tensor"
)

type difference struct{}

func (difference) Signature() frontend.Signature {
	return frontend.Signature{Inputs: []frontend.Input{{Name: "from", AnyRank: true}, {Name: "less", AnyRank: true}}, Aliases: []string{"", "logits"}}
}

func (difference) Trace(x []frontend.Value) []frontend.Value {
	return []frontend.Value{x[0].Neg(), x[0].Sub(x[1])}
}

func TestInputsAndOutputsGoByName(t *testing.T) {
	type tensors = map[string]*tensor.Tensor
	of := func(x float32) *tensor.Tensor { return kit.Must(tensor.Of([]float32{x}, 1))(t) }
	path := filepath.Join(t.TempDir(), "engine")
	kit.OK(t, kit.Must(aot.Compile(difference{}, aot.Input{Shape: []int{1}}, aot.Input{Shape: []int{1}}))(t).Save(path))
	for _, run := range []func(context.Context, tensors) (tensors, error){kit.Must(engine.Load(t.Context(), path))(t).RunNamed, jit.Compile(difference{}).RunNamed} {
		got := kit.Must(run(t.Context(), tensors{"less": of(2), "from": of(7)}))(t)
		if kit.Same(t, []*tensor.Tensor{got["output_0"], got["output_1"], got["logits"]}, of(-7), of(5), of(5)); len(got) != 3 {
			t.Errorf("the outputs are %v", got)
		}
		for phrase, inputs := range map[string]tensors{`"less" is missing`: {"from": of(1)}, `no input "more"`: {"from": of(1), "more": of(1)}} {
			if _, err := run(t.Context(), inputs); err == nil || !strings.Contains(err.Error(), phrase) {
				t.Errorf("want %s, got %v", phrase, err)
			}
		}
	}
}
