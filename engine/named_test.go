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
	loaded := kit.Must(engine.Load(t.Context(), path))(t)
	for _, run := range []func(context.Context, tensors) (tensors, error){
		loaded.RunNamed, kit.Open(loaded.NewSession())(t).RunNamed, jit.Compile(difference{}).RunNamed, kit.Open(jit.Compile(difference{}).NewSession())(t).RunNamed,
	} {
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

type counted struct {
	difference
	opened *int
}

func (c counted) Signature() frontend.Signature {
	*c.opened++
	return c.difference.Signature()
}

func TestACompiledLazyDoesNotOpenItsModelForNames(t *testing.T) {
	opened, x := 0, kit.Random(t, 1)
	lazy, inputs := jit.Compile(counted{opened: &opened}), map[string]*tensor.Tensor{"less": x, "from": x}
	kit.Must(lazy.RunNamed(t.Context(), inputs))(t)
	before := opened
	if kit.Must(lazy.RunNamed(t.Context(), inputs))(t); before == 0 || opened != before {
		t.Errorf("the model was opened %d times, and then %d more", before, opened-before)
	}
}
