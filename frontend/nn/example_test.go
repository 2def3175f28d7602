package nn_test

import (
	"fmt"
	"log"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/nn"
	"github.com/trident-compiler/trident/tensor"
)

type QKV struct {
	Token frontend.Value // [1, 1, width]
	Proj  nn.Linear
}

func (m *QKV) Forward(x frontend.Value) frontend.Value {
	batch := x.Size(0) // a Dim, not an int, so that it stays dynamic
	x = frontend.Cat(1, m.Token.Expand(batch, -1, -1), x)
	return m.Proj.Forward(x).Reshape(batch, x.Size(1), 3, 12, -1)
}

func ExampleLinear() {
	weight := func(name string, shape ...int) frontend.Value {
		t, _ := tensor.Random(1, tensor.Float32, shape...)
		return frontend.Weight(name, t)
	}
	model := &QKV{Token: weight("token", 1, 1, 768), Proj: nn.Linear{Weight: weight("proj.weight", 3*768, 768)}}
	engine, err := aot.Compile(model, aot.Input{Min: []int{1, 196, 768}, Max: []int{32, 196, 768}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(engine.Outputs()[0].Shape, engine.Close())
	// Output: [-1 197 3 12 64] <nil>
}
