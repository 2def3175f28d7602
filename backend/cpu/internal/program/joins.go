package program

import (
	"slices"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// joinGrids makes one instruction of each rounding to 8 bits, and of each widening back, that has one
// scale and one zero point: a quantized model spends more time in those than in its activations. They
// become a Saturate and a Cast whose operands are the value, the scale and the zero point.
func joinGrids(p *plan.Program, kernels *kernel.Set) *plan.Program {
	code := append([]plan.Instr{{Kind: plan.Literal, DType: tensor.Float32}}, p.Code...) // the zero point 0 comes first
	uniform := make([]bool, len(code))
	is := func(i int, op ir.Op) bool {
		return code[i].Kind == plan.Apply && code[i].Op == op && code[i].DType == tensor.Float32
	}
	byUniform := func(i int, op ir.Op) bool { return is(i, op) && uniform[code[i].Args[1]] }
	for i := range code {
		in := &code[i]
		in.Args = slices.Clone(in.Args)
		for j := range in.Args {
			in.Args[j]++
		}
		moves := slices.ContainsFunc(in.Strides, func(stride sym.Expr) bool { return stride != sym.Zero })
		uniform[i] = in.Kind != plan.Produced && !moves && len(in.Guards) == 0 && !slices.ContainsFunc(in.Args, func(arg int) bool { return !uniform[arg] })
		zero := 0
		switch {
		case in.Kind == plan.Apply && in.Op == ir.Saturate && kernels.Quantize(in.DType) != nil:
			x := in.Args[0]
			if byUniform(x, ir.Add) && is(code[x].Args[0], ir.Round) {
				x, zero = code[code[x].Args[0]].Args[0], code[x].Args[1]
			}
			if byUniform(x, ir.Div) {
				in.Args = []int{code[x].Args[0], code[x].Args[1], zero}
			}
		case byUniform(i, ir.Mul):
			x := in.Args[0]
			if byUniform(x, ir.Sub) {
				x, zero = code[x].Args[0], code[x].Args[1]
			}
			if is(x, ir.Cast) && len(code[x].Args) == 1 && kernels.Dequantize(code[code[x].Args[0]].DType) != nil {
				in.Op, in.Args = ir.Cast, []int{code[x].Args[0], in.Args[1], zero}
			}
		}
	}
	return &plan.Program{Shape: p.Shape, Code: withoutUnused(code)}
}

// toBFloat is the Bits of a Round whose results are the nearest bfloat16s rather than the nearest integers.
const toBFloat = 1

// joinRoundings makes one instruction of each cast to bfloat16 and back, which follows every op of such a model.
func joinRoundings(code []plan.Instr) []plan.Instr {
	casts := func(in *plan.Instr, from, to tensor.DType) bool {
		return in.Kind == plan.Apply && in.Op == ir.Cast && in.DType == to && code[in.Args[0]].DType == from
	}
	for i := range code {
		if in := &code[i]; casts(in, tensor.BFloat16, tensor.Float32) && casts(&code[in.Args[0]], tensor.Float32, tensor.BFloat16) {
			in.Op, in.Bits, in.Args = ir.Round, toBFloat, []int{code[in.Args[0]].Args[0]}
		}
	}
	return withoutUnused(code)
}

// withoutUnused keeps index checks, which report faults.
func withoutUnused(code []plan.Instr) (kept []plan.Instr) {
	used, position := make([]bool, len(code)), make([]int, len(code))
	for i, in := range slices.Backward(code) {
		used[i] = used[i] || i == len(code)-1 || in.Op == ir.CheckIndex
		for _, arg := range in.Args {
			used[arg] = used[arg] || used[i]
		}
	}
	for i, in := range code {
		if used[i] {
			for j, arg := range in.Args {
				in.Args[j] = position[arg]
			}
			position[i], kept = len(kept), append(kept, in)
		}
	}
	return kept
}
