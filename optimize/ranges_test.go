package optimize

import (
	"context"
	"fmt"
	"testing"

	f "github.com/trident-compiler/trident/frontend"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
)

func TestRangesAndRelationsComeFromAllTheCalls(t *testing.T) {
	type call struct {
		batch int
		x, y  []int
	}
	unrelated := func(x, y f.Value) (f.Value, f.Value) { return x.Neg(), y.Neg() }
	for name, c := range map[string]struct {
		calls    []call
		batching bool
		want     string
	}{
		"the batch starts at 1, and other axes at their least": {[]call{{4, []int{4, 9}, []int{3}}, {8, []int{8, 5}, []int{3}}, {6, []int{6, 20}, []int{3}}}, true,
			`["x" float32[batch 1..8 (opt 6), 5..20 (opt 9)] "y" float32[3]]`},
		"without batching, axis 0 is like any other": {[]call{{4, []int{4}, []int{3}}, {8, []int{8}, []int{3}}, {6, []int{6}, []int{3}}}, false,
			`["x" float32[4..8 (opt 6)] "y" float32[3]]`},
		"equal axes, and a multiple": {[]call{{1, []int{1, 4, 12}, []int{1, 4}}, {3, []int{3, 10, 30}, []int{3, 10}}, {2, []int{2, 6, 18}, []int{2, 6}}}, true,
			`["x" float32[batch 1..3 (opt 2), n0 4..10 (opt 6), 3*n0 12..30 (opt 18)] "y" float32[batch 1..3 (opt 2), n0 4..10 (opt 6)]]`},
		"one call that breaks a relation is enough": {[]call{{1, []int{1, 4}, []int{4}}, {1, []int{1, 6}, []int{6}}, {1, []int{1, 7}, []int{8}}}, true,
			`["x" float32[1, 4..7 (opt 6)] "y" float32[4..8 (opt 6)]]`},
		"a multiple of the stated batch, in the second input": {[]call{{2, []int{5}, []int{48}}, {4, []int{5}, []int{96}}}, true,
			`["x" float32[5] "y" float32[24*batch 24..96 (opt 96)]]`},
		"a batch that never varied": {[]call{{4, []int{4, 4}, []int{4}}}, true,
			`["x" float32[batch 1..4 (opt 4), 4] "y" float32[batch 1..4 (opt 4)]]`},
		"a batch that depends on data, and may be empty": {[]call{{1, []int{0, 2}, nil}, {1, []int{7, 2}, nil}, {2, []int{3, 2}, nil}}, true,
			`["x" float32[batch 0..7 (opt 3), 2] "y" float32[]]`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			m := r.Wrap("m", unrelated, Config{Batching: &c.batching, InputNames: []string{"x", "y"}, SampleCount: 1})
			var samples []Sample[call]
			for _, data := range c.calls {
				samples = append(samples, Sample[call]{data.batch, data})
			}
			run := func(ctx context.Context, c call) error {
				return kit.Err(m.Run(ctx, kit.Random(t, c.x...), kit.Random(t, c.y...)))
			}
			got := kit.Must(Optimize(t.Context(), &r.Pipeline, run, samples, r.config))(t).Models[0]
			if fmt.Sprint(got.Inputs) != c.want || got.Calls != len(samples) || got.Checked != 1 {
				t.Errorf("got %v, from %d calls, with %d checked", got.Inputs, got.Calls, got.Checked)
			}
			kit.OK(t, r.load("cpu"))
			for _, call := range c.calls {
				kit.OK(t, run(t.Context(), call))
			}
			if r.logged("WARN") > 0 {
				t.Errorf("the log is %v", r.lines)
			}
		})
	}
}

func TestABatchThatTheModelFixesStaysFixed(t *testing.T) {
	for name, model := range map[string]f.Model{
		"by a reshape": func(x f.Value) f.Value { return x.Reshape(8) },
		"as a number": func(x f.Value) f.Value {
			n, static := x.Size(0).Static()
			if !static {
				f.Failf("the batch must be known")
			}
			return x.Mul(n)
		},
	} {
		r := newRig(t)
		r.Wrap("m", model)
		if got := kit.Must(r.optimize(rows(t, 4)))(t).Models[0].Inputs[0].String(); got != `"x" float32[4, 2]` {
			t.Errorf("%s: got %s", name, got)
		}
		kit.OK(t, r.load("cpu"))
	}
}
