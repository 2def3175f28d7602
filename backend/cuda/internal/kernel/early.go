package kernel

import (
	"fmt"

	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// This file takes an epilogue's loads out of it, so that a kernel can start them before its results exist.
// A large load has an element of its own for each result, as a residual does. A bias is a small one.

func isPlainLoad(instr plan.Instr) bool {
	return instr.Kind == plan.Load && len(instr.Args)+len(instr.Guards) == 0
}

func isLargeLoad(instr plan.Instr) bool {
	last := len(instr.Strides) - 1
	return isPlainLoad(instr) && instr.Strides[last] == sym.One && instr.Strides[max(last-1, 0)] != sym.Zero
}

// earlyBytes is what the large loads read for each result.
func earlyBytes(p *plan.Program) (bytes int) {
	for _, instr := range p.Code {
		if isLargeLoad(instr) {
			bytes += instr.DType.Size()
		}
	}
	return bytes
}

// isConstantRow reports whether an instruction loads the same constants for every row, as it does for a gain.
func isConstantRow(instr plan.Instr) bool {
	return isPlainLoad(instr) && instr.Buffer.Role == plan.Constant && !isLargeLoad(instr) && instr.Strides[len(instr.Strides)-1] == sym.One
}

// writeEarly writes load_early, which does some of the loads.
func (f function) writeEarly(isEarly func(plan.Instr) bool) {
	members, values := "", ""
	for i, instr := range f.code {
		if isEarly(instr) {
			members, values = members+fmt.Sprintf("Pack<%s, V> v%d; ", typeNames[instr.DType], i), values+fmt.Sprintf("v%d, ", i)
		}
	}
	f.printf("struct Early { %s};\nDEV Early load_early(const Args& a, idx row, idx column) {\n", members)
	f.indices("row", 0, f.columns)
	for i, instr := range f.code {
		if isEarly(instr) {
			f.instruction(i, &instr)
		}
	}
	f.printf("  return {%s};\n}\n", values)
}

// writeTouches writes, for the small and for the large loads of an epilogue, a function that passes on their addresses.
func (s *source) writeTouches(p *plan.Program) {
	f := function{source: s, shape: p.Shape, columns: len(p.Shape) - 1, code: p.Code}
	f.writeTouch("touch_small", false)
	f.writeTouch("touch_large", true)
	f.define("ROOM", min(max(4/max(earlyBytes(p), 1), 1), 2)) // runs of loads that fit where one run of sums was
}

// writeTouch passes on each address, and whether it moves along the columns.
func (f function) writeTouch(name string, large bool) {
	f.printf("template <class Touch> DEV void %s(const Args& a, idx row, idx column, Touch touch) {\n", name)
	f.indices("row", 0, f.columns)
	for _, instr := range f.code {
		if isPlainLoad(instr) && isLargeLoad(instr) == large {
			f.printf("  touch(%s + (%s), %t);\n", f.pointer(Pointer{Buffer: instr.Buffer}), f.offset(instr.View), instr.Strides[f.columns] != sym.Zero)
		}
	}
	f.printf("}\n")
}
