package pt2

import (
	"errors"
	"fmt"
	"strings"

	"github.com/trident-compiler/trident/frontend"
)

const maxRank = 32

// An inputAxis is an axis of an input whose size gives a symbol its value.
type inputAxis struct {
	input, axis int
	size        linear
}

// declare works out the module's inputs, outputs and guards.
func (m *module) declare(p *program) error {
	m.symbols = map[string]inputAxis{}
	for _, input := range p.GraphModule.Signature.Inputs {
		for role, s := range input {
			switch role {
			case "parameter", "buffer", "tensor_constant":
			case "constant_input":
				m.arguments = append(m.arguments, s.Name)
			case "user_input":
				m.arguments = append(m.arguments, s.Arg.name())
				if err := m.declareInput(s.Arg.name()); err != nil {
					return fmt.Errorf("input %q: %w", s.Arg.name(), err)
				}
			default:
				return fmt.Errorf("an input of the kind %.40q is not supported", role)
			}
		}
	}
	m.nameAxes()
	paths := p.resultPaths()
	for _, output := range p.GraphModule.Signature.Outputs {
		for role, s := range output {
			switch {
			case role == "user_output":
				path := paths[:min(len(paths), 1)]
				if paths = paths[len(path):]; s.Arg.value != nil {
					m.outputs, m.signature.Aliases = append(m.outputs, s.Arg), append(m.signature.Aliases, path...)
				}
			case strings.HasSuffix(role, "_mutation"):
				m.mutations = append(m.mutations, s)
			}
		}
	}
	if len(m.outputs) == 0 {
		return errors.New("the program has no outputs")
	}
	return m.declareGuards(p.Guards)
}

// isInteger reports whether an input is a Python integer, which is passed as an int64 without axes.
func (m *module) isInteger(input string) bool {
	_, found := m.graph.Sizes[input]
	return found
}

func (m *module) declareInput(name string) error {
	meta, isTensor := m.graph.Tensors[name]
	if m.isInteger(name) {
		meta.DType = int64Type
	} else if !isTensor || len(meta.Sizes) > maxRank {
		return fmt.Errorf("it must be an integer, or a tensor of at most %d axes", maxRank)
	}
	dtype, err := meta.DType.dtype()
	if err != nil {
		return err
	}
	input := frontend.Input{Name: name, DType: dtype, Shape: make([]frontend.Axis, len(meta.Sizes))}
	for i, size := range meta.Sizes {
		if input.Shape[i], err = m.declareAxis(name, i, size); err != nil {
			return err
		}
	}
	m.inputs, m.signature.Inputs = append(m.inputs, name), append(m.signature.Inputs, input)
	return nil
}

// declareAxis returns an axis under PyTorch's name for its symbol.
func (m *module) declareAxis(input string, position int, size symInt) (frontend.Axis, error) {
	if size.Expr == nil {
		if size.Int < 0 {
			return frontend.Axis{}, fmt.Errorf("axis %d has the size %d", position, size.Int)
		}
		return frontend.Axis{Size: size.Int}, nil
	}
	e, err := parseExpression(size.Expr.Text)
	if err != nil {
		return frontend.Axis{}, err
	}
	l, isLinear := e.linear()
	if !isLinear || l.scale < 1 {
		// A size such as a*b is free as an axis, and tied to the others by a guard.
		own := &expression{form: pathForm, text: fmt.Sprintf("L.%s.size.%d", input, position)}
		m.guards = append(m.guards, guard{application("eq", own, e), fmt.Sprintf("%s[%d] to follow from the other sizes", input, position)})
		return frontend.Axis{Dynamic: true}, nil
	}
	if first, seen := m.symbols[l.symbol]; !seen || l.isPlain() && !first.size.isPlain() {
		m.symbols[l.symbol] = inputAxis{len(m.inputs), position, l}
	}
	axis := frontend.Axis{Dynamic: true, Name: l.symbol, Scale: l.scale, Offset: l.offset}
	const beyond = 1 << 31 // no axis reaches a bound above this, and products below it do not overflow
	bounds, least := m.ranges[l.symbol], 1
	if bounds.Min != nil && *bounds.Min != 2 { // tracing assumes 2 for every size that is not 0 or 1
		least = min(max(*bounds.Min, 0), beyond)
	}
	axis.Min, axis.MayBeEmpty = max(least*l.scale+l.offset, 0), least == 1 // PyTorch checks no minimum up to 2
	if bounds.Max != nil && *bounds.Max < beyond {
		if axis.Max = max(*bounds.Max, 0)*l.scale + l.offset; axis.Max < max(axis.Min, 1) {
			return axis, fmt.Errorf("axis %d has an empty range", position)
		}
	}
	return axis, nil
}

func (l linear) isPlain() bool { return l.scale == 1 && l.offset == 0 }

// nameAxes replaces names such as s77 by what they are in terms of the inputs, such as x[2]/4.
func (m *module) nameAxes() {
	for _, input := range m.signature.Inputs {
		for i, axis := range input.Shape {
			source, named := m.symbols[axis.Name]
			if !named {
				continue
			}
			name := fmt.Sprintf("%s[%d]", m.inputs[source.input], source.axis)
			if source.size.offset != 0 {
				name = fmt.Sprintf("(%s%+d)", name, -source.size.offset)
			}
			if source.size.scale != 1 {
				name = fmt.Sprintf("(%s/%d)", name, source.size.scale)
			}
			input.Shape[i].Name = name
		}
	}
}
