package program

import (
	"bytes"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// A Variable is one tensor of a model's state.
type Variable struct {
	Name  string
	DType tensor.DType
	Shape []int
	// Data is nil if all of its bytes are zero, which keeps an empty cache out of files and memory.
	Data *tensor.Tensor
}

// NewVariable returns a variable that shares the memory of a host tensor.
func NewVariable(name string, t *tensor.Tensor) Variable {
	v := Variable{Name: name, DType: t.DType(), Shape: t.Shape()}
	if raw := t.Bytes(); len(raw) > 0 && (raw[0] != 0 || !bytes.Equal(raw[1:], raw[:len(raw)-1])) {
		v.Data = t
	}
	return v
}

// Tensor returns the variable's value, which the caller must not change.
func (v Variable) Tensor() (*tensor.Tensor, error) {
	if v.Data != nil {
		return v.Data, nil
	}
	return tensor.New(v.DType, v.Shape...)
}

// Like reports whether two variables differ at most in their values.
func (v Variable) Like(w Variable) bool {
	return v.Name == w.Name && v.DType == w.DType && slices.Equal(v.Shape, w.Shape)
}

// Inputs returns the inputs of the graph that a caller passes.
func (p *Program) Inputs() []*ir.Node { return p.Graph.Inputs[:len(p.Graph.Inputs)-len(p.State)] }

// StateInputs returns the inputs of the graph that a session passes. Their types are those of its memory.
func (p *Program) StateInputs() []*ir.Node { return p.Graph.Inputs[len(p.Inputs()):] }

// Results returns the outputs of the graph that a caller gets.
func (p *Program) Results() []*ir.Node { return p.Graph.Outputs[:len(p.Outputs)] }

// Changed returns the positions of the caller's inputs that a call writes to.
func (p *Program) Changed() []int { return p.Updates[:len(p.Updates)-len(p.State)] }

// StateBytes returns the memory that one copy of the state takes.
func (p *Program) StateBytes() (total int64) {
	for _, n := range p.StateInputs() {
		total += n.Count().Typical() * int64(n.DType.Size())
	}
	return total
}

// Recalled returns the name of a state that bears on what a caller sees, if there is one.
func (p *Program) Recalled() (name string, found bool) {
	if len(p.State) == 0 {
		return "", false
	}
	seen := p.Graph.Outputs[:len(p.Graph.Outputs)-len(p.State)]
	for _, n := range ir.NewGraph(nil, seen, p.Graph.Nodes, nil).Nodes {
		if n.Op == ir.Input && !slices.Contains(p.Inputs(), n) {
			return n.Name, true
		}
	}
	return "", false
}
