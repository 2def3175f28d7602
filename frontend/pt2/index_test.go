package pt2

import (
	"testing"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/modeltest"
)

// indexing returns a model of x[3] and i[2], with table as x in a column.
func indexing(t *testing.T, nodes string) frontend.Model {
	t.Helper()
	return draft{
		source:  "input x[3], i:int64[2]; table = unsqueeze.default(self=x, dim=1);" + nodes + "; return y",
		weights: map[string]string{"first": "int64[1] 0", "pair": "int64[2] 1 0", "two": "float32[2] 2 10", "last": "int64[1] -1"},
	}.load(t)
}

func TestANegativeIndexIsAnErrorWhereItIsInPyTorch(t *testing.T) {
	for _, nodes := range []string{
		"y = embedding.default(weight=table, indices=i, padding_idx=-1)",
		"j:int32 = to.dtype(self=i, dtype=4); y = embedding.default(weight=table, indices=j)",
		"y = embedding_bag.default(weight=table, indices=i, offsets=first)",
		"y = embedding_bag.default(weight=table, indices=i, offsets=first, mode=1, padding_idx=2)",
		"y = embedding_bag.default(weight=table, indices=pair, offsets=i)",
		"y = index_select.default(self=x, dim=0, index=i)",
		"y = gather.default(self=x, dim=0, index=i)",
		"y = take_along_dim.default(self=x, indices=i)",
		"y = index_add.default(self=x, dim=0, index=i, source=two)",
		`y = index_reduce.default(self=x, dim=0, index=i, source=two, reduce="amax")`,
		"u = expand.default(self=x, size=[2 3]); y = nll_loss_nd.default(self=u, target=i)",
		"y = index_copy.default(self=x, dim=0, index=i, source=two)",
		"y = scatter.src(self=x, dim=0, index=i, src=two)",
		"y = scatter_add.default(self=x, dim=0, index=i, src=two)",
		`y = scatter_reduce.two(self=x, dim=0, index=i, src=two, reduce="mean")`,
		"y:int64 = one_hot.default(self=i, num_classes=3)",
		"y:int64 = bincount.default(self=i)",
		"y = repeat_interleave.self_Tensor(self=two, repeats=i, dim=0, output_size=1)",
		`u = view.default(self=two, size=[1 1 2]); at:int64 = view.default(self=i, size=[1 1 2])
		y = max_unpool2d.default(self=u, indices=at, output_size=[1 3])`,
	} {
		t.Run(nodes, func(t *testing.T) {
			_, err := modeltest.Run(t, indexing(t, nodes), "float32[3]", "int64[2] -1 2")
			modeltest.ErrorAs[*diag.IndexError](t, err, "index -1 is out of range")
		})
	}
}

func TestAConstantNegativeIndexIsRefusedToo(t *testing.T) {
	_, err := modeltest.Run(t, indexing(t, "y = index_select.default(self=x, dim=0, index=last)"), "float32[3]", "int64[2]")
	modeltest.ErrorAs[*diag.ModelError](t, err, "not negative")
}

func TestANegativeIndexCountsFromTheEndWhereItDoesInPyTorch(t *testing.T) {
	for nodes, want := range map[string]string{
		"y = index.Tensor(self=x, indices=[i])":                      "float32[2] 2 0",
		"y = take.default(self=x, index=i)":                          "float32[2] 2 0",
		"y = take_along_dim.default(self=x, indices=i, dim=0)":       "float32[2] 2 0",
		"y = index_fill.int_Scalar(self=x, dim=0, index=i, value=7)": "float32[3] 7 1 7",
	} {
		modeltest.Expect(t, want, indexing(t, nodes), "float32[3]", "int64[2] -1 0")
	}
}
