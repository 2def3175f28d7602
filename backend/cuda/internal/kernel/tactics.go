package kernel

import (
	"errors"
	"fmt"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/registry"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/tensor"
)

var tactics = backend.Tactics[func(*cook)]{
	{Op: plan.Map, Name: "generated", Write: (*cook).elementwise},
	{Op: ir.Saturate, Name: "generated", Accepts: ofFloat32}, // an instruction within any step
	{Op: ir.RoughGelu, Name: "generated", Accepts: ofFloat32},
	{Op: ir.ToFloat8, Name: "generated"},
	{Op: ir.FromFloat8, Name: "generated"},
	{Op: ir.Reduce, Name: "generated", Write: (*cook).reduce},
	{Op: ir.Norm, Name: "generated", Accepts: ofFloat32, Write: (*cook).rows},
	{Op: ir.Softmax, Name: "generated", Accepts: ofFloat32, Write: (*cook).rows},
	{Op: ir.LogSoftmax, Name: "generated", Accepts: ofFloat32, Write: (*cook).rows},
	{Op: ir.Scan, Name: "generated", Write: (*cook).scan},
	{Op: ir.Scatter, Name: "generated", Write: (*cook).scatter},
	{Op: ir.GroupNorm, Name: "generated", Accepts: ofFloat32, Write: (*cook).groupNorm},
	{Op: ir.ArgSort, Name: "sort", Write: (*cook).sort},
	{Op: ir.Search, Name: "search", Write: (*cook).search},
	{Op: ir.Suppress, Name: "suppress", Write: (*cook).suppress},
	{Op: ir.Fourier, Name: "stockham", Write: (*cook).fourier},
	{Op: ir.MatMul, Name: "product", Accepts: onTensorCores, Write: (*cook).matMul},
	{Op: ir.PackedMatMul, Name: "product", Accepts: acceptsPacked, Write: (*cook).packedMatMul},
	{Op: ir.GroupedMatMul, Name: "product", Accepts: acceptsGrouped, Write: (*cook).groupedMatMul},
	{Op: ir.NormMatMul, Name: "product", Accepts: acceptsNormalized, Write: (*cook).normMatMul},
	{Op: ir.Conv, Name: "direct", Accepts: acceptsDepthwise, Write: (*cook).depthwise},
	{Op: ir.Conv, Name: "product", Accepts: acceptsConv, Write: (*cook).conv},
	{Op: ir.Attention, Name: "flash", Accepts: acceptsAttention, Write: (*cook).attention},
	{Op: ir.Recurrent, Name: "recurrent", Accepts: acceptsRecurrent, Write: (*cook).recurrent},
	{Op: ir.Custom, Name: "custom", Accepts: hasKernel, Write: (*cook).custom},
}

// Choose asks the table of tactics.
func Choose(n *ir.Node) (tactic string, objection error) { return tactics.Choose(n) }

func ofFloat32(n *ir.Node) error {
	if dtype := n.Args[0].DType; dtype != tensor.Float32 {
		return fmt.Errorf("the GPU's kernel takes float32, not %v", dtype)
	}
	return nil
}

func onTensorCores(n *ir.Node) error {
	a, b := n.Args[0].DType, n.Args[1].DType
	if n.DType == tensor.Float32 && (a == tensor.Float32 || ir.IsNarrow(a)) || n.InFloat8() || n.DType == tensor.Int32 && ir.IsByte(a) && b == tensor.Int8 {
		return nil
	}
	return fmt.Errorf("tensor cores do not sum %v times %v in %v", a, b, n.DType)
}

func hasKernel(n *ir.Node) error {
	if registry.Lookup(n.Name).Kernel == nil {
		return errors.New("it has only a Go function")
	}
	return nil
}
