// Package frontend is the API that models, and Trident's own importers, are written in.
//
// A model is code that takes [Value]s and returns Values. Trident runs it once, on placeholders
// whose sizes are symbolic [Dim]s, and compiles what it did. Negative axes count from the end, and
// elementwise ops broadcast as in NumPy.
//
// Model code has no error plumbing. The first mistake unwinds the model's code, and the entry point
// that ran it returns a [diag.ModelError] with the op, the shapes, and the author's file and line.
// So apply ops inside a model; outside one, make only constants, with [Const] and [Weight].
//
// [diag.ModelError]: https://pkg.go.dev/github.com/trident-compiler/trident/diag#ModelError
package frontend

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
)

// A Model is what the entry points compile. It is one of:
//
//   - a value with a method Forward whose parameters and results are all [Value]s;
//   - a function of that form;
//   - a [Module], which is what the importers return.
//
// The only input of a Forward is named "x", and several are "x0", "x1", and so on. See [Named].
type Model any

// A Module is a model that declares its inputs.
type Module interface {
	Signature() Signature
	// Trace computes the outputs. It may be called several times, and concurrently.
	Trace(inputs []Value) []Value
}

// A Signature declares a module's inputs and outputs.
type Signature struct {
	Inputs []Input
	// Outputs holds the outputs' names. One that has none is "output_0", "output_1", and so on.
	Outputs []string
	// Aliases may hold a second name for each output, or "" where it has none.
	Aliases []string
}

// An Input declares what a module takes. What it leaves open, the entry point is told or finds out.
type Input struct {
	Name    string
	DType   tensor.DType // or 0 for any
	Shape   []Axis
	AnyRank bool // Shape is not declared
}

// An Axis declares one axis of an input.
type Axis struct {
	// Size is the size of an axis that is not Dynamic.
	Size    int
	Dynamic bool
	// Name, if not empty, makes the size Scale*Name + Offset, with one value of Name for all the
	// axes that use it. A Scale of 0 means 1.
	Name          string
	Scale, Offset int
	// Min and Max are the sizes that the module is known to be right for. A Max of 0 means no limit.
	Min, Max int
	// MayBeEmpty admits the sizes below Min too, for a caller who asks for them.
	MayBeEmpty bool
}

// AsModule returns any kind of model as a Module.
func AsModule(model Model) (Module, error) {
	value := reflect.ValueOf(model)
	if !value.IsValid() || (value.Kind() == reflect.Pointer || value.Kind() == reflect.Func) && value.IsNil() {
		return nil, &diag.ModelError{Problem: "the model is nil"}
	}
	switch m := model.(type) {
	case named:
		return m.module()
	case Module:
		return m, nil
	}
	if method := value.MethodByName("Forward"); method.IsValid() {
		value = method
	}
	if value.Kind() == reflect.Func && takesOnlyValues(value.Type()) {
		return function{value}, nil
	}
	return nil, &diag.ModelError{
		Problem: fmt.Sprintf("%T is not a model", model),
		Fix:     "give it a method such as Forward(x frontend.Value) frontend.Value, and pass a pointer if the method takes one",
	}
}

func takesOnlyValues(t reflect.Type) bool {
	types := slices.AppendSeq(slices.Collect(t.Ins()), t.Outs())
	return t.NumOut() > 0 && !slices.ContainsFunc(types, func(t reflect.Type) bool { return t != reflect.TypeFor[Value]() })
}

type function struct{ forward reflect.Value }

func (f function) Signature() Signature {
	inputs := make([]Input, f.forward.Type().NumIn())
	for i := range inputs {
		inputs[i] = Input{Name: fmt.Sprintf("x%d", i), AnyRank: true}
	}
	if len(inputs) == 1 {
		inputs[0].Name = "x"
	}
	return Signature{Inputs: inputs}
}

func (f function) Trace(inputs []Value) []Value {
	args := make([]reflect.Value, len(inputs))
	for i, x := range inputs {
		args[i] = reflect.ValueOf(x)
	}
	var outputs []Value
	for _, result := range f.forward.Call(args) {
		outputs = append(outputs, result.Interface().(Value))
	}
	return outputs
}

// Named returns a model with other names for its inputs, and then for as many outputs as there are
// names left.
func Named(model Model, names ...string) Model { return named{model, names} }

type named struct {
	model Model
	names []string
}

type renamed struct {
	Module
	signature Signature
}

func (r renamed) Signature() Signature { return r.signature }

func (n named) module() (Module, error) {
	module, err := AsModule(n.model)
	if err != nil {
		return nil, err
	}
	signature := module.Signature()
	count := len(signature.Inputs)
	if len(n.names) < count {
		return nil, &diag.ModelError{Op: "Named", Problem: fmt.Sprintf("%d names were given for %d inputs", len(n.names), count)}
	}
	signature.Inputs = slices.Clone(signature.Inputs)
	for i := range signature.Inputs {
		signature.Inputs[i].Name = n.names[i]
	}
	if len(n.names) > count {
		signature.Outputs = n.names[count:]
	}
	return renamed{module, signature}, nil
}

// Scope runs build, and uses name in place of a file and line in all messages about what it made.
func Scope(name string, build func() []Value) (results []Value) {
	trace.Scope(name, func() []*ir.Node {
		results = build()
		nodes := make([]*ir.Node, len(results))
		for i, v := range results {
			nodes[i] = trace.Value(v).Node()
		}
		return nodes
	})
	return results
}

// Failf stops the trace, as a mistake in an op does. It does not return.
func Failf(format string, args ...any) { trace.Failf(format, args...) }
