package step

import (
	"errors"
	"fmt"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/registry"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/tensor"
)

// A method is how one tactic runs.
type method struct {
	bind func(c *Compiled, sizes []int64) Bound
	// weights, for an op that has some, describes the second input.
	weights func(c *Compiled) weightSpec
}

var tactics = backend.Tactics[method]{
	{Op: plan.Map, Name: "map", Write: method{bind: bindMap}},
	{Op: ir.Reduce, Name: "reduce", Write: method{bind: bindReduce}},
	{Op: ir.Norm, Name: "rows", Accepts: inFloat32, Write: method{bind: bindRows}},
	{Op: ir.Softmax, Name: "rows", Accepts: inFloat32, Write: method{bind: bindRows}},
	{Op: ir.MatMul, Name: "gemm", Accepts: inFloat32, Write: method{bindMatMul, matMulWeights}},
	{Op: ir.Conv, Name: "conv", Accepts: acceptsConv, Write: method{bindConv, convWeights}},
	{Op: ir.Attention, Name: "attention", Accepts: acceptsAttention, Write: method{bind: bindAttention}},
	{Op: ir.Scan, Name: "scan", Write: method{bind: bindScan}},
	{Op: ir.ArgSort, Name: "sort", Write: method{bind: bindArgSort}},
	{Op: ir.Suppress, Name: "suppress", Write: method{bind: bindSuppress}},
	{Op: ir.Scatter, Name: "scatter", Write: method{bind: bindScatter}},
	{Op: ir.Custom, Name: "go", Accepts: hasGoFunction}, // never a step: the executor calls the function
}

// Choose asks the table of tactics.
func Choose(n *ir.Node) (tactic string, objection error) { return tactics.Choose(n) }

func inFloat32(n *ir.Node) error {
	for _, m := range append([]*ir.Node{n}, n.Args...) {
		if m.DType != tensor.Float32 && m.DType != tensor.Bool {
			return fmt.Errorf("the CPU's kernel takes float32, not %v", m.DType)
		}
	}
	return nil
}

func acceptsConv(n *ir.Node) error {
	if axes := len(n.Geometry.Strides); axes > 3 {
		return fmt.Errorf("the CPU's kernel takes up to 3 spatial axes, not %d", axes)
	}
	return inFloat32(n)
}

func hasGoFunction(n *ir.Node) error {
	if registry.Lookup(n.Name).Go == nil {
		return errors.New("it has no Go function")
	}
	return nil
}
