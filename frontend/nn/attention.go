package nn

import (
	"cmp"

	"github.com/trident-compiler/trident/frontend"
)

// A MultiHeadAttention is attention with its projections, over [batch, length, width].
type MultiHeadAttention struct {
	InProjWeight frontend.Value // [3*width, width]: for queries, keys and values
	InProjBias   frontend.Value `nn:",optional"` // [3*width]
	OutProj      Linear
	Heads        int  // 1 by default
	Causal       bool // a position sees only those up to itself
}

// Forward is self-attention without a mask.
func (m MultiHeadAttention) Forward(x frontend.Value) frontend.Value {
	return m.Attend(x, x, frontend.Value{})
}

// Attend lets x attend to memory. The mask is optional, and is as in [frontend.AttentionOptions]:
// it broadcasts to [batch, heads, queries, keys], and true means seen.
func (m MultiHeadAttention) Attend(x, memory, mask frontend.Value) frontend.Value {
	width, heads := x.Size(-1), cmp.Or(m.Heads, 1)
	// project applies count of the three projections as one, and gives [..., heads, length, head size] each.
	project := func(source frontend.Value, first, count int) []frontend.Value {
		layer := Linear{Weight: m.InProjWeight.Narrow(0, width.Mul(first), width.Mul(count))}
		if !m.InProjBias.IsZero() {
			layer.Bias = m.InProjBias.Narrow(0, width.Mul(first), width.Mul(count))
		}
		packed := layer.Forward(source).Reshape(source.Shape()[:source.Rank()-1], count, heads, width.Div(heads))
		parts := make([]frontend.Value, count)
		for i := range parts {
			parts[i] = packed.Index(-3, i).Transpose(-3, -2)
		}
		return parts
	}
	var qkv []frontend.Value
	if x == memory {
		qkv = project(x, 0, 3)
	} else {
		qkv = append(project(x, 0, 1), project(memory, 1, 2)...)
	}
	y := frontend.Attention(qkv[0], qkv[1], qkv[2], frontend.AttentionOptions{Mask: mask, Causal: m.Causal})
	return m.OutProj.Forward(y.Transpose(-3, -2).Flatten(-2, -1))
}
