package kernel

import (
	"errors"
	"fmt"
	"strings"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

func acceptsRecurrent(n *ir.Node) error {
	if dtype := n.Args[1].DType; dtype != tensor.Float32 && !ir.IsNarrow(dtype) || !n.Shape[3].IsConst() {
		return errors.New("the GPU's kernel takes a fixed width, in floats of up to 32 bits")
	}
	return nil
}

// recurrent launches one kernel for each time step, with the product, the cell and all directions in it.
func (c *cook) recurrent() {
	c.Tactic = "recurrent, " + c.mode().String()
	step, directions := c.step, ir.Directions(c.step.Inputs)
	cell, time, batch, hidden := ir.Cell(step.Name), directions[0].Projected.Shape[0], step.Shape[2], step.Shape[3]
	depth := roundUp(hidden, c.perBlock()/2)
	s := newSource("recurrent", plainThreads)
	// Each direction has two copies of its hidden state as the product takes it, and the steps alternate between them.
	echo := plan.Operand{Buffer: c.scratch(step.Compute, sym.Product([]sym.Expr{step.Shape[0], sym.Int(2), batch, depth}))}
	s.defineAll("MODE", int(c.mode()), "T", step.Compute, strings.ToUpper(string(cell)), true, "GATES", cell.Gates(), "STATES", cell.States(),
		"TIME", time, "BATCH", batch, "HIDDEN", hidden, "DEPTH", depth, "ECHO", echo, "OUTPUT", step.Output)
	for gate, position := range step.Axes {
		s.define(fmt.Sprint("GATE_", gate), position)
	}
	for i, d := range []ir.Direction[plan.Operand]{directions[0], directions[len(directions)-1]} {
		if i < len(directions) {
			d.Weights = c.copyInto([]sym.Expr{d.Weights.Shape[0], depth}, d.Weights, within(2, 1, hidden))
		} else {
			d.Weights = echo // never read
		}
		name := func(what string) string { return fmt.Sprint(what, "_", i) }
		s.defineAll(name("PROJECTED"), d.Projected, name("TIME_STRIDE"), d.Projected.Strides[0], name("ROW_STRIDE"), d.Projected.Strides[1], name("WEIGHTS"), d.Weights,
			name("BIAS"), d.Bias, name("STATE"), d.State, name("LENGTHS"), d.Lengths, name("BACKWARD"), step.Sizes[min(i, len(directions)-1)] != sym.One)
	}
	blocks := sym.Product([]sym.Expr{step.Shape[0], batch.CeilDiv(sym.Int(fewRows)), depth.Div(sym.Int(8))})
	c.add(s.finish(blocksFor(blocks, 1), "tensorcore.cu", "recurrent.cu")).Launches = time.Add(sym.One)
}
