package store

import (
	"io"
	"slices"

	"github.com/trident-compiler/trident/internal/host/atomicfile"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

type stateManifest struct {
	State []storedVariable `json:"state"`
}

type storedVariable struct {
	Name  string       `json:"name"`
	DType tensor.DType `json:"dtype"`
	Shape []int        `json:"shape"`
	At    *span        `json:"at,omitempty"` // absent for zeros
}

func (w *blobWriter) variable(v program.Variable) storedVariable {
	stored := storedVariable{Name: v.Name, DType: v.DType, Shape: v.Shape}
	if v.Data != nil {
		stored.At = new(w.add(v.Data.Bytes()))
	}
	return stored
}

func (d *decoder) variable(stored storedVariable) program.Variable {
	v := program.Variable{Name: stored.Name, DType: stored.DType, Shape: stored.Shape}
	if stored.At != nil {
		v.Data = d.tensor(storedTensor{stored.DType, stored.Shape, *stored.At})
	}
	return v
}

// SaveState writes the state of a session by rename.
func SaveState(path string, state []program.Variable) error {
	return atomicfile.Write(path, func(out io.Writer) error {
		var w blobWriter
		manifest := stateManifest{mapped(state, w.variable)}
		_, err := w.write(out, StateFile, manifest)
		return err
	})
}

// LoadState reads what SaveState wrote.
func LoadState(path string) ([]program.Variable, error) {
	data, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	var m stateManifest
	blobs, err := unpack(data, StateFile, &m)
	if err != nil {
		return nil, inFile(path, StateFile, err)
	}
	d := &decoder{blobReader: blobs, tensors: map[string]*tensor.Tensor{}}
	state := mapped(m.State, d.variable)
	return state, inFile(path, StateFile, d.err)
}

// updatesFit reports whether a program's State and Updates are as [program.Program] describes them.
func updatesFit(p *program.Program) bool {
	inputs, outputs := p.Graph.Inputs, p.Graph.Outputs
	if len(p.Updates) > len(outputs) || len(p.State) > len(p.Updates) {
		return false
	}
	last := -1
	for i, input := range p.Updates {
		if input <= last || input >= len(inputs) || !inputs[input].Same(outputs[len(outputs)-len(p.Updates)+i].Type) {
			return false
		}
		last = input
	}
	first := len(inputs) - len(p.State)
	return len(p.State) == 0 || p.Updates[len(p.Changed())] == first && slices.EqualFunc(p.State, inputs[first:], func(v program.Variable, n *ir.Node) bool {
		return n.Op == ir.Input && n.Same(ir.Type{DType: v.DType, Shape: sym.Ints(v.Shape...)})
	})
}
