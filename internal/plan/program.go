package plan

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A Program computes one value at each position of Shape, which has at least one axis.
// Movement ops do not appear in it: they have become the views of its instructions.
type Program struct {
	Shape []sym.Expr
	Code  []Instr // an instruction's Args index earlier ones; the last gives the value
}

// A Kind says what an instruction does.
type Kind uint8

// The kinds of instruction.
const (
	// Apply applies the elementwise Op to Args, rounding or wrapping the result to DType. No two
	// are contracted into an fma. Float16 and bfloat16 meet only Cast, Bitcast and Select.
	// CheckIndex takes its axis size from Limit, and gives 0 for an index that it reports or
	// that its Guards exclude.
	Apply Kind = iota
	// Load reads Buffer at View, plus Args[0]*Stride if it has an argument. Where its Guards
	// exclude the position it reads nothing and gives 0.
	Load
	// Literal is the element whose little-endian bytes are Bits.
	Literal
	// Position is the value of View, as an int64.
	Position
	// Inside is true where its Guards admit the position.
	Inside
	// Produced is the result of the step's own op: in a Paired step, that in the half numbered Bits.
	Produced
)

// An Instr is one instruction of a Program.
type Instr struct {
	Kind  Kind
	Op    ir.Op
	DType tensor.DType
	Args  []int

	Buffer *Buffer
	View
	Stride sym.Expr
	Guards []Guard
	Limit  sym.Expr
	Bits   uint64
	Origin string // of a CheckIndex, for the error
}

// A Guard admits the positions at which 0 <= View < Limit.
type Guard struct {
	View
	Limit sym.Expr
}

// DType returns the type of the program's value.
func (p *Program) DType() tensor.DType { return p.Code[len(p.Code)-1].DType }

// HasView reports whether the instruction uses its View.
func (i *Instr) HasView() bool { return i.Kind == Load || i.Kind == Position }

// Views returns a pointer to each view in the instruction, those of its guards included.
func (i *Instr) Views() []*View {
	var views []*View
	if i.HasView() {
		views = append(views, &i.View)
	}
	for g := range i.Guards {
		views = append(views, &i.Guards[g].View)
	}
	return views
}

// Views returns a pointer to each view in the program.
func (p *Program) Views() []*View {
	var views []*View
	for i := range p.Code {
		views = append(views, p.Code[i].Views()...)
	}
	return views
}

// Clone returns a copy whose views can be replaced without touching p.
func (p *Program) Clone() *Program {
	c := &Program{Shape: p.Shape, Code: slices.Clone(p.Code)}
	for i := range c.Code {
		c.Code[i].Guards = slices.Clone(c.Code[i].Guards)
	}
	return c
}
