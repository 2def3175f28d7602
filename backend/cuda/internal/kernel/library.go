package kernel

import (
	"cmp"

	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// defaultWorkspace is the scratch space that cuBLASLt gets unless the target says. It is part of the arena.
const defaultWorkspace = 4 << 20

// mostUsefulWorkspace is what NVIDIA recommends for Hopper. A larger limit would only waste memory.
const mostUsefulWorkspace = 32 << 20

// library is the cuBLASLt tactic. The library always sees dense, aligned operands and no epilogue,
// so its choice of algorithm depends on the sizes alone.
func (c *cook) library() {
	c.Tactic = "cublaslt"
	step := c.step
	dense := func(o plan.Operand) Pointer {
		if !o.IsDense(o.Shape) || o.Offset != sym.Zero || o.Buffer.DType != step.Compute {
			o = c.copyInto(o.Shape, o)
		}
		return Pointer{Buffer: o.Buffer}
	}
	a, matrix := step.Inputs[0], len(step.Shape)-2
	p := &Product{
		A: dense(a), B: dense(step.Inputs[1]), Workspace: Pointer{Buffer: c.scratch(tensor.Uint8, sym.Int(min(cmp.Or(c.Target.Workspace, defaultWorkspace), mostUsefulWorkspace)))},
		Batch: sym.Product(step.Shape[:matrix]), M: step.Shape[matrix], N: step.Shape[matrix+1], K: a.Shape[matrix+1], TF32: c.mode() == tf32,
	}
	c.addStage(&Stage{Product: p})
	if out := step.Output; len(step.Epilogue.Code) == 1 && out.Offset == sym.Zero && out.IsDense(out.Shape) {
		p.Result.Buffer = out.Buffer
		return
	}
	p.Result.Buffer = c.scratch(tensor.Float32, sym.Product(step.Shape))
	epilogue := step.Epilogue.Clone()
	for i, instr := range epilogue.Code {
		if instr.Kind == plan.Produced {
			epilogue.Code[i] = plan.Instr{Kind: plan.Load, DType: instr.DType, Buffer: p.Result.Buffer, View: plan.Dense(epilogue.Shape)}
		}
	}
	c.add(mapKernel(epilogue, step.Output, false))
}
