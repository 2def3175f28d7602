package pt2

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend/internal/modeltest"
	"github.com/trident-compiler/trident/internal/checks/corpus"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/lower"
	"github.com/trident-compiler/trident/tensor"
)

// An operatorCase takes x, which is [[0 1 2] [3 4 5]], and returns y.
type operatorCase struct{ name, nodes, want string }

func (c operatorCase) draft() draft {
	return draft{
		source: "input x[s0 3]@[3 1];" + c.nodes + "; return y",
		weights: map[string]string{
			"pair": "int64[2] 1 0", "starts": "int64[2] 0 0", "same": "int64[2 2] 0 0 1 1", "two": "float32[2] 2 10", "taps": "float32[1 2 2] 1 1 1 -1",
			"gates": "float32[3 3] 0 0 0 0 0 0 99 99 99", "quiet": "float32[3 1] 0 0 0", "boxes": "float32[2 4] 0 0 2 2 0 0 2 3",
		},
		graphs: map[string]string{
			"double": "input a; b = mul.Tensor(self=a, other=2); return b",
			"negate": "input a; b = neg.default(self=a); return b",
			"bump":   "input a; b = add_.Tensor(self=a, other=1); return b",
			"small":  "input a; top = max.default(self=a); b:bool = lt.Scalar(self=top, other=15); return b",
			"total":  "input sum, row; next = add.Tensor(self=sum, other=row); return next, sum",
		},
	}
}

var operatorCases = []operatorCase{
	{"alpha scales the second operand", "y = sub.Tensor(self=x, other=1, alpha=2)", "float32[2 3] -2 -1 0 1 2 3"},
	{"integers divide to floats", "y = div.Tensor(self=pair, other=4)", "float32[2] 0.25 0"},
	{"floor division", "y:int64 = div.Tensor_mode(self=pair, other=-2, rounding_mode=\"floor\")", "int64[2] -1 0"},
	{"a comparison promotes", "y:bool = lt.Scalar(self=pair, other=0.5)", "bool[2] 0 1"},
	{"a scalar does not wrap around", "b:uint8 = to.dtype(self=pair, dtype=1); y:bool = eq.Scalar(self=b, other=256)", "bool[2] 0 0"},
	{"bools add as or", "b:bool = gt.Scalar(self=x, other=3); y:bool = add.Tensor(self=b, other=b)", "bool[2 3] 0 0 0 0 1 1"},
	{"masked_fill", "b:bool = gt.Scalar(self=x, other=3); y = masked_fill.Scalar(self=x, mask=b, value=-Infinity)", "float32[2 3] 0 1 2 3 -Inf -Inf"},
	{"clamp with one bound", "y = clamp.default(self=x, min=None, max=2)", "float32[2 3] 0 1 2 2 2 2"},
	{"sinc", "h = div.Tensor(self=pair, other=2); y = sinc.default(self=h)", "float32[2] 0.6366 1"},
	{"copysign sees negative zero", "z = mul.Tensor(self=pair, other=-1.0); y = copysign.Tensor(self=two, other=z)", "float32[2] -2 -10"},
	{"heaviside and ldexp", "h = heaviside.default(self=pair, values=two); y = ldexp.Tensor(self=h, other=pair)", "float32[2] 2 10"},
	{"hardswish", "y = hardswish.default(self=x)", "float32[2 3] 0 0.6667 1.667 3 4 5"},
	{"a safe softmax of nothing is zeros", "m = mul.Tensor(self=two, other=-Infinity); y = _safe_softmax.default(self=m, dim=0)", "float32[2] 0 0"},

	{"sizes are scalars", "n:int = sym_size.int(self=x, dim=0); h:int = _operator.truediv(a=n, b=4); y = full.default(size=[n], fill_value=h)", "float32[2] 0.5 0.5"},
	{"arange of floats", "y = arange.start_step(start=1, end=2, step=0.4)", "float32[3] 1 1.4 1.8"},
	{"a size is rounded as a double rounds it", "n:int = sym_size.int(self=x, dim=0); m:int = _operator.mul(a=n, b=45); f:int = _operator.mul(a=m, b=0.7); k:int = _operator.trunc(x=f); y = full.default(size=[1], fill_value=k)", "float32[1] 62"},
	{"a scale that keeps the size copies", "r = unsqueeze.default(self=x, dim=0); y = upsample_linear1d.vec(input=r, align_corners=False, scale_factors=[1.25])", "float32[1 2 3] 0 1 2 3 4 5"},
	{"chunk leaves a short last part", "a, y = chunk.default(self=x, chunks=2, dim=-1)", "float32[2 1] 2 5"},
	{"diagonal", "y = diagonal.default(self=x, offset=1)", "float32[2] 1 5"},
	{"as_strided", "y = as_strided.default(self=x, size=[2 2], stride=[1 2], storage_offset=1)", "float32[2 2] 1 3 2 4"},
	{"slice_scatter", "y = slice_scatter.default(self=x, src=same, dim=1, step=2)", "float32[2 3] 0 1 0 1 4 1"},
	{"roll", "y = roll.default(self=x, shifts=[-1], dims=[1])", "float32[2 3] 1 2 0 4 5 3"},
	{"a quarter turn backwards", "y = rot90.default(self=x, k=-1)", "float32[3 2] 3 0 4 1 5 2"},
	{"vectors stack as columns", "y = column_stack.default(tensors=[two pair])", "float32[2 2] 2 1 10 0"},
	{"vectors stack in depth", "y = dstack.default(tensors=[two pair])", "float32[1 2 2] 2 1 10 0"},
	{"blocks on a diagonal", "y = block_diag.default(tensors=[two pair])", "float32[2 4] 2 10 0 0 0 0 1 0"},
	{"all pairs", "y = cartesian_prod.default(tensors=[two two])", "float32[4 2] 2 2 2 10 10 2 10 10"},
	{"reflecting pad", "y = pad.default(self=x, pad=[1 0], mode=\"reflect\")", "float32[2 4] 1 0 1 2 4 3 4 5"},
	{"repeat_interleave by counts", "y = repeat_interleave.self_Tensor(self=x, repeats=pair, dim=0)", "float32[1 3] 0 1 2"},

	{"a write reaches the base", "y = clone.default(self=x); r = select.int(self=y, dim=1, index=-1); w = mul_.Tensor(self=r, other=10)", "float32[2 3] 0 1 20 3 4 50"},
	{"a write reaches an older view", "c = clone.default(self=x); y = t.default(self=c); s = slice.Tensor(self=c, dim=1, step=2); w = zero_.default(self=s)", "float32[3 2] 0 0 1 4 0 0"},
	{"a write goes through a chain of views", "y = clone.default(self=x); f = view.default(self=y, size=[-1]); s = narrow.default(self=f, dim=0, start=2, length=2); w = copy_.default(self=s, src=two)", "float32[2 3] 0 1 2 10 4 5"},
	{"a reshape that copies is no view", "y = clone.default(self=x); t[3 2]@[1 3] = t.default(self=y); f[6]@[1] = reshape.default(self=t, shape=[6]); w = zero_.default(self=f)", "float32[2 3] 0 1 2 3 4 5"},
	{"a copy of a view is no view", "y = clone.default(self=x); f = view_copy.default(self=y, size=[6]); w = zero_.default(self=f)", "float32[2 3] 0 1 2 3 4 5"},

	{"an index keeps its place", "y = index.Tensor(self=x, indices=[None pair])", "float32[2 2] 1 0 4 3"},
	{"indices apart go first", "u = view.default(self=x, size=[2 1 3]); y = index.Tensor(self=u, indices=[pair None pair])", "float32[2 1] 4 0"},
	{"a mask selects", "b:bool = gt.Scalar(self=x, other=3); y = index.Tensor(self=x, indices=[b])", "float32[2] 4 5"},
	{"index_put accumulates", "y = index_put.default(self=x, indices=[None same], values=two, accumulate=True)", "float32[2 3] 12 13 2 15 16 5"},
	{"scatter_reduce without self", "y = scatter_reduce.two(self=x, dim=1, index=same, src=x, reduce=\"mean\", include_self=False)", "float32[2 3] 0.5 1 2 3 3.5 5"},

	{"sum of no axes is of all", "y = sum.dim_IntList(self=x, dim=[], keepdim=True)", "float32[1 1] 15"},
	{"variance is unbiased", "y = var.correction(self=x, dim=[0])", "float32[3] 4.5 4.5 4.5"},
	{"min gives positions", "v, y:int64 = min.dim(self=pair, dim=0)", "int64[] 1"},
	{"topk", "y, at:int64 = topk.default(self=x, k=2)", "float32[2 2] 2 1 5 4"},
	{"a median is the lower middle", "y = median.default(self=x)", "float32[] 2"},
	{"quantiles lead the result", "q = div.Tensor(self=two, other=10); y = quantile.default(self=x, q=q, dim=0, keepdim=True)", "float32[2 1 3] 0.6 1.6 2.6 3 4 5"},
	{"a quantile of all elements", `y = quantile.scalar(self=x, q=0.3, interpolation="higher")`, "float32[] 2"},
	{"a randomized ReLU has its mean slope", "n = neg.default(self=two); y = rrelu.default(self=n, lower=0.1, upper=0.3)", "float32[2] -0.4 -2"},
	{"weighted counts stay floats", `h = div.Tensor(self=two, other=4); n:int64 = bincount.default(self=pair, weights=h)
		m:int64 = mul.Tensor(self=n, other=3); at:int64 = argsort.default(self=m); y:int64 = index.Tensor(self=m, indices=[at])`, "float32[2] 1.5 7.5"},
	{"kthvalue counts from 1", "y, at:int64 = kthvalue.default(self=x, k=3)", "float32[2] 2 5"},
	{"the lengths of runs", "v, at, y = unique_consecutive.default(self=same, return_counts=True)", "int64[2] 2 2"},
	{"bincount keeps its weights' type", "y:int64 = bincount.default(self=pair, weights=two, minlength=3)", "float32[3] 10 2 0"},
	{"nanmean", "q = div.Tensor(self=x, other=x); y = nanmean.default(self=q, dim=[1])", "float32[2] 1 1"},
	{"distances between rows", "d = add.Tensor(self=x, other=x); y = pairwise_distance.default(x1=x, x2=d, p=1.0, eps=0.0)", "float32[2] 3 12"},
	{"unique keeps integer counts", "v, at, y = _unique2.default(self=same, return_counts=True)", "int64[2] 2 2"},

	{"addmm", "t = t.default(self=x); y = addmm.default(self=two, mat1=x, mat2=t, beta=2)", "float32[2 2] 9 34 18 70"},
	{"inner products", "y = inner.default(self=x, other=x)", "float32[2 2] 5 14 14 50"},
	{"a Kronecker product", "y = kron.default(self=two, other=same)", "float32[2 4] 0 0 0 0 2 2 10 10"},
	{"trace", "y = trace.default(self=x)", "float32[] 4"},
	{"causal attention", "q = zeros_like.default(self=x); y = scaled_dot_product_attention.default(query=q, key=x, value=x, is_causal=True)", "float32[2 3] 0 1 2 1.5 2.5 3.5"},
	{"grouped products", "ends:int64 = add.Tensor(self=pair, other=0); m = view.default(self=x, size=[2 3 1]); y = _grouped_mm.default(self=x, mat2=m, offs=ends)", "float32[2 1] 5 0"},
	{"layer norm's statistics", "a, b, y = native_layer_norm.default(input=two, normalized_shape=[2], weight=None, bias=None, eps=0.0)", "float32[1] 0.25"},
	{"batch norm", "u = unsqueeze.default(self=two, dim=0); y = batch_norm.default(input=u, running_mean=pair, running_var=two, training=False, eps=2.0)", "float32[1 2] 0.5 2.887"},
	{"same padding, without a batch", "y = conv1d.padding(input=x, weight=taps, padding=\"same\")", "float32[1 3] 0 2 7"},
	{"pooling's positions", "v, y:int64 = max_pool1d_with_indices.default(self=x, kernel_size=[2], stride=[], padding=[1])", "int64[2 2] 0 2 0 2"},
	{"a window is not spoilt by its neighbour", `h = reciprocal.default(self=x); f = flip.default(self=h, dims=[0 1]); v = view.default(self=f, size=[1 6])
		y = adaptive_avg_pool1d.default(self=v, output_size=[4])`, "float32[1 4] 0.225 0.2917 0.75 +Inf"},
	{"more windows than elements", "y = adaptive_avg_pool1d.default(self=x, output_size=[4])", "float32[2 4] 0 0.5 1.5 2 3 3.5 4.5 5"},
	{"upsampling", "u = view.default(self=two, size=[1 1 2]); y = upsample_linear1d.vec(input=u, output_size=None, align_corners=False, scale_factors=[2.0])", "float32[1 1 4] 2 4 8 10"},
	{"antialias with aligned corners", `u = view.default(self=x, size=[1 1 1 6])
		y = _upsample_bilinear2d_aa.vec(input=u, output_size=[1 2], align_corners=True, scale_factors=None)`, "float32[1 1 1 2] 2.286 4.333"},
	{"unpooling", `u = view.default(self=two, size=[1 1 2]); at:int64 = view.default(self=pair, size=[1 1 2])
		y = max_unpool2d.default(self=u, indices=at, output_size=[1 3])`, "float32[1 1 3] 10 2 0"},
	{"suppression", "y:int64 = torchvision.nms.default(dets=boxes, scores=two, iou_threshold=0.5)", "int64[1] 1"},
	{"a GRU in both directions", `u = unsqueeze.default(self=x, dim=0); h = zeros.default(size=[2 1 1])
		y, last = gru.input(input=u, hx=h, params=[gates quiet gates quiet], num_layers=1, bidirectional=True, batch_first=True)`, "float32[1 2 2] 0.5 0.75 0.75 0.5"},
	{"embedding_bag", "y = embedding_bag.default(weight=x, indices=pair, offsets=starts, mode=1)", "float32[2 3] 0 0 0 1.5 2.5 3.5"},

	{"complex products", `z:complex64 = view_as_complex.default(self=two); u:complex64 = unsqueeze.default(self=z, dim=0)
		p:complex64 = mul.Tensor(self=u, other=z); y = view_as_real.default(self=p)`, "float32[1 2] -96 40"},
	{"a complex tensor has sizes", "z:complex64 = fft_rfft.default(self=x); n:int = sym_size.int(self=z, dim=1); y = full.default(size=[n], fill_value=1)", "float32[2] 1 1"},
	{"a real spectrum", "z:complex64 = fft_rfft.default(self=x); y = abs.default(self=z)", "float32[2 2] 3 1.732 12 1.732"},
	{"a spectrum and its inverse", `z:complex64 = fft_rfft2.default(self=x, norm="ortho"); w = fft_irfft2.default(self=z, s=[2 3])
		y = round.decimals(self=w, decimals=2)`, "float32[2 3] 0 0.41 0.82 1.22 1.63 2.04"},

	{"what is asserted of storage is moot", `at:int = sym_storage_offset.default(self=x); ok:int = _operator.ge(a=at, b=0)
		_assert_scalar.default(self=ok, assert_msg="u1"); y = neg.default(self=two)`, "float32[2] -2 -10"},
	{"cond", "top = max.default(self=x); p:bool = gt.Scalar(self=top, other=9); y = higher_order.cond(=p, =double, =negate, =[x])", "float32[2 3] 0 -1 -2 -3 -4 -5"},
	{"while_loop", "y = higher_order.while_loop(=small, =double, =[x], =[])", "float32[2 3] 0 4 8 12 16 20"},
	{"scan", "z = zeros.default(size=[3]); last, y = higher_order.scan(=total, =[z], =[x], =[])", "float32[2 3] 0 0 0 0 1 2"},
	{"a wrapper writes to its operands", "y = clone.default(self=x); w = higher_order.wrap_with_autocast(=\"cpu\", =13, =False, =False, =bump, =y)", "float32[2 3] 1 2 3 4 5 6"},
}

func TestOperatorsFollowPyTorch(t *testing.T) {
	for _, c := range operatorCases {
		t.Run(c.name, func(t *testing.T) { modeltest.Expect(t, c.want, c.draft().load(t), "float32[2 3]") })
	}
}

func TestAnOperatorWithoutAComplexFormSaysWhatToDo(t *testing.T) {
	for _, last := range []string{"w:complex64 = tanh.default(self=z); y = abs.default(self=w)", "y:bool = isnan.default(self=z)", "y = std.default(self=z)"} {
		_, err := modeltest.Run(t, operatorCase{nodes: "z:complex64 = fft_fft.default(self=x);" + last}.draft().load(t), "float32[2 3]")
		modeltest.ErrorAs[*diag.ModelError](t, err, "does not support complex tensors", "view_as_real")
	}
}

func TestSqueezeDropsADynamicAxisInTheCallsWhereItIsOne(t *testing.T) {
	modeltest.Expect(t, "float32[2] 0 1", draft{source: "input x[s0 1 2]; y = squeeze.default(self=x); return y"}.load(t), "float32[1 1 2]")

	// The result's rank is fixed here, so one engine serves both cases.
	m := draft{source: "input x[s0 2]; s = squeeze.default(self=x); c = cumsum.default(self=s, dim=0); y = reshape.default(self=c, shape=[-1]); return y"}.load(t)
	modeltest.Expect(t, "float32[2] 3 7", m, "float32[1 2] 3 4")
	modeltest.Expect(t, "float32[4] 3 4 4 5", m, "float32[2 2] 3 4 1 1")
}

func TestAnAxisMayBeEmptyWherePyTorchChecksNoMinimum(t *testing.T) {
	m := draft{source: "input past[s0], x[2]; y = cat.default(tensors=[past x]); return y", ranges: map[string][2]any{"s0": {2, nil}}}.load(t)
	modeltest.Expect(t, "float32[2] 0 1", m, "float32[0]", "float32[2]")
}

func TestQuantizingRoundsToTheGridAndSaturates(t *testing.T) {
	for _, nodes := range []string{
		"y = fake_quantize_per_tensor_affine.default(self=x, scale=0.5, zero_point=1, quant_min=0, quant_max=4)",
		"q:uint8 = quantized_decomposed.quantize_per_tensor.default(input=x, scale=0.5, zero_point=1, quant_min=0, quant_max=4, dtype=1);" +
			"y = quantized_decomposed.dequantize_per_tensor.default(input=q, scale=0.5, zero_point=1, quant_min=0, quant_max=4, dtype=1)",
	} {
		modeltest.Expect(t, "float32[4] -0.5 0 1 1.5", draft{source: "input x[4];" + nodes + "; return y"}.load(t), "float32[4] -3 0.25 0.8 9")
	}
}

func TestDecomposingIsAdvisedOnlyWhereItHelps(t *testing.T) {
	for target, advised := range map[string]bool{"aten.hsplit.int": true, "aten.linalg_eig.default": false, "acme.warp.default": false} {
		if err := unsupported([]string{target}); strings.Contains(err.Error(), "run_decompositions") != advised {
			t.Errorf("%s: %v", target, err)
		}
	}
}

var update = flag.Bool("update", false, "rewrite the operator table in docs/pytorch.md")

func TestTheDocsListEveryOperator(t *testing.T) {
	const path, marker = "../../docs/pytorch.md", "<!-- Generated by: go test ./frontend/pt2 -run Docs -update -->\n"
	table, count := "\n| family | operators |\n|---|---|\n", 0
	for _, f := range families {
		names := slices.Sorted(strings.FieldsSeq(strings.Join(slices.Collect(maps.Keys(f.rows)), " ")))
		table, count = table+fmt.Sprintf("| %s | `%s` |\n", f.title, strings.Join(names, "` `")), count+len(names)
	}
	if count != len(operators()) {
		t.Errorf("%d names are in more than one row", count-len(operators()))
	}
	table += fmt.Sprintf("\nThat is %d operators.\n", count)
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	switch before, after, _ := strings.Cut(string(page), marker); {
	case *update:
		if err := os.WriteFile(path, []byte(before+marker+table), 0o600); err != nil {
			t.Fatal(err)
		}
	case after != table:
		t.Errorf("%s is stale: run this test with -update", path)
	}
}

func TestAGroupedProductIsTracedAsLoweringKnowsIt(t *testing.T) {
	c := corpus.Case{Inputs: []corpus.Input{{Name: "x", DType: tensor.Float32, Axes: []any{9, 3}}, {Name: "ends", DType: tensor.Int32, Axes: []any{2}}}, Model: draft{
		source:  "input x[9 3], ends:int32[2]; y = _grouped_mm.default(self=x, mat2=w, offs=ends); return y",
		weights: map[string]string{"w": "float32[2 3 2] 1 2 3 4 5 6 7 8 9 10 11 12"},
	}.load(t)}
	anyOp := func(*ir.Node) (string, error) { return "", nil }
	p := kit.Must(lower.Lower(t.Context(), kit.Must(c.Trace())(t).Graph, &lower.Options{Choose: anyOp}))(t)
	if len(p.Segments) != 1 {
		t.Errorf("the host waits %d times", len(p.Segments)-1)
	}
}
