package executor

import (
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// A Profile gathers the time and work of each step of a run. A step in a loop is listed once.
type Profile struct {
	Steps []StepProfile
	index map[*plan.Step]int
}

// A StepProfile is the time of one step, with the least that it must move and compute.
type StepProfile struct {
	StepSummary
	Seconds           float64
	Bytes, Operations int64
}

func (p *Profile) add(s *segment, seconds []float64, sizes []int64) {
	if p.index == nil {
		p.index = map[*plan.Step]int{}
	}
	for i, taken := range seconds {
		step := s.Steps[i]
		if _, listed := p.index[step]; !listed {
			p.index[step] = len(p.Steps)
			p.Steps = append(p.Steps, StepProfile{StepSummary: StepSummary{Step: step, Tactic: s.tactics[i]}})
		}
		entry := &p.Steps[p.index[step]]
		entry.Seconds += taken
		entry.Bytes += bytesMoved(step, sizes)
		entry.Operations += operations(step).Eval(sizes)
	}
}

// bytesMoved counts each element that a step reads or writes once.
func bytesMoved(step *plan.Step, sizes []int64) (total int64) {
	count := func(o plan.Operand, size int) {
		spanned := int64(1)
		for axis, stride := range o.Strides {
			if stride != sym.Zero {
				spanned *= o.Shape[axis].Eval(sizes)
			}
		}
		total += min(spanned, o.Buffer.Count.Eval(sizes)) * int64(size)
	}
	for _, in := range step.Inputs {
		count(in, min(in.Buffer.DType.Size(), step.Compute.Size()))
	}
	for _, p := range step.Programs() {
		for _, instr := range p.Code {
			if instr.Kind == plan.Load {
				count(plan.Operand{Buffer: instr.Buffer, Shape: p.Shape, View: instr.View}, instr.DType.Size())
			}
		}
	}
	written := step.Output
	if step.Op == ir.Scatter {
		written = plan.Whole(written.Buffer, step.UpdatesShape())
	}
	count(written, step.Output.Buffer.DType.Size())
	for _, o := range step.MoreOutputs {
		count(o, o.Buffer.DType.Size())
	}
	return total
}

// operations counts the multiplies and adds of a matrix product, convolution or attention.
func operations(step *plan.Step) sym.Expr {
	twice := sym.Product(step.Shape).Mul(sym.Int(2))
	switch {
	case step.MultipliesMatrices():
		return twice.Mul(step.Inputs[0].Shape[len(step.Shape)-1])
	case step.Op == ir.Conv:
		return twice.Mul(sym.Product(step.Inputs[1].Shape[1:]))
	case step.Op == ir.Attention:
		k := step.Unragged(step.Inputs[1]).Shape
		return sym.Product(step.Shape[:3]).Mul(sym.Int(2)).Mul(k[2]).Mul(k[3].Add(step.Shape[3]))
	}
	return sym.Zero
}
