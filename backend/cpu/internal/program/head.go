package program

import (
	"slices"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/tensor"
)

// A Head is the start of an epilogue that a [kernel.Product] does in its registers.
type Head struct {
	// Complete says that nothing remains, so that the product goes straight to the output.
	Complete bool

	loop                  *Loop
	scale, bias, residual *step
	rectify               bool
}

// TakeHead removes the head from a loop that has been made a matrix, and returns it. From then on
// the loop must be given results that have been through the head.
func (l *Loop) TakeHead() *Head {
	h := &Head{loop: l}
	isProduced := func(s step) bool { return s.kind == plan.Produced }
	value := slices.IndexFunc(l.steps, isProduced)
	if value < 0 || slices.ContainsFunc(l.steps[value+1:], isProduced) {
		return h
	}
	// take moves on if value's only use is op, with another operand that suits.
	take := func(op ir.Op, suits func(*step) bool) *step {
		user, ok := l.onlyUser(value)
		if !ok || l.steps[user].kind != plan.Apply || l.steps[user].Op != op {
			return nil
		}
		args := l.steps[user].Args
		other := args[0] + args[1] - value
		if !suits(&l.steps[other]) {
			return nil
		}
		_, unshared := l.onlyUser(other)
		l.steps[value].skip, l.steps[other].skip = true, unshared
		l.steps[user].kind, value = plan.Produced, user
		return &l.steps[other]
	}
	perColumn := func(s *step) bool {
		return l.isPlainLoad(s) && !slices.ContainsFunc(s.view.strides[:l.ColAxis], func(n int) bool { return n != 0 })
	}
	h.scale = take(ir.Mul, perColumn)
	h.bias = take(ir.Add, perColumn)
	h.residual = take(ir.Add, func(s *step) bool { return l.isPlainLoad(s) && len(l.Shape) == 2 })
	h.rectify = take(ir.Max, func(s *step) bool { return s.kind == plan.Literal && s.Bits == 0 }) != nil
	h.Complete = value == len(l.steps)-1 && len(l.Shape) == 2 && l.steps[value].DType == tensor.Float32
	return h
}

func (l *Loop) onlyUser(value int) (user int, ok bool) {
	uses := 0
	for i, s := range l.steps {
		for _, arg := range s.Args {
			if arg == value {
				user, uses = i, uses+1
			}
		}
	}
	return user, uses == 1
}

// isPlainLoad reports whether a step's values lie in memory, dense along the rows.
func (l *Loop) isPlainLoad(s *step) bool {
	return s.kind == plan.Load && len(s.Args) == 0 && len(s.guards) == 0 &&
		(s.view.strides[l.ColAxis] == 1 || l.Shape[l.ColAxis] == 1)
}

// block returns part of a view whose rows are evenly spaced.
func (l *Loop) block(data []byte, v *view, size int, b Block) kernel.Tile {
	return plane{v.offset, v.strides[l.RowAxis], 1}.at(b.Row, b.Col).tile(data, size, b.Rows, b.Cols)
}

// Stages holds the operands of a head for one block. Those that it lacks have no address.
type Stages struct {
	Scale, Bias, Residual kernel.Tile
	Rectify               bool
	Output                kernel.Tile // of a complete head
}

// Stages locates the head's operands.
func (h *Head) Stages(memory [][]byte, b Block) Stages {
	locate := func(s *step) kernel.Tile {
		if s == nil {
			return kernel.Tile{}
		}
		return h.loop.block(memory[s.Buffer.ID], s.view, s.size, b)
	}
	stages := Stages{Scale: locate(h.scale), Bias: locate(h.bias), Residual: locate(h.residual), Rectify: h.rectify}
	if h.Complete {
		stages.Output = h.loop.block(memory[h.loop.target], h.loop.output, 4, b)
	}
	return stages
}
