package ir_test

import (
	"strings"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/irtest"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

func TestVerifyNamesWhatIsWrong(t *testing.T) {
	x, heads := irtest.Input(2, 3), func(n int) *ir.Node { return irtest.Input(1, n, 5, 8) }
	attend := func(change func(*ir.Attending)) *ir.Node {
		a := ir.Attending{Q: heads(4), K: heads(2), V: heads(2), Scale: 1}
		change(&a)
		return a.Node(tensor.Float32)
	}
	for name, c := range map[string]struct {
		node *ir.Node
		want string
	}{
		"shared heads":       {attend(func(*ir.Attending) {}), ""},
		"a short sort":       {ir.NewArgSort(x, sym.Int(2), true), ""},
		"unequal shapes":     {ir.Apply(ir.Add, x, irtest.Input(3, 2)), "do not fit together"},
		"a wrong type":       {ir.Apply(ir.Exp, irtest.InputOf(tensor.Int64, 2)), "does not take int64"},
		"too few operands":   {ir.Apply(ir.Add, x), "it has 1 operands"},
		"a wrong result":     {ir.New(ir.Neg, irtest.Input(6).Type, ir.Attr{}, x), "its operands give"},
		"missing attributes": {ir.New(ir.Slice, x.Type, ir.Attr{}, x), "attributes do not suit"},
		"a long sort":        {ir.NewArgSort(x, sym.Int(4), true), "do not fit together"},
		"uneven groups":      {attend(func(a *ir.Attending) { a.K, a.V = heads(3), heads(3) }), "do not fit together"},
		"a window alone":     {attend(func(a *ir.Attending) { a.Window = 2 }), "do not fit together"},
		"a small mask":       {attend(func(a *ir.Attending) { a.Mask = irtest.InputOf(tensor.Bool, 1, 4, 5, 4) }), "do not fit together"},
	} {
		if err := irtest.Graph(c.node).Verify(); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestRewriteDropsWhatIsDeadAndLeavesTheOriginal(t *testing.T) {
	g := irtest.Graph(ir.Apply(ir.Exp, ir.Apply(ir.Neg, irtest.Input(2))))
	rewritten := g.Rewrite(func(n, _ *ir.Node) *ir.Node {
		if n.Op == ir.Neg {
			return n.Args[0]
		}
		return nil
	})
	if irtest.Ops(rewritten) != "Exp" || irtest.Ops(g) != "Neg Exp" {
		t.Errorf("got\n%v\nfrom\n%v", rewritten, g)
	}
}

func TestSubstituteReachesShapesAndAttributes(t *testing.T) {
	x := irtest.Input(1, 1, -1, 4)
	a := ir.Attending{Q: x, K: x, V: x, Scale: 1, Masking: ir.Masking{Causal: true}, Offset: irtest.N}
	text := irtest.Graph(a.Node(tensor.Float32)).Substitute(func(sym.Symbol) sym.Expr { return sym.Int(7) }).String()
	if want := "sizes=[7] scalar=1 causal : float32[1, 1, 7, 4]"; !strings.Contains(text, want) {
		t.Errorf("want %q in\n%s", want, text)
	}
}
