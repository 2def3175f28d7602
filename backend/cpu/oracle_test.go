package cpu

import (
	"encoding/binary"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/reference"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// The oracle spells out views one element at a time, and leaves all arithmetic to package reference.

// offsets returns the value of a view at each position.
func offsets(v plan.View, shape []int) []int {
	values, strides := []int{int(v.Offset.Eval(nil))}, static(v.Strides)
	for axis, size := range shape {
		next := make([]int, 0, len(values)*size)
		for _, value := range values {
			for i := range size {
				next = append(next, value+i*strides[axis])
			}
		}
		values = next
	}
	return values
}

func element(t *tensor.Tensor, i int) []byte {
	return t.Bytes()[i*t.DType().Size():][:t.DType().Size()]
}

func (r *rig) read(o plan.Operand) *ir.Node {
	c := newCode(static(o.Shape)...)
	c.load(o)
	return r.interpret(&c.Program, nil)
}

func evaluate(n *ir.Node) *ir.Node {
	if n.Op == ir.Const {
		return n
	}
	var args []*tensor.Tensor
	for _, arg := range n.Args {
		args = append(args, evaluate(arg).Data)
	}
	return ir.NewConst(must(reference.Node(n, nil, args...)))
}

func (r *rig) interpret(p *plan.Program, produced *ir.Node) *ir.Node {
	var values []*ir.Node
	for _, in := range p.Code {
		var args []*ir.Node
		for _, arg := range in.Args {
			args = append(args, values[arg])
		}
		switch in.Kind {
		case plan.Produced:
			values = append(values, evaluate(produced.Reshape(p.Shape...)))
		case plan.Apply:
			values = append(values, evaluate(ir.New(in.Op, ir.Type{DType: in.DType, Shape: p.Shape}, ir.Attr{Sizes: []sym.Expr{in.Limit}}, args...)))
		default:
			values = append(values, ir.NewConst(r.source(in, static(p.Shape), args)))
		}
	}
	return values[len(values)-1]
}

func (r *rig) source(in plan.Instr, shape []int, args []*ir.Node) *tensor.Tensor {
	out, excluded := must(tensor.New(in.DType, shape...)), make([]bool, count(shape))
	for _, g := range in.Guards {
		for i, at := range offsets(g.View, shape) {
			excluded[i] = excluded[i] || at < 0 || at >= int(g.Limit.Eval(nil))
		}
	}
	var at []int
	if in.HasView() {
		at = offsets(in.View, shape)
	}
	for i := range out.Len() {
		switch dst := element(out, i); {
		case excluded[i]:
		case in.Kind == plan.Inside:
			dst[0] = 1
		case in.Kind == plan.Literal:
			copy(dst, binary.LittleEndian.AppendUint64(nil, in.Bits))
		case in.Kind == plan.Position:
			binary.LittleEndian.PutUint64(dst, uint64(at[i]))
		case len(args) > 0:
			copy(dst, element(r.data[in.Buffer.ID], at[i]+int(must(tensor.Data[int64](args[0].Data))[i]*in.Stride.Eval(nil))))
		default:
			copy(dst, element(r.data[in.Buffer.ID], at[i]))
		}
	}
	return out
}

// expect returns what the whole of a step's output buffer should hold afterwards.
func (r *rig) expect(s *plan.Step) *tensor.Tensor {
	result := r.produce(s)
	if s.Epilogue != nil {
		result = r.interpret(s.Epilogue, result)
	}
	before, values := r.data[s.Output.Buffer.ID], evaluate(result).Data
	after := must(tensor.FromBytes(before.DType(), slices.Clone(before.Bytes()), before.Shape()...))
	for i, at := range offsets(s.Output.View, static(s.Output.Shape)) {
		copy(element(after, at), element(values, i))
	}
	return after
}

func (r *rig) produce(s *plan.Step) *ir.Node {
	var in []*ir.Node
	for _, o := range s.Inputs {
		in = append(in, r.read(o))
	}
	if s.Prologue != nil {
		in = append(in, r.interpret(s.Prologue, nil))
	}
	sums := tensor.Float32
	if len(in) > 0 && ir.IsByte(in[0].DType) {
		sums = tensor.Int32
	}
	if (s.Op == ir.MatMul || s.Op == ir.Conv) && ir.IsNarrow(in[0].DType) {
		in[1] = in[1].Cast(in[0].DType)
	}
	switch s.Op {
	case plan.Map:
		return nil
	case ir.PackedMatMul:
		return ir.NewPackedMatMul(sums, s.Packing, in[0], in[1:]...)
	case ir.Reduce:
		return ir.New(s.Op, ir.Type{DType: in[0].DType, Shape: slices.Concat(in[0].Shape[:in[0].Rank()-s.Reduced], slices.Repeat([]sym.Expr{sym.One}, s.Reduced))},
			ir.Attr{Combine: s.Combine, Axes: ir.Axes(in[0].Rank())[in[0].Rank()-s.Reduced:]}, in[0])
	case ir.Norm, ir.Softmax, ir.LogSoftmax:
		return ir.New(s.Op, in[0].Type, s.Attr, in...)
	case ir.MatMul:
		return ir.NewMatMul(sums, in[0], in[1])
	case ir.Conv:
		last := in[0].Rank() - 1
		first := slices.Insert(ir.Axes(last), 1, last)
		return ir.NewConv(sums, in[0].Transpose(first...), in[1].Transpose(first...), s.Geometry).
			Transpose(append(slices.Delete(ir.Axes(last+1), 1, 2), 1)...)
	case ir.Attention:
		return ir.New(s.Op, ir.Type{DType: tensor.Float32, Shape: ir.WithSize(in[0].Shape, 3, in[2].Shape[3])}, s.Attr, in...).Swap(1, 2)
	case ir.Fourier:
		pairs := func(shape []sym.Expr) []sym.Expr { return []sym.Expr{shape[0], shape[1].Div(sym.Int(2)), sym.Int(2)} }
		return ir.New(s.Op, ir.Type{DType: tensor.Float32, Shape: pairs(s.Shape)}, s.Attr, in[0].Reshape(pairs(in[0].Shape)...))
	case ir.Scan:
		shape := s.Output.Shape
		lines := in[0].Reshape(shape[0], shape[2], shape[1])
		return ir.New(s.Op, lines.Type, s.Attr, lines).Swap(1, 2)
	case ir.Scatter:
		in = []*ir.Node{r.read(s.Output), in[0].Broadcast(in[1].Shape), in[1]}
	}
	return ir.New(s.Op, ir.Type{DType: s.Output.Buffer.DType, Shape: s.Output.Shape}, s.Attr, in...)
}
