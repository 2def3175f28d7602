package frontend_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/modeltest"
	"github.com/trident-compiler/trident/tensor"
)

// here returns the caller's place, as messages give it.
func here() string {
	_, _, line, _ := runtime.Caller(1)
	return fmt.Sprintf("mistakes_test.go:%d: ", line)
}

func TestAMistakeNamesTheLineTheOpAndTheShapes(t *testing.T) {
	for _, c := range []struct {
		model func(x value) value
		parts []string
	}{
		{func(x value) value { return x.MatMul(x) }, []string{here() + "MatMul", "inner sizes of float32[2, 3] and float32[2, 3]"}},
		{func(x value) value { return x.Reshape(4, -1) }, []string{here() + "Reshape", "float32[2, 3]", "[4, -1]"}},
		{func(x value) value { return x.Add(x.Transpose(0, 1)) }, []string{here() + "Add", "broadcast", "[3, 2]"}},
		{func(x value) value { return x.Mul(x.Cast(tensor.Int64)) }, []string{here() + "Mul", "float32 and int64[2, 3]", "fix: Cast"}},
		{func(x value) value { return x.Softmax(2) }, []string{here() + "Softmax", "axis 2 is out of range for float32[2, 3]"}},
		{func(x value) value { return x.Sum(1, -1) }, []string{here() + "Sum", "twice"}},
		{func(x value) value { return x.Squeeze(0) }, []string{here() + "Squeeze", "axis 0 of float32[2, 3] to have size 1"}},
		{func(x value) value { return x.Narrow(1, 2, 2) }, []string{here() + "Narrow", "a run of 2 from position 2"}},
		{func(x value) value { return x.Take(0, x) }, []string{here() + "Take", "indices must be integers"}},
		{func(x value) value { return x.Cast(tensor.Bool).Exp() }, []string{here() + "Exp", "bool[2, 3]"}},
		{func(x value) value { return frontend.Cat(0, x, x.Transpose(0, 1)) }, []string{here() + "Cat", "differ only in axis 0"}},
		{func(x value) value { return x.Add(value{}) }, []string{here() + "Add", "never set"}},
		{func(x value) value { return x.Reshape("six") }, []string{here() + "Reshape", "not string"}},
		{func(value) value { panic("the model's own") }, []string{here() + "the model's own"}},
	} {
		_, err := modeltest.Run(t, c.model, matrix)
		modeltest.ErrorAs[*diag.ModelError](t, err, c.parts...)
	}
}

func TestTheInnermostScopeNamesAMistake(t *testing.T) {
	_, err := modeltest.Run(t, func(x value) value {
		return frontend.Scope("encoder", func() []value {
			return frontend.Scope("encoder.head", func() []value { return []value{x.MatMul(x)} })
		})[0]
	}, matrix)
	modeltest.ErrorAs[*diag.ModelError](t, err, "encoder.head: needs the inner sizes")
}

func TestAnIndexOutOfRangeFailsTheRunAtItsLine(t *testing.T) {
	table := modeltest.Const(t, "float32[3 2]")
	lookUp, line := func(ids value) value { return table.Take(0, ids) }, here()
	_, err := modeltest.Run(t, lookUp, "int64[2] 1 3")
	modeltest.ErrorAs[*diag.IndexError](t, err, line+"index 3 is out of range for an axis of size 3")
}

type byPointer struct{}

func (*byPointer) Forward(x value) value { return x }

func TestWhatIsNoModelIsRefused(t *testing.T) {
	for want, model := range map[string]frontend.Model{
		"the model is nil":                (*byPointer)(nil),
		"pass a pointer":                  byPointer{},
		"func(int) int is not a model":    func(n int) int { return n },
		"1 names were given for 2 inputs": frontend.Named(func(a, _ value) value { return a }, "a"),
	} {
		_, err := frontend.AsModule(model)
		modeltest.ErrorAs[*diag.ModelError](t, err, want)
	}
}
