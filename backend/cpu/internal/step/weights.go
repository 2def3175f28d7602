package step

import (
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/internal/host/hostmemory"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// A packing rearranges weights into the form that a kernel reads. Constants are packed once, when
// they are compiled; other weights go to the step's scratch space on each run. Either way the
// arithmetic is the same.
type packing interface {
	tactic() string
	size() int // in words of four bytes
	tasks() int
	pack(w *worker, dst []float32, src []byte, task int)
}

// A weightSpec describes an input that a step reads packed.
type weightSpec struct {
	input   int
	operand plan.Operand // without the axes along which it only repeats
	bound   sym.Expr     // on the size of the packing
	packing func(weights operand) packing
}

type packKey struct {
	buffer *plan.Buffer
	layout string
}

// prepareWeights packs constant weights of a fixed shape, or else asks for scratch space.
func (c *Compiler) prepareWeights(out *Compiled, spec weightSpec) error {
	o := spec.operand
	if _, fixed := sym.Static(slices.Concat(o.Shape, o.Strides, []sym.Expr{o.Offset})); !fixed || o.Buffer.Role != plan.Constant {
		if out.format.IsInteger() {
			out.Tactic += "-int8"
		}
		out.Scratch = out.Scratch.Add(spec.bound.Mul(sym.Int(4)))
		return nil
	}
	if out.format == kernel.Pairs && c.kernels.HasSmallQuads {
		out.format = kernel.SmallQuads
	}
	packed, err := c.pack(out, spec)
	if err == nil && packed.words == nil {
		out.format = kernel.Pairs
		packed, err = c.pack(out, spec)
	}
	if err != nil {
		return err
	}
	out.Tactic, out.packed[spec.input], out.spills = packed.tactic, packed.words, packed.spills
	out.source.Inputs = slices.Clone(out.source.Inputs)
	out.source.Inputs[spec.input].Buffer = nil // so that the original can be collected
	return nil
}

// packedConstant has no words if they were to be SmallQuads, and are too large for that.
type packedConstant struct {
	tactic string
	words  []float32
	spills [][]kernel.Spill
}

func (c *Compiler) pack(out *Compiled, spec weightSpec) (packedConstant, error) {
	buffer, weights := spec.operand.Buffer, bindOperand(spec.operand, nil)
	p := spec.packing(weights)
	key := packKey{buffer, fmt.Sprint(p.tactic(), p.size(), p.tasks(), weights, out.format, out.source.Inputs[0].Buffer.DType)}
	if packed, ok := c.packed[key]; ok {
		return packed, nil
	}
	hostmemory.Reserve(4 * int64(p.size()))
	packed := packedConstant{tactic: p.tactic(), words: kernel.Slice[float32](kernel.Aligned(4*p.size()+4, 64))}
	if err := c.machine.Run(&packer{packing: p, dst: packed.words, src: buffer.Data.Bytes()}); err != nil {
		return packed, err
	}
	if m, ok := p.(*compactMatrices); ok && m.format == kernel.SmallQuads {
		if packed.spills = m.spill(packed.words); packed.spills == nil {
			c.packed[key] = packedConstant{}
			return packedConstant{}, nil
		}
	}
	packed.words = hostmemory.Intern(packed.words)
	c.packed[key] = packed
	return packed, nil
}

// A packer runs a packing.
type packer struct {
	packing
	dst []float32
	src []byte

	buffer   int // of weights that are packed on each run
	start    int // of their packed form, in the scratch space
	constant bool
}

func (c *Compiled) newPacker(input int, p packing, weights operand) *packer {
	return &packer{packing: p, dst: c.packed[input], buffer: weights.buffer, constant: c.packed[input] != nil}
}

// ready returns the packed weights.
func (p *packer) ready(m *Machine) []float32 {
	if !p.constant {
		p.dst, p.src = kernel.Slice[float32](m.Scratch)[p.start:], m.Memory[p.buffer]
		p.run(m)
	}
	return p.dst
}

func (p *packer) run(m *Machine) {
	if p.size() > 0 {
		m.spread(p, p.tasks(), m.threadsFor(2*p.size()))
	}
}

func (p *packer) work(w *worker) {
	for task := range w.tasks() {
		p.pack(w, p.dst[:p.size()], p.src, task)
	}
}

// paddedColumns bounds the columns that a packed matrix holds.
func paddedColumns(cols sym.Expr) sym.Expr {
	return cols.CeilDiv(sym.Int(kernel.MaxLanes)).Mul(sym.Int(kernel.MaxLanes))
}

// packedRows bounds the rows of words that a packed matrix holds.
func (c *Compiled) packedRows(depth sym.Expr) sym.Expr {
	if c.format.IsInteger() {
		return depth.Add(sym.One)
	}
	return depth
}
