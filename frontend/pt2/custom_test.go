package pt2

import (
	"testing"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/custom"
	"github.com/trident-compiler/trident/frontend/internal/modeltest"
)

var errRegistering = custom.Register(custom.Operator{
	Name: "acme.affine",
	Compose: func(inputs []frontend.Value, a custom.Attributes) []frontend.Value {
		return []frontend.Value{inputs[0].Mul(a.Float("gain", 0)).Add(a.Ints("shifts")[1])}
	},
})

func TestARegisteredOperatorGetsItsTensorsAndArguments(t *testing.T) {
	if errRegistering != nil {
		t.Fatal(errRegistering)
	}
	m := draft{source: "input x[2]; y = acme.affine.default(x=x, gain=0.5, shifts=[7 3]); return y"}.load(t)
	modeltest.Expect(t, "float32[2] 4 5", m, "float32[2] 2 4")
}
