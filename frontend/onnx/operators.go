package onnx

import (
	"maps"
	"sync"

	"github.com/trident-compiler/trident/frontend/internal/compose"
)

// An operator is a row of a family's table.
type operator struct {
	build func(*node) []value
	note  string // its limits, for docs/operators.md
}

// A table holds operators by name, with the domain in front unless it is the standard one.
type table map[string]operator

var families = []struct {
	name string
	table
}{
	{"Arithmetic and logic", arithmeticOperators},
	{"Activations", activationOperators},
	{"Constants and types", constantOperators},
	{"Shapes and movement", shapeOperators},
	{"Indexing and sorting", indexOperators},
	{"Reductions", reductionOperators},
	{"Convolution and pooling", windowOperators},
	{"Normalization", normOperators},
	{"Linear algebra", linearOperators},
	{"Attention", attentionOperators},
	{"Recurrent layers", recurrentOperators},
	{"Images and detection", imageOperators},
	{"Signals", signalOperators},
	{"Quantization", quantizationOperators},
	{"Random numbers", randomOperators},
	{"Classical machine learning", classicalOperators},
	{"Losses", lossOperators},
	{"Text", textOperators},
	{"Control flow", controlOperators},
	{"Sequences", sequenceOperators},
	{"ONNX Runtime's fused operators", microsoftOperators},
	{"ONNX Runtime's quantized operators", microsoftQuantizedOperators},
}

var operators = sync.OnceValue(func() table {
	all := table{}
	for _, family := range families {
		maps.Copy(all, family.table)
	}
	return all
})

// many is the row of an operator with any number of outputs.
func many(build func(*node) []value) operator { return operator{build: build} }

// one is the row of an operator with one output.
func one(build func(*node) value) operator {
	return many(func(n *node) []value { return []value{build(n)} })
}

// unary is the row of an operator with one input and no attributes.
func unary(f func(value) value) operator {
	return one(func(n *node) value { return f(n.in(0)) })
}

// inFloat32 is the row of an operator that is a composition over its first input, and keeps its type.
func inFloat32(build func(n *node, x value) value) operator {
	return one(func(n *node) value { return build(n, compose.Widen(n.in(0))).Cast(n.in(0).DType()) })
}

func (op operator) noting(note string) operator {
	op.note = note
	return op
}
