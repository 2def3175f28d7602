package kernel

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A function is a program being written as CUDA. It computes width neighbouring columns of one
// row. The axes before the columns are counted by one index, and those after them by another.
type function struct {
	*source
	shape   []sym.Expr
	columns int // the axis
	width   int
	code    []plan.Instr
}

// ragged reports whether the last run of a row may reach beyond it.
func (f function) ragged() bool { return !f.shape[f.columns].MultipleOf(f.width) }

// remaining returns how many columns there are from the run's first on.
func (f function) remaining() string {
	if !f.ragged() {
		return "V"
	}
	return f.size(f.shape[f.columns]) + " - column"
}

// epilogue writes a step's epilogue, and the function that stores what it returns.
func (s *source) epilogue(p *plan.Program, output plan.Operand, produced tensor.DType, width int) {
	f := function{s, p.Shape, len(p.Shape) - 1, width, p.Code}
	s.define("V", width)
	s.define("Stored", p.DType())
	f.compute("epilogue", p, produced, s.early)
	if s.sequel == nil {
		f.store("store", output)
		return
	}
	second := function{s, s.sequel.Shape, len(s.sequel.Shape) - 1, width, s.sequel.Code}
	second.compute("sequel", s.sequel, p.DType(), nil)
	f.store("store_first", output)
	second.store("store_second", s.sequelOutput)
	s.printf("DEV void store(const Args& a, idx row, idx column, const Pack<Stored, V>& value) {\n")
	s.printf("  store_second(a, row, column, sequel(a, row, column, 0, true, value)), store_first(a, row, column, value);\n}\n")
}

func (f function) store(name string, output plan.Operand) {
	s := f.source
	stored := typeNames[output.Buffer.DType]
	s.printf("DEV %s* address_for_%s(const Args& a, idx row, idx column) {\n", stored, name)
	f.indices("row", 0, f.columns)
	s.printf("  return %s + (%s);\n}\n", s.pointer(Pointer{Buffer: output.Buffer}), f.offset(output.View))
	s.printf("DEV void %s(const Args& a, idx row, idx column, const Pack<%s, V>& value) {\n", name, stored)
	s.printf("  auto* to = address_for_%s(a, row, column);\n", name)
	if f.contiguous(output.View, output.Buffer.DType) {
		s.printf("  store_whole(to, value);\n}\n")
		return
	}
	if s.unaligned = output.Strides[f.columns] == sym.One; s.unaligned {
		s.printf("  store_run(to, value, %s);\n}\n", f.remaining())
		return
	}
	s.printf("  UNROLL for (int j = 0; j < V; j++) if (%s) to[j * %s] = value.at[j];\n}\n", f.admits(nil), s.size(output.Strides[f.columns]))
}

// prologue writes the program that gives a step its operand. It comes after the epilogue.
func (s *source) prologue(p *plan.Program, reduced, width int) {
	function{s, p.Shape, len(p.Shape) - 1 - reduced, width, p.Code}.compute("prologue", p, p.DType(), nil)
}

func (f function) compute(name string, p *plan.Program, produced tensor.DType, isEarly func(plan.Instr) bool) {
	f.spans(sym.Product(p.Shape))
	early := ""
	if isEarly != nil {
		f.writeEarly(isEarly)
		early = ", const Early& early"
	}
	f.printf("DEV Pack<%s, V> %s(const Args& a, idx row, idx column, idx inner, bool live, const Pack<%s, %d * V>& produced%s) {\n",
		typeNames[p.DType()], name, typeNames[produced], 1+number.Truth(f.paired), early)
	f.indices("row", 0, f.columns)
	f.indices("inner", f.columns+1, len(f.shape))
	for i := range p.Code {
		if isEarly != nil && isEarly(p.Code[i]) {
			f.printf("  const auto& v%d = early.v%[1]d;\n", i)
		} else {
			f.instruction(i, &p.Code[i])
		}
	}
	f.printf("  return v%d;\n}\n", len(p.Code)-1)
}

// indices splits a flat index over the axes from first up to end.
func (f function) indices(flat string, first, end int) {
	f.printf("  const idx whole_%s = %[1]s;\n", flat)
	for axis := end - 1; axis > first; axis-- {
		f.printf("  const idx i%d = (uidx)%s %% %s; %[2]s = (uidx)%[2]s / %[3]s;\n", axis, flat, f.divisor(f.shape[axis]))
	}
	if first < end {
		f.printf("  const idx i%d = %s;\n", first, flat)
	}
}

// offset returns a view's value at the first of the columns.
func (f function) offset(v plan.View) string {
	text := f.size(v.Offset)
	if last := f.columns - 1; last > 0 && f.hasEvenRows(v) {
		text += " + whole_row * " + f.size(v.Strides[last])
		v.Strides = append(make([]sym.Expr, f.columns), v.Strides[f.columns:]...)
	}
	for axis, stride := range v.Strides {
		index := fmt.Sprintf("i%d", axis)
		if axis == f.columns {
			index = "column"
		}
		if stride != sym.Zero {
			text += " + " + index + " * " + f.size(stride)
		}
	}
	return text
}

// hasEvenRows reports whether a view has one stride from each row to the next, so that it needs no division.
func (f function) hasEvenRows(v plan.View) bool {
	for axis := 1; axis < f.columns; axis++ {
		if v.Strides[axis-1] != v.Strides[axis].Mul(f.shape[axis]) {
			return false
		}
	}
	return true
}

// lane returns a view's value at column j of the run.
func (f function) lane(v plan.View) string {
	return f.offset(v) + " + j * " + f.size(v.Strides[f.columns])
}

// admits returns the condition that column j exists and passes the guards.
func (f function) admits(guards []plan.Guard) string {
	conditions := []string{"true"}
	if f.ragged() {
		conditions[0] = "column + j < " + f.size(f.shape[f.columns])
	}
	for _, g := range guards {
		conditions = append(conditions, fmt.Sprintf("(uidx)(%s) < (uidx)%s", f.lane(g.View), f.size(g.Limit)))
	}
	return strings.Join(conditions, " && ")
}

// contiguous reports whether a run is always one aligned stretch of memory.
func (f function) contiguous(v plan.View, dtype tensor.DType) bool {
	return !f.ragged() && v.Strides[f.columns] == sym.One && aligned(v, f.columns, min(f.width, 16/dtype.Size()))
}

// aligned reports whether a view's offset, and its strides along all axes but one, are multiples.
func aligned(v plan.View, except, multiple int) bool {
	for axis, stride := range v.Strides {
		if axis != except && !stride.MultipleOf(multiple) {
			return false
		}
	}
	return v.Offset.MultipleOf(multiple)
}

// cutsRuns reports whether a guard may admit only a part of a run.
func (f function) cutsRuns(g plan.Guard) bool {
	along := g.Strides[f.columns]
	return along != sym.Zero && (along != sym.One || !aligned(g.View, f.columns, f.width) || !g.Limit.MultipleOf(f.width))
}

func (f function) instruction(number int, instr *plan.Instr) {
	name := typeNames[instr.DType]
	f.printf("  Pack<%s, V> v%d = {};\n", name, number)
	if instr.Kind == plan.Apply && instr.Op == ir.ToFloat8 {
		f.printf("  v%d = op_ToFloat8(v%d);\n", number, instr.Args[0])
		return
	}
	if instr.Kind == plan.Load && f.loadRun(number, instr) {
		return
	}
	condition := "true"
	if instr.Kind == plan.Load {
		condition = f.admits(instr.Guards)
	}
	f.printf("  UNROLL for (int j = 0; j < V; j++) if (%s) v%d.at[j] = %s;\n", condition, number, f.element(instr))
}

// loadRun writes a load whose columns are neighbours in memory, and reports whether this is one.
func (f function) loadRun(number int, instr *plan.Instr) bool {
	if instr.Strides[f.columns] != sym.One || slices.ContainsFunc(instr.Guards, f.cutsRuns) || slices.ContainsFunc(instr.Args, f.variesInRun) {
		return false
	}
	from, whole := fmt.Sprintf("%s + (%s)", f.pointer(Pointer{Buffer: instr.Buffer}), f.offset(instr.View)), f.contiguous(instr.View, instr.DType)
	if len(instr.Args) > 0 {
		from += fmt.Sprintf(" + (idx)v%d.at[0] * %s", instr.Args[0], f.size(instr.Stride))
		f.Gathers, whole = true, whole && instr.Stride.MultipleOf(f.width)
	}
	switch admitted, name := f.admits(instr.Guards), typeNames[instr.DType]; {
	case !whole:
		f.printf("  if (const int j = 0; %s) load_run(v%d, %s, %s);\n", admitted, number, from, f.remaining())
	case len(instr.Guards) > 0:
		f.printf("  { const int j = 0; v%d = load_if(%s, (const Pack<%s, V>*)(%s)); }\n", number, admitted, name, from)
	default:
		f.printf("  v%d = *(const Pack<%s, V>*)(%s);\n", number, name, from)
	}
	return true
}

// variesInRun reports whether an instruction's value may differ among the columns of a run.
func (f function) variesInRun(number int) bool {
	varies := make([]bool, number+1)
	for i, instr := range f.code[:number+1] {
		varies[i] = instr.Kind == plan.Produced || len(instr.Strides) > 0 && instr.Strides[f.columns] != sym.Zero ||
			slices.ContainsFunc(instr.Guards, f.cutsRuns) || slices.ContainsFunc(instr.Args, func(arg int) bool { return varies[arg] })
	}
	return varies[number]
}

// element returns an instruction's value at column j of the run.
func (f function) element(instr *plan.Instr) string {
	name, args := typeNames[instr.DType], make([]string, len(instr.Args))
	for i, arg := range instr.Args {
		args[i] = fmt.Sprintf("v%d.at[j]", arg)
	}
	switch {
	case instr.Kind == plan.Load && len(args) > 0:
		f.Gathers = true
		return fmt.Sprintf("%s[%s + (idx)%s * %s]", f.pointer(Pointer{Buffer: instr.Buffer}), f.lane(instr.View), args[0], f.size(instr.Stride))
	case instr.Kind == plan.Load:
		return fmt.Sprintf("%s[%s]", f.pointer(Pointer{Buffer: instr.Buffer}), f.lane(instr.View))
	case instr.Kind == plan.Literal && (f.general || f.code[len(f.code)-1].DType.Size() == 1) && instr.DType == tensor.Float32 && instr.Bits&0xfff != 0:
		// A number this particular is one layer's own, such as its scale for 8 bits.
		return f.literal(math.Float32frombits(uint32(instr.Bits)))
	case instr.Kind == plan.Literal:
		return fmt.Sprintf("literal<%s>(%#xull)", name, instr.Bits)
	case instr.Kind == plan.Position:
		return f.lane(instr.View)
	case instr.Kind == plan.Inside:
		return f.admits(instr.Guards)
	case instr.Kind == plan.Produced:
		return fmt.Sprintf("produced.at[%d * V + j]", instr.Bits)
	case instr.Op == ir.CheckIndex:
		f.Sites, f.Gathers = append(f.Sites, instr.Origin), true
		return fmt.Sprintf("op_CheckIndex(%s, %s, live && %s, a.report, a.site + %d)", args[0], f.size(instr.Limit), f.admits(instr.Guards), len(f.Sites)-1)
	case instr.Op == ir.Div && isModestLiteral(f.code[instr.Args[1]]):
		return fmt.Sprintf("divide_by_constant(%s, %s, 1 / %[2]s)", args[0], args[1])
	case instr.Op == ir.Cast || instr.Op == ir.Bitcast || instr.Op == ir.Saturate:
		return fmt.Sprintf("op_%v<%s>(%s)", instr.Op, name, args[0])
	}
	return fmt.Sprintf("op_%v(%s)", instr.Op, strings.Join(args, ", "))
}

// isModestLiteral reports whether dividing by an instruction's value can neither overflow nor lose its remainder.
func isModestLiteral(instr plan.Instr) bool {
	size := math.Abs(float64(math.Float32frombits(uint32(instr.Bits))))
	return instr.Kind == plan.Literal && instr.DType == tensor.Float32 && size >= 1 && size <= 1<<20 && instr.Bits&0xfff == 0
}

// runWidth returns how many columns a thread should take: 16 bytes of the stored type, or fewer
// where the columns do not divide by that.
func runWidth(columns sym.Expr, stored tensor.DType) int {
	width := min(16/stored.Size(), 8)
	for !columns.MultipleOf(width) {
		width /= 2
	}
	return width
}
