// Package pt2 reads the programs that PyTorch's torch.export.save writes.
//
// It needs no Python and executes nothing from the file: pickles are not read, and guards are
// parsed as size expressions. The program's dynamic dims and their ranges become the module's
// [frontend.Signature], and its guards and assertions are checked on each call. docs/pytorch.md
// lists the operators and the limits.
package pt2

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
)

// Load reads a .pt2 file, weights included. A file that is damaged, or of an unknown schema
// version, gives a [diag.FileError]. Operators that Trident lacks are all listed in one
// [diag.UnsupportedError].
func Load(path string) (frontend.Module, error) {
	m, err := loadFile(path)
	if err != nil {
		return nil, blame(path, err)
	}
	return m, nil
}

// Read is [Load] for a .pt2 that is in memory, or anywhere else. The module keeps no reference to r.
func Read(r io.ReaderAt, size int64) (frontend.Module, error) {
	if r == nil {
		return nil, errors.New("the reader of the .pt2 is nil")
	}
	m, err := load(r, size)
	if err != nil {
		return nil, blame("the exported program", err)
	}
	return m, nil
}

func blame(path string, err error) error {
	if _, unsupported := errors.AsType[*diag.UnsupportedError](err); unsupported {
		return err
	}
	failure, advised := errors.AsType[*diag.FileError](err)
	if !advised {
		failure = &diag.FileError{Problem: err.Error(), Err: err}
	}
	failure.Path = path
	return failure
}

// refusal returns an error with advice, whose path blame fills in.
func refusal(fix, format string, args ...any) error {
	return &diag.FileError{Problem: fmt.Sprintf(format, args...), Fix: fix}
}

func loadFile(path string) (*module, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return load(file, info.Size())
}

// A module is a program that has been read. Tracing does not change it.
type module struct {
	graph     *graph
	signature frontend.Signature
	inputs    []string   // the graph's name for each input of the signature
	arguments []string   // the inputs, and among them the arguments that the export froze
	outputs   []argument // those that the user's forward returned
	mutations []spec     // the outputs that are the next values of inputs and weights
	weights   map[string]weight
	ranges    map[string]valueRange
	symbols   map[string]inputAxis
	guards    []guard
}

func load(r io.ReaderAt, size int64) (*module, error) {
	a, err := openArchive(r, size)
	if err != nil {
		return nil, err
	}
	p, err := a.program()
	if err != nil {
		return nil, err
	}
	m := &module{graph: &p.GraphModule.Graph, ranges: p.Ranges}
	unknown := map[string]bool{}
	if m.graph.resolve(unknown); len(unknown) > 0 {
		return nil, unsupported(slices.Sorted(maps.Keys(unknown)))
	}
	if err := m.declare(p); err != nil {
		return nil, err
	}
	if m.weights, err = a.weights(p.GraphModule.Signature.Inputs); err != nil {
		return nil, err
	}
	return m, nil
}

// Signature implements [frontend.Module].
func (m *module) Signature() frontend.Signature {
	inputs := slices.Clone(m.signature.Inputs)
	for i := range inputs {
		inputs[i].Shape = slices.Clone(inputs[i].Shape)
	}
	return frontend.Signature{Inputs: inputs, Aliases: slices.Clone(m.signature.Aliases)}
}

// StaticAxisFix is the fix in an error about a static axis. Dim.AUTO fixes an axis silently, where
// Dim.DYNAMIC makes PyTorch say what is in the way.
func (*module) StaticAxisFix(input string, axis int) string {
	return fmt.Sprintf("export the model again, with dynamic_shapes={%q: {%d: torch.export.Dim.DYNAMIC}}", input, axis)
}

// Trace implements [frontend.Module].
func (m *module) Trace(inputs []frontend.Value) []frontend.Value {
	if len(inputs) != len(m.inputs) {
		frontend.Failf("the program takes %d inputs, not %d", len(m.inputs), len(inputs))
	}
	// A program that writes nothing may be traced in cases. State cannot be changed inside a branch.
	f, writes := m.start(inputs, nil), false
	f.cases = &compose.Cases{Steps: len(m.graph.Nodes), Step: f.step, Save: f.save, Results: func() []frontend.Value {
		writes = writes || m.writes(f)
		return f.results(m.outputs)
	}}
	if results := f.cases.Trace(); !writes {
		return results
	}
	// Only a trace shows which weights are written, through whatever views. They are then no constants.
	for state := map[string]frontend.Value{}; ; {
		f := m.start(inputs, state)
		f.run()
		if m.mutate(f); !m.findState(f, state) {
			results := f.results(m.outputs)
			results[0] = results[0].After(m.updates(f, inputs, state)...)
			return results
		}
	}
}

// start returns the frame of the graph, with the values in state for the weights that have their names.
func (m *module) start(inputs []frontend.Value, state map[string]frontend.Value) *frame {
	f := newFrame(m, m.graph)
	m.provideWeights(f, state)
	for i, name := range m.inputs {
		if m.isInteger(name) {
			f.values[name] = f.integerIn(inputs[i], name, fmt.Sprintf("input %q", name))
		} else {
			f.values[name] = &variable{value: inputs[i]}
		}
	}
	for _, g := range m.guards {
		scoped(guardOrigin, func() { f.require(guardOrigin, asCondition(m.evaluate(g.test, inputs)), g.text) })
	}
	return f
}
