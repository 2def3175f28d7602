package schedule

import (
	"slices"

	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// fuseGates makes a Map that joins the two halves of a product, as SwiGLU and GEGLU do, part of
// its epilogue. The product is then never stored. The programs must have been coalesced.
func fuseGates(p *plan.Plan) {
	fuseMaps(p, func(producer, m *plan.Step) bool {
		own, result := producer.Epilogue, producer.Output
		if !producer.MultipliesMatrices() || producer.Paired || producer.Inputs[1].Buffer.Role != plan.Constant ||
			len(producer.Shape) != 2 || len(own.Shape) != 2 || result.Buffer.Role != plan.Temporary || result.Offset != sym.Zero || !result.IsDense(result.Shape) {
			return false
		}
		const granule = 32 // of columns, as the GPU's threads hold them
		half := own.Shape[1].Div(sym.Int(2))
		gate, output := m.Epilogue.Clone(), m.Output
		if len(gate.Shape) == 1 {
			gate.Shape = []sym.Expr{sym.One, gate.Shape[0]}
			for _, view := range append(gate.Views(), &output.View) {
				view.Strides = []sym.Expr{sym.Zero, view.Strides[0]}
			}
		}
		if !own.Shape[1].MultipleOf(2*granule) || !slices.Equal(gate.Shape, []sym.Expr{own.Shape[0], half}) || output.Strides[1] != sym.One {
			return false
		}
		fused, places := &plan.Program{Shape: gate.Shape}, make([]int, len(gate.Code))
		for i, instr := range gate.Code {
			if instr.Kind != plan.Load || instr.Buffer != result.Buffer {
				places[i] = appendInstr(fused, instr, func(arg int) int { return places[arg] })
				continue
			}
			part := slices.Index([]sym.Expr{sym.Zero, half}, instr.Offset)
			if part < 0 || len(instr.Args)+len(instr.Guards) > 0 || instr.Strides[1] != sym.One || instr.Strides[0] != own.Shape[1] && own.Shape[0] != sym.One {
				return false
			}
			places[i] = appendHalf(fused, own, part, instr.Offset)
		}
		output.Shape = gate.Shape
		producer.Epilogue, producer.Output, producer.Paired = fused, output, true
		return true
	})
}

func appendInstr(to *plan.Program, instr plan.Instr, renumber func(int) int) int {
	instr.Args = slices.Clone(instr.Args)
	for i, arg := range instr.Args {
		instr.Args[i] = renumber(arg)
	}
	to.Code = append(to.Code, instr)
	return len(to.Code) - 1
}

// appendHalf appends an epilogue for the columns from start on, and returns the place of its value.
func appendHalf(to, epilogue *plan.Program, part int, start sym.Expr) int {
	first := len(to.Code)
	for _, instr := range epilogue.Clone().Code {
		for _, view := range instr.Views() {
			*view = view.Slice(1, start, sym.One)
		}
		if instr.Kind == plan.Produced {
			instr.Bits = uint64(part)
		}
		appendInstr(to, instr, func(arg int) int { return first + arg })
	}
	return len(to.Code) - 1
}
