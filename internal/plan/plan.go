// Package plan is what lowering hands to a device: steps over buffers, with symbolic sizes.
package plan

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A Plan computes one graph. Its segments run in order.
type Plan struct {
	Buffers  []*Buffer // by ID
	Inputs   []Operand // dense, one for each input of the graph; steps write to those that the program updates
	Outputs  []Operand // dense, each a buffer of its own
	Segments []*Segment
}

// A Segment is a run of steps that a device does without the host: all of their sizes are known
// before the first starts.
type Segment struct {
	Checks []ir.Check // must hold before the steps are bound
	Steps  []*Step
	Then   *Control // what the host does next; nil in the last segment
}

// A Control is a Measure, Survey, If, While, Call or Custom. All of its operands are dense.
type Control struct {
	Node    *ir.Node
	Inputs  []Operand
	Outputs []Operand
	Bodies  []*Plan
}

// A Role says who provides a buffer's memory.
type Role uint8

// The roles.
const (
	Temporary Role = iota // the arena of the segment that writes it
	Constant              // the device, from Data, in whatever form suits each step that reads it
	External              // the caller or a Control
)

// A Buffer is a flat run of elements.
type Buffer struct {
	ID    int
	Role  Role
	DType tensor.DType
	Count sym.Expr
	Data  *tensor.Tensor // of a Constant, on the host; its address need not be aligned
	// Borrowed says that Data is let go after Compile, so a device that reads it later needs a copy.
	Borrowed bool
}

// An Operand is a strided window on a buffer.
type Operand struct {
	Buffer *Buffer
	Shape  []sym.Expr
	View
}

// A Step is one kernel's worth of work. Its Op produces results in the row-major order of a matrix
// of rows and columns; the Epilogue turns each into the value that is stored in Output.
//
//	Op         reads                                    rows; columns
//	Map        nothing; the Epilogue does it all        any
//	Reduce     Prologue [kept..., reduced...]           the kept axes
//	Norm       Prologue [rows..., n]                    rows; n
//	GroupNorm  Prologue [n,space...,c]                  n, space...; c
//	Fourier    Prologue [rows..., 2n], on the CPU       rows; 2n or 2n+2
//	           Prologue [outer..., n, inner..., 2]      outer, n or n+1, inner; 2. Axes has n's place, and Sizes n
//	Softmax    Prologue [rows..., n]                    rows; n, and so has LogSoftmax
//	MatMul     Inputs [batch...,m,k], [batch...,k,n]    batch..., m; n
//	PackedMatMul Inputs as the IR op has them           m; n
//	GroupedMatMul likewise, with dense ends             m; n
//	NormMatMul Inputs [m,k], then as the IR op has them m; n, and MoreOutputs for its Moments if they are used
//	Conv       Inputs [n,space...,c], [o,kernel...,c/g] n, space...; o
//	Attention  Inputs as the IR op has them             b, query, h; d of v
//	Scan       Prologue [outer..., inner..., n]         outer, n, inner
//	ArgSort    Inputs [rows,n]                          rows; as many as are wanted
//	Search     Inputs as the IR op has them             rows; m
//	Recurrent  Inputs as the IR op has them             as the IR op has them
//	Suppress   Inputs as the IR op has them             g; n
//	Scatter    Inputs index, updates [outer,m,inner]    updates Output [outer,size,inner] in place
//	Custom     Inputs, with a user's kernel             Output and MoreOutputs; never on the CPU
//
// From Scan on, steps have no Epilogue, and their operands and Output are dense; but a Recurrent's
// weights and projected inputs may have strides. A Scatter's index may have size 1 along its first
// or last axis, and then serves all positions there. Its updates may be a Prologue, on the CPU only as
// [outer..., m, inner] with one index for each row. The image of a Conv is dense, and so
// are packed weights. The first operand of any matmul, and q, k and v, have stride 1 along their last axis. All
// else may have any strides, 0 and negative ones included. Any size may turn out to be 0.
//
// How a step rounds may depend on its Op, Attr, Compute type and concrete sizes. It may not depend
// on strides, on how axes are split, on what was fused into it, or on which sizes are symbolic.
type Step struct {
	Op ir.Op
	ir.Attr
	Origin string
	Tactic string // the row of the device's table that accepted the op

	// Compute is the type that the op takes its operands in. A Constant operand may be float32
	// where Compute is narrower: the device rounds it as it packs it.
	Compute tensor.DType
	Inputs  []Operand

	// Paired says that a product's Epilogue has half its columns, and takes a result from each half,
	// as a gated layer does. The CPU is never given one.
	Paired bool

	// Totals, in a NormMatMul, may hold the sum and the sum of squares of every TotalledColumns of its input,
	// as [k/TotalledColumns, m, 2]. The matmul that stored that input has them as its MoreOutputs.
	Totals *Buffer

	// Ascending says that no index of a Scatter is less than the one before it.
	Ascending bool

	// Deferred says that it may run as late as the next step, and at the same time. The CPU is never given one.
	Deferred bool

	Prologue *Program
	Reduced  int // how many trailing axes of the Prologue a Reduce folds, in row-major order

	// Shape is the op's own result, as the table gives it: the row axes, then the columns.
	Shape []sym.Expr
	// Epilogue's last axis is the columns. Its other axes count the rows, perhaps split differently.
	Epilogue *Program
	// Output has the Epilogue's shape. Only a Map, and on a GPU a step that NormalizesRows, may have a stride other than 1 along the columns.
	Output      Operand
	MoreOutputs []Operand
	// Sequel is a Norm's second epilogue. Its Produced is what the first stores, and it is stored in
	// MoreOutputs. The CPU is never given one.
	Sequel *Program
}

// InFloat8 reports whether s is a product of float8, whose bits are in uint8. Integer weights are signed.
func (s *Step) InFloat8() bool {
	return (s.Op == ir.MatMul || s.Op == ir.Conv) && s.Inputs[1].Buffer.DType == tensor.Uint8
}

// Outputs returns all that s stores to.
func (s *Step) Outputs() []Operand { return append([]Operand{s.Output}, s.MoreOutputs...) }

// MultipliesMatrices reports whether s is one of the matmuls.
func (s *Step) MultipliesMatrices() bool {
	return s.Op == ir.MatMul || s.Op == ir.PackedMatMul || s.Op == ir.GroupedMatMul || s.Op == ir.NormMatMul
}

// NormalizesRows reports whether s is a Norm or a softmax.
func (s *Step) NormalizesRows() bool {
	return s.Op == ir.Norm || s.Op == ir.Softmax || s.Op == ir.LogSoftmax
}

// UpdatesShape returns the shape of a Scatter's updates, as [outer, m, inner].
func (s *Step) UpdatesShape() []sym.Expr { return ir.WithSize(s.Shape, 1, s.Inputs[0].Shape[1]) }

// BiasAndMask returns the optional operands of an Attention. Either may be nil.
func (s *Step) BiasAndMask() (bias, mask *Operand) {
	for i := 3; i < len(s.Inputs); i++ {
		if dtype := s.Inputs[i].Buffer.DType; dtype == tensor.Bool {
			mask = &s.Inputs[i]
		} else if dtype.IsFloat() {
			bias = &s.Inputs[i]
		}
	}
	return bias, mask
}

// Starts returns the operand that makes an Attention ragged, or nil.
func (s *Step) Starts() *Operand {
	if last := &s.Inputs[len(s.Inputs)-1]; last.Buffer.DType == tensor.Int64 {
		return last
	}
	return nil
}

// Unragged returns q, k or v of an Attention with an axis for its sequences. If it is ragged, that is how
// they lie when all are of the longest length, and otherwise a device must shift each to its start.
func (s *Step) Unragged(o Operand) Operand {
	if starts := s.Starts(); starts != nil {
		longest := s.Sizes[len(s.Sizes)-1]
		o.Shape = []sym.Expr{starts.Shape[0].Sub(sym.One), o.Shape[1], longest, o.Shape[3]}
		o.Strides = ir.WithSize(o.Strides, 0, o.Strides[2].Mul(longest))
	}
	return o
}

// ManyScannedRows is from how many rows a GPU gives each row of a Scan one thread, which can read it along any axis.
const ManyScannedRows = 1 << 14

// TotalledColumns is how many columns one of a Step's Totals covers.
const TotalledColumns = 32

// Map is the Op of a step that is only its Epilogue.
const Map = ir.Invalid

// Kind names the step's Op.
func (s *Step) Kind() string {
	if s.Op == Map {
		return "Map"
	}
	return s.Op.String()
}

// Result returns the type that s stores, in the shape that its Op produces.
func (s *Step) Result() ir.Type { return ir.Type{DType: s.Output.Buffer.DType, Shape: s.Shape} }

// Fused names the elementwise ops in the step's programs.
func (s *Step) Fused() (ops []string) {
	for _, p := range s.Programs() {
		for _, instr := range p.Code {
			if instr.Op != ir.Invalid {
				ops = append(ops, instr.Op.String())
			}
		}
	}
	return ops
}

// Reads calls visit for each use that s makes of a buffer other than storing to it.
func (s *Step) Reads(visit func(*Buffer)) {
	for _, in := range s.Inputs {
		visit(in.Buffer)
	}
	if s.Totals != nil {
		visit(s.Totals)
	}
	for _, p := range s.Programs() {
		for _, instr := range p.Code {
			if instr.Kind == Load {
				visit(instr.Buffer)
			}
		}
	}
}

// Programs returns those of the Prologue, Epilogue and Sequel that s has.
func (s *Step) Programs() []*Program {
	return slices.DeleteFunc([]*Program{s.Prologue, s.Epilogue, s.Sequel}, func(p *Program) bool { return p == nil })
}

// Exprs returns every size that s depends on.
func (s *Step) Exprs() []sym.Expr {
	exprs := slices.Concat(s.Shape, s.Sizes, []sym.Expr{s.Output.Buffer.Count})
	for _, o := range slices.Concat(s.Inputs, s.Outputs()) {
		exprs = append(append(append(exprs, o.Offset), o.Shape...), o.Strides...)
	}
	for _, p := range s.Programs() {
		exprs = append(exprs, p.Shape...)
		for _, view := range p.Views() {
			exprs = append(append(exprs, view.Offset), view.Strides...)
		}
		for _, instr := range p.Code {
			exprs = append(exprs, instr.Stride, instr.Limit)
			for _, guard := range instr.Guards {
				exprs = append(exprs, guard.Limit)
			}
		}
	}
	return exprs
}
