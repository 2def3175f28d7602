package program

import (
	"math"
	"slices"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/tensor"
)

// A Head is the start of an epilogue that a [kernel.Finish] can do, while the sums are in registers.
type Head struct {
	// Complete says that nothing remains, so that the kernel can store straight to the output.
	Complete bool

	loop                          *Loop
	offset, scale, bias, residual *step
	convert                       int
	activation                    kernel.Activation
}

// A chain is a run of instructions, each of which takes the one before as an operand.
type chain struct {
	*Loop
	links []int
}

func (c *chain) end() int { return c.links[len(c.links)-1] }

// follow extends the chain if the only use of its end is op, with another operand that suits,
// which it returns. It overlooks a use by the instruction except.
func (c *chain) follow(op ir.Op, except int, suits func(*step) bool) *step {
	users := slices.DeleteFunc(c.users(c.end()), func(user int) bool { return user == except })
	if len(users) != 1 || c.steps[users[0]].kind != plan.Apply || c.steps[users[0]].Op != op {
		return nil
	}
	args := c.steps[users[0]].Args
	other := &c.steps[args[0]+args[1]-c.end()]
	if !suits(other) {
		return nil
	}
	c.links = append(c.links, users[0])
	return other
}

// convert extends a chain of int32 sums by what makes floats of them, and reports whether it got that far.
func (c *chain) convert(h *Head, perColumn func(*step) bool) bool {
	sums := c.end()
	if users := c.users(sums); len(users) == 1 && c.steps[users[0]].Args[0] == sums {
		h.offset = c.follow(ir.Sub, -1, perColumn)
	}
	users := c.users(c.end())
	if len(users) != 1 || c.steps[users[0]].Op != ir.Cast || c.steps[users[0]].DType != tensor.Float32 {
		return false
	}
	h.convert, c.links = 1, append(c.links, users[0])
	return true
}

// activation extends the chain by an activation, if one follows.
func (c *chain) activation() kernel.Activation {
	start, gate := len(c.links), -1
	if users := c.users(c.end()); len(users) == 2 {
		gate = users[1]
	}
	negativeZero := float32(math.Copysign(0, -1))
	a := kernel.Activation{Kind: kernel.Ramp, Slope: 1, Offset: negativeZero, Low: float32(math.Inf(-1)), High: float32(math.Inf(1))}
	literal := func(op ir.Op, into *float32, suits func(float32) bool) bool {
		value := func(s *step) float32 { return math.Float32frombits(uint32(s.Bits)) }
		except := -1
		if len(c.links) == start {
			except = gate
		}
		s := c.follow(op, except, func(s *step) bool { return s.kind == plan.Literal && suits(value(s)) })
		if s != nil {
			*into = value(s)
		}
		return s != nil
	}
	nonzero := func(x float32) bool { return x < 0 || x > 0 }
	literal(ir.Mul, &a.Slope, nonzero)
	literal(ir.Add, &a.Offset, nonzero)
	rectifies := literal(ir.Max, &a.Low, func(x float32) bool { return nonzero(x) || math.Float32bits(x) == 0 }) && a.Low == 0
	literal(ir.Min, &a.High, func(x float32) bool { return x > 0 })
	if rectifies && a.Offset == 0 {
		a.Offset = 0 // adding +0 leaves no -0
	}
	input := &c.steps[c.links[start-1]]
	switch stages := len(c.links) - start; {
	case stages > 0 && gate >= 0 && c.follow(ir.Mul, -1, func(s *step) bool { return s == input }) != nil:
		a.Kind = kernel.Gated
	case stages == 0 || gate >= 0:
		a.Kind, c.links = kernel.Identity, c.links[:start]
	case stages == 1 && rectifies:
		a.Kind = kernel.Rectify
	}
	return a
}

// TakeHead removes the head from a loop that has been made a matrix, and returns it. From then on
// the loop must be given results that have been through the head.
func (l *Loop) TakeHead() *Head {
	h := &Head{loop: l}
	isProduced := func(s step) bool { return s.kind == plan.Produced }
	produced := slices.IndexFunc(l.steps, isProduced)
	if produced < 0 || slices.ContainsFunc(l.steps[produced+1:], isProduced) {
		return h
	}
	perColumn := func(s *step) bool {
		return l.isPlainLoad(s) && !slices.ContainsFunc(s.view.strides[:l.ColAxis], func(n int) bool { return n != 0 })
	}
	c := chain{l, []int{produced}}
	if l.steps[produced].DType != tensor.Int32 || c.convert(h, perColumn) {
		h.scale = c.follow(ir.Mul, -1, perColumn)
		h.bias = c.follow(ir.Add, -1, perColumn)
		h.residual = c.follow(ir.Add, -1, func(s *step) bool { return l.isPlainLoad(s) && len(l.Shape) == 2 })
		h.activation = c.activation()
	}
	h.Complete = c.end() == len(l.steps)-1 && len(l.Shape) == 2

	l.steps[c.end()].kind = plan.Produced
	for i := len(l.steps) - 2; i >= 0; i-- {
		needs := func(user int) bool { return !l.steps[user].skip && l.steps[user].kind != plan.Produced }
		users := l.users(i)
		l.steps[i].skip = len(users) > 0 && !slices.ContainsFunc(users, needs)
	}
	return h
}

// users returns the instructions that use a value, once for each use.
func (l *Loop) users(value int) (users []int) {
	for i, s := range l.steps {
		for _, arg := range s.Args {
			if arg == value {
				users = append(users, i)
			}
		}
	}
	return users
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

// Locate returns the head's finish for a block, and if the head is complete, the block's output.
func (h *Head) Locate(memory [][]byte, b Block) (finish kernel.Finish, output kernel.Tile) {
	locate := func(s *step) kernel.Tile {
		if s == nil {
			return kernel.Tile{}
		}
		return h.loop.block(memory[s.Buffer.ID], s.view, s.size, b)
	}
	if h.Complete {
		output = h.loop.block(memory[h.loop.target], h.loop.output, 4, b)
	}
	return kernel.Finish{
		Offset: locate(h.offset).P, Convert: h.convert,
		Scale: locate(h.scale).P, Bias: locate(h.bias).P, Residual: locate(h.residual), Activation: h.activation,
	}, output
}
