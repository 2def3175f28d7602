package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
)

// Verify checks what devices and the executor take on trust: that each buffer is written before it
// is read, that programs are well formed, and that operands have the layouts that Step promises.
func (p *Plan) Verify() error {
	written := map[*Buffer]bool{}
	for _, in := range p.Inputs {
		written[in.Buffer] = true
	}
	var unwritten error
	read := func(b *Buffer) {
		if b.ID >= len(p.Buffers) || p.Buffers[b.ID] != b || !written[b] && b.Role != Constant {
			unwritten = fmt.Errorf("buffer %d is read before anything writes it", b.ID)
		}
	}
	for i, segment := range p.Segments {
		for _, step := range segment.Steps {
			step.Reads(read)
			if err := cmp.Or(unwritten, step.verify()); err != nil {
				return fmt.Errorf("the %s from %s: %w", step.Kind(), step.Origin, err)
			}
			for _, out := range step.Outputs() {
				written[out.Buffer] = true
			}
		}
		c := segment.Then
		if (c == nil) != (i == len(p.Segments)-1) {
			return errors.New("every segment but the last must end in a control")
		}
		if c == nil {
			break
		}
		for _, in := range c.Inputs {
			read(in.Buffer)
		}
		for _, out := range c.Outputs {
			written[out.Buffer] = true
		}
		for _, body := range c.Bodies {
			if err := body.Verify(); err != nil {
				return err
			}
		}
	}
	for _, out := range p.Outputs {
		read(out.Buffer)
	}
	return unwritten
}

func (s *Step) verify() error {
	for _, o := range slices.Concat(s.Inputs, s.Outputs()) {
		if len(o.Strides) != len(o.Shape) {
			return fmt.Errorf("an operand has %d axes and %d strides", len(o.Shape), len(o.Strides))
		}
	}
	if s.Output.Buffer.Role == Constant {
		return errors.New("it writes a constant")
	}
	for _, p := range s.Programs() {
		if err := p.verify(p != s.Prologue && s.Op != Map); err != nil {
			return err
		}
	}
	switch {
	case s.Epilogue == nil:
		if s.Op != ir.Recurrent && slices.ContainsFunc(slices.Concat(s.Inputs, s.Outputs()), func(o Operand) bool { return !o.IsDense(o.Shape) }) {
			return errors.New("an operand is not dense")
		}
	case s.Epilogue.DType() != s.Output.Buffer.DType || !slices.Equal(s.Epilogue.Shape, s.Output.Shape):
		return errors.New("its epilogue does not give what its output holds")
	case s.Op != Map && !s.NormalizesRows() && !s.Output.hasRows():
		return errors.New("the columns of its output are not neighbours")
	case s.Op == ir.Conv && !s.Inputs[0].IsDense(s.Inputs[0].Shape):
		return errors.New("its image is not dense")
	case s.MultipliesMatrices() && !s.Inputs[0].hasRows(),
		s.Op == ir.Attention && slices.ContainsFunc(s.Inputs[:3], func(o Operand) bool { return !o.hasRows() }):
		return errors.New("the columns of an operand are not neighbours")
	}
	return nil
}

func (o Operand) hasRows() bool { return o.Strides[len(o.Strides)-1] == sym.One }

func (p *Program) verify(seesResult bool) error {
	if len(p.Code) == 0 || len(p.Shape) == 0 {
		return errors.New("a program is empty")
	}
	for i := range p.Code {
		instr := &p.Code[i]
		switch {
		case slices.ContainsFunc(instr.Args, func(arg int) bool { return arg < 0 || arg >= i }):
			return fmt.Errorf("instruction %d uses one that does not come before it", i)
		case instr.Kind == Apply && (instr.Op.Class() != ir.Elementwise || len(instr.Args) != instr.Op.Info().Arity):
			return fmt.Errorf("instruction %d applies %v to %d operands", i, instr.Op, len(instr.Args))
		case instr.Kind == Load && instr.DType != instr.Buffer.DType:
			return fmt.Errorf("instruction %d loads %v from a buffer of %v", i, instr.DType, instr.Buffer.DType)
		case instr.Kind == Produced && !seesResult:
			return fmt.Errorf("instruction %d uses a result where there is none", i)
		case slices.ContainsFunc(instr.Views(), func(v *View) bool { return len(v.Strides) != len(p.Shape) }):
			return fmt.Errorf("a view of instruction %d does not have the program's %d axes", i, len(p.Shape))
		}
	}
	return nil
}
