package cpu

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// sumTolerance is the error allowed in float32 sums, relative to the largest result.
const sumTolerance = 5e-6

func (r *rig) matMul(batch []int, m, k, n int) (*plan.Step, []int) {
	with := func(sizes ...int) []int { return slices.Concat(batch, sizes) }
	a := r.dense(plan.External, tensor.Float32, with(m, k)...)
	if r.IntN(2) == 0 {
		a = r.strided(plan.External, tensor.Float32, len(batch)+1, with(m, k)...)
	}
	b := r.strided(pick(r, plan.Constant, plan.External), tensor.Float32, len(batch)+2, with(k, n)...)
	if r.IntN(2) == 0 {
		clear(b.Strides[:len(batch)])
	}
	return &plan.Step{Op: ir.MatMul, Inputs: []plan.Operand{a, b}}, with(m, n)
}

func TestMatMulMatchesTheReference(t *testing.T) {
	for seed := range uint64(150) {
		r := newRig(t, seed)
		m, k, n := pick(r, 1, 2, 7, 16, 29, 300), pick(r, 0, 1, 3, 32, 65, 800), pick(r, 1, 8, 24, 47, 64, 130, 600)
		if batch := pick(r, nil, []int{1}, []int{3}, []int{2, 2}); count(batch)*m*(k+16)*n < 8e6 {
			s, shape := r.matMul(batch, m, k, n)
			r.check(r.fused(s, shape...), sumTolerance)
		}
	}
}

func TestFusingAnEpilogueKeepsTheBits(t *testing.T) {
	for seed := range uint64(150) {
		r := newRig(t, seed)
		s, shape := r.matMul(nil, 13, pick(r, 0, 40, 900), pick(r, 5, 72))
		alone := *s
		r.plain(&alone, tensor.Float32, shape...)
		r.fused(s, shape...)
		rest := &plan.Step{Epilogue: s.Epilogue.Clone(), Output: s.Output}
		rest.Epilogue.Code[0] = plan.Instr{Kind: plan.Load, DType: tensor.Float32, Buffer: alone.Output.Buffer, View: alone.Output.View}
		for _, kernels := range kernel.Available() {
			if d := (&device{kernels: kernels, limit: 1}); !bytes.Equal(r.run(d, s).Bytes(), r.run(d, &alone, rest).Bytes()) {
				t.Errorf("seed %d, %s: fused and unfused differ", seed, kernels.Name)
			}
		}
	}
}

func (r *rig) conv(role plan.Role, g *ir.Geometry, image, weights []int) (*plan.Step, []int) {
	shape := []int{image[0]}
	for i, step := range g.Strides {
		shape = append(shape, max(0, image[1+i]+g.Before[i]+g.After[i]-(weights[1+i]-1)*g.Dilations[i]-1+step)/step)
	}
	return &plan.Step{Op: ir.Conv, Attr: ir.Attr{Geometry: g}, Inputs: []plan.Operand{
		r.dense(plan.External, tensor.Float32, image...), r.strided(role, tensor.Float32, len(weights), weights...),
	}}, append(shape, weights[0])
}

// anyConv returns a random convolution, or nil if that would be slow to check.
func (r *rig) anyConv() (*plan.Step, []int) {
	g := &ir.Geometry{Groups: pick(r, 1, 1, 3, 16, 70)}
	in, out := pick(r, 1, 3, 20), pick(r, 1, 5, 70)
	if g.Groups > 3 {
		in, out = 1, pick(r, 1, 1, 4, 5, 6)
	}
	image, weights := []int{pick(r, 1, 2)}, []int{out * g.Groups}
	for range 1 + r.IntN(3) {
		taps, dilation := pick(r, 1, 1, 2, 3, 5), pick(r, 1, 1, 2)
		before, after := r.IntN(taps+1), r.IntN(taps)
		g.Strides, g.Dilations = append(g.Strides, pick(r, 1, 1, 2, 3)), append(g.Dilations, dilation)
		g.Before, g.After = append(g.Before, before), append(g.After, after)
		image, weights = append(image, max(1, (taps-1)*dilation+1-before-after)+pick(r, 0, 3, 18)), append(weights, taps)
	}
	s, shape := r.conv(pick(r, plan.Constant, plan.External), g, append(image, in*g.Groups), append(weights, in))
	if count(shape)*count(weights[1:])*in >= 2e6 {
		return nil, nil
	}
	return s, shape
}

func TestConvMatchesTheReference(t *testing.T) {
	for seed := range uint64(200) {
		r := newRig(t, seed)
		if s, shape := r.anyConv(); s != nil {
			r.check(r.fused(s, shape...), sumTolerance)
		}
	}
}

func TestAttentionMatchesTheReference(t *testing.T) {
	for seed := range uint64(60) {
		r := newRig(t, seed)
		b, h, queries, keys := pick(r, 1, 2), pick(r, 1, 3), pick(r, 1, 7, 50), pick(r, 0, 1, 20, 70, 1100)
		depth, width := pick(r, 4, 32), pick(r, 3, 64, 72)
		operand := func(free int, sizes ...int) plan.Operand {
			return r.strided(plan.External, tensor.Float32, free, append([]int{b, h}, sizes...)...)
		}
		s := &plan.Step{Op: ir.Attention, Attr: ir.Attr{Scalar: 0.2, Masking: ir.Masking{ZeroIfBlind: seed%2 == 0 && keys > 0}},
			Inputs: []plan.Operand{operand(3, queries, depth), operand(3, keys, depth), operand(3, keys, width)}}
		if seed%4 == 0 {
			h *= 2
			s.Inputs[0] = operand(3, queries, depth)
		}
		if seed%5 < 2 {
			s.Causal, s.Window, s.Sizes = true, pick(r, 0, 5), sym.Ints(pick(r, -2, 0, keys-queries))
		}
		if seed%3 > 0 {
			mask := operand(4, queries, keys)
			for i, values := 0, must(tensor.Data[float32](r.data[mask.Buffer.ID])); i < len(values); i++ {
				values[i] = pick(r, values[i], float32(math.Inf(-1)))
			}
			s.Inputs = append(s.Inputs, mask)
		}
		if seed%7 < 3 {
			s.Inputs, s.Filler = append(s.Inputs, r.strided(plan.External, tensor.Bool, 4, b, h, queries, keys)), pick(r, 0, -1e9)
		}
		r.check(r.fused(s, pick(r, []int{b, queries, h, width}, []int{b * h, queries, width})...), sumTolerance)
	}
}

func TestNormAndSoftmaxMatchTheReference(t *testing.T) {
	for seed := range uint64(80) {
		r := newRig(t, seed)
		shape := r.shape(1 + r.IntN(3))
		c := newCode(shape...)
		if x := c.load(r.strided(plan.External, tensor.Float32, r.IntN(len(shape)+1), shape...)); seed%2 == 0 {
			c.apply(ir.Mul, x, c.literal(30))
		}
		s := &plan.Step{Op: pick(r, ir.Norm, ir.Softmax, ir.LogSoftmax), Attr: ir.Attr{Scalar: 10, Centered: r.IntN(2) == 0}, Prologue: &c.Program}
		r.check(r.fused(s, shape...), sumTolerance)
	}
}

func TestShortSoftmaxesKeepWhatIsNotFiniteInItsRow(t *testing.T) {
	r, infinity := newRig(t, 1), float32(math.Inf(1))
	for _, op := range []ir.Op{ir.Softmax, ir.LogSoftmax} {
		for _, classes := range []int{1, 3, 8, 24, 25} {
			x, c := r.dense(plan.External, tensor.Float32, 301, classes), newCode(301, classes)
			values := must(tensor.Data[float32](r.data[x.Buffer.ID]))
			values[0], values[9*classes], values[20*classes-1], values[30*classes] = -infinity, float32(math.NaN()), infinity, 1e4
			c.load(x)
			r.check(r.plain(&plan.Step{Op: op, Prologue: &c.Program}, tensor.Float32, 301, classes), sumTolerance)
		}
	}
}

// scan returns the step along the last axis of in, which its output has after the outer ones.
func (r *rig) scan(combine ir.Op, in plan.Operand, outer int) *plan.Step {
	shape, last := static(in.Shape), len(in.Shape)-1
	terms := newCode(shape...)
	terms.load(in)
	output := r.dense(plan.External, in.Buffer.DType, count(shape[:outer]), shape[last], count(shape[outer:last]))
	return &plan.Step{Op: ir.Scan, Attr: ir.Attr{Combine: combine}, Prologue: &terms.Program, Shape: output.Shape, Output: output}
}

func TestScanSortAndScatterMatchTheReference(t *testing.T) {
	r := newRig(t, 1)
	for _, dtype := range dtypes {
		for _, descending := range []bool{false, true} {
			in := r.dense(plan.External, dtype, 3, 50)
			if dtype == tensor.Float32 {
				copy(must(tensor.Data[float32](r.data[in.Buffer.ID])), []float32{float32(math.NaN()), 0, float32(math.NaN()), 0})
			}
			r.check(&plan.Step{Op: ir.ArgSort, Attr: ir.Attr{Descending: descending}, Inputs: []plan.Operand{in},
				Output: r.dense(plan.External, tensor.Int64, 3, pick(r, 50, 7))}, 0)
		}
		for _, combine := range []ir.Op{ir.Invalid, ir.Max, ir.Add, ir.Mul} {
			sums := combine == ir.Add || combine == ir.Mul
			if sums && dtype == tensor.Bool {
				continue
			}
			for outer := 0; combine != ir.Invalid && dtype != tensor.Bool && outer <= 2; outer++ {
				r.check(r.scan(combine, r.strided(plan.External, dtype, 3, pick(r, 1, 3), pick(r, 1, 5, 37, 300), pick(r, 1, 50, 90)), outer), 0)
			}
			if sums && ir.IsNarrow(dtype) {
				continue // the reference rounds once, and a scatter after each update
			}
			index := r.holding(plan.External, must(tensor.Random(1, tensor.Int64, 2, 4, 9)))
			r.check(&plan.Step{Op: ir.Scatter, Attr: ir.Attr{Combine: combine, Axes: []int{1}},
				Inputs: []plan.Operand{index, r.dense(plan.External, dtype, 2, 4, 9)}, Output: r.dense(plan.External, dtype, 2, 3, 9)}, 3e-7)
		}
	}
}

func TestSuppressMatchesTheReference(t *testing.T) {
	r := newRig(t, 1)
	boxes := r.dense(plan.External, tensor.Float32, 2, 60, 4)
	for corners := range slices.Chunk(must(tensor.Data[float32](r.data[0])), 4) {
		corners[2], corners[3] = corners[0]+2, corners[1]+2
	}
	limit := r.holding(plan.Constant, must(tensor.Of([]float32{0.3})))
	inputs := []plan.Operand{boxes, r.dense(plan.External, tensor.Bool, 2, 60), limit, r.holding(plan.External, must(tensor.Of([]int64{3})))}
	for _, count := range []int{3, 4} {
		r.check(&plan.Step{Op: ir.Suppress, Inputs: inputs[:count], Output: r.dense(plan.External, tensor.Bool, 2, 60)}, 0)
	}
}

func TestSuppressTakesBoxesOfAnySizeAndPlace(t *testing.T) {
	for seed := range uint64(40) {
		r := newRig(t, seed)
		boxes, odd := r.dense(plan.External, tensor.Float32, 1, 200, 4), pick(r, 0, 0.02)
		for corners := range slices.Chunk(must(tensor.Data[float32](r.data[0])), 4) {
			corners[2], corners[3] = corners[0]+pick[float32](r, 0, 0.1, 1, -0.1), corners[1]+pick[float32](r, 0.1, 1)
			if r.Float64() < odd {
				corners[r.IntN(4)] = float32(pick(r, math.NaN(), math.Inf(1), math.Inf(-1), 1e30))
			}
		}
		limit := r.holding(plan.Constant, must(tensor.Of([]float32{pick[float32](r, 0, 0.1, -1)})))
		r.check(&plan.Step{Op: ir.Suppress, Inputs: []plan.Operand{boxes, r.dense(plan.External, tensor.Bool, 1, 200), limit},
			Output: r.dense(plan.External, tensor.Bool, 1, 200)}, 0)
	}
}

func TestAConstantMayBeViewedWithSymbolicSizes(t *testing.T) {
	r := newRig(t, 1)
	s := r.plain(&plan.Step{Op: ir.MatMul, Inputs: []plan.Operand{
		r.dense(plan.External, tensor.Float32, 5, 30), r.dense(plan.Constant, tensor.Float32, 30, 21),
	}}, tensor.Float32, 5, 21)
	d := &device{kernels: kernel.Available()[0], limit: 1}
	want := r.run(d, s)

	depth := sym.Var(sym.Symbol{Min: 1, Max: 30})
	s.Inputs[0].Shape[1], s.Inputs[1].Shape[0] = depth, depth
	bound := r.bind(d, []int64{30}, s)
	if err := bound.Launch(t.Context(), bound.blocks); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(bound.blocks[s.Output.Buffer.ID].Host, want.Bytes()) {
		t.Error("the result depends on whether a size is symbolic")
	}
}

func TestWinogradMatchesTheReference(t *testing.T) {
	for seed := range uint64(30) {
		r := newRig(t, seed)
		in, out := pick(r, 16, 21, 64), pick(r, 16, 27, 80)
		if seed%6 == 0 { // too many to keep transformed
			in, out = pick(r, 131, 160), pick(r, 128, 141)
		}
		g := &ir.Geometry{Strides: []int{1, 1}, Dilations: []int{1, 1}, Before: []int{r.IntN(2), pick(r, 1, 7)}, After: []int{1, r.IntN(3)}, Groups: 1}
		s, shape := r.conv(plan.Constant, g, []int{pick(r, 1, 2), pick(r, 2, 9), pick(r, 2, 8, 19), in}, []int{out, 3, 3, in})
		e := must((&device{kernels: kernel.Available()[0], limit: 1}).Compile(t.Context(), [][]*plan.Step{{r.fused(s, shape...)}}, nil))[0]
		if !strings.HasPrefix(e.Tactic(0), "winograd") {
			t.Fatalf("the tactic is %s", e.Tactic(0))
		}
		s.Inputs[1].Buffer.Role = pick(r, plan.Constant, plan.External)
		r.check(s, sumTolerance)
	}
}
