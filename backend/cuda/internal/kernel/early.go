package kernel

import (
	"fmt"

	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// This file takes an epilogue's loads out of it, so that a kernel can start them before its results exist.

func isPlainLoad(instr plan.Instr) bool {
	return instr.Kind == plan.Load && len(instr.Args)+len(instr.Guards) == 0
}

// differsByRow reports whether a load has an element of its own for each result, as a residual does.
func (f function) differsByRow(instr plan.Instr) bool {
	return isPlainLoad(instr) && instr.Strides[f.columns] == sym.One && instr.Strides[max(f.columns-1, 0)] != sym.Zero
}

// writeEarly writes load_early for such loads, and touch_small for the other plain ones.
func (f function) writeEarly() {
	members, values := "", ""
	for i, instr := range f.code {
		if f.differsByRow(instr) {
			members, values = members+fmt.Sprintf("Pack<%s, V> v%d; ", typeNames[instr.DType], i), values+fmt.Sprintf("v%d, ", i)
			f.earlyBytes += instr.DType.Size()
		}
	}
	f.printf("struct Early { %s};\nDEV Early load_early(const Args& a, idx row, idx column) {\n", members)
	f.indices("row", 0, f.columns)
	for i, instr := range f.code {
		if f.differsByRow(instr) {
			f.instruction(i, &instr)
		}
	}
	f.printf("  return {%s};\n}\n", values)
	for _, large := range []bool{false, true} {
		f.printf("template <class Touch> DEV void touch_%s(const Args& a, idx row, idx column, Touch touch) {\n", map[bool]string{false: "small", true: "large"}[large])
		f.indices("row", 0, f.columns)
		for _, instr := range f.code {
			if isPlainLoad(instr) && f.differsByRow(instr) == large {
				f.printf("  touch(%s + (%s));\n", f.pointer(Pointer{Buffer: instr.Buffer}), f.offset(instr.View))
			}
		}
		f.printf("}\n")
	}
	f.define("ROOM", min(max(4/max(f.earlyBytes, 1), 1), 2)) // runs of loads that fit where one run of sums was
}
