package schedule

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
)

// fuseSequels lets a norm store its result twice, where a residual sum reads it as it is and a
// product reads it rounded to fewer bits. The Map that rounds it would cost nearly as much as the norm.
func fuseSequels(p *plan.Plan) {
	for _, segment := range p.Segments {
		writer := map[*plan.Buffer]*plan.Step{}
		segment.Steps = slices.DeleteFunc(segment.Steps, func(step *plan.Step) bool {
			if step.Op == plan.Map && step.Epilogue.DType().Size() <= 2 && follow(writer[onlyVariable(step)], step) {
				return true
			}
			writer[step.Output.Buffer] = step
			return false
		})
	}
}

// onlyVariable returns the one buffer that a step reads besides constants, or nil.
func onlyVariable(step *plan.Step) *plan.Buffer {
	var read []*plan.Buffer
	step.Reads(func(b *plan.Buffer) {
		if b.Role != plan.Constant {
			read = append(read, b)
		}
	})
	if len(read) != 1 {
		return nil
	}
	return read[0]
}

// follow makes the Map m the sequel of a norm, if its views can follow the norm's order.
func follow(norm, m *plan.Step) bool {
	if norm == nil || norm.Op != ir.Norm || norm.Sequel != nil || !fillsTemporary(norm) || !fillsTemporary(m) {
		return false
	}
	second := &plan.Step{Op: norm.Op, Shape: norm.Shape, Output: norm.Output}
	if !absorb(second, m, true) {
		return false
	}
	coalesceStep(second)
	norm.Sequel, norm.MoreOutputs = second.Epilogue, []plan.Operand{second.Output}
	return true
}
