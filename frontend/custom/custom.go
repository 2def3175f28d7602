// Package custom adds operators of your own. One that is registered works in Go models, through
// [Apply], and in imported ONNX and .pt2 files, under every entry point.
package custom

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/registry"
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
)

// An Operator has one or more of Compose, Go and CUDA. A GPU takes CUDA, else Compose, and else Go
// if its target may fall back to the CPU. The CPU takes Go, else Compose.
//
// A saved engine holds the composition. To use Go or CUDA, the program that loads it must register
// the operator too.
type Operator struct {
	// Name is "domain.OpType" for an ONNX node, and "namespace.name" for a PyTorch operator.
	Name string
	// Shape gives the results' types from the inputs' types and symbolic sizes.
	// It may be nil if there is a Compose.
	Shape func(inputs []frontend.Value, attributes Attributes) []Result
	// Compose computes the results with existing ops, which fuse with those around them.
	Compose func(inputs []frontend.Value, attributes Attributes) []frontend.Value
	// Go fills the outputs, which start as zeros. All the tensors are on the host, and are valid only
	// during the call. It may be called concurrently.
	Go   func(ctx context.Context, outputs, inputs []*tensor.Tensor, attributes Attributes) error
	CUDA *Kernel
}

// A Result is the type and shape of one result.
type Result struct {
	DType tensor.DType
	Shape []frontend.Dim
}

// A Kernel is CUDA source with an extern "C" __global__ function. That takes a pointer to each
// dense input, a pointer to each dense output, all of which it must write, and then the args that
// Launch returns, as long long. The source is compiled as it is, with no include path.
type Kernel struct {
	Source string
	Entry  string // the function's name
	// Threads is the size of a block, or 0 for 256.
	Threads int
	// Launch returns the number of blocks, and the further arguments, for the shapes of a call.
	// It is not called again while the shapes stay the same, so it may depend on nothing else.
	Launch func(outputs, inputs [][]int, attributes Attributes) (blocks int, args []int64)
}

// Register makes an operator known by its name, for the life of the process. An importer's own
// operator of that name wins.
func Register(op Operator) error {
	if err := op.validate(); err != nil {
		return fmt.Errorf("custom operator %q: %w", op.Name, err)
	}
	runnable := registry.Operator{Definition: op}
	if op.Go != nil {
		runnable.Go = func(ctx context.Context, outputs, inputs []*tensor.Tensor, a registry.Attributes) error {
			return op.Go(ctx, outputs, inputs, Attributes{a})
		}
	}
	if op.CUDA != nil {
		k := *op.CUDA
		runnable.Kernel = &registry.Kernel{Source: k.Source, Entry: k.Entry, Threads: k.Threads,
			Launch: func(outputs, inputs [][]int, a registry.Attributes) (int, []int64) {
				return k.Launch(outputs, inputs, Attributes{a})
			}}
	}
	if !registry.Add(op.Name, runnable) {
		return fmt.Errorf("custom operator %q: the name is already registered", op.Name)
	}
	return nil
}

func (op Operator) validate() error {
	switch k := op.CUDA; {
	case op.Name == "":
		return errors.New("it has no name")
	case op.Compose == nil && op.Go == nil && k == nil:
		return errors.New("it needs a Compose, a Go function or a CUDA kernel")
	case op.Compose == nil && op.Shape == nil:
		return errors.New("it needs a Shape function, since it has no Compose")
	case k != nil && (k.Source == "" || k.Entry == "" || k.Launch == nil || k.Threads < 0 || k.Threads > 1024):
		return errors.New("its kernel needs a Source, an Entry, a Launch, and at most 1024 Threads")
	}
	return nil
}

// Registered reports whether an operator has the name.
func Registered(name string) bool { return registry.Lookup(name).Definition != nil }

// Apply uses a registered operator in a model. An attribute is an integer, a float, a bool, a
// string, or a slice of one of them.
func Apply(name string, attributes map[string]any, inputs ...frontend.Value) []frontend.Value {
	op, registered := registry.Lookup(name).Definition.(Operator)
	if !registered {
		frontend.Failf("no custom operator %q is registered", name)
	}
	if slices.ContainsFunc(inputs, frontend.Value.IsZero) {
		frontend.Failf("%s: an input is missing", name)
	}
	a := attributesOf(attributes)
	var composed []frontend.Value
	if op.Compose != nil {
		composed = op.Compose(slices.Clone(inputs), a)
	}
	results := op.results(inputs, composed, a)
	if op.Go == nil && op.CUDA == nil {
		return composed
	}
	attr := ir.Attr{Name: name, Axes: []int{len(inputs)}, Data: registry.Encode(a.values)}
	for _, r := range results {
		attr.Results = append(attr.Results, nodeOf(frontend.Full(r.DType, 0, r.Shape)).Type)
	}
	var args []*ir.Node
	for _, v := range slices.Concat(inputs, composed) {
		args = append(args, nodeOf(v))
	}
	n := trace.Finish(ir.New(ir.Custom, ir.Type{}, attr, args...)).Node()
	values := make([]frontend.Value, len(results))
	for i := range values {
		values[i] = frontend.Value(trace.Finish(n.Result(i)))
	}
	return values
}

func nodeOf(v frontend.Value) *ir.Node { return trace.Value(v).Node() }

// results returns the declared results, and holds the composition to them.
func (op Operator) results(inputs, composed []frontend.Value, a Attributes) (results []Result) {
	if op.Shape == nil {
		for _, v := range composed {
			results = append(results, Result{v.DType(), v.Shape()})
		}
	} else {
		results = op.Shape(slices.Clone(inputs), a)
	}
	if len(results) == 0 || op.Compose != nil && len(composed) != len(results) {
		frontend.Failf("%s declares %d results, and composes %d", op.Name, len(results), len(composed))
	}
	if i := slices.IndexFunc(results, func(r Result) bool { return r.DType.Size() == 0 }); i >= 0 {
		frontend.Failf("%s declares no element type for result %d", op.Name, i)
	}
	for i, v := range composed {
		if v.DType() != results[i].DType || v.Rank() != len(results[i].Shape) {
			frontend.Failf("%s declares result %d as %v%v, but composes %v", op.Name, i, results[i].DType, results[i].Shape, v)
		}
		for axis, size := range results[i].Shape {
			v = v.RequireEqual(v.Size(axis), size, "the composition of "+op.Name+" to have the shape that it declares")
		}
		composed[i] = v.Reshape(results[i].Shape)
	}
	return results
}
