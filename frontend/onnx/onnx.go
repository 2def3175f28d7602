// Package onnx imports ONNX models, of opset 6 and later, for any of the entry points.
//
// An input axis that the file names, leaves open or gives as -1 is dynamic. Axes with one name are
// one size, and a name such as "4*h" or "2*d+1" relates them. The shapes that the file declares for
// outputs and inner values are ignored, as exporters often get them wrong. An initializer is a
// weight. If it is also listed as an input, it can be [Given]. docs/operators.md lists the operators.
package onnx

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/custom"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
	"github.com/trident-compiler/trident/internal/host/hostmemory"
)

// An Option changes how a model is imported.
type Option func(*module) error

// Load reads a model, and any external data from the model's folder.
//
// It returns a [diag.FileError] for a file that is missing, damaged or of another kind, and a
// [diag.UnsupportedError] that lists every operator which Trident lacks.
func Load(path string, options ...Option) (frontend.Module, error) {
	data, err := hostmemory.ReadFile(path)
	if err != nil {
		return nil, unreadable(path, err, "check the path of the model")
	}
	model, err := onnxproto.Decode(data)
	if err != nil {
		return nil, notAModel(path, data, err)
	}
	files, err := readExternalData(model, path)
	if err != nil {
		return nil, err
	}
	return newModule(model, append([]Option{func(m *module) error { m.dataFiles = files; return nil }}, options...))
}

// Parse is Load for a model in memory, which cannot have external data. The weights share data's
// memory, so it must not change afterwards.
func Parse(data []byte, options ...Option) (frontend.Module, error) {
	const label = "ONNX data"
	model, err := onnxproto.Decode(data)
	if err != nil {
		return nil, notAModel(label, data, err)
	}
	for _, t := range model.Tensors {
		if t.External != nil {
			return nil, &diag.FileError{
				Path: label, Problem: "its weights are in another file, " + t.External.Location,
				Fix: "use onnx.Load, which finds that file next to the model",
			}
		}
	}
	return newModule(model, options)
}

func unreadable(path string, err error, fix string) error {
	problem := err.Error()
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		problem = pathError.Err.Error()
	}
	if _, tooLarge := errors.AsType[*diag.MemoryError](err); tooLarge {
		fix = ""
	}
	return &diag.FileError{Path: path, Problem: problem, Fix: fix, Err: err}
}

// A module is a model that has been checked and put in order. Tracing does not change it.
type module struct {
	model     *onnxproto.Model
	signature frontend.Signature
	operators map[string]operator
	functions map[functionKey]*onnxproto.Function
	declared  []onnxproto.Input // the file's inputs, those with defaults included
	freed     []freedAxis       // by the option Dynamic
	past      *keptPast         // by the option KeepPast, or nil
	dataFiles []string
}

// DataFiles returns the paths of the model's external data, which the command must not overwrite.
func (m *module) DataFiles() []string { return m.dataFiles }

type functionKey struct{ domain, name, overload string }

func newModule(model *onnxproto.Model, options []Option) (frontend.Module, error) {
	m := &module{model: model, declared: slices.Clone(model.Graph.Inputs), operators: operators(), functions: map[functionKey]*onnxproto.Function{}}
	for _, f := range model.Functions {
		m.functions[functionKey{f.Domain, f.Name, f.Overload}] = f
	}
	err := m.prepare()
	if err != nil {
		return nil, err
	}
	if m.signature, err = signatureOf(model.Graph); err != nil {
		return nil, err
	}
	for _, option := range options {
		if err := option(m); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// resolve returns what a node runs: one of our operators or else one of the model's functions.
func (m *module) resolve(n *onnxproto.Node) (operator, *onnxproto.Function) {
	op, function := m.operators[qualifiedName(n)], m.functions[functionKey{n.Domain, n.Op, n.Overload}]
	if op.build != nil && (n.Domain == "" || function == nil) {
		return op, nil
	}
	if op.build == nil && custom.Registered(qualifiedName(n)) {
		return operator{build: applyCustom}, nil
	}
	return operator{}, function
}

func qualifiedName(n *onnxproto.Node) string {
	if n.Domain == "" {
		return n.Op
	}
	return n.Domain + "." + n.Op
}

func (m *module) Signature() frontend.Signature {
	s := frontend.Signature{Inputs: slices.Clone(m.signature.Inputs), Outputs: slices.Clone(m.signature.Outputs)}
	for i := range s.Inputs {
		s.Inputs[i].Shape = slices.Clone(s.Inputs[i].Shape)
	}
	if m.past != nil {
		return m.past.hideIn(s)
	}
	return s
}

func (m *module) Trace(inputs []value) []value {
	if m.past != nil {
		return m.past.trace(m, slices.Clone(inputs))
	}
	return m.traceWith(inputs, nil)
}

func (m *module) traceWith(inputs []value, starts map[value]filled) []value {
	if len(m.freed) > 0 {
		return m.traceRefitted(inputs, starts)
	}
	return m.trace(inputs, nil, starts)
}
