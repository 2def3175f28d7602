package step

import (
	"errors"
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/registry"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A method is how one tactic runs.
type method struct {
	bind func(c *Compiled, sizes []int64) Bound
	// weights, for an op that has some, describes the inputs that are packed.
	weights func(c *Compiled) []weightSpec
}

func only(spec func(*Compiled) weightSpec) func(*Compiled) []weightSpec {
	return func(c *Compiled) []weightSpec { return []weightSpec{spec(c)} }
}

var tactics = backend.Tactics[method]{
	{Op: plan.Map, Name: "map", Write: method{bind: bindMap}},
	{Op: ir.Saturate, Name: "map", Accepts: ofFloat32}, // an instruction within any step
	{Op: ir.Reduce, Name: "reduce", Write: method{bind: bindReduce}},
	{Op: ir.Norm, Name: "rows", Accepts: inFloat32, Write: method{bind: bindRows}},
	{Op: ir.Softmax, Name: "rows", Accepts: inFloat32, Write: method{bind: bindRows}},
	{Op: ir.LogSoftmax, Name: "rows", Accepts: inFloat32, Write: method{bind: bindRows}},
	{Op: ir.MatMul, Name: "gemm", Accepts: acceptsProduct, Write: method{bindMatMul, only(matMulWeights)}},
	{Op: ir.PackedMatMul, Name: "packed", Accepts: acceptsPacked, Write: method{bindPacked, packedWeights}},
	{Op: ir.Conv, Name: "conv", Accepts: acceptsConv, Write: method{bindConv, only(convWeights)}},
	{Op: ir.Attention, Name: "attention", Accepts: acceptsAttention, Write: method{bind: bindAttention}},
	{Op: ir.Scan, Name: "scan", Write: method{bind: bindScan}},
	{Op: ir.ArgSort, Name: "sort", Write: method{bind: bindArgSort}},
	{Op: ir.Search, Name: "search", Write: method{bind: bindSearch}},
	{Op: ir.Fourier, Name: "stockham", Write: method{bind: bindFourier}},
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

func ofFloat32(n *ir.Node) error { return inFloat32(n.Args[0].With()) }

// acceptsProduct takes 16-bit weights only as constants, since their gain is in memory and not in arithmetic.
func acceptsProduct(n *ir.Node) error {
	x, w, source := n.Args[0].DType, n.Args[1].DType, n.Args[1]
	for source.Op == ir.Cast || source.Op.Class() == ir.Movement && len(source.Args) == 1 {
		source = source.Args[0]
	}
	if n.DType == tensor.Int32 && ir.IsByte(x) && w == tensor.Int8 || n.DType == tensor.Float32 && ir.IsNarrow(w) && source.Op == ir.Const {
		return nil
	}
	return inFloat32(n)
}

func acceptsConv(n *ir.Node) error {
	if axes := len(n.Geometry.Strides); axes > 3 {
		return fmt.Errorf("the CPU's kernel takes up to 3 spatial axes, not %d", axes)
	}
	// Winograd's and the depthwise kernels take float32 weights, which are few.
	shape, fixed := sym.Static(n.Args[1].Shape)
	if ir.IsNarrow(n.Args[1].DType) && (!fixed || shape[1] == 1 || suitsWinograd(n.Geometry) && winogradPays(channelsLast(shape))) {
		return inFloat32(n)
	}
	return acceptsProduct(n)
}

// channelsLast returns weights of an IR shape as a step sees them.
func channelsLast(shape []int) (w operand) {
	for _, size := range slices.Concat(shape[:1], shape[2:], shape[1:2]) {
		w.axes = append(w.axes, axis{size: size})
	}
	return w
}

func acceptsPacked(n *ir.Node) error {
	if n.DType != tensor.Float32 || n.Args[0].DType == tensor.Float64 {
		return fmt.Errorf("the CPU's kernel sums in float32, not in %v", n.DType)
	}
	if n.BlockBytes()%4 != 0 {
		return errors.New("the CPU's kernel takes blocks that are multiples of 4 bytes")
	}
	return nil
}

func hasGoFunction(n *ir.Node) error {
	if registry.Lookup(n.Name).Go == nil {
		return errors.New("it has no Go function")
	}
	return nil
}
