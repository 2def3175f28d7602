package cpu

import (
	"errors"
	"slices"
	"testing"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

var dtypes = []tensor.DType{
	tensor.Float32, tensor.Float64, tensor.Float16, tensor.BFloat16, tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64,
	tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64, tensor.Bool,
}

// shape returns sizes that are sometimes 1, and sometimes more than a tile.
func (r *rig) shape(rank int) []int {
	for {
		shape := make([]int, rank)
		for i := range shape {
			shape[i] = pick(r, 1, 2, 3, 5, 8, 9, 17, 40, 70, 2100)
		}
		if count(shape) < 20000 {
			return shape
		}
	}
}

func (r *rig) guards(shape []int) []plan.Guard {
	guards := make([]plan.Guard, r.IntN(3))
	for i := range guards {
		strides := make([]int, len(shape))
		for range 1 + r.IntN(2) {
			strides[r.IntN(len(shape))] = pick(r, 1, 1, 2, -1, -3)
		}
		guards[i] = plan.Guard{View: plan.View{Offset: sym.Int(r.IntN(12) - 4), Strides: sym.Ints(strides...)}, Limit: sym.Int(pick(r, 0, 2, 7, 30, 2000))}
	}
	return guards
}

// movement returns a program of loads, guards, gathers and selects.
func (r *rig) movement(dtype tensor.DType, shape []int) *code {
	c := newCode(shape...)
	operand := func(dtype tensor.DType) plan.Operand { return r.strided(plan.External, dtype, len(shape), shape...) }
	values := []int{c.load(operand(dtype), r.guards(shape)...)}
	for range r.IntN(5) {
		var value int
		switch r.IntN(5) {
		case 0:
			value = c.load(operand(dtype), r.guards(shape)...)
		case 1:
			inside := c.add(plan.Instr{Kind: plan.Inside, DType: tensor.Bool, Guards: r.guards(shape)})
			value = c.apply(ir.Select, inside, pick(r, values...), c.load(operand(dtype)))
		case 2:
			value = c.apply(ir.Select, c.load(operand(tensor.Bool)), pick(r, values...), pick(r, values...))
		case 3:
			position := c.add(plan.Instr{Kind: plan.Position, DType: tensor.Int64, View: operand(dtype).View})
			value = c.add(plan.Instr{Op: ir.Cast, DType: dtype, Args: []int{position}})
		case 4:
			indices, table := operand(tensor.Int64), operand(dtype)
			for i, all := 0, must(tensor.Data[int64](r.data[indices.Buffer.ID])); i < len(all); i++ {
				all[i] = r.Int64N(4) - 2
			}
			index := c.add(plan.Instr{Op: ir.CheckIndex, DType: tensor.Int64, Args: []int{c.load(indices)}, Limit: sym.Int(2)})
			value = c.load(table, r.guards(shape)...)
			c.Code[value].Args, c.Code[value].Stride = []int{index}, sym.Int(-1)
		}
		values = append(values, value)
	}
	if len(values) > 1 {
		inside := c.add(plan.Instr{Kind: plan.Inside, DType: tensor.Bool, Guards: r.guards(shape)})
		c.apply(ir.Select, inside, pick(r, values...), values[len(values)-1])
	}
	return c
}

func TestMapMovesElementsOfEveryType(t *testing.T) {
	smallTiles := [][]int{{64, 3, 32}, {2, 96, 5, 7, 2}, {64, 3, 14, 2}, {3, 45, 2}}
	for seed := range uint64(400) {
		r := newRig(t, seed)
		shape := r.shape(1 + r.IntN(4))
		if seed >= 300 {
			shape = pick(r, smallTiles...)
		}
		s := r.finish(&plan.Step{}, r.movement(pick(r, tensor.Float32, pick(r, dtypes...)), shape))
		if order := r.Perm(len(shape)); seed%2 == 0 {
			permuted := plan.Dense(plan.Permuted(s.Output.Shape, order))
			for i, axis := range order {
				s.Output.Strides[axis] = permuted.Strides[i]
			}
		}
		r.check(s, 0)
	}
}

func TestElementwiseOpsMatchTheOpTable(t *testing.T) {
	for op := ir.Neg; op < ir.Select; op++ {
		for _, dtype := range dtypes {
			info := op.Info()
			isLogical := info.Compare || slices.Contains([]ir.Op{ir.Not, ir.And, ir.Or, ir.Xor, ir.Max, ir.Min}, op)
			if dtype.IsFloat() && info.Float == nil || !dtype.IsFloat() && info.Int == nil || dtype == tensor.Bool && !isLogical {
				continue
			}
			t.Run(op.String()+"/"+dtype.String(), func(t *testing.T) {
				r := newRig(t, uint64(op))
				for range 3 {
					c := newCode(5, 37)
					var args []int
					for range info.Arity {
						args = append(args, c.load(r.strided(plan.External, dtype, 2, 5, 37)))
					}
					c.apply(op, args...)
					tolerance := 0.0
					if dtype == tensor.Float32 && slices.Contains([]ir.Op{ir.Exp, ir.Tanh, ir.Erf, ir.Sigmoid, ir.Gelu, ir.Log, ir.Log1p, ir.Expm1, ir.Pow, ir.Sin, ir.Cos, ir.Atan, ir.Atan2}, op) {
						tolerance = 3e-7
					}
					r.check(r.finish(&plan.Step{}, c), tolerance)
				}
			})
		}
	}
}

func TestCastsMatchConvert(t *testing.T) {
	r := newRig(t, 1)
	for _, from := range dtypes {
		for _, to := range dtypes {
			source := r.dense(plan.External, from, 200)
			if from.IsFloat() { // any bits: huge, tiny, infinite and NaN
				bits := r.data[r.dense(plan.External, tensor.Uint8, 100*from.Size()).Buffer.ID]
				copy(r.data[source.Buffer.ID].Bytes(), bits.Bytes())
			}
			c := newCode(200)
			c.add(plan.Instr{Op: ir.Cast, DType: to, Args: []int{c.load(source)}})
			r.check(r.finish(&plan.Step{}, c), 0)
			andBack := newCode(200)
			there := andBack.add(plan.Instr{Op: ir.Cast, DType: to, Args: []int{andBack.load(source)}})
			andBack.add(plan.Instr{Op: ir.Cast, DType: from, Args: []int{there}})
			r.check(r.finish(&plan.Step{}, andBack), 0)
		}
	}
}

func TestReduceMatchesTheReferenceWhateverTheStrides(t *testing.T) {
	for seed := range uint64(300) {
		r := newRig(t, seed)
		shape, dtype := r.shape(1+r.IntN(4)), pick(r, tensor.Float32, pick(r, dtypes...))
		s := &plan.Step{Op: ir.Reduce, Reduced: 1 + r.IntN(len(shape))}
		if s.Combine = pick(r, ir.Max, ir.Min); dtype != tensor.Bool {
			s.Combine = pick(r, s.Combine, ir.Add, ir.Add, ir.Mul)
		}
		if seed%30 == 0 {
			shape[len(shape)-1] = 0
		}
		s.Prologue = &r.movement(dtype, shape).Program
		kept := append([]int{1}, shape[:len(shape)-s.Reduced]...)
		if dtype == tensor.Float32 {
			r.check(r.fused(s, kept...), 0)
		} else {
			r.check(r.plain(s, dtype, kept...), 0)
		}
	}
}

func TestWaitReportsTheFirstBadIndex(t *testing.T) {
	r := newRig(t, 1)
	indices := make([]int64, 5000)
	indices[0], indices[2000], indices[4000] = 99, -11, 10
	ids, table := r.holding(plan.External, must(tensor.Of(indices, 5000))), r.dense(plan.Constant, tensor.Float32, 10, 64)
	ids.Strides, table.Strides = sym.Ints(1, 0), sym.Ints(0, 1)
	skipFirst := []plan.Guard{{View: plan.View{Offset: sym.Int(-1), Strides: ids.Strides}, Limit: sym.Int(5000)}}
	c := newCode(5000, 64)
	index := c.add(plan.Instr{Op: ir.CheckIndex, DType: tensor.Int64, Args: []int{c.load(ids)}, Limit: sym.Int(10), Guards: skipFirst, Origin: "embed"})
	row := c.load(table)
	c.Code[row].Args, c.Code[row].Stride = []int{index}, sym.Int(64)

	s := r.bind(&device{kernels: kernel.Available()[0], limit: 4}, nil, r.finish(&plan.Step{}, c))
	if err := s.Launch(t.Context(), s.blocks); err != nil {
		t.Fatal(err)
	}
	var got *diag.IndexError
	if err := s.stream.Wait(); !errors.As(err, &got) || *got != (diag.IndexError{Node: "embed", Index: -11, Size: 10}) {
		t.Errorf("Wait gave %v, want index -11", err)
	}
	if err := s.stream.Wait(); err != nil {
		t.Errorf("the error outlived its call: %v", err)
	}
}
