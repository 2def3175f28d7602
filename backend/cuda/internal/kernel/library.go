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
	stage := c.addStage(&Stage{Product: p})
	defer func() { stage.Variants = []*Kernel{p.standIn()} }() // once the result has its place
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
	c.add(kernelOf(false, mapping(epilogue, step.Output)))
}

// standIn returns the kernel for the sizes at which the library fails.
func (p *Product) standIn() *Kernel {
	const side = 16
	s := newSource("plain product", side*side)
	s.general, s.wide = true, true
	s.defineAll("SIDE", side, "LEFT", plan.Operand{Buffer: p.A.Buffer}, "RIGHT", plan.Operand{Buffer: p.B.Buffer}, "OUTPUT", plan.Operand{Buffer: p.Result.Buffer},
		"ROWS", s.argument(p.M), "COLUMNS", s.argument(p.N), "DEPTH", s.argument(p.K))
	return s.finish(blocksFor(p.Batch.Mul(p.M.CeilDiv(sym.Int(side))).Mul(p.N.CeilDiv(sym.Int(side))), 1), "library.cu")
}
