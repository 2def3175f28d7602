// Package program runs the elementwise programs of a plan, a tile at a time.
//
// Each instruction is one kernel call over a tile that fits the first-level cache. A value is a
// [kernel.Tile], so a dense load costs nothing, and a value that repeats along the rows or the
// columns is computed only once.
package program

import (
	"slices"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
)

// TileSize is the most elements in one tile.
const TileSize = 2048

// Code is a program with its kernels and registers chosen. It is immutable.
type Code struct {
	source              *plan.Program
	instrs              []instr
	registers           int
	prefetch, movePairs kernel.Func
}

type instr struct {
	*plan.Instr
	size     int         // of an element
	apply    kernel.Func // of an Apply that has one
	move     kernel.Func
	register int
}

// Compile prepares a program.
func Compile(p *plan.Program, kernels *kernel.Set) *Code {
	p = joinGrids(p, kernels)
	p.Code = joinRoundings(p.Code)
	c := &Code{source: p, instrs: make([]instr, len(p.Code)), prefetch: kernels.Prefetch, movePairs: kernels.Move(8)}
	for i := range p.Code {
		in := &p.Code[i]
		c.instrs[i] = instr{Instr: in, size: in.DType.Size(), move: kernels.Move(in.DType.Size())}
		if in.Kind != plan.Apply {
			continue
		}
		switch operand := p.Code[in.Args[0]].DType; in.Op {
		case ir.CheckIndex:
		case ir.Bitcast:
			c.instrs[i].apply = c.instrs[i].move
		case ir.Cast:
			if c.instrs[i].apply = kernels.Cast(operand, in.DType); len(in.Args) > 1 {
				c.instrs[i].apply = kernels.Dequantize(operand)
			}
		case ir.Saturate:
			if c.instrs[i].apply = kernels.Saturate(in.DType); len(in.Args) > 1 {
				c.instrs[i].apply = kernels.Quantize(in.DType)
			}
		case ir.Round:
			if c.instrs[i].apply = kernels.Elementwise(in.Op, operand); in.Bits == toBFloat {
				c.instrs[i].apply = kernels.NearestBFloat()
			}
		case ir.Select:
			c.instrs[i].apply = kernels.Select(in.DType.Size())
		default:
			c.instrs[i].apply = kernels.Elementwise(in.Op, operand)
		}
	}
	c.assignRegisters()
	return c
}

// assignRegisters never gives an instruction the register of one of its arguments, which may hold
// fewer elements than the result.
func (c *Code) assignRegisters() {
	lastUse := make([]int, len(c.instrs))
	lastUse[len(lastUse)-1] = len(lastUse)
	for i, in := range slices.Backward(c.instrs) {
		until := i
		if in.Kind == plan.Apply && in.Op == ir.Select {
			until = max(i, lastUse[i]) // it may hand on an argument without copying it
		}
		for _, arg := range in.Args {
			lastUse[arg] = max(lastUse[arg], until)
		}
	}
	var busyUntil []int
	for i := range c.instrs {
		if kind := c.instrs[i].Kind; kind == plan.Literal || kind == plan.Produced {
			continue
		}
		register := slices.IndexFunc(busyUntil, func(until int) bool { return until < i })
		if register < 0 {
			register, busyUntil = len(busyUntil), append(busyUntil, 0)
		}
		c.instrs[i].register, busyUntil[register] = register, lastUse[i]
	}
	c.registers = len(busyUntil)
}
