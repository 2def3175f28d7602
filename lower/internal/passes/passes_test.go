package passes

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/trident-compiler/trident/internal/checks/irtest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/reference"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

func acceptAll(*ir.Node) (string, error) { return "", nil }

func countOf(op ir.Op, g *ir.Graph) int {
	return len(slices.DeleteFunc(slices.Clone(g.Nodes), func(n *ir.Node) bool { return n.Op != op }))
}

// run applies one pass, and checks that the graph is still well formed and means the same.
func run(t *testing.T, pass func(*ir.Graph, *Options) *ir.Graph, options *Options, outputs ...*ir.Node) *ir.Graph {
	t.Helper()
	before := irtest.Graph(outputs...)
	after := pass(before, options)
	kit.OK(t, errors.Join(options.Err(), before.Verify(), after.Verify()))
	sameMeaning(t, before, after, []int64{5}, 1e-5)
	return after
}

func sameMeaning(t *testing.T, before, after *ir.Graph, sizes []int64, within float64) {
	t.Helper()
	var inputs []*tensor.Tensor
	for i, n := range before.Inputs {
		inputs = append(inputs, kit.Must(tensor.Random(uint64(i), n.DType, sym.EvalAll(n.Shape, sizes)...))(t))
	}
	evaluate := func(g *ir.Graph) []float64 {
		result := kit.Must(reference.Run(g, sizes, inputs...))(t)[0]
		return kit.Must(tensor.Data[float64](kit.Must(result.Convert(tensor.Float64))(t)))(t)
	}
	if diff := cmp.Diff(evaluate(before), evaluate(after), cmpopts.EquateApprox(0, within), cmpopts.EquateNaNs()); diff != "" {
		t.Errorf("the result changed: %s\n%v", diff, after)
	}
}

func expectOps(t *testing.T, pass func(*ir.Graph, *Options) *ir.Graph, output *ir.Node, want string) *ir.Graph {
	t.Helper()
	g := run(t, pass, &Options{Choose: acceptAll}, output)
	if got := irtest.Ops(g); got != want {
		t.Errorf("got %q, want %q:\n%v", got, want, g)
	}
	return g
}

func TestSimplifyFoldsAndMerges(t *testing.T) {
	x, two := irtest.Input(2), irtest.Const([]float32{1, 2}, 2)
	expectOps(t, Simplify, ir.Apply(ir.Mul, ir.Apply(ir.Add, x, x.Like(0)), ir.Apply(ir.Exp, two)), "Mul")
	expectOps(t, Simplify, ir.Apply(ir.Add, ir.Apply(ir.Exp, x), ir.Apply(ir.Exp, x)), "Exp Add")
	norm := func(centered bool) *ir.Node { return ir.New(ir.Norm, x.Type, ir.Attr{Centered: centered}, x) }
	expectOps(t, Simplify, ir.Apply(ir.Add, norm(true), norm(false)), "Norm Norm Add")
}

func TestWidenComputesInFloat32(t *testing.T) {
	expectOps(t, Widen, ir.Apply(ir.Exp, irtest.InputOf(tensor.Float16, 3)), "Cast Exp Cast")
}

func TestASortIsShortenedOnlyIfNothingElseReadsIt(t *testing.T) {
	sort := ir.NewArgSort(irtest.Input(3, 9), sym.Int(9), true).Swap(0, 1)
	first := sort.Slice(0, sym.Zero, sym.Int(2), sym.One)
	for want, outputs := range map[string][]*ir.Node{"descending : int64[3, 2]": {first}, "descending : int64[3, 9]": {first, sort}} {
		if g := run(t, ShortenSorts, &Options{}, outputs...); !strings.Contains(g.String(), want) {
			t.Errorf("want %q in\n%v", want, g)
		}
	}
}

func TestDecomposeKeepsTheMeaningAndSaysWhy(t *testing.T) {
	var told []Fallback
	options := &Options{SpelledOut: func(f Fallback) { told = append(told, f) }, Choose: func(*ir.Node) (string, error) { return "", errors.New("no room") }}
	a := ir.Attending{Q: irtest.Input(2, 4, -1, 3), K: irtest.Input(2, 2, 7, 3), V: irtest.Input(2, 2, 7, 2), Scale: 0.3, Offset: sym.One,
		Bias: irtest.Input(2, 4, -1, 7), Mask: irtest.InputOf(tensor.Bool, 2, 4, -1, 7), Masking: ir.Masking{Causal: true, Window: 3, ZeroIfBlind: true, Cap: 0.7}}
	n := a.Node(tensor.Float32)
	n.Origin = "here"
	g := run(t, Decompose, options, n)
	if slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { return n.Op.Class() == ir.Coarse }) || !slices.Equal(told, []Fallback{{"Attention", "here", "no room"}}) {
		t.Errorf("it told of %v, and gave\n%v", told, g)
	}
	if (decomposer{options}).lower(ir.New(ir.Scan, a.Q.Type, ir.Attr{}, a.Q)); options.Err() == nil {
		t.Error("an op that it does not know was accepted")
	}
}

func TestSpelledOutAttentionKeepsWhatItHides(t *testing.T) {
	recognise := func(g *ir.Graph, o *Options) *ir.Graph {
		return RefineAttention(RecogniseAttention(Simplify(g, o), o), o)
	}
	for _, length := range []int{-1, 6} { // a fixed length folds the masks into constants
		q := irtest.Input(1, 4, length, 8)
		n := q.Shape[2]
		shape := ir.WithSize(q.Shape, 3, n)
		query, key := ir.NewIota(n).Unsqueeze(1).Broadcast(shape), ir.NewIota(n).Broadcast(shape)
		past, near := ir.Apply(ir.LessEqual, key, query), ir.Apply(ir.Less, ir.Apply(ir.Sub, query, query.Like(3)), key)
		given := irtest.InputOf(tensor.Bool, 1, 1, 1, length).Broadcast(shape)
		repeated := irtest.Input(1, 2, 1, length, 8).Broadcast([]sym.Expr{sym.One, sym.Int(2), sym.Int(2), n, sym.Int(8)}).Reshape(q.Shape...)
		s := ir.NewMatMul(tensor.Float32, q, repeated.Swap(2, 3))
		where := func(mask, kept *ir.Node, filler float64) *ir.Node {
			return ir.Apply(ir.Select, mask, kept, kept.Like(filler))
		}
		unknown, hiding := irtest.Input(1, 4, 1, length).Broadcast(shape), where(given, s.Like(0), -math.MaxFloat32)
		small := ir.Apply(ir.Sin, unknown)
		capped := func(x *ir.Node, at float64) *ir.Node {
			return ir.Apply(ir.Mul, ir.Apply(ir.Tanh, ir.Apply(ir.Div, x, x.Like(at))), x.Like(at))
		}
		for _, c := range []struct {
			scores   *ir.Node
			want     ir.Masking
			operands int
		}{
			{where(past, s, math.Inf(-1)), ir.Masking{Causal: true}, 3},
			{ir.Apply(ir.Add, s, where(past, s.Like(0), -math.MaxFloat32)), ir.Masking{Causal: true}, 3},
			{where(ir.Apply(ir.And, past, near), s, math.Inf(-1)), ir.Masking{Causal: true, Window: 3}, 3},
			{where(ir.Apply(ir.LessEqual, ir.Apply(ir.Abs, ir.Apply(ir.Sub, query, key)), key.Like(2)), s, math.Inf(-1)), ir.Masking{Causal: true, Window: 5}, 3},
			{where(ir.Apply(ir.And, past, given), s, math.Inf(-1)), ir.Masking{Causal: true}, 4},
			{where(ir.Apply(ir.And, past, given), s, -math.MaxFloat32), ir.Masking{Filler: -math.MaxFloat32}, 4},
			{where(given, s, -1e4), ir.Masking{Filler: -1e4}, 4},
			{ir.Apply(ir.Add, ir.Apply(ir.Add, s, small), hiding), ir.Masking{Filler: -math.MaxFloat32}, 5},
			{ir.Apply(ir.Add, ir.Apply(ir.Add, s, unknown), hiding), ir.Masking{}, 4},
			{ir.Apply(ir.Add, ir.Apply(ir.Add, s, ir.Apply(ir.Sin, irtest.Input().Broadcast(shape))), hiding), ir.Masking{Filler: -math.MaxFloat32}, 5},
			{where(past, capped(s, 2), math.Inf(-1)), ir.Masking{Causal: true, Cap: 2}, 3},
		} {
			weights := ir.New(ir.Softmax, s.Type, ir.Attr{}, c.scores)
			g := run(t, recognise, &Options{Host: &Options{}}, ir.NewMatMul(tensor.Float32, weights, repeated))
			if got := g.Outputs[0]; got.Masking != c.want || len(got.Args) != c.operands || got.Args[1].Shape[1] != sym.Int(2) {
				t.Errorf("want %+v with %d operands:\n%v", c.want, c.operands, g)
			}
		}
	}
}

func TestAttentionIsRecognisedWhereSizesHaveTheirOwnSymbols(t *testing.T) {
	symbol := func(id int) sym.Expr {
		return sym.Var(sym.Symbol{ID: id, Name: string(rune('a' + id)), Min: 1, Max: 9})
	}
	input := func(shape ...sym.Expr) *ir.Node {
		return ir.New(ir.Input, ir.Type{DType: tensor.Float32, Shape: shape}, ir.Attr{})
	}
	batch, length, heads, depth := symbol(0), symbol(1), sym.Int(2), sym.Int(4)
	q, kT, bias, v := input(batch, heads, length, depth), input(batch, heads, depth, length), input(symbol(2), sym.One, sym.One, symbol(3)), input(symbol(4), heads, symbol(5), depth)
	biased := []sym.Expr{batch.Broadcast(symbol(2)), heads, length, length.Broadcast(symbol(3))}
	scores := ir.Apply(ir.Add, ir.NewMatMul(tensor.Float32, q, kT).Broadcast(biased), bias.Broadcast(biased))
	all := biased[0].Broadcast(symbol(4))
	weights := ir.New(ir.Softmax, scores.Type, ir.Attr{}, scores).Reshape(ir.WithSize(biased, 3, symbol(5))...)
	before := irtest.Graph(ir.NewMatMul(tensor.Float32, weights.Broadcast(ir.WithSize(weights.Shape, 0, all)), v.Broadcast(ir.WithSize(v.Shape, 0, all))))
	after := RecogniseAttention(before, &Options{})
	if kit.OK(t, after.Verify()); irtest.Ops(after) != "Attention" {
		t.Fatalf("got\n%v", after)
	}
	for _, sizes := range [][]int64{{3, 5, 3, 5, 3, 5}, {1, 5, 3, 5, 1, 5}, {1, 5, 1, 1, 3, 5}, {3, 1, 1, 5, 1, 5}} {
		sameMeaning(t, before, after, sizes, 1e-5)
	}
}

// repeatedHeads returns two heads, each of them twice.
func repeatedHeads(dtype tensor.DType) *ir.Node {
	x := irtest.InputOf(dtype, 1, 2, 1, -1, 8)
	return x.Broadcast(ir.WithSize(x.Shape, 2, sym.Int(2))).Reshape(sym.One, sym.Int(4), x.Shape[3], x.Shape[4])
}

func TestAFloat32MaskDoesNotWidenAttentionOrItsProjection(t *testing.T) {
	for weight, want := range map[float32]tensor.DType{0.375: tensor.Float16, 0.1: tensor.Float32} {
		s := ir.NewMatMul(tensor.Float16, irtest.InputOf(tensor.Float16, 1, 4, 3, 8), repeatedHeads(tensor.Float16).Swap(2, 3)).Cast(tensor.Float32)
		weights := ir.New(ir.Softmax, s.Type, ir.Attr{}, ir.Apply(ir.Add, s, irtest.Input(1, 4, 3, -1)))
		mixed := ir.NewMatMul(tensor.Float32, weights, repeatedHeads(tensor.Float16).Cast(tensor.Float32)).Swap(1, 2).Reshape(sym.Ints(3, 32)...)
		before := irtest.Graph(ir.NewMatMul(tensor.Float32, mixed, irtest.Const(slices.Repeat([]float32{weight, -0.25}, 32), 32, 2)))
		g := RefineAttention(NarrowProjections(RecogniseAttention(before, &Options{}), &Options{}), &Options{})
		kit.OK(t, g.Verify())
		sameMeaning(t, before, g, []int64{5}, 1e-2)
		i := slices.IndexFunc(g.Nodes, func(n *ir.Node) bool { return n.Op == ir.Attention })
		if i < 0 || g.Nodes[i].Args[2].DType != tensor.Float16 || g.Nodes[i].Args[2].Shape[1] != sym.Int(2) || g.Outputs[0].Args[1].DType != want {
			t.Errorf("want attention on two float16 heads, and weights in %v:\n%v", want, g)
		}
	}
}

func TestAttentionThatStaysSpelledOutDoesNotRepeatItsHeads(t *testing.T) {
	s := ir.NewMatMul(tensor.Float32, irtest.Input(1, 4, 3, 8), repeatedHeads(tensor.Float32).Swap(2, 3))
	weights := ir.New(ir.Softmax, s.Type, ir.Attr{}, ir.Apply(ir.Tanh, s))
	g := run(t, RefineAttention, &Options{}, ir.NewMatMul(tensor.Float32, weights, repeatedHeads(tensor.Float32)))
	if slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { return n.Op == ir.Expand }) {
		t.Errorf("got\n%v", g)
	}
}

func TestAnOuterProductIsAMultiplication(t *testing.T) {
	column := irtest.Input(-1, 1)
	expectOps(t, SpellOutOuterProducts, ir.NewMatMul(tensor.Float32, column, irtest.Input(1, 4)), "Mul")
	expectOps(t, SpellOutOuterProducts, ir.NewMatMul(tensor.Float32, column, irtest.InputOf(tensor.BFloat16, 1, 4)), "Cast Mul")
}

func TestCappedScoresInABiasBecomeTheAttentionsOwn(t *testing.T) {
	q, k, v := irtest.Input(2, 4, -1, 8), irtest.Input(2, 2, 1, 7, 8), irtest.Input(2, 2, 7, 3)
	s := ir.NewMatMul(tensor.Float32, q, k.Broadcast(sym.Ints(2, 2, 2, 7, 8)).Reshape(sym.Ints(2, 4, 7, 8)...).Swap(2, 3))
	capped := ir.Apply(ir.Mul, ir.Apply(ir.Tanh, ir.Apply(ir.Div, ir.Apply(ir.Mul, s, s.Like(0.25)), s.Like(2))), s.Like(2))
	zeros := func(x *ir.Node) *ir.Node {
		return ir.NewScalar(x.DType, 0.0).Broadcast(ir.WithSize(x.Shape, 3, sym.One))
	}
	for bias, operands := range map[*ir.Node]int{capped: 3, ir.Apply(ir.Add, capped, irtest.Input(2, 4, -1, 7)): 4} {
		a := ir.Attending{Q: zeros(q), K: zeros(v), V: v, Bias: bias, Scale: 1, Masking: ir.Masking{Causal: true}}
		g := run(t, RecogniseAttention, &Options{Host: &Options{}}, a.Node(tensor.Float32))
		if got := g.Outputs[0]; got.Cap != 2 || len(got.Args) != operands || countOf(ir.MatMul, g) > 0 {
			t.Errorf("got\n%v", g)
		}
	}
}

func TestOnlyAWideSumOfProductsBecomesAMatMul(t *testing.T) {
	for _, c := range []struct {
		a, b    []int
		summed  []int
		options Options
		want    int
	}{
		{[]int{2, 17, 1, 3, 16}, []int{2, 1, 18, 3, 16}, []int{4}, Options{}, 1},
		{[]int{4, 1, 5, -1, 1}, []int{4, 4, 5, 1, 5}, []int{0, 2}, Options{}, 1},
		{[]int{17, 1, 16}, []int{1, 18, 16}, []int{2}, Options{TF32: true}, 0},
		{[]int{17, 1, 3}, []int{1, 18, 3}, []int{2}, Options{}, 0},
		{[]int{17, 18, 16}, []int{1, 18, 16}, []int{2}, Options{}, 0},
		{[]int{17, 1, 16, 2}, []int{1, 18, 16, 1}, []int{2, 3}, Options{}, 0},
	} {
		a, b := irtest.Input(c.a...), irtest.Input(c.b...)
		shape := make([]sym.Expr, a.Rank())
		for axis := range shape {
			shape[axis] = a.Shape[axis].Broadcast(b.Shape[axis])
		}
		positive := func(x *ir.Node) *ir.Node { return ir.Apply(ir.Abs, x).Broadcast(shape) }
		if g := run(t, RecogniseContractions, &c.options, ir.Apply(ir.Mul, positive(a), positive(b)).Reduce(ir.Add, c.summed...)); countOf(ir.MatMul, g) != c.want {
			t.Errorf("%v by %v:\n%v", c.a, c.b, g)
		}
	}
}

func TestPositionsAreSortedInTheSmallestTypeThatHoldsThem(t *testing.T) {
	for among, want := range map[int]tensor.DType{256: tensor.Uint8, 257: tensor.Uint16} {
		best := ir.NewArgSort(irtest.Input(3, among), sym.Int(among), true).Reshape(sym.Int(3 * among))
		if g := run(t, NarrowSortKeys, &Options{}, ir.NewArgSort(best, best.Count(), false)); g.Outputs[0].Args[0].DType != want {
			t.Errorf("among %d:\n%v", among, g)
		}
	}
}

func TestAGatherWidensOnlyWhatItTakes(t *testing.T) {
	table, index := irtest.InputOf(tensor.Float16, 9).Cast(tensor.Float32), irtest.Const([]int64{8, 0}, 2)
	expectOps(t, Simplify, ir.New(ir.Gather, ir.Type{DType: table.DType, Shape: index.Shape}, ir.Attr{Axes: []int{0}}, table, index), "Gather Cast")
}
