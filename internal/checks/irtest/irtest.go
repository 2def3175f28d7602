// Package irtest builds small graphs for the tests of the IR, the passes and the scheduler.
package irtest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// Input returns an input of float32. A size of -1 is the symbol N.
func Input(shape ...int) *ir.Node { return InputOf(tensor.Float32, shape...) }

// N is a size from 1 to 64, with the ID 0.
var N = sym.Var(sym.Symbol{Name: "n", Min: 1, Max: 64})

// InputOf returns an input of any type.
func InputOf(dtype tensor.DType, shape ...int) *ir.Node {
	sizes := sym.Ints(shape...)
	for axis, size := range shape {
		if size == -1 {
			sizes[axis] = N
		}
	}
	return ir.New(ir.Input, ir.Type{DType: dtype, Shape: sizes}, ir.Attr{})
}

// Const returns a constant. The values must fill the shape.
func Const[T tensor.Element](values []T, shape ...int) *ir.Node {
	data, err := tensor.Of(values, shape...)
	if err != nil {
		panic(err)
	}
	return ir.NewConst(data)
}

// Graph returns the graph of the outputs. Its inputs are in the order in which they were made.
func Graph(outputs ...*ir.Node) *ir.Graph {
	inputs := slices.DeleteFunc(ir.NewGraph(nil, outputs, nil, nil).Nodes, func(n *ir.Node) bool { return n.Op != ir.Input })
	slices.SortFunc(inputs, func(a, b *ir.Node) int { return cmp.Compare(a.Serial, b.Serial) })
	return ir.NewGraph(inputs, outputs, nil, nil)
}

// Ops lists the ops of a graph that compute something, as one line.
func Ops(g *ir.Graph) string {
	var names []string
	for _, n := range g.Nodes {
		if n.Op.Class() != ir.Source && n.Op.Class() != ir.Movement {
			names = append(names, n.Op.String())
		}
	}
	return strings.Join(names, " ")
}
