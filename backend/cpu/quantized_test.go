package cpu

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// retype gives an operand a buffer of another type. Integers are often at the ends of their ranges,
// where sums of pairs would saturate in 16 bits.
func (r *rig) retype(o *plan.Operand, dtype tensor.DType) {
	o.Buffer = r.dense(o.Buffer.Role, dtype, r.data[o.Buffer.ID].Len()).Buffer
	for i, values := 0, r.data[o.Buffer.ID].Bytes(); dtype.IsInteger() && i < len(values); i++ {
		values[i] = pick(r, 0x7f, 0x80, 0xff, byte(r.IntN(256)))
	}
}

// inIntegers makes a product one of bytes, with the start of an epilogue that rounds to bytes again.
func (r *rig) inIntegers(s *plan.Step, shape []int) *plan.Step {
	r.retype(&s.Inputs[0], pick(r, tensor.Int8, tensor.Uint8))
	r.retype(&s.Inputs[1], tensor.Int8)
	for i, values, small := 0, r.data[s.Inputs[1].Buffer.ID].Bytes(), r.IntN(2) == 0; small && i < len(values); i++ {
		if r.IntN(300) > 0 { // the rest make a few pairs that would saturate
			values[i] = pick(r, 64, 64, 256-64, byte(r.IntN(129)-64))
		}
	}
	c, last := newCode(shape...), len(shape)-1
	perColumn := func(dtype tensor.DType) int {
		o := r.dense(plan.Constant, dtype, shape[last])
		o.Strides = append(make([]sym.Expr, last), sym.One)
		return c.load(o)
	}
	x := c.produced(tensor.Int32)
	switch r.IntN(4) {
	case 0:
		x = c.apply(ir.Sub, perColumn(tensor.Int32), x)
	case 1, 2:
		x = c.apply(ir.Sub, x, perColumn(tensor.Int32))
	}
	if r.IntN(3) > 0 {
		x = c.apply(ir.Mul, c.add(plan.Instr{Op: ir.Cast, DType: tensor.Float32, Args: []int{x}}), perColumn(tensor.Float32))
		if r.IntN(3) == 0 {
			c.add(plan.Instr{Op: ir.Saturate, DType: pick(r, tensor.Int8, tensor.Uint8), Args: []int{c.apply(ir.Mul, x, c.literal(1e-3))}})
		}
	}
	s.Shape = c.Shape
	return r.finish(s, c)
}

// inSixteenBits gives a product narrow weights, or float32 ones that its packer must round.
func (r *rig) inSixteenBits(s *plan.Step, shape []int) *plan.Step {
	narrow, kind := pick(r, tensor.Float16, tensor.BFloat16), r.IntN(3)
	if kind != 0 {
		r.retype(&s.Inputs[0], narrow)
	}
	if kind != 1 {
		r.retype(&s.Inputs[1], narrow)
	}
	return r.fusedOnLongSums(s, shape...)
}

// fusedOnLongSums adds a residual at most. An epilogue that clamps would hide the size of the sums,
// which their error is judged by.
func (r *rig) fusedOnLongSums(s *plan.Step, shape ...int) *plan.Step {
	c := newCode(shape...)
	if x := c.produced(tensor.Float32); r.IntN(2) == 0 {
		c.apply(ir.Add, x, c.load(r.strided(plan.External, tensor.Float32, r.IntN(len(shape)+1), shape...)))
	}
	s.Shape = c.Shape
	return r.finish(s, c)
}

func TestCompactMatMulsMatchTheReference(t *testing.T) {
	for seed := range uint64(200) {
		r := newRig(t, seed)
		m, k, n := pick(r, 1, 1, 2, 7, 16, 29), pick(r, 0, 1, 3, 32, 65, 802), pick(r, 1, 8, 24, 47, 64, 130)
		if m == 1 { // if the columns repeat too, there is one sum, which may cancel
			k = min(k, 65)
		}
		if s, shape := r.matMul(pick(r, nil, []int{2}), m, k, n); seed%3 == 0 {
			r.check(r.inSixteenBits(s, shape), sumTolerance)
		} else {
			r.check(r.inIntegers(s, shape), 0)
		}
	}
}

func TestCompactConvolutionsMatchTheReference(t *testing.T) {
	for seed := range uint64(200) {
		r := newRig(t, seed)
		switch s, shape := r.anyConv(); {
		case s == nil:
		case seed%4 == 0:
			r.check(r.inSixteenBits(s, shape), sumTolerance)
		default:
			r.check(r.inIntegers(s, shape), 0)
		}
	}
}

func TestIntegerWinogradIsExact(t *testing.T) {
	for seed := range uint64(20) {
		r := newRig(t, seed)
		in, out := pick(r, 32, 38, 64), pick(r, 32, 45, 80)
		g := &ir.Geometry{Strides: []int{1, 1}, Dilations: []int{1, 1}, Before: []int{r.IntN(2), pick(r, 0, 1, 5)}, After: []int{1, r.IntN(3)}, Groups: 1}
		s := r.inIntegers(r.conv(pick(r, plan.Constant, plan.External), g, []int{pick(r, 1, 2), pick(r, 2, 5), pick(r, 3, 8, 37), in}, []int{out, 3, 3, in}))
		r.check(s, 0)
	}
}

func TestIntegerSumsAreExactAtTheirLargest(t *testing.T) {
	r := newRig(t, 1)
	filled := func(role plan.Role, dtype tensor.DType, value byte, shape ...int) plan.Operand {
		return r.holding(role, must(tensor.FromBytes(dtype, bytes.Repeat([]byte{value}, count(shape)), shape...)))
	}
	const depth = 1<<16 - 1
	r.check(r.plain(&plan.Step{Op: ir.MatMul, Inputs: []plan.Operand{
		filled(plan.External, tensor.Uint8, 255, 2, depth), filled(plan.Constant, tensor.Int8, 0x80, depth, 3),
	}}, tensor.Int32, 2, 3), 0)
	for _, taps := range []int{513, 601} { // on either side of what float32 sums exactly
		g := &ir.Geometry{Strides: []int{1}, Dilations: []int{1}, Before: []int{0}, After: []int{0}, Groups: 2}
		r.check(r.plain(&plan.Step{Op: ir.Conv, Attr: ir.Attr{Geometry: g}, Inputs: []plan.Operand{
			filled(plan.External, tensor.Uint8, 255, 1, taps, 2), filled(plan.Constant, tensor.Int8, 0x81, 2, taps, 1),
		}}, tensor.Int32, 1, 1, 2), 0)
	}
}

func (r *rig) packedMatMul(p ir.Packing, m, k, n int) *plan.Step {
	role, blocks := pick(r, plan.Constant, plan.Constant, plan.External), (k+p.Block-1)/p.Block
	s := &plan.Step{Op: ir.PackedMatMul, Attr: ir.Attr{Packing: p}, Inputs: []plan.Operand{
		r.strided(plan.External, pick(r, tensor.Float32, tensor.Float32, tensor.Float16, tensor.BFloat16), 1, m, k),
		r.dense(role, tensor.Uint8, n, blocks, p.BlockBytes()), r.dense(role, tensor.Float32, n, blocks),
	}}
	if r.retype(&s.Inputs[1], tensor.Uint8); r.IntN(2) == 0 {
		s.Inputs = append(s.Inputs, r.dense(pick(r, plan.Constant, plan.External), tensor.Float32, n, blocks))
	}
	return s
}

func TestPackedMatMulMatchesTheReference(t *testing.T) {
	for seed := range uint64(150) {
		r := newRig(t, seed)
		p := ir.Packing{Bits: pick(r, 2, 4, 4, 8), Block: pick(r, 16, 32, 128, 512), RoundsInput: r.IntN(2) == 0}
		m, n := pick(r, 1, 2, 3, 7, 21), pick(r, 1, 16, 47, 130)
		s := r.packedMatMul(p, m, pick(r, 0, 5, 64, 300, 640), n)
		if p.RoundsInput { // integers up to 127, with one at that in any group, lose nothing in the rounding
			x := r.data[s.Inputs[0].Buffer.ID]
			values := make([]float32, x.Len())
			for i := range values {
				values[i] = float32(r.IntN(255) - 127)
			}
			for i, at := range offsets(s.Inputs[0].View, static(s.Inputs[0].Shape)) {
				if i%static(s.Inputs[0].Shape)[1]%32 == 0 {
					values[at] = pick[float32](r, 127, -127)
				}
			}
			copy(x.Bytes(), must(must(tensor.Of(values, len(values))).Convert(x.DType())).Bytes())
		}
		r.check(r.fusedOnLongSums(s, m, n), sumTolerance)
	}
}

func TestRoundingAnInputLosesLittle(t *testing.T) {
	r := newRig(t, 1)
	r.check(r.plain(r.packedMatMul(ir.Packing{Bits: 4, Block: 64, RoundsInput: true}, 5, 200, 40), tensor.Float32, 5, 40), 0.02)
}

// Large batches run in slices, and a server joins them.
func TestARowHasTheSameBitsAloneAsAmongOthers(t *testing.T) {
	for seed := range uint64(12) {
		r := newRig(t, seed)
		const m, k, n = 9, 900, 150
		s := r.packedMatMul(ir.Packing{Bits: pick(r, 4, 8), Block: 32, RoundsInput: seed%2 == 0}, m, k, n)
		if seed%3 == 0 {
			s, _ = r.matMul(nil, m, k, n)
			r.retype(&s.Inputs[1], pick(r, tensor.Float32, tensor.BFloat16))
		}
		alone := *s
		alone.Inputs = slices.Clone(s.Inputs)
		alone.Inputs[0].Shape = sym.Ints(1, k)
		r.plain(s, tensor.Float32, m, n)
		r.plain(&alone, tensor.Float32, 1, n)
		for _, kernels := range kernel.Available() {
			if d := (&device{kernels: kernels, limit: 1}); !bytes.HasPrefix(r.run(d, s).Bytes(), r.run(d, &alone).Bytes()) {
				t.Errorf("seed %d, %s: the bits depend on the number of rows", seed, kernels.Name)
			}
		}
	}
}

func TestRoundingToAGridAndBackMatchesTheSeparateOps(t *testing.T) {
	for seed := range uint64(100) {
		r := newRig(t, seed)
		shape, dtype := []int{3, pick(r, 1, 7, 37)}, pick(r, tensor.Int8, tensor.Uint8)
		c := newCode(shape...)
		parameter := func(value float32) int {
			if r.IntN(3) > 0 {
				return c.literal(value)
			}
			o := r.dense(plan.External, tensor.Float32, shape[1])
			o.Strides = sym.Ints(0, r.IntN(2))
			return c.load(o)
		}
		source := r.strided(plan.External, tensor.Float32, 2, shape...)
		copy(must(tensor.Data[float32](r.data[source.Buffer.ID]))[1:], []float32{float32(math.NaN()), 1e30, 2.5 / 64, -0.5 / 64})
		x := c.apply(ir.Div, c.load(source), parameter(1.0/64))
		if r.IntN(2) == 0 {
			x = c.apply(ir.Add, c.apply(ir.Round, x), parameter(9))
		}
		x = c.add(plan.Instr{Op: ir.Saturate, DType: dtype, Args: []int{x}})
		if x = c.add(plan.Instr{Op: ir.Cast, DType: tensor.Float32, Args: []int{x}}); r.IntN(2) == 0 {
			x = c.apply(ir.Sub, x, parameter(9))
		}
		c.apply(ir.Mul, x, parameter(0.3))
		r.check(r.finish(&plan.Step{}, c), 0)
	}
}
