package pt2

import (
	"strings"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/frontend/nn"
	"github.com/trident-compiler/trident/tensor"
)

var linearOperators = map[string]operator{
	"matmul mm bmm mv dot vdot":        func(c *call) any { return c.promoted(0).MatMul(c.promoted(1)) },
	"addmm baddbmm addmv":              func(c *call) any { return c.added(c.promoted(1).MatMul(c.promoted(2))) },
	"addbmm":                           func(c *call) any { return c.added(c.promoted(1).MatMul(c.promoted(2)).Sum(0)) },
	"addr":                             func(c *call) any { return c.added(c.promoted(1).Unsqueeze(1).Mul(c.promoted(2))) },
	"linear":                           func(c *call) any { return nn.Linear{Weight: c.promoted(1), Bias: c.bias()}.Forward(c.promoted(0)) },
	"bilinear":                         bilinear,
	"_trilinear":                       trilinear,
	"outer ger":                        func(c *call) any { return c.promoted(0).Unsqueeze(1).Mul(c.promoted(1)) },
	"inner":                            innerProduct,
	"kron":                             kronecker,
	"trace":                            func(c *call) any { return diagonalOf(c.working(0), 0).Sum(0) },
	"einsum":                           func(c *call) any { c.ignore("path"); return compose.Einsum(c.text("equation", ""), c.parts()...) },
	"tensordot":                        tensorDot,
	"linalg_vecdot":                    func(c *call) any { return c.working(0).Mul(c.working(1)).Sum(c.integerOr("dim", -1)) },
	"linalg_multi_dot":                 chainProduct,
	"linalg_matrix_power matrix_power": matrixPower,
	"linalg_cross cross":               cross,
	"scaled_dot_product_attention _scaled_dot_product_efficient_attention _scaled_dot_product_flash_attention " +
		"_scaled_dot_product_flash_attention_for_cpu _scaled_dot_product_cudnn_attention _scaled_dot_product_fused_attention_overrideable": attention,

	"_grouped_mm transformers.grouped_mm_fallback": groupedProduct,
	"_transformer_encoder_layer_fwd":               encoderLayer,
}

func (c *call) bias() frontend.Value { return c.optional("bias", c.resultType()) }

// added returns beta*self + alpha*product.
func (c *call) added(product frontend.Value) frontend.Value {
	product, addend := c.scaled(product, "alpha"), c.scaled(c.promoted(0), "beta")
	if beta := c.arg("beta"); beta == int64(0) || beta == 0.0 { // then even NaN does not count
		return product
	}
	return product.Add(addend)
}

func chainProduct(c *call) any {
	product := c.parts()[0]
	for _, next := range c.parts()[1:] {
		product = product.MatMul(next)
	}
	return product
}

func matrixPower(c *call) any {
	x, n := c.promoted(0), c.integer("n")
	product := compose.IdentityLike(x)
	if n < 0 {
		x, n = c.solved(product)[0], -n
	}
	for ; n > 0; x, n = x.MatMul(x), n/2 {
		if n%2 == 1 {
			product = product.MatMul(x)
		}
	}
	return product
}

func bilinear(c *call) any {
	left, right, weight := c.promoted(0), c.promoted(1), c.promoted(2)
	products := left.Unsqueeze(-1).Mul(right.Unsqueeze(-2)).Flatten(-2, -1)
	return nn.Linear{Weight: weight.Flatten(1, 2), Bias: c.bias()}.Forward(products)
}

func trilinear(c *call) any {
	c.ignore("unroll_dim")
	factor := func(position int, added string) frontend.Value {
		return c.working(position).Unsqueeze(c.integers(added)...)
	}
	return factor(0, "expand1").Mul(factor(1, "expand2")).Mul(factor(2, "expand3")).Sum(c.integers("sumdim")...)
}

func tensorDot(c *call) any {
	// asMatrix gives x the summed axes as its columns, and returns the sizes that make its rows.
	asMatrix := func(x frontend.Value, summed []int) (frontend.Value, []frontend.Dim) {
		x = x.Permute(endingWith(x, summed...)...)
		kept := x.Rank() - len(summed)
		return x.Unsqueeze(0, -1).Flatten(kept+1, -1).Flatten(0, kept), x.Shape()[:kept]
	}
	a, rows := asMatrix(c.promoted(0), c.integers("dims_self"))
	b, columns := asMatrix(c.promoted(1), c.integers("dims_other"))
	return a.MatMul(b.Transpose(0, 1)).Reshape(rows, columns)
}

func innerProduct(c *call) any {
	a, b := c.promoted(0), c.promoted(1)
	if a.Rank() == 0 || b.Rank() == 0 {
		return a.Mul(b)
	}
	return a.MatMul(atLeastMatrix(b).Flatten(0, -2).Transpose(0, 1)).Reshape(a.Shape()[:a.Rank()-1], b.Shape()[:b.Rank()-1])
}

// kronecker pairs each axis of one operand with that of the other, and then merges each pair.
func kronecker(c *call) any {
	a, b := c.promoted(0), c.promoted(1)
	a, b = withRank(a, b.Rank()), withRank(b, a.Rank())
	var outer, inner, merged []frontend.Dim
	for _, axis := range a.Axes() {
		outer, inner = append(outer, a.Size(axis), frontend.DimOf(1)), append(inner, frontend.DimOf(1), b.Size(axis))
		merged = append(merged, a.Size(axis).Mul(b.Size(axis)))
	}
	return a.Reshape(outer).Mul(b.Reshape(inner)).Reshape(merged)
}

func cross(c *call) any {
	axis, both := c.integerOr("dim", -1), frontend.Broadcast(c.working(0), c.working(1))
	turned := func(x frontend.Value, by int) frontend.Value { return frontend.Cat(axis, x, x).Narrow(axis, by, 3) }
	return turned(both[0], 1).Mul(turned(both[1], 2)).Sub(turned(both[0], 2).Mul(turned(both[1], 1)))
}

func attention(c *call) any {
	c.ignore("enable_gqa", "compute_log_sumexp", "return_debug_mask")
	c.mustNotTrain(c.floatOr("dropout_p", 0) != 0)
	q, options := c.promoted(0), frontend.AttentionOptions{Causal: c.flag("is_causal", false), Scale: c.floatOr("scale", 0)}
	if c.has("scale") && options.Scale == 0 {
		q = q.Mul(0)
	}
	if c.arg("attn_mask", "attn_bias") != nil {
		if options.Mask = c.tensor("attn_mask", "attn_bias"); options.Mask.DType() != tensor.Bool {
			options.Mask = options.Mask.Cast(c.workingType())
		}
	}
	if options.Causal && strings.HasSuffix(operatorName(c.node.Target), "_flash_attention") { // this kernel alone lines up the ends
		options.Past = c.promoted(1).Size(-2).Sub(q.Size(-2))
	}
	return frontend.Attention(q, c.promoted(1), c.promoted(2), options)
}

// groupedProduct multiplies each run of rows by its own matrix, as a mixture of experts does.
// The operand offs holds where the runs end.
func groupedProduct(c *call) any {
	x, matrices := c.promoted(0), c.promoted(1)
	if !c.has("offs") {
		return x.MatMul(matrices)
	}
	const mostGroups = 1 << 12
	rows, groups := x.Size(0), asInt(matrices.Size(0))
	if x.Rank() != 2 || matrices.Rank() != 3 || groups > mostGroups {
		frontend.Failf("runs are supported for one matrix times a stack of up to %d, not for %v times %v", mostGroups, x, matrices)
	}
	start, products := frontend.DimOf(0), make([]frontend.Value, groups)
	for i := range products {
		end := c.tensor("offs").Index(0, i).Measure(start, rows)
		products[i], start = x.Narrow(0, start, end.Sub(start)).MatMul(matrices.Index(0, i)), end
	}
	return frontend.Cat(0, products...).Pad(0, 0, rows.Sub(start), 0)
}
