package main

import (
	"log"
	"slices"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A formula is straight code on values of one vector, recorded so that NEON can share the functions
// that are written for x86. avo's virtual registers serve only as names.
type formula struct {
	steps     []formulaStep
	constants []uint32
	pinned    map[reg.VecVirtual]int
	hoisted   map[uint32]value
}

// A formulaStep sets a constant if it has no opcode. If it accumulates, its result starts as its first operand.
type formulaStep struct {
	op          opcode
	result      reg.VecVirtual
	operands    []reg.VecVirtual
	accumulates bool
	constant    uint32
}

// Registers below firstConstant hold a formula's values, and those from firstInput on its operands and totals.
const firstConstant, firstInput = 12, 26

var recording *formula

// record returns the formula of a function, and sets the registers of as many of its constants as fit.
func record(inputs int, f func(x []value) []value) (*formula, []value) {
	recording = &formula{pinned: map[reg.VecVirtual]int{}, hoisted: map[uint32]value{}}
	x := make([]value, inputs)
	for i := range x {
		x[i] = newValue(1)
		recording.pinned[x[i][0]] = firstInput + i
	}
	results := f(x)
	for i, word := range recording.constants {
		setVector(firstConstant+i, word)
	}
	return recording, results
}

func (f *formula) add(step formulaStep, operands ...value) value {
	for _, x := range operands {
		step.operands = append(step.operands, x[0])
	}
	step.result = newValue(1)[0]
	f.steps = append(f.steps, step)
	return value{step.result}
}

func (op opcode) of(a, b value) value { return recording.add(formulaStep{op: op}, a, b) }
func (op opcode) each(a value) value  { return recording.add(formulaStep{op: op}, a) }

func (op opcode) onto(sum, a, b value) value {
	return recording.add(formulaStep{op: op, accumulates: true}, sum, a, b)
}

func (f *formula) bits(word uint32) value {
	switch {
	case f.hoisted[word] != nil:
	case firstConstant+len(f.constants) == firstInput:
		return f.add(formulaStep{constant: word})
	default:
		f.hoisted[word] = newValue(1)
		f.pinned[f.hoisted[word][0]], f.constants = firstConstant+len(f.constants), append(f.constants, word)
	}
	return f.hoisted[word]
}

// emit writes the steps, and returns the registers of the results.
func (f *formula) emit(results []value) (registers []int) {
	var holders [firstConstant]reg.VecVirtual
	where := func(x reg.VecVirtual) int {
		if r, ok := f.pinned[x]; ok {
			return r
		}
		return slices.Index(holders[:], x)
	}
	for i, step := range f.steps {
		isDead := func(x reg.VecVirtual) bool {
			return !slices.ContainsFunc(f.steps[i+1:], func(s formulaStep) bool { return slices.Contains(s.operands, x) }) &&
				!slices.ContainsFunc(results, func(v value) bool { return v[0] == x })
		}
		r := slices.IndexFunc(holders[:], func(x reg.VecVirtual) bool {
			return isDead(x) && (!step.accumulates || !slices.Contains(step.operands, x))
		})
		var operands []int
		for _, x := range step.operands {
			operands = append(operands, where(x))
		}
		switch {
		case step.accumulates && operands[0] < firstConstant && isDead(step.operands[0]):
			r, operands = operands[0], operands[1:]
		case r < 0:
			log.Fatal("a formula needs more registers")
		case step.accumulates:
			opORR.emit(r, operands[0], operands[0])
			operands = operands[1:]
		}
		if holders[r] = step.result; step.op.word == 0 {
			setVector(r, step.constant)
		} else {
			step.op.emit(append([]int{r}, operands...)...)
		}
	}
	for _, x := range results {
		registers = append(registers, where(x[0]))
	}
	return registers
}

// useNEON makes the operations of formulas record themselves.
func useNEON() {
	add, sub, mul, div, larger, smaller = opFADD.of, opFSUB.of, opFMUL.of, opFDIV.of, opFMAX.of, opFMIN.of
	and, or, xor, addInt, subInt = opAND.of, opORR.of, opEOR.of, opADD.of, opSUB.of
	sqrt, toFloat, toInt = opFSQRT.each, opSCVTF.each, opFCVTNS.each
	bits = func(word uint32) value { return recording.bits(word) }
	fma = func(a, b, c value) value { return opFMLA.onto(c, a, b) }
	rounding = func(mode operand.U8) func(value) value { return roundings[mode].each }
	shiftLeft = func(x value, count uint8) value { return opSHL(int(count)).each(x) }
	shiftRight = func(x value, count uint8) value { return opSSHR(int(count)).each(x) }
	choose = func(a value, predicate operand.U8, b, yes, no value) value {
		switch predicate {
		case less:
			return opBSL.onto(opFCMGT.of(b, a), yes, no)
		case equal:
			return opBSL.onto(opFCMEQ.of(a, b), yes, no)
		}
		return opBSL.onto(and(opFCMEQ.of(a, a), opFCMEQ.of(b, b)), no, yes)
	}
}
