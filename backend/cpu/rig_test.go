package cpu

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A rig builds steps by hand, over buffers of seeded random data, and runs them.
type rig struct {
	testing.TB
	*rand.Rand
	buffers []*plan.Buffer
	data    []*tensor.Tensor // by buffer ID
}

func newRig(tb testing.TB, seed uint64) *rig {
	return &rig{TB: tb, Rand: rand.New(rand.NewPCG(seed, 1))}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func pick[T any](r *rig, choices ...T) T { return choices[r.IntN(len(choices))] }

func static(exprs []sym.Expr) []int { return sym.EvalAll(exprs, nil) }

func count(shape []int) int { return int(sym.Product(sym.Ints(shape...)).Eval(nil)) }

// holding returns a dense operand over t.
func (r *rig) holding(role plan.Role, t *tensor.Tensor) plan.Operand {
	b := &plan.Buffer{ID: len(r.buffers), Role: role, DType: t.DType(), Count: sym.Int(t.Len())}
	if role == plan.Constant {
		b.Data = t
	}
	r.buffers, r.data = append(r.buffers, b), append(r.data, t)
	return plan.Whole(b, sym.Ints(t.Shape()...))
}

func (r *rig) dense(role plan.Role, dtype tensor.DType, shape ...int) plan.Operand {
	t := must(tensor.Random(r.Uint64(), dtype, shape...))
	if dtype.IsInteger() {
		for i := range t.Bytes() {
			t.Bytes()[i] = pick(r, 0, 0, 0xff, byte(r.IntN(256)))
		}
	}
	return r.holding(role, must(t.Reshape(shape...)))
}

// strided returns an operand whose first free axes are permuted, padded, reversed or repeated.
func (r *rig) strided(role plan.Role, dtype tensor.DType, free int, shape ...int) plan.Operand {
	order := ir.Axes(len(shape))
	r.Shuffle(free, func(i, j int) { order[i], order[j] = order[j], order[i] })
	strides, offset, extent := make([]int, len(shape)), 1, 1
	for _, axis := range slices.Backward(order) {
		strides[axis] = extent
		extent = extent*max(1, shape[axis]) + pick(r, 0, 0, 0, 3)
		switch choice := r.IntN(10); {
		case axis >= free:
		case choice == 0:
			strides[axis] = 0
		case choice == 1:
			offset += strides[axis] * max(0, shape[axis]-1)
			strides[axis] *= -1
		}
	}
	buffer := r.dense(role, dtype, extent+1).Buffer
	return plan.Operand{Buffer: buffer, Shape: sym.Ints(shape...), View: plan.View{Offset: sym.Int(offset), Strides: sym.Ints(strides...)}}
}

// code builds a program.
type code struct{ plan.Program }

func newCode(shape ...int) *code { return &code{plan.Program{Shape: sym.Ints(shape...)}} }

func (c *code) add(in plan.Instr) int {
	c.Code = append(c.Code, in)
	return len(c.Code) - 1
}

func (c *code) load(o plan.Operand, guards ...plan.Guard) int {
	return c.add(plan.Instr{Kind: plan.Load, DType: o.Buffer.DType, Buffer: o.Buffer, View: o.View, Guards: guards})
}

func (c *code) produced(dtype tensor.DType) int {
	return c.add(plan.Instr{Kind: plan.Produced, DType: dtype})
}

func (c *code) literal(x float32) int {
	return c.add(plan.Instr{Kind: plan.Literal, DType: tensor.Float32, Bits: uint64(math.Float32bits(x))})
}

func (c *code) apply(op ir.Op, args ...int) int {
	dtype := c.Code[args[len(args)-1]].DType
	if op.Info().Compare {
		dtype = tensor.Bool
	}
	return c.add(plan.Instr{Op: op, DType: dtype, Args: args})
}

// finish gives a step an epilogue and a dense output.
func (r *rig) finish(s *plan.Step, epilogue *code) *plan.Step {
	s.Epilogue = &epilogue.Program
	s.Output = r.dense(plan.External, epilogue.DType(), static(epilogue.Shape)...)
	return s
}

// plain gives a step the epilogue that only stores its results.
func (r *rig) plain(s *plan.Step, dtype tensor.DType, shape ...int) *plan.Step {
	epilogue := newCode(shape...)
	epilogue.produced(dtype)
	s.Shape = epilogue.Shape
	return r.finish(s, epilogue)
}

// fused gives a float32 step an epilogue drawn from those that models have.
func (r *rig) fused(s *plan.Step, shape ...int) *plan.Step {
	c, last := newCode(shape...), len(shape)-1
	perColumn := func() int {
		o := r.dense(plan.Constant, tensor.Float32, shape[last])
		o.Strides = append(make([]sym.Expr, last), sym.One)
		return c.load(o)
	}
	x := c.produced(tensor.Float32)
	for _, stage := range []func() int{
		func() int { return c.apply(ir.Mul, x, perColumn()) },
		func() int { return c.apply(ir.Add, perColumn(), x) },
		func() int { return c.apply(ir.Add, x, c.load(r.dense(plan.External, tensor.Float32, shape...))) },
		func() int {
			ramp := x
			for i, op := range []ir.Op{ir.Mul, ir.Add, ir.Max, ir.Min} {
				if op == ir.Max || r.IntN(2) == 0 {
					ramp = c.apply(op, ramp, c.literal([]float32{0.3, 0.5, pick[float32](r, 0, 0, -1), 60}[i]))
				}
			}
			if r.IntN(2) == 0 {
				return ramp
			}
			return c.apply(pick(r, ir.Mul, ir.Mul, ir.Sub), x, ramp)
		},
		func() int {
			return c.apply(ir.Sub, x, c.load(r.strided(plan.External, tensor.Float32, len(shape), shape...)))
		},
		func() int { return c.apply(ir.Add, x, c.apply(ir.Abs, x)) },
	} {
		if r.IntN(2) == 0 {
			x = stage()
		}
	}
	s.Shape = c.Shape
	return r.finish(s, c)
}

// A session is some steps, bound to copies of the rig's buffers.
type session struct {
	backend.Binding
	stream backend.Stream
	blocks []backend.Memory
}

func (r *rig) bind(d *device, sizes []int64, steps ...*plan.Step) *session {
	e := must(d.Compile(r.Context(), [][]*plan.Step{steps}, nil))[0]
	s, layout := &session{stream: must(d.NewStream())}, &backend.Layout{Sizes: sizes}
	place := func(size int) backend.Place {
		s.blocks = append(s.blocks, must(s.stream.Alloc(int64(size))))
		return backend.Place{Block: len(s.blocks) - 1}
	}
	for id, t := range r.data {
		layout.Buffers = append(layout.Buffers, place(len(t.Bytes())))
		copy(s.blocks[id].Host, t.Bytes())
	}
	for i := range steps {
		layout.Scratch = append(layout.Scratch, place(int(e.Scratch(i).Eval(sizes))))
	}
	s.Binding = must(e.Bind(s.stream, layout))
	return s
}

// run returns the whole buffer that the last step writes.
func (r *rig) run(d *device, steps ...*plan.Step) *tensor.Tensor {
	r.Helper()
	s := r.bind(d, nil, steps...)
	if err := s.Launch(r.Context(), s.blocks); err != nil {
		r.Fatal(err)
	}
	if err := s.stream.Wait(); err != nil {
		r.Fatal(err)
	}
	out := steps[len(steps)-1].Output.Buffer
	return must(tensor.FromBytes(out.DType, s.blocks[out.ID].Host, r.data[out.ID].Shape()...))
}

// check compares a step with the oracle under every set of kernels, and on one thread and several.
// tolerance is relative to the largest result.
func (r *rig) check(s *plan.Step, tolerance float64) {
	r.Helper()
	want := must(tensor.Data[float64](must(r.expect(s).Convert(tensor.Float64))))
	scale := 0.0
	for _, x := range want {
		if x-x == 0 {
			scale = max(scale, math.Abs(x))
		}
	}
	for _, kernels := range kernel.Available() {
		result := r.run(&device{kernels: kernels, limit: 1}, s)
		if !bytes.Equal(result.Bytes(), r.run(&device{kernels: kernels, limit: 3}, s).Bytes()) {
			r.Fatalf("%s %v, %s: the result depends on the number of threads", s.Kind(), s.Output.Shape, kernels.Name)
		}
		for i, got := range must(tensor.Data[float64](must(result.Convert(tensor.Float64)))) {
			if same := got == want[i] || got != got && want[i] != want[i]; !same && !(math.Abs(got-want[i]) <= tolerance*scale) {
				r.Fatalf("%s %v, %s: element %d is %v, want %v", s.Kind(), s.Output.Shape, kernels.Name, i, got, want[i])
			}
		}
	}
}
