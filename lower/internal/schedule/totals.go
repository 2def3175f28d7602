package schedule

import (
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// passTotals has a linear layer total the rows that it stores, if a NormMatMul reads them. That one
// then needs no pass of its own over them.
func (s *scheduler) passTotals(steps []*plan.Step) {
	writers := map[*plan.Buffer]*plan.Step{}
	for _, step := range steps {
		writers[step.Output.Buffer] = step
		if step.Op != ir.NormMatMul {
			continue
		}
		x := step.Inputs[0]
		if writer := writers[x.Buffer]; writer != nil && storesRowsOf(writer, x) {
			shape := []sym.Expr{x.Shape[1].Div(sym.Int(plan.TotalledColumns)), x.Shape[0], sym.Int(2)}
			writer.MoreOutputs = []plan.Operand{s.allocate(tensor.Float32, shape, ir.Axes(3))}
			step.Totals = writer.MoreOutputs[0].Buffer
		}
	}
}

// storesRowsOf reports whether a step is a linear layer whose rows are, in some order, all those of a matrix.
func storesRowsOf(step *plan.Step, x plan.Operand) bool {
	if step.Op != ir.MatMul && step.Op != ir.PackedMatMul || step.Inputs[1].Buffer.Role != plan.Constant || step.Paired || len(step.MoreOutputs) > 0 {
		return false
	}
	_, whole := loadOf(x).whole()
	_, dense := denseOrder(step.Output.View, step.Output.Shape)
	return whole && dense && len(step.Shape) == 2 && step.Shape[0] == x.Shape[0] && step.Shape[1] == x.Shape[1] && x.Shape[1].MultipleOf(plan.TotalledColumns)
}
