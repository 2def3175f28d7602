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
	{Op: ir.Reduce, Name: "generated", Write: (*cook).reduce},
	{Op: ir.Norm, Name: "generated", Accepts: ofFloat32, Write: (*cook).rows},
	{Op: ir.Softmax, Name: "generated", Accepts: ofFloat32, Write: (*cook).rows},
	{Op: ir.Scan, Name: "generated", Write: (*cook).scan},
	{Op: ir.Scatter, Name: "generated", Write: (*cook).scatter},
	{Op: ir.MatMul, Name: "product", Accepts: onTensorCores, Write: (*cook).matMul},
	{Op: ir.Conv, Name: "product", Accepts: acceptsConv, Write: (*cook).conv},
	{Op: ir.Attention, Name: "flash", Accepts: acceptsAttention, Write: (*cook).attention},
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
	if n.DType == tensor.Float32 && (a == tensor.Float32 || ir.IsNarrow(a)) || n.DType == tensor.Int32 && ir.IsByte(a) && b == tensor.Int8 {
		return nil
	}
	return fmt.Errorf("tensor cores do not sum %v times %v in %v", a, b, n.DType)
}

func acceptsConv(n *ir.Node) error {
	if n.Geometry.Groups != 1 || n.Rank() > 4 {
		return errors.New("the GPU's kernel takes one group, and up to 2 spatial axes")
	}
	return onTensorCores(n)
}

func acceptsAttention(n *ir.Node) error {
	if a := n.Attending(); a.Causal || a.Mask != nil || a.K.Shape[1] != a.Q.Shape[1] {
		return errors.New("the GPU's kernel takes only a bias")
	}
	if dtype := n.Args[0].DType; !fitsAttention(n.Args[0].Shape[3], dtype) || !fitsAttention(n.Shape[3], dtype) {
		return errors.New("the GPU's kernel takes fixed head sizes up to 128 that are multiples of 16 bytes")
	}
	return onTensorCores(n)
}

func hasKernel(n *ir.Node) error {
	if registry.Lookup(n.Name).Kernel == nil {
		return errors.New("it has only a Go function")
	}
	return nil
}
