package plan

import (
	"slices"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

func TestAViewIsReshapedOnlyWhereStridesCan(t *testing.T) {
	shape := sym.Ints(2, 3, 4)
	swapped := Dense(shape).Permute([]int{1, 0, 2})
	if v, ok := swapped.Reshape(sym.Ints(3, 2, 4), sym.Ints(3, 2, 2, 2)); !ok || !slices.Equal(v.Strides, sym.Ints(4, 12, 2, 1)) {
		t.Errorf("splitting an axis gave %v, %v", v, ok)
	}
	if v, ok := swapped.Reshape(sym.Ints(3, 2, 4), sym.Ints(6, 4)); ok {
		t.Errorf("merging swapped axes gave %v", v)
	}
	if v := Dense(shape).Slice(2, sym.Int(3), sym.Int(-1)); !v.Equal(View{sym.Int(3), sym.Ints(12, 4, -1)}) || v.IsDense(shape) {
		t.Errorf("reversing gave %v", v)
	}
}

func negation() (*Plan, *Step) {
	shape := sym.Ints(4)
	in := &Buffer{ID: 0, Role: External, DType: tensor.Float32, Count: shape[0]}
	out := &Buffer{ID: 1, Role: External, DType: tensor.Float32, Count: shape[0]}
	step := &Step{Op: Map, Shape: shape, Output: Whole(out, shape), Epilogue: &Program{shape, []Instr{
		{Kind: Load, DType: tensor.Float32, Buffer: in, View: Dense(shape)}, {Op: ir.Neg, DType: tensor.Float32, Args: []int{0}}}}}
	return &Plan{Buffers: []*Buffer{in, out}, Inputs: []Operand{Whole(in, shape)}, Outputs: []Operand{step.Output}, Segments: []*Segment{{Steps: []*Step{step}}}}, step
}

func TestVerifyFindsEachKindOfDamage(t *testing.T) {
	if p, _ := negation(); p.Verify() != nil {
		t.Fatal(p.Verify())
	}
	for want, damage := range map[string]func(*Plan, *Step){
		"buffer 0 is read before":   func(p *Plan, _ *Step) { p.Inputs = nil },
		"buffer 1 is read before":   func(p *Plan, _ *Step) { p.Segments[0].Steps = nil },
		"must end in a control":     func(p *Plan, _ *Step) { p.Segments = append(p.Segments, &Segment{}) },
		"writes a constant":         func(_ *Plan, s *Step) { s.Output.Buffer.Role = Constant },
		"does not come before":      func(_ *Plan, s *Step) { s.Epilogue.Code[1].Args[0] = 1 },
		"applies Add to 1 operands": func(_ *Plan, s *Step) { s.Epilogue.Code[1].Op = ir.Add },
		"loads int8":                func(_ *Plan, s *Step) { s.Epilogue.Code[0].DType = tensor.Int8 },
		"where there is none":       func(_ *Plan, s *Step) { s.Epilogue.Code[0].Kind = Produced },
		"the program's 1 axes":      func(_ *Plan, s *Step) { s.Epilogue.Code[0].Strides = nil },
		"what its output holds":     func(_ *Plan, s *Step) { s.Output.Buffer.DType = tensor.Int8 },
		"are not neighbours":        func(_ *Plan, s *Step) { s.Op, s.Output.Strides = ir.Reduce, sym.Ints(2) },
	} {
		p, step := negation()
		damage(p, step)
		if err := p.Verify(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
