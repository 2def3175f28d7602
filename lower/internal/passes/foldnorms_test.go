package passes

import (
	"errors"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/irtest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

func TestANormIsFoldedIntoItsOnlyProduct(t *testing.T) {
	const width = 8
	var seed uint64
	constant := func(shape ...int) *ir.Node {
		seed++
		return ir.NewConst(kit.Must(tensor.Random(seed, tensor.Float32, shape...))(t))
	}
	with := func(op ir.Op, x, y *ir.Node) *ir.Node { return ir.Apply(op, x, y.Broadcast(x.Shape)) }
	product := func(x *ir.Node) *ir.Node {
		return ir.NewMatMul(tensor.Float32, x.Reshape(sym.Product(x.Shape[:2]), x.Shape[2]), constant(width, width)).Reshape(x.Shape...)
	}
	layer := func(x *ir.Node) *ir.Node { return with(ir.Add, product(x), constant(width)) }
	norm := func(x *ir.Node, centered bool) *ir.Node {
		return with(ir.Mul, ir.New(ir.Norm, x.Type, ir.Attr{Centered: centered, Scalar: 1e-5}, x), constant(width))
	}
	raw := irtest.Input(3, -1, width)
	x := with(ir.Add, layer(raw), layer(raw))
	normed := with(ir.Add, norm(x, true), constant(width))
	stretched := normed.Broadcast(ir.WithSize(x.Shape, 1, irtest.N.Broadcast(irtest.N.Min(sym.Int(5)))))
	for name, c := range map[string]struct {
		outputs         []*ir.Node
		folded, moments int
	}{
		"before a branch":        {[]*ir.Node{with(ir.Add, x, layer(normed))}, 1, 0},
		"after a sum":            {[]*ir.Node{with(ir.Add, normed, layer(normed))}, 1, 1},
		"by the root mean":       {[]*ir.Node{product(norm(x, false))}, 1, 0},
		"shifted, then scaled":   {[]*ir.Node{layer(with(ir.Mul, normed, constant(1)))}, 1, 0},
		"through a transpose":    {[]*ir.Node{with(ir.Add, normed, layer(normed.Swap(0, 1)).Swap(0, 1))}, 1, 1},
		"stretched for its sum":  {[]*ir.Node{with(ir.Add, stretched, layer(normed))}, 1, 1},
		"of an input":            {[]*ir.Node{layer(norm(raw, true))}, 0, 0},
		"that is an output":      {[]*ir.Node{layer(normed), normed}, 0, 0},
		"with two products":      {[]*ir.Node{with(ir.Mul, layer(normed), layer(normed))}, 0, 0},
		"with a gain by the row": {[]*ir.Node{layer(with(ir.Mul, normed, constant(3, 1, 1)))}, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			before, counts := irtest.Graph(c.outputs...), map[ir.Op]int{}
			after := FoldNorms(before, &Options{Choose: acceptAll, FoldsNorms: []tensor.DType{tensor.Float32}})
			kit.OK(t, errors.Join(before.Verify(), after.Verify()))
			sameMeaning(t, before, after, []int64{5}, 1e-4)
			for _, n := range after.Nodes {
				counts[n.Op]++
			}
			if counts[ir.NormMatMul] != c.folded || counts[ir.Norm] != 1-c.folded || counts[ir.Moments] != c.moments {
				t.Errorf("got\n%v", after)
			}
		})
	}
	for _, options := range []*Options{
		{Choose: acceptAll, FoldsNorms: []tensor.DType{tensor.Float16}},
		{Choose: func(*ir.Node) (string, error) { return "", errors.New("no") }, FoldsNorms: []tensor.DType{tensor.Float32}},
	} {
		if g := irtest.Graph(layer(normed)); FoldNorms(g, options) != g {
			t.Error("a norm was folded where the device does not take it")
		}
	}
}
