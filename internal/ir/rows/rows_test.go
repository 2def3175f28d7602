package rows_test

import (
	"testing"

	"github.com/trident-compiler/trident/export"
	f "github.com/trident-compiler/trident/frontend"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/ir/rows"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/tensor"
)

// Package serve tests the other rules, against what engines compute.
func TestARowsNumberMayOnlyPickThatRow(t *testing.T) {
	row := func(x f.Value) f.Value { return f.Range(0, x.Size(0), 1).Unsqueeze(1) }
	column := func(x f.Value) f.Value { return f.Range(0, x.Size(1), 1) }
	start := func(x f.Value) f.Value { return row(x).Mul(x.Size(1)) }
	flat := func(x, index f.Value) f.Value { return x.Reshape(-1).Take(0, index) }
	for name, c := range map[string]struct {
		apart bool
		model func(x f.Value) f.Value
	}{
		"coordinates":       {true, func(x f.Value) f.Value { return x.TakeAt(row(x), column(x)) }},
		"columns from data": {true, func(x f.Value) f.Value { return x.TakeAt(row(x), x.Cast(tensor.Int64)) }},
		"flat":              {true, func(x f.Value) f.Value { return flat(x, start(x).Add(column(x))) }},
		"constant":          {true, func(x f.Value) f.Value { return flat(x, start(x).Add(f.Const(kit.Vector[int64](t, 1, 0)))) }},

		"constant too large":   {false, func(x f.Value) f.Value { return flat(x, start(x).Add(f.Const(kit.Vector[int64](t, 2, 0)))) }},
		"one further":          {false, func(x f.Value) f.Value { return flat(x, start(x).Add(column(x)).Add(1)) }},
		"one back":             {false, func(x f.Value) f.Value { return flat(x, start(x).Add(column(x)).Add(-1)) }},
		"unchecked data":       {false, func(x f.Value) f.Value { return flat(x, start(x).Add(x.Cast(tensor.Int64))) }},
		"wrong stride":         {false, func(x f.Value) f.Value { return flat(x, row(x).Add(column(x))) }},
		"columns first":        {false, func(x f.Value) f.Value { return flat(x.Transpose(0, 1), start(x).Add(column(x))) }},
		"row before":           {false, func(x f.Value) f.Value { return x.TakeAt(row(x).Add(-1), column(x)) }},
		"first row":            {false, func(x f.Value) f.Value { return x.TakeAt(row(x).Mul(0), column(x)) }},
		"from the end":         {false, func(x f.Value) f.Value { return x.TakeAt(row(x).Mul(-1), column(x)) }},
		"number as an output":  {false, row},
		"number in a sum":      {false, func(x f.Value) f.Value { return x.Cast(tensor.Int64).Add(row(x)) }},
		"number into a table":  {false, func(x f.Value) f.Value { return f.Const(kit.Random(t, 8)).Take(0, row(x)) }},
		"number picks columns": {false, func(x f.Value) f.Value { return x.TakeAlong(1, row(x)) }},
	} {
		shapes := export.Shapes{"x": {0: export.NewDim("batch", 1, 8), 1: export.NewDim("length", 2, 16)}}
		p := kit.Must(export.Export(c.model, []*tensor.Tensor{kit.Random(t, 3, 4)}, shapes))(t)
		if why := rows.WhyTheyMayMix((*program.Handle)(p).Program().Graph); (why == "") != c.apart {
			t.Errorf("%s: the answer is %q", name, why)
		}
	}
}

func TestABiasSuitsRowsHoweverTheyAreFlattened(t *testing.T) {
	for name, order := range map[string][]int{"batch first": {0, 1, 2}, "length first": {1, 0, 2}} {
		for _, positions := range []bool{false, true} {
			model := func(x f.Value) f.Value {
				x = x.Permute(order...)
				flat := x.Reshape(-1, 4)
				bias := f.Const(kit.Random(t, 4)).Expand(flat.Size(0), 4).Neg()
				if positions {
					bias = bias.CumSum(0)
				}
				return bias.Add(flat).Reshape(x.Size(0), x.Size(1), 4).Permute(order...)
			}
			p := kit.Must(export.Export(model, []*tensor.Tensor{kit.Random(t, 3, 5, 4)}, export.Shapes{"x": {0: export.NewDim("batch", 1, 8)}}))(t)
			if why := rows.WhyTheyMayMix((*program.Handle)(p).Program().Graph); (why != "") != positions {
				t.Errorf("%s, with positions %v: the answer is %q", name, positions, why)
			}
		}
	}
}
