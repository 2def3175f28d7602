package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

var labels int

func newLabel(name string) operand.LabelRef {
	labels++
	return operand.LabelRef(fmt.Sprint(name, labels))
}

func place(l operand.LabelRef) { build.Label(string(l)) }

// unless emits code that the jump skips.
func unless(jump func(operand.Op), body func()) {
	skip := newLabel("skip")
	jump(skip)
	body()
	place(skip)
}

// either emits two alternatives, of which the jump takes the second.
func either(jump func(operand.Op), first, second func()) {
	done := newLabel("done")
	unless(jump, func() {
		first()
		build.JMP(done)
	})
	second()
	place(done)
}

// ifSet emits code that runs if eight bytes are not zero.
func ifSet(word operand.Op, body func()) {
	build.CMPQ(word, imm(0))
	unless(build.JE, body)
}

// consume repeats body, taking step from count each time, for as long as count holds that much.
func consume(count reg.GPVirtual, step int, body func()) {
	loop := newLabel("loop")
	build.CMPQ(count, imm(step))
	unless(build.JL, func() {
		place(loop)
		body()
		build.SUBQ(imm(step), count)
		build.CMPQ(count, imm(step))
		build.JGE(loop)
	})
}

// sweep covers count elements, which it consumes: in spans of most vectors, then of one, and then
// with a mask. body gets the bytes that have been covered.
func sweep(count reg.GPVirtual, most int, body func(s span, done reg.GPVirtual)) {
	done := zeroed()
	widths := []int{most, 1}
	if most == 1 {
		widths = widths[1:]
	}
	for _, vectors := range widths {
		consume(count, vectors*isa.lanes, func() {
			body(span{vectors: vectors}, done)
			build.ADDQ(imm(vectors*vectorBytes()), done)
		})
	}
	ifSet(count, func() { body(span{1, newMask(count), count}, done) })
}
